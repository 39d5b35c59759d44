"""The trainer on a second device, and on a disk that fills."""

import errno
import shutil
from pathlib import Path

import pytest
import torch
from support.shots import random_backbone, small_config
from support.staged import FLAGS, lay_out
from support.stock import write_clip
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from structvid_core.cli import main
from structvid_core.size import Size
from structvid_core.train.config import read_config
from structvid_core.train.loop import Trainer, train
from structvid_core.weights.checkpoint import save_model
from structvid_core.weights.model import Model


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """Settings that shrink a paper's recipe: a narrow CamAnimate with a VAE and CLIP of its own, and one clip."""
    from diffusers import AutoencoderKL

    folder = tmp_path_factory.mktemp("narrow")
    save_model(folder / "base.safetensors", Model(random_backbone(small_config()), "base"))
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    AutoencoderKL(block_out_channels=(8,) * 4, norm_num_groups=2, **blocks).save_pretrained(folder / "vae")
    write_clip(folder / "clip", width=16, layers=1, projection=8)
    lay_out(folder / "in", "a", frames=4, size=Size(48, 32))
    assert main(["dataset", str(folder / "in"), "--out", str(folder / "data"), *FLAGS]) == 0
    paths = {"model.start": "base.safetensors", "model.vae": "vae", "model.clip": "clip", "data.footage": "data"}
    small = ["batch=1", "data.sizes=[[48,32]]", "data.frames=2", "data.workers=0", "loss.blank=0"]
    return [*(f"{key}={folder / name}" for key, name in paths.items()), *small]


@pytest.mark.parametrize(("recipe", "precision"), [("structural-adapter", "bf16"), ("structural-frames", "no")])
def test_a_paper_recipe_trains_on_through_two_previews(gpu_host, narrow, tmp_path, recipe, precision):
    config = read_config(recipe, [*narrow, f"out={tmp_path}", "steps=2", "sample_every=1", f"precision={precision}"])
    trainer = Trainer(config, gpu_host.device)
    before = {name: weight.detach().cpu().clone() for name, weight in trainer.learner.weights.items()}
    trainer.run(0)
    assert {weight.device.type for weight in trainer.model.backbone.parameters()} == {gpu_host.device.type}
    assert any(not weight.cpu().equal(before[name]) for name, weight in trainer.learner.weights.items())
    log = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in log.Images("sample")] == [1, 2] and trainer.result.is_file()


def test_a_rehearsal_trains_and_resumes_on_the_device(gpu_host, tiny, tmp_path, monkeypatch):
    if gpu_host.device.type == "mps":  # It has no `foreach` kernels, but torch sees the CPU behind a pretend one.
        monkeypatch.setattr("torch.nn.utils.clip_grad._device_has_foreach_support", lambda _: False)
    for steps in (1, 2):
        train(read_config(tiny, [f"out={tmp_path}", f"steps={steps}", "optimizer.kind=muon"]), gpu_host.device)
    assert torch.load(tmp_path / "state.pt", map_location="cpu")["step"] == 2


@pytest.mark.parametrize("gpu_host", ["cuda"], indirect=True)
@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_the_flag_chooses_the_device(gpu_host, tiny, tmp_path, monkeypatch, device):
    used = []
    monkeypatch.setattr("structvid_core.cli.flags._device", torch.device)
    monkeypatch.setattr(Trainer, "run", lambda self, _: used.append(next(self.model.backbone.parameters()).device.type))
    assert main(["train", str(tiny), f"out={tmp_path}", "--device", device]) == 0
    assert used == [device]


def with_free_bytes(monkeypatch, free):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=free))


def test_a_disk_with_no_room_for_the_checkpoints_is_refused_before_the_first_step(tiny, tmp_path, monkeypatch, capsys):
    with_free_bytes(monkeypatch, 2**21)
    assert main(["train", str(tiny), f"out={tmp_path / 'run'}"]) == 2
    said = capsys.readouterr().err
    assert "Make room" in said and "Step" not in said and not (tmp_path / "run").exists()


@pytest.mark.parametrize("writer", ["checkpoint", "log"])
def test_a_disk_that_fills_gives_one_message_and_keeps_the_checkpoint(tiny, tmp_path, monkeypatch, capsys, writer):
    assert main(["train", str(tiny), f"out={tmp_path}", "steps=1"]) == 0
    kept = (tmp_path / "state.pt").read_bytes()
    opened = Path.open

    def save_on_full_disk(*_):
        with_free_bytes(monkeypatch, 0)
        raise RuntimeError("PytorchStreamWriter failed writing file data/0: file write failed")

    def append_on_full_disk(path, mode="r", *args, **kwargs):
        if mode == "ab":
            raise OSError(errno.ENOSPC, "No space left on device")
        return opened(path, mode, *args, **kwargs)

    if writer == "log":
        monkeypatch.setattr(Path, "open", append_on_full_disk)
    else:
        monkeypatch.setattr(torch, "save", save_on_full_disk)
    assert main(["train", str(tiny), f"out={tmp_path}", "steps=2"]) == 2
    assert "the disk is full" in capsys.readouterr().err.splitlines()[-1]
    assert (tmp_path / "state.pt").read_bytes() == kept
