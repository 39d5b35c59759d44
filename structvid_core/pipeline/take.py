"""`Take`: one run of the sampler on a `Setup`."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ..diffusion.interface import Modality, Spec
from ..diffusion.sample import Sampling, sample
from ..errors import InputError
from ..host import Host
from ..media.clip import to_bytes
from ..size import Size
from ..weights.model import Model
from .condition import Setup

DECODED_PIXELS = 2**20  # per call of the VAE: two frames of 512x896
SVD_FRAMES = 4  # per call of its temporal decoder, whose result depends on the frames it sees together


def frames_per_call(spec: Spec, size: Size) -> int:
    return SVD_FRAMES if spec.base == "svd" else max(1, DECODED_PIXELS // (size.width * size.height))


@dataclass(frozen=True, eq=False)
class Take:
    setup: Setup
    latents: Tensor  # [M, F, C, h, w], as the sampler left them

    def codes(self, modality: Modality) -> Tensor:
        """`[F,C,h,w]` as the VAE takes them, which is also what a stock LATENT holds."""
        spec = self.setup.spec
        return self.latents[spec.modalities.index(modality)] / spec.latent_scale

    def pictures(self, modality: Modality, host: Host) -> Iterator[Tensor]:
        """Float `[H,W,3]` frames in 0..1, at the output's size."""
        setup, codes, done = self.setup, self.codes(modality), 0
        for chunk in codes.split(frames_per_call(setup.spec, setup.size)):
            frames = setup.encoders.decode(chunk)[:, : setup.generated.height, : setup.generated.width]
            if setup.generated != setup.size:
                frames = torch.nn.functional.interpolate(frames.movedim(-1, 1), setup.size[::-1], mode="bicubic")
                frames = frames.movedim(1, -1).clamp(0, 1)
            done += len(chunk)
            host.tick(done, len(codes))
            yield from frames


def shoot(model: Model, setup: Setup, host: Host, sampling: Sampling, start: Tensor | None = None) -> Take:
    """`start` holds RGB codes `[F,C,h,w]` to vary, by `sampling.denoise`."""
    spec, shot = model.spec, setup.shot
    if spec != setup.spec or len(shot.embedding) != model.backbone.config.embedding:
        raise InputError("The shot was conditioned for another model. Connect one model to conditioner and sampler.")
    if (sampling.window or 0) > spec.window:
        host.say(f"{model.name} was trained on windows of {spec.window} frames; longer ones may look worse.")
    latents = None
    if start is not None:
        if start.shape != (needed := (len(shot), *shot.latents.shape[1:])):
            raise InputError(
                f"The start latent is {tuple(start.shape)}, but this shot needs {needed}. "
                f"Encode {len(shot)} frames of {shot.size} with the model's VAE."
            )
        # Depth and normals start from the reference's.
        latents = shot.latents[None, :, None].repeat(1, 1, len(shot), 1, 1, 1)
        latents[0, 0] = start * spec.latent_scale

    def preview(latent: Tensor) -> Tensor:
        return to_bytes(setup.encoders.decode(latent[None])[0] if model.is_rehearsal else _sketch(latent))

    return Take(setup, sample(model.backbone, [shot], host, sampling, start=latents, preview=preview)[0])


def _sketch(latent: Tensor) -> Tensor:
    """Stable Diffusion's latent `[4,h,w]` in rough colours, at no cost."""
    colours = latent.new_tensor([[0.35, 0.23, 0.32], [0.33, 0.5, 0.24], [-0.28, 0.18, 0.27], [-0.21, -0.26, -0.72]])
    return latent.movedim(0, -1) @ colours / 2 + 0.5
