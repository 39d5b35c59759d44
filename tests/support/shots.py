"""Small shots and networks for tests that need no particular picture."""

import torch

from structvid_core.backbones.structural import Structural, StructuralConfig
from structvid_core.camera.path import CameraPath
from structvid_core.cast.cast import Cast
from structvid_core.diffusion.interface import Spec
from structvid_core.scene.shot import Shot


def columns(frames, people, width=64, height=32):
    """People side by side, each a bar with a random pose, who drift to the right."""
    masks = torch.zeros(frames, people, height, width, dtype=torch.bool)
    for frame in range(frames):
        for person in range(people):
            left = person * width // people + frame % 5
            masks[frame, person, 4:, left : left + width // (people + 1)] = True
    joints = torch.rand(frames, people, 134, 3, generator=torch.Generator().manual_seed(1))
    return Cast.from_masks(masks, 8, joints * torch.tensor([width, height, 1]))


def small_config(**spec):
    spec = Spec(**{"skeleton": "bold", "window": 4, "overlap": 1, "steps": 2, **spec})
    shape = {"widths": (16, 32), "heads": (2, 2), "attends": (True, True), "layers": 1, "groups": 4}
    return StructuralConfig(spec, **shape, embedding=8, pose_widths=(4, 4, 8, 8), camera_layers=1)


def random_backbone(config, kind=Structural):
    """With no layer left at zero, so that every part counts."""
    torch.manual_seed(0)
    backbone = kind(config).requires_grad_(False)
    for parameter in backbone.parameters():
        if not parameter.any():
            parameter.normal_(std=0.1)
    return backbone


def random_shot(config, frames, people):
    generator, cast = torch.Generator().manual_seed(2), columns(frames, people)
    latents = torch.randn(len(config.spec.modalities), config.channels, 4, 8, generator=generator)
    embedding = torch.randn(config.embedding, generator=generator)
    return Shot(latents, embedding, cast.at([0]), cast, CameraPath.static(frames, cast.size))
