"""Long clips on the shipped rehearsal model."""

import torch
from support.floats import Largest

from structvid_core.diffusion.sample import Sampling
from structvid_core.pipeline.condition import Layout, condition
from structvid_core.pipeline.encoders import encoders_for
from structvid_core.pipeline.reference import Reference
from structvid_core.pipeline.take import Take, shoot
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene
from structvid_core.weights.load import load_model


def held_still(host, frames, size):
    model, scene = load_model("rehearsal"), make_scene(0, frames=1, size=size, camera="static")
    reference = Reference(scene.reference.pictures[0], scene.reference.cast)
    cast = scene.clip.cast.at([0] * frames)
    return model, condition(model, encoders_for(model, host), reference, cast, host, Layout(*size))


def test_a_still_pose_has_no_colour_trend_and_no_step_at_a_windows_edge(host):
    model, setup = held_still(host, 96, Size(96, 64))
    frames = 255 * torch.stack(list(shoot(model, setup, host, Sampling()).pictures("rgb", host)))
    colour, change = frames.mean((1, 2)), frames.diff(dim=0).abs().mean((1, 2, 3))
    assert (colour[:16].mean(0) - colour[-16:].mean(0)).abs().max() < 1
    assert change.max() < 1.5 * change.median()


def test_500_frames_are_conditioned_and_decoded_with_no_float_copy_of_the_clip(host):
    size = Size(384, 256)
    with Largest() as largest:
        _, setup = held_still(host, 500, size)
        take = Take(setup, setup.shot.latents[:, None].expand(-1, 500, -1, -1, -1))
        assert sum(1 for _ in take.pictures("rgb", host)) == 500
    assert largest.floats < 0.1 * 500 * size.width * size.height * 3
    assert setup.cast.masks.nbytes == 500 * 2 * size.width * size.height // 8
