"""The trainer and the conditioner, given the same frames of one stored clip."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import shots, together
from support.staged import FLAGS, SIZE, lay_out

from structvid_core.camera.formats import read_camera
from structvid_core.cast.files import load_cast
from structvid_core.cli import main
from structvid_core.dataset import store
from structvid_core.media.video import open_clip
from structvid_core.pipeline.condition import Layout, condition
from structvid_core.pipeline.encoders import Encoders
from structvid_core.pipeline.reference import Reference
from structvid_core.scene.maps import picture_depth
from structvid_core.train.data.examples import ExampleMaker, target_pictures
from structvid_core.train.data.footage import read_recording
from structvid_core.train.data.source import Request
from structvid_core.weights.model import Model

FRAMES = 8
MIDDLE = 4
FACES = torch.arange(24.0).view(2, 12)
ENCODERS = Encoders(
    encode=lambda pictures: pictures[:, ::8, ::8, [0, 1, 2, 0]].movedim(-1, 1),
    decode=None,
    embed=lambda photo: photo.flatten()[:8] + photo.float().mean(),
)
MODELS = {
    "structural": lambda: shots.random_backbone(shots.small_config(slots=4, modalities=("rgb", "depth", "normal"))),
    "together": lambda: together.random_backbone(together.small_config(slots=4)),
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root = tmp_path_factory.mktemp("one")
    scene = lay_out(root / "in", "a", frames=FRAMES)
    assert main(["dataset", str(root / "in"), "--out", str(root / "out"), *FLAGS]) == 0
    ((folder, _),) = store.entries(root / "out")
    np.save(folder / store.FACES, FACES.numpy())
    return folder, scene


@pytest.mark.parametrize("name", MODELS)
def test_they_build_the_same_shot_with_the_middle_frame_as_the_reference(stored, host, monkeypatch, name):
    folder, scene = stored
    model = Model(MODELS[name](), name)
    cast = load_cast(folder / store.CAST)
    recording = read_recording(folder, cast, [MIDDLE, *range(FRAMES)], Request(SIZE, FRAMES, 1, model.spec.modalities))
    trainers = ExampleMaker(model, ENCODERS).example(recording).shot

    # The artist's maps are in metres and cover the background, where the dataset's do neither.
    monkeypatch.setattr("structvid_core.pipeline.condition.face_vectors", lambda *_: FACES)
    clip = open_clip(folder / store.VIDEO)
    photo = Reference(clip.frame(MIDDLE), cast.at([MIDDLE]), scene.clip.depth[MIDDLE], scene.clip.normals[MIDDLE])
    camera = read_camera(folder / store.CAMERA)
    artists = condition(model, ENCODERS, photo, cast, host, Layout(*SIZE, every=1), camera, clip).shot

    assert torch.equal(trainers.latents[0], artists.latents[0])
    torch.testing.assert_close(trainers.latents, artists.latents, atol=1e-3, rtol=0)  # Stored maps are rounded.
    assert torch.equal(trainers.embedding, artists.embedding)
    for ours, theirs in ((trainers.reference, artists.reference), (trainers.driving, artists.driving)):
        assert ours.ids == theirs.ids and ours.masks.equal(theirs.masks) and ours.keypoints.equal(theirs.keypoints)
    if model.spec.faces:
        assert torch.equal(trainers.faces, artists.faces)
    if model.spec.camera:
        torch.testing.assert_close(trainers.camera.to_world, artists.camera.to_world, atol=1e-4, rtol=0)
        torch.testing.assert_close(trainers.camera.intrinsics, artists.camera.intrinsics)
        assert not torch.allclose(artists.camera.to_world[0], torch.eye(4), atol=0.01)


def test_depth_to_be_generated_is_on_the_scale_of_its_reference(stored):
    folder, scene = stored
    modalities = ("rgb", "depth")
    recording = read_recording(folder, load_cast(folder / store.CAST), [7, 0], Request(SIZE, 1, 1, modalities))
    pictures = target_pictures(replace(recording, depth=3 * recording.depth), modalities)
    expected = scene.clip.depth[:1] / scene.clip.depth[7].median()
    torch.testing.assert_close(picture_depth(pictures["depth"]), expected, rtol=3e-3, atol=0)
