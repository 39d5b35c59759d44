"""The trainer's view of a dataset."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.staged import FLAGS, SIZE, lay_out

from structvid_core.cli import main
from structvid_core.dataset import store
from structvid_core.diffusion.interface import Spec
from structvid_core.errors import InputError
from structvid_core.metrics.image import psnr
from structvid_core.pipeline.encoders import Encoders
from structvid_core.size import Size
from structvid_core.train.data.footage import Footage
from structvid_core.train.data.latents import with_cache
from structvid_core.train.data.source import Request

ALL = ("rgb", "depth", "normal")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    scene = lay_out(folder / "in", "wide", people=3)
    lay_out(folder / "in", "tall", people=1, size=Size(64, 96))
    assert main(["dataset", str(folder / "in"), "--out", str(folder / "out"), *FLAGS]) == 0
    for place, _ in store.entries(folder / "out"):
        np.save(place / store.FACES, np.arange(1, 4, dtype=np.float32)[:, None].repeat(512, 1))
    return folder / "out", scene


def test_every_modality_of_a_recording_shows_the_same_frames(built):
    root, scene = built
    for seed in range(4):
        found, truth = Footage.open(root).draw(np.random.default_rng(seed), Request(SIZE, 3, 2, ALL)), scene.clip
        rows = [int((truth.cast.masks != masks).sum((1, 2, 3)).argmin()) for masks in found.cast.masks]
        assert np.diff(rows[1:]).tolist() == [2, 2]
        assert psnr(found.frames, truth.pictures[rows]) > 25
        assert torch.allclose(found.camera.to_world, scene.camera.to_world[rows], atol=1e-4)
        assert torch.allclose(found.depth * truth.depth[0].median(), truth.depth[rows], rtol=2e-3)
        inside = found.cast.unpacked().any(1)
        assert torch.allclose(found.normals, truth.normals[rows] * inside[..., None], atol=0.02)


def test_a_draw_suits_the_request_and_repeats(built):
    source, request = Footage.open(built[0]), Request(Size(48, 40), 1, 0, slots=2)
    first, again = (source.draw(np.random.default_rng(1), request) for _ in range(2))
    assert torch.equal(first.frames, again.frames) and first.frames.shape == (2, 40, 48, 3) and first.depth is None
    assert len(first.cast.ids) == 2 and first.faces[:, 0].tolist() == list(first.cast.ids)
    focal = first.camera.intrinsics[0, :2] * torch.tensor(request.size)
    assert focal == pytest.approx([float(built[1].camera.intrinsics[0, 1]) * 40] * 2, rel=1e-3)
    assert source.draw(np.random.default_rng(1), replace(request, size=Size(32, 48))).cast.ids == (1,)


def test_a_clip_with_an_unsure_camera_is_not_trained_on_as_a_static_one(built, tmp_path):
    root = shutil.copytree(built[0], tmp_path / "data")
    said = []
    (Footage.open(root).wide[0] / store.CAMERA).unlink()
    footage = Footage.open(root)
    assert footage.suited_to(Spec(camera=False), said.append) == footage and not said
    assert footage.suited_to(Spec(), said.append).clips == footage.upright and "1 of 2" in said[0]
    (footage.upright[0] / store.CAMERA).unlink()
    with pytest.raises(InputError, match="--camera none"):
        footage.suited_to(Spec(), said.append)
    store.write_json(root / store.HEADER, {"version": 1, "recipe": {"camera": "none"}})
    assert footage.suited_to(Spec(), said.append) == footage


def test_only_a_dataset_of_our_version_is_read(tmp_path):
    for header, message in ((None, "not a dataset"), ({"version": 2}, "version 2"), ({"version": 1}, "no clips")):
        if header:
            store.write_json(tmp_path / store.HEADER, header)
        with pytest.raises(InputError, match=message):
            Footage.open(tmp_path)


def test_a_picture_is_encoded_once_for_each_encoder(tmp_path):
    calls, pictures = [], torch.rand(3, 8, 8, 3)

    def cached(gain):
        return with_cache(Encoders(lambda x: calls.append(len(x)) or x.movedim(-1, 1) * gain, None, None), tmp_path)

    first = cached(1).encode(pictures)
    assert torch.allclose(first, pictures.movedim(-1, 1), atol=1e-3) and sum(calls) == 1 + 3
    assert torch.equal(cached(1).encode(pictures.flip(0)), first.flip(0)) and sum(calls) == 4 + 1
    next(tmp_path.rglob("*.npy")).write_bytes(b"")
    assert torch.equal(cached(1).encode(pictures), first) and sum(calls) == 5 + 2
    assert torch.equal(cached(2).encode(pictures), 2 * first)


def test_training_streams_from_a_dataset_and_the_cache_changes_nothing(built, tmp_path):
    settings = [f"data.footage={built[0]}", "data.sizes=[[48,32],[32,48]]", "steps=2", "batch=2", "sample_every=0"]
    settings += ["model.codec_steps=2", "precision=no"]
    for run in ("cold", "warm"):
        assert main(["train", "rehearsal-baseline", f"out={tmp_path / run}", *settings]) == 0
        assert list((built[0] / store.LATENTS).rglob("*.npy"))
    cold, warm = (load_file(tmp_path / run / "model.safetensors") for run in ("cold", "warm"))
    assert all(torch.equal(cold[name], warm[name]) for name in cold)
