"""The estimators whose weights tests go without: what they are given, and what is made of their answers."""

import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.staged import FLAGS, lay_out
from support.standin_dwpose import save_standin

from structvid_core.cast.keypoints import FACE, NOSE
from structvid_core.cli import main
from structvid_core.dataset import annotate, store
from structvid_core.errors import InputError
from structvid_core.host import TorchHost


def build(folder, *flags):
    return main(["dataset", str(folder / "in"), "--out", str(folder / "out"), *FLAGS, *flags])


def test_each_person_gets_their_own_face_from_a_frame_that_shows_it(tmp_path, monkeypatch):
    def hidden_at_first(cast):
        cast.keypoints[:6, 0, FACE, 2] = 0
        cast.keypoints[:, 1, FACE, 2] = cast.keypoints[:, 1, NOSE, 2] = 0
        return cast

    def stand_in(photo, cast, host):
        assert cast.keypoints[0, 0, FACE, 2].all()
        return torch.full((1, 512), float(cast.ids[0]))

    monkeypatch.setitem(sys.modules, "onnxruntime", SimpleNamespace())
    monkeypatch.setattr(TorchHost, "find", lambda *_: tmp_path)
    monkeypatch.setattr(annotate, "face_vectors", stand_in)
    scene = lay_out(tmp_path / "in", "a", seed=0, people=3, kind="dance", cast=hidden_at_first)
    assert build(tmp_path, "--faces=arcface", "--confidence=0") == 0
    ((folder, entry),) = store.entries(tmp_path / "out")
    assert scene.clip.cast.keypoints[:, [0, 2], FACE, 2].all(-1).any(0).all()
    assert np.load(folder / store.FACES)[:, 0].tolist() == [1, 0, 3] and entry.made_by["faces"] == "arcface"


def test_normalbaes_answer_is_turned_to_our_axes_and_kept_inside_people(tmp_path, monkeypatch):
    class Leftward(torch.nn.Module):
        def forward(self, pixels):
            assert pixels.shape == (1, 3, 512, 768)
            return [[torch.tensor([0.6, 0, 0.8, 9]).view(1, 4, 1, 1).expand(1, 4, 512, 768)]]

    detector = SimpleNamespace(from_pretrained=lambda _: SimpleNamespace(model=Leftward()))
    monkeypatch.setitem(sys.modules, "controlnet_aux", SimpleNamespace(NormalBaeDetector=detector))
    monkeypatch.setattr(TorchHost, "find", lambda *_: tmp_path)
    people = lay_out(tmp_path / "in", "a", frames=4).clip.cast.unpacked(3).any(0)
    shutil.rmtree(tmp_path / "in/normals")
    assert build(tmp_path, "--normals=normalbae") == 0
    ((folder, _),) = store.entries(tmp_path / "out")
    (normals,) = store.read_maps(folder / store.NORMALS, [3])
    assert torch.allclose(normals, people[..., None] * torch.tensor([-0.6, 0, 0.8]), atol=0.005)


@pytest.mark.parametrize("flag", ["--depth=depth-anything", "--pose=dwpose", "--normals=normalbae", "--faces=arcface"])
def test_a_missing_estimator_stops_the_run_before_it_begins(tmp_path, monkeypatch, capsys, flag):
    def offline(*_):
        raise InputError("Could not download it.")

    monkeypatch.setattr(TorchHost, "find", offline)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.mp4").touch()
    assert build(tmp_path, flag) == 2 and not (tmp_path / "out").exists()
    assert f"Or choose another {flag.split('=')[0]}" in capsys.readouterr().err


def test_the_estimators_run_on_the_device_that_the_flag_names(gpu_host, tmp_path, monkeypatch):
    devices = []

    class Facing(torch.nn.Conv2d):
        def forward(self, pixels):
            devices.append(self.weight.device.type)
            return [[super().forward(pixels)]]

    detector = SimpleNamespace(from_pretrained=lambda _: SimpleNamespace(model=Facing(3, 4, 1)))
    monkeypatch.setitem(sys.modules, "controlnet_aux", SimpleNamespace(NormalBaeDetector=detector))
    monkeypatch.setattr(TorchHost, "find", lambda *_: tmp_path)
    monkeypatch.setattr("structvid_core.cli.flags._device", torch.device)
    save_standin(tmp_path)
    lay_out(tmp_path / "in", "a", frames=4, cast=lambda cast: replace(cast, keypoints=0 * cast.keypoints))
    shutil.rmtree(tmp_path / "in/normals")
    monkeypatch.setattr("structvid_core.dataset.build.objection", lambda *_: None)  # The stand-in's poses are poor.
    flags = ["--pose=dwpose", "--normals=normalbae", f"--device={gpu_host.device}"]
    assert build(tmp_path, *flags) == 0
    ((_, entry),) = store.entries(tmp_path / "out")
    assert devices == [gpu_host.device.type] * 4 and entry.made_by["pose"] == "dwpose"
