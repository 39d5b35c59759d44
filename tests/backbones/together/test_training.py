"""The paper's two phases, through the one trainer, on a small stand-in for StableAnimator's weights."""

import pytest
import torch
from support.staged import FLAGS, lay_out
from support.together import random_backbone, small_config

from structvid_core.cli import main
from structvid_core.errors import InputError
from structvid_core.nn.codec import Codec, CodecConfig
from structvid_core.pipeline.encoders import own_encoders
from structvid_core.train.config import Config, read_config
from structvid_core.train.data.batches import Recordings, steps_from
from structvid_core.train.data.examples import ExampleMaker
from structvid_core.train.loop import train
from structvid_core.weights.checkpoint import save_model
from structvid_core.weights.load import load_model
from structvid_core.weights.model import Model

CODEC = CodecConfig(8, 4, 8, 8)


def shrunk(recipe, start, out, people, *changes):
    """On the stage, in place of footage."""
    small = ["steps=2", "batch=1", "precision=no", "sample_every=0", "loss.blank=0", "optimizer.rate=1e-2"]
    small += ["data.sizes=[[48,32]]", "data.frames=2", "data.workers=0", f"data.stage.people=[{people}]"]
    table = read_config(recipe, [*small, f"out={out}", f"model.start={start}", *changes]).model_dump()
    return Config(**table | {"data": table["data"] | {"footage": None}})


@pytest.fixture
def base():
    return Model(random_backbone(small_config(faces=False)), "base", Codec(CODEC))


def test_both_phases_run_and_every_new_part_learns(base, tmp_path):
    save_model(tmp_path / "base.safetensors", base)
    single = train(shrunk("dancetogether-single", tmp_path / "base.safetensors", tmp_path / "single", 1))
    several = train(shrunk("dancetogether-several", single, tmp_path / "several", 2, "optimizer.weight_decay=0"))
    before, after = (load_model(path).backbone for path in (single, several))
    assert after.spec.slots == 5
    new = [name for name in after.state_dict() if name not in base.backbone.state_dict()]
    assert len(new) > 20
    assert [name for name in new if torch.equal(before.get_parameter(name), after.get_parameter(name))] == []


def test_a_batch_weighs_faces_over_bodies_and_leaves_the_reference_unscaled(base, host, tmp_path):
    config = shrunk("dancetogether-single", "base", tmp_path, 1, "data.sizes=[[384,256]]", "data.stage.rough=0")
    encoders = own_encoders(base.codec, host)
    recordings = Recordings(config, config.data.stage, base.spec, range(1))
    _, (batch,) = next(steps_from(0, recordings, ExampleMaker(base, encoders)))
    assert batch.weights.min() == 1 and batch.weights.max() == 16 and (batch.weights == 4).any()
    codes = encoders.encode(recordings[0][0].frames / 255)
    torch.testing.assert_close(batch.shots[0].latents[0], codes[0])
    torch.testing.assert_close(batch.latents[0, 0], codes[1:] * 0.18215)


def test_a_model_that_reads_faces_is_not_trained_without_them(tmp_path):
    save_model(tmp_path / "base.safetensors", Model(random_backbone(small_config()), "base", Codec(CODEC)))
    lay_out(tmp_path / "in", "a", frames=4)
    assert main(["dataset", str(tmp_path / "in"), "--out", str(tmp_path / "data"), *FLAGS]) == 0
    changes = [f"model.start={tmp_path / 'base.safetensors'}", f"data.footage={tmp_path / 'data'}"]
    with pytest.raises(InputError, match="has a face vector"):
        train(read_config("dancetogether-single", [f"out={tmp_path / 'run'}", *changes]))
    with pytest.raises(InputError, match="The stage has no face vectors"):
        train(shrunk("dancetogether-single", tmp_path / "base.safetensors", tmp_path / "run", 1))
