"""One pass of SCAIL-2 through ComfyUI's own conditioning, sampler and decoder."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

import nodes as stock

from ..structvid_core.wan.digest import digest
from ..structvid_core.wan.render import Pass
from ..structvid_core.wan.segments import ANCHOR


@dataclass(frozen=True)
class Sampling:
    """The arguments of ComfyUI's sampler, between the seed and the conditioning."""

    steps: int
    cfg: float
    sampler_name: str
    scheduler: str


@dataclass(frozen=True)
class StockGenerator:
    """The core's `Generator`."""

    model: Any
    vae: Any
    positive: Any
    negative: Any
    clip_vision: Any
    clip_vision_output: Any
    pose_strength: float
    sampling: Sampling
    sources: str  # a digest of the nodes and files that made the models

    @cached_property
    def recipe(self) -> str:
        seen = self.clip_vision_output and vars(self.clip_vision_output)
        return digest([self.sources, self.positive, self.negative, seen, self.pose_strength, self.sampling])

    def __call__(self, shown: Pass) -> Tensor:
        positive, negative, latent = self._conditioned(shown)
        if shown.after is not None:
            self._pin_end(latent, shown.after)
        sampling = vars(self.sampling)
        (made,) = stock.common_ksampler(
            self.model, shown.seed, **sampling, positive=positive, negative=negative, latent=latent
        )
        (frames,) = stock.VAEDecode().decode(self.vae, made)
        return frames

    def _conditioned(self, shown: Pass) -> tuple[Any, Any, dict[str, Tensor]]:
        references = shown.references / 255
        seen = self.clip_vision_output
        if self.clip_vision is not None:
            seen = self.clip_vision.encode_image(references[:1], crop=False)
        length, height, width, _ = shown.pictures.shape
        output = stock.NODE_CLASS_MAPPINGS["WanSCAILToVideo"].execute(
            positive=self.positive,
            negative=self.negative,
            vae=self.vae,
            width=width,
            height=height,
            length=length,
            batch_size=1,
            pose_video=shown.pictures / 255,
            pose_video_mask=shown.masks / 255,
            pose_strength=self.pose_strength,
            pose_start=0.0,
            pose_end=1.0,
            replacement_mode=shown.replace,
            reference_image=references,
            reference_image_mask=shown.reference_masks / 255,
            clip_vision_output=seen,
            video_frame_offset=0,
            previous_frame_count=ANCHOR,
            previous_frames=shown.before,
        )
        positive, negative, latent, _ = output.args
        return positive, negative, latent

    def _pin_end(self, latent: dict[str, Tensor], after: Tensor) -> None:
        """Holds the last latent to these four frames, as the stock node holds the first two to the anchor."""
        samples = latent["samples"]
        # The VAE looks back, so it is led in with a still of the first: the frames being redone must not leak.
        led_in = torch.cat([after[:1].expand(ANCHOR, -1, -1, -1), after])
        samples[:, :, -1] = self.vae.encode(led_in)[:, :, -1]
        latent.setdefault("noise_mask", torch.ones_like(samples[:, :1]))[:, :, -1] = 0
