"""Faces are found from keypoints. ArcFace's weights are not ours to fetch, so a stand-in reports the crop's colour."""

import sys
from dataclasses import replace
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.together import random_backbone, small_config

from structvid_core.camera.path import CameraPath
from structvid_core.cast.cast import Cast
from structvid_core.cast.keypoints import FACE, LEFT_EYE, NOSE, RIGHT_EYE
from structvid_core.diffusion.sample import Sampling
from structvid_core.errors import InputError
from structvid_core.perceive.faces import TEMPLATE, aligned_face, face_vectors
from structvid_core.pipeline.condition import Layout, condition
from structvid_core.pipeline.encoders import Encoders
from structvid_core.pipeline.reference import Reference
from structvid_core.pipeline.take import shoot
from structvid_core.weights.model import Model

RED, BLUE = (1.0, -1.0, -1.0), (-1.0, -1.0, 1.0)


class StandIn:
    def __init__(self, path, providers):
        pass

    def get_inputs(self):
        return [SimpleNamespace(name="input.1")]

    def run(self, outputs, feed):
        pixels = feed["input.1"]
        assert pixels.shape == (1, 3, 112, 112) and pixels.dtype == np.float32
        return [np.pad(pixels.mean((2, 3)), ((0, 0), (0, 509)))]


@pytest.fixture
def equipped(host, monkeypatch, tmp_path):
    runtime = ModuleType("onnxruntime")
    runtime.InferenceSession = StandIn
    monkeypatch.setitem(sys.modules, "onnxruntime", runtime)
    monkeypatch.setattr(host, "find", lambda download: tmp_path)
    return host


def joints_at(points):
    """From eyes, nose and the corners of the mouth, as complex numbers."""
    joints, five = torch.zeros(134, 3), torch.tensor(np.stack([points.real, points.imag, np.ones(5)], -1)).float()
    face = joints[FACE]
    face[36:42], face[42:48], face[30], face[48], face[54] = five
    joints[[RIGHT_EYE, LEFT_EYE, NOSE]] = five[:3]
    return joints


@pytest.fixture
def pair():
    """A red person with a small face, and a blue one with a large face."""
    photo, masks = torch.zeros(96, 192, 3, dtype=torch.uint8), torch.zeros(1, 2, 96, 192, dtype=torch.bool)
    photo[:, :96, 0], photo[:, 96:, 2], masks[0, 0, :, :96], masks[0, 1, :, 96:] = 255, 255, True, True
    joints = torch.stack([joints_at(TEMPLATE * 0.3 + 20 + 20j), joints_at(TEMPLATE * 0.7 + 104 + 8j)])
    return photo, Cast.from_masks(masks, 8, joints[None])


@given(st.floats(-1.5, 1.5), st.floats(0.6, 1.8), st.booleans())
def test_a_turned_and_scaled_face_lands_on_the_template(angle, scale, body_only):
    points = (TEMPLATE - 56 - 56j) * scale * np.exp(1j * angle) + 128 + 128j
    y, x = np.mgrid[:256, :256] + 0.5
    photo = torch.tensor(np.stack([abs(x + 1j * y - point) < 4 for point in points[[0, 1, 4]]], -1) * 255).byte()
    joints = joints_at(points)
    joints[FACE, 2] *= not body_only
    crop = aligned_face(photo, Cast.from_masks(torch.ones(1, 1, 256, 256).bool(), 8, joints[None, None]), 0).numpy()
    y, x = np.mgrid[:112, :112]
    found = (crop * (x + 1j * y)[..., None]).sum((0, 1)) / crop.sum((0, 1))
    assert abs(found - TEMPLATE[[0, 1, 4]]).max() < 0.4


def test_each_person_gets_their_own_face(equipped, pair):
    torch.testing.assert_close(face_vectors(*pair, equipped)[:, :3], torch.tensor([RED, BLUE]))
    torch.testing.assert_close(face_vectors(*pair, equipped, (2, 1))[:, :3], torch.tensor([BLUE, RED]))
    assert equipped.said == []


@pytest.mark.parametrize("how", ["turned away", "behind the other"])
def test_a_hidden_face_is_named_and_never_borrowed(equipped, pair, how):
    photo, cast = pair
    cast.keypoints[0, 0] = 0 if how == "turned away" else cast.keypoints[0, 1]
    vectors = face_vectors(photo, cast, equipped)
    assert not vectors[0].any() and vectors[1].any()
    assert "No face is seen for person 1" in equipped.said[0]


def test_without_the_runtime_everyone_is_named(host, pair, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert not face_vectors(*pair, host).any()
    assert "people 1 and 2" in host.said[0] and "pip install onnxruntime" in host.said[0]


def test_without_the_weights_everyone_is_named(equipped, pair, monkeypatch):
    def offline(download):
        raise InputError(f"Could not download {download.files[0]}.")

    monkeypatch.setattr(equipped, "find", offline)
    assert not face_vectors(*pair, equipped).any()
    assert "people 1 and 2" in equipped.said[0] and "glintr100.onnx" in equipped.said[0]


def test_from_photo_to_frames(equipped, pair):
    """Faces follow the roles, a camera is reported, and the decoder sees four frames at a time."""
    (photo, cast), chunks = pair, []

    def decode(codes):
        chunks.append(len(codes))
        return torch.zeros(len(codes), codes.shape[2] * 8, codes.shape[3] * 8, 3)

    encoders = Encoders(lambda p: torch.ones(1, 4, p.shape[1] // 8, p.shape[2] // 8), decode, lambda _: torch.ones(8))
    model = Model(random_backbone(replace(small_config(), face=512)), "StableAnimator")
    driving, camera = cast.at([0] * 6).renumbered([2, 1]), CameraPath.static(6, cast.size)
    setup = condition(model, encoders, Reference(photo, cast), driving, equipped, Layout(50, 26), camera)
    torch.testing.assert_close(setup.shot.faces[:, :3], torch.tensor([BLUE, RED]))
    assert (setup.shot.latents == 1).all()
    assert any("cannot follow a camera path" in line for line in equipped.said)
    frames = list(shoot(model, setup, equipped, Sampling(steps=1)).pictures("rgb", equipped))
    assert chunks == [4, 2] and frames[0].shape == (26, 50, 3)


def test_beside_a_gpu_faces_are_read_on_the_cpu_and_that_is_said(equipped, pair, gpu_host):
    gpu_host.find = equipped.find
    assert face_vectors(*pair, gpu_host).equal(face_vectors(*pair, equipped))
    assert gpu_host.said == ["ArcFace cannot use the GPU, so it runs on the CPU."]
