"""A stage scene whose characters have another build than its performers, with true soft mattes."""

from dataclasses import dataclass, replace
from unittest import mock

import torch
from torch.nn import functional as F

from structvid_core.cast.cast import Cast
from structvid_core.media.clip import Clip
from structvid_core.size import Size
from structvid_core.stage.looks import Builds
from structvid_core.stage.scene import make_scene

SIZE = Size(384, 256)
SAMPLES = 4  # along each side of a pixel


@dataclass
class Rebuilt:
    result: Clip
    driving: Cast
    truth: torch.Tensor  # [F, N, H, W] the characters' coverage


def rebuilt_scene(seed, girth, stature, size=SIZE, **scene):
    draw = Builds.draw

    def other_build(rng, people):
        builds = draw(rng, people)
        return replace(builds, stretch=builds.stretch * stature, radii=builds.radii * girth)

    performers = make_scene(seed, size=size, **scene).clip
    with mock.patch.object(Builds, "draw", other_build):
        fine = make_scene(seed, size=Size(size.width * SAMPLES, size.height * SAMPLES), **scene).clip
    pictures = F.avg_pool2d(fine.pictures.movedim(-1, 1).float(), SAMPLES).movedim(1, -1).round().byte()
    truth = F.avg_pool2d(fine.cast.unpacked().float(), SAMPLES)
    return Rebuilt(Clip.from_images(pictures, performers.cast.fps), performers.cast, truth)


def matte_iou(mattes, truth):
    """Each person's IoU over all frames, at an alpha of one half, averaged over people."""
    found, true = mattes > 0.5, truth > 0.5
    return ((found & true).sum((0, 2, 3)) / (found | true).sum((0, 2, 3))).mean().item()


def edge_error(mattes, truth):
    """The mean error of alpha within two pixels of a true outline."""
    near = F.max_pool2d(truth, 5, 1, 2) + F.max_pool2d(-truth, 5, 1, 2) > 0
    return (mattes - truth)[near].abs().mean().item()
