"""A recording as a shot, and the latents that the shot should lead to."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...diffusion.interface import Spec
from ...pipeline.encoders import Encoders
from ...scene.maps import depth_picture, normal_picture
from ...scene.shot import Shot
from .source import Recording

ENCODED_PIXELS = 2**21  # per call of the VAE


@dataclass(frozen=True, eq=False)
class Example:
    shot: Shot
    latents: Tensor  # [M, F, C, h, w]; zeros for a map that the recording lacks
    known: tuple[str, ...]  # the modalities that it has


def pictures_of(recording: Recording, modalities: tuple[str, ...]) -> dict[str, Tensor]:
    """Float `[1+F,H,W,3]` in 0..1, for each of the modalities that the recording has."""
    pictures = {"rgb": recording.frames / 255}
    if "depth" in modalities and recording.depth is not None:
        pictures["depth"] = depth_picture(recording.depth, recording.depth_scale or recording.depth[0].median())
    if "normal" in modalities and recording.normals is not None:
        pictures["normal"] = normal_picture(recording.normals)
    return pictures


def make_example(
    recording: Recording, spec: Spec, encoders: Encoders, *, slots: tuple[int, ...] = (), maps: bool = True
) -> Example:
    """Without `maps`, the shot lacks the reference's depth and normals."""
    count = max(1, ENCODED_PIXELS // recording.frames.shape[1:3].numel())
    known = {
        name: torch.cat([encoders.encode(part) for part in pictures.split(count)]) * spec.latent_scale
        for name, pictures in pictures_of(recording, spec.modalities).items()
    }
    latents = torch.stack([known.get(name, torch.zeros_like(known["rgb"])) for name in spec.modalities])
    if not maps:
        latents[1:, 0] = 0
    cast, rest = recording.cast, range(1, len(recording.frames))
    camera = recording.camera.at(rest).relative_to(recording.camera.to_world[0])
    embedding = encoders.embed(recording.frames[0])
    reference = latents[:, 0] * (spec.reference_scale / spec.latent_scale)
    shot = Shot(reference, embedding, cast.at([0]), cast.at(rest), camera, recording.faces, slots or None)
    return Example(shot, latents[:, 1:], tuple(known))
