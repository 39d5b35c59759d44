"""The VAE and the image encoder, as plain callables. ComfyUI's come from its stock loaders."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from einops import rearrange
from PIL import Image
from torch import Tensor

from ..errors import InputError, optional
from ..host import Download, Host
from ..nn.codec import Codec
from ..weights.model import Model

Call = Callable[[Tensor], Tensor]

TILE = 512  # pixels along a side of the pieces in which the VAE works when a whole frame does not fit
CLIP_SIDE = 224
CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
CLIP_STD = (0.26862954, 0.26130258, 0.27577711)

VAE = Download("stabilityai/sd-vae-ft-mse", ("config.json", "diffusion_pytorch_model.safetensors"))
CLIP = Download(
    "lambdalabs/sd-image-variations-diffusers", ("image_encoder/config.json", "image_encoder/pytorch_model.bin")
)
SVD = "stabilityai/stable-video-diffusion-img2vid-xt"
SVD_VAE = Download(SVD, ("vae/config.json", "vae/diffusion_pytorch_model.safetensors"))
SVD_CLIP = Download(SVD, ("image_encoder/config.json", "image_encoder/model.safetensors"))


@dataclass(frozen=True)
class Encoders:
    """Each takes tensors on any device, and gives float32 on the CPU. Pictures are `[B,H,W,3]` in 0..1."""

    encode: Call  # to `[B,C,h,w]`: the mean, not yet times `Spec.latent_scale`
    decode: Call
    embed: Call  # a uint8 photo `[H,W,3]` of any size to `[D]`


def clip_pixels(photo: Tensor, base: str = "sd") -> Tensor:
    """uint8 `[H,W,3]` as CLIP's input `[1,3,224,224]`: stretched, where ComfyUI's own node would crop."""
    if base == "svd":
        square = _blurred_and_shrunk(photo)
    else:
        picture = Image.fromarray(photo.numpy()).resize((CLIP_SIDE, CLIP_SIDE), Image.Resampling.BICUBIC)
        square = torch.from_numpy(np.array(picture))
    standardised = (square / 255 - torch.tensor(CLIP_MEAN)) / torch.tensor(CLIP_STD)
    return rearrange(standardised, "H W C -> 1 C H W")


def _blurred_and_shrunk(photo: Tensor) -> Tensor:
    """SVD's own antialiasing."""
    from torchvision.transforms.v2.functional import gaussian_blur

    height, width, _ = photo.shape
    sigmas = [max((side / CLIP_SIDE - 1) / 2, 0.001) for side in (width, height)]
    odd_kernel = [int(max(4 * sigma, 3)) | 1 for sigma in sigmas]
    blurred = gaussian_blur(rearrange(photo, "H W C -> 1 C H W").float(), odd_kernel, sigmas)
    shrunk = torch.nn.functional.interpolate(blurred, CLIP_SIDE, mode="bicubic", align_corners=True)
    return rearrange(shrunk, "1 C H W -> H W C")


def _on_host(network: torch.nn.Module, call: Call, host: Host) -> Call:
    @torch.no_grad()
    def run(x: Tensor) -> Tensor:
        host.load(network)
        return call(x.to(host.device, next(network.parameters()).dtype)).float().cpu()

    return run


def _signed(pictures: Tensor) -> Tensor:
    return rearrange(pictures, "B H W C -> B C H W") * 2 - 1


def _unsigned(planes: Tensor) -> Tensor:
    return (rearrange(planes, "B C H W -> B H W C") / 2 + 0.5).clamp(0, 1)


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

    if model.spec.base == "svd":
        encode, decode = _temporal_vae(diffusers, vae or host.find(SVD_VAE) / "vae", host)
        clip = clip or host.find(SVD_CLIP) / "image_encoder"
    else:
        encode, decode = _vae(diffusers, vae or host.find(VAE), host)
        clip = clip or host.find(CLIP) / "image_encoder"
    vision = CLIPVisionModelWithProjection.from_pretrained(clip, dtype=host.dtype)
    embed = _on_host(vision, lambda pixels: vision(pixels).image_embeds[0], host)
    return Encoders(encode, decode, lambda photo: embed(clip_pixels(photo, model.spec.base)))


def _vae(diffusers: ModuleType, folder: Path, host: Host) -> tuple[Call, Call]:
    vae = diffusers.AutoencoderKL.from_pretrained(folder, torch_dtype=host.dtype)
    vae.to(memory_format=torch.channels_last)
    encode = _on_host(vae, lambda pictures: vae.encode(_signed(pictures)).latent_dist.mean, host)
    decode = _on_host(vae, lambda latents: _unsigned(vae.decode(latents).sample), host)
    return _tiled_if_need_be(encode, vae, host), _tiled_if_need_be(decode, vae, host)


def _tiled_if_need_be(call: Call, vae: Any, host: Host) -> Call:
    """As ComfyUI's VAE does. Each tile is normalised by itself, so colours shift a little, and whole is tried first."""

    def run(x: Tensor) -> Tensor:
        try:
            return call(x)
        except RuntimeError as error:  # Only CUDA's has a type of its own.
            if vae.use_tiling or "out of memory" not in str(error):
                raise
        host.say("A whole frame does not fit in the GPU's memory, so the VAE works in tiles.")
        vae.tile_sample_min_size = TILE
        vae.tile_latent_min_size = TILE // 8
        vae.enable_slicing()
        vae.enable_tiling()
        return call(x)

    return run


def _temporal_vae(diffusers: ModuleType, folder: Path, host: Host) -> tuple[Call, Call]:
    """SVD's. Its encoder overflows in half precision, and its decoder takes the latents it is given as one clip."""
    kind = diffusers.AutoencoderKLTemporalDecoder
    if kind.load_config(folder).get("_class_name") != kind.__name__:
        raise InputError(f"{folder} does not hold SVD's VAE. Give the vae folder of {SVD}.")
    vae = kind.from_pretrained(folder, torch_dtype=torch.float32)
    vae.decoder.to(host.dtype)
    return (
        _on_host(vae, lambda pictures: vae.encode(_signed(pictures)).latent_dist.mean, host),
        _on_host(vae, lambda latents: _unsigned(vae.decode(latents.to(host.dtype), len(latents)).sample), host),
    )
