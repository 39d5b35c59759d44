"""The VAE and the image encoder, as plain callables. ComfyUI's come from its stock loaders."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import InputError, optional
from ..host import Download, Host
from ..nn.codec import Codec
from ..weights.model import Model

CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
CLIP_STD = (0.26862954, 0.26130258, 0.27577711)

VAE = Download("stabilityai/sd-vae-ft-mse", ("config.json", "diffusion_pytorch_model.safetensors"))
CLIP = Download(
    "lambdalabs/sd-image-variations-diffusers", ("image_encoder/config.json", "image_encoder/pytorch_model.bin")
)


@dataclass(frozen=True)
class Encoders:
    """Each takes tensors on any device, and gives float32 on the CPU. Pictures are `[B,H,W,3]` in 0..1."""

    encode: Callable[[Tensor], Tensor]  # to `[B,C,h,w]`: the mean, not yet times `Spec.latent_scale`
    decode: Callable[[Tensor], Tensor]
    embed: Callable[[Tensor], Tensor]  # a uint8 photo `[H,W,3]` of any size to `[D]`


def clip_pixels(photo: Tensor) -> Tensor:
    """uint8 `[H,W,3]` as CLIP's input `[1,3,224,224]`: stretched, where ComfyUI's own node would crop."""
    square = torch.from_numpy(np.array(Image.fromarray(photo.numpy()).resize((224, 224), Image.Resampling.BICUBIC)))
    return ((square / 255 - torch.tensor(CLIP_MEAN)) / torch.tensor(CLIP_STD)).movedim(-1, 0)[None]


def _on_host(network: torch.nn.Module, call: Callable[[Tensor], Tensor], host: Host) -> Callable[[Tensor], Tensor]:
    @torch.no_grad()
    def run(x: Tensor) -> Tensor:
        host.load(network)
        return call(x.to(host.device, next(network.parameters()).dtype)).float().cpu()

    return run


def _signed(pictures: Tensor) -> Tensor:
    return pictures.movedim(-1, 1) * 2 - 1


def _unsigned(planes: Tensor) -> Tensor:
    return (planes.movedim(1, -1) / 2 + 0.5).clamp(0, 1)


def own_encoders(codec: Codec, host: Host) -> Encoders:
    """Those that a rehearsal model carries."""
    return Encoders(
        _on_host(codec, lambda pictures: codec.encode(_signed(pictures)), host),
        _on_host(codec, lambda latents: _unsigned(codec.decode(latents)), host),
        _on_host(codec, lambda photo: codec.embed(_signed(photo[None] / 255))[0], host),
    )


def encoders_for(model: Model, host: Host, vae: Path | None = None, clip: Path | None = None) -> Encoders:
    """Outside ComfyUI: from the folders `vae` and `clip`, in diffusers' layout, or else downloaded."""
    if model.codec:
        return own_encoders(model.codec, host)
    for folder in filter(None, (vae, clip)):
        if not (folder / "config.json").is_file():
            raise InputError(f"{folder} has no config.json. Give the folder that holds it and the weights.")
    diffusers = optional("diffusers", feature="The command line's VAE", install="diffusers")
    from transformers import CLIPVisionModelWithProjection

    autoencoder = diffusers.AutoencoderKL.from_pretrained(vae or host.find(VAE), torch_dtype=host.dtype)
    autoencoder.to(memory_format=torch.channels_last)
    vision = CLIPVisionModelWithProjection.from_pretrained(clip or host.find(CLIP) / "image_encoder", dtype=host.dtype)
    embed = _on_host(vision, lambda pixels: vision(pixels).image_embeds[0], host)
    return Encoders(
        _on_host(autoencoder, lambda pictures: autoencoder.encode(_signed(pictures)).latent_dist.mean, host),
        _on_host(autoencoder, lambda latents: _unsigned(autoencoder.decode(latents).sample), host),
        lambda photo: embed(clip_pixels(photo)),
    )
