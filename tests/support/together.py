"""A small DanceTogether, and shots for it."""

from dataclasses import replace

import torch

from structvid_core.backbones.together import STABLEANIMATOR, Together, TogetherConfig

from . import shots


def small_config(**spec):
    spec = replace(STABLEANIMATOR, **{"skeleton": "bold", "window": 4, "overlap": 1, "steps": 2, **spec})
    shape = {"widths": (16, 32), "heads": (2, 2), "attends": (True, True), "layers": 1, "groups": 4}
    return TogetherConfig(spec, **shape, embedding=8, time_id=4, pose_widths=(4, 4, 8, 8), face=12, face_layers=1)


def random_backbone(config):
    return shots.random_backbone(config, Together)


def random_shot(config, frames, people):
    faces = torch.randn(people, config.face, generator=torch.Generator().manual_seed(3))
    return replace(shots.random_shot(config, frames, people), faces=faces)
