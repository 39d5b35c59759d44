import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from structvid_core.diffusion.interface import UNBOUND
from structvid_core.diffusion.sample import Sampling, sample
from structvid_core.errors import InputError
from structvid_core.host import TorchHost
from structvid_core.train.config import read_config
from structvid_core.train.loop import Trainer
from structvid_core.weights.adapter import is_adapter, stack_adapter
from structvid_core.weights.files import read_metadata
from structvid_core.weights.load import load_model


@pytest.fixture(scope="module")
def trainer(tiny, trained, tmp_path_factory):
    """After adding a normal branch and LoRA to the tiny model."""
    changes = [
        f"out={tmp_path_factory.mktemp('adapter')}",
        f"model.start={trained}",
        "model.network.spec.modalities=['rgb', 'depth', 'normal']",
        "model.train=['*.normal.*']",
        "model.lora=2",
        "optimizer.rate=0.05",
    ]
    trainer = Trainer(read_config(tiny, changes))
    trainer.run(0)
    return trainer


def test_the_stacked_model_gives_what_the_trained_one_did(trainer, trained):
    base = load_model(trained)
    stacked = stack_adapter(base, trainer.result)
    recording = trainer.recordings.source.draw(np.random.default_rng(0), trainer.recordings.request((32, 24)))
    shots = [trainer.examples.shot(recording)]
    ours, theirs = (sample(m.backbone, shots, TorchHost(), Sampling(binding=UNBOUND)) for m in (stacked, trainer.model))
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)

    before, after = load_file(trained), stacked.backbone.state_dict()
    changed = [key for key in after if key in before and not before[key].equal(after[key])]
    assert changed and all(".attn1." in key for key in changed)
    assert all(tensor.equal(before[key]) for key, tensor in base.backbone.state_dict().items())


def test_an_adapter_is_small_and_is_told_from_a_model(trainer, trained):
    assert trainer.result.stat().st_size < trained.stat().st_size / 4
    assert is_adapter(trainer.result) and not is_adapter(trained)


def test_an_adapter_fits_its_base_at_half_precision_and_no_other(trainer, trained):
    assert next(stack_adapter(load_model(trained, torch.float16), trainer.result).backbone.parameters()).itemsize == 2
    other = load_model(trained)
    other.backbone.pose.conv_in.weight.data += 0.1
    with pytest.raises(InputError, match="has other weights"):
        stack_adapter(other, trainer.result)


def test_half_an_adapter_is_refused(trainer, trained, tmp_path):
    tensors = {key: tensor for key, tensor in load_file(trainer.result).items() if not key.endswith("lora_down")}
    save_file(tensors, path := tmp_path / "half.safetensors", read_metadata(trainer.result))
    with pytest.raises(InputError, match="not a whole adapter"):
        stack_adapter(load_model(trained), path)
    with pytest.raises(InputError, match="not a StructVid adapter"):
        stack_adapter(load_model(trained), trained)
