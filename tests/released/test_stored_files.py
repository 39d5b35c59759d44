"""Casts, models, an adapter, a run and a dataset that release 697b23f wrote. make.py says how."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.staged import FLAGS, lay_out

from structvid_core.cast.files import load_cast
from structvid_core.cli import main
from structvid_core.dataset import store
from structvid_core.diffusion.sample import Sampling
from structvid_core.media.image import read_image
from structvid_core.media.video import open_clip
from structvid_core.pipeline.condition import Layout, condition
from structvid_core.pipeline.encoders import encoders_for
from structvid_core.pipeline.reference import Reference
from structvid_core.pipeline.take import shoot
from structvid_core.size import Size
from structvid_core.weights.adapter import stack_adapter
from structvid_core.weights.load import load_model

FILES = Path(__file__).parent / "files"
SIZE = Size(48, 32)


def expected(name):
    with np.load(FILES / "expected.npz") as arrays:
        return torch.from_numpy(arrays[name])


@pytest.fixture
def copied(tmp_path, monkeypatch):
    """The working directory, with a copy of the files."""
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_cast_opens_whole():
    cast = load_cast(FILES / "clip.cast")
    assert (cast.ids, cast.size, cast.fps, cast.doubts) == ((2, 5), SIZE, 12, ((1, 5, "crossing"),))
    assert torch.equal(cast.unpacked(), expected("masks"))
    assert torch.equal(cast.keypoints, expected("keypoints"))


@pytest.mark.parametrize("name", ["structural", "together", "adapter"])
def test_a_model_gives_the_latents_that_it_gave(host, name):
    if name == "adapter":
        model = stack_adapter(load_model(FILES / "structural.safetensors"), FILES / "run/adapter.safetensors")
    else:
        model = load_model(FILES / f"{name}.safetensors")
    reference = Reference(read_image(FILES / "photo.png"), load_cast(FILES / "photo.cast"))
    performers = load_cast(FILES / "clip.cast")
    setup = condition(model, encoders_for(model, host), reference, performers, host, Layout(*SIZE))
    torch.testing.assert_close(shoot(model, setup, host, Sampling()).latents, expected(name).float(), atol=5e-3, rtol=0)


def test_the_command_animates_with_the_casts_the_model_and_its_adapter(copied):
    (video,) = copied.glob(f"dataset/clips/*/*/{store.VIDEO}")
    flags = "--reference photo.png --reference-cast photo.cast --driving-cast clip.cast --camera orbit:10 --out out.mp4"
    flags += " --model structural.safetensors --adapter run/adapter.safetensors"
    assert main(["animate", "--driving", str(video), *flags.split()]) == 0
    assert len(open_clip(copied / "out.mp4")) == 4


def test_a_run_resumes_on_its_dataset(copied):
    before = torch.load("run/state.pt")
    assert main(["train", "adapter.toml", "steps=5", "loss.drop_maps=0.5"]) == 0
    after = torch.load("run/state.pt")
    assert (before["step"], after["step"]) == (4, 5)
    moved = [(after["weights"][name] - weight).abs().max() for name, weight in before["weights"].items()]
    assert 0 < max(moved) < 0.1, "one step on from the stored weights"


def test_a_dataset_is_added_to(copied, capsys):
    for name in ("crossing", "new"):
        lay_out(copied / "footage", name, frames=4, size=SIZE)
    shutil.copy(FILES / "crossing.mp4", copied / "footage/videos")  # Another x264 writes other bytes.
    assert main(["dataset", "footage", "--out", "dataset", *FLAGS]) == 0
    assert "crossing.mp4: done before" in capsys.readouterr().err
    assert [entry.dropped for _, entry in store.entries(copied / "dataset")] == [None, None]
