"""A recording as a shot, and the latents that the shot should lead to."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...pipeline.encoders import Encoders
from ...pipeline.reference import Reference, build_shot, depth_scale
from ...scene.framing import Framing
from ...scene.maps import depth_picture, normal_picture
from ...scene.shot import Shot
from ...weights.model import Model
from .source import Recording

ENCODED_PIXELS = 2**21  # per call of the VAE


@dataclass(frozen=True, eq=False)
class Example:
    shot: Shot
    latents: Tensor  # [M, F, C, h, w]; zeros for a map that the recording lacks
    known: tuple[str, ...]  # the modalities that it has


@dataclass(frozen=True, eq=False)
class ExampleMaker:
    model: Model
    encoders: Encoders
    cached: Encoders | None = None  # for pictures that come up again

    def example(self, recording: Recording, *, maps: bool = True) -> Example:
        pictures = target_pictures(recording, self.model.spec.modalities)
        known = {name: self._encoded(name, frames) for name, frames in pictures.items()}
        unknown = torch.zeros_like(known["rgb"])
        latents = torch.stack([known.get(name, unknown) for name in self.model.spec.modalities])
        return Example(self.shot(recording, maps=maps), latents * self.model.spec.latent_scale, tuple(known))

    def shot(self, recording: Recording, *, maps: bool = True) -> Shot:
        """Without `maps`, the shot lacks the reference's depth and normals."""
        depth = recording.depth[0] if maps and recording.depth is not None else None
        normals = recording.normals[0] if maps and recording.normals is not None else None
        reference = Reference(recording.frames[0], recording.cast.at([0]), depth, normals)
        as_it_is = Framing.stretch(reference.size, reference.size)
        targets = range(1, len(recording.frames))
        driving = recording.cast.at(targets)
        camera = recording.camera.at(targets).relative_to(recording.camera.to_world[0])
        encoders = self.cached or self.encoders
        return build_shot(self.model, encoders, reference, as_it_is, driving, camera, recording.faces)

    def _encoded(self, modality: str, pictures: Tensor) -> Tensor:
        # Depth is drawn on its reference's scale, so the same picture of it hardly ever comes up again.
        encoders = self.encoders if modality == "depth" else self.cached or self.encoders
        _, height, width, _ = pictures.shape
        frames_per_call = max(1, ENCODED_PIXELS // (height * width))
        return torch.cat([encoders.encode(part) for part in pictures.split(frames_per_call)])


def target_pictures(recording: Recording, modalities: tuple[str, ...]) -> dict[str, Tensor]:
    """What is to be generated: float `[F,H,W,3]` in 0..1, for each of the modalities that the recording has."""
    pictures = {"rgb": recording.frames[1:] / 255}
    if "depth" in modalities and recording.depth is not None:
        pictures["depth"] = depth_picture(recording.depth[1:], depth_scale(recording.depth[0]))
    if "normal" in modalities and recording.normals is not None:
        pictures["normal"] = normal_picture(recording.normals[1:])
    return pictures
