"""The VAE and the image encoder, as plain callables. ComfyUI's come from its stock loaders."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import InputError, optional
from ..host import Download, Host
from ..nn.codec import Codec
from ..weights.model import Model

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

    encode: Callable[[Tensor], Tensor]  # to `[B,C,h,w]`: the mean, not yet times `Spec.latent_scale`
    decode: Callable[[Tensor], Tensor]
    embed: Callable[[Tensor], Tensor]  # a uint8 photo `[H,W,3]` of any size to `[D]`


def clip_pixels(photo: Tensor, base: str = "sd") -> Tensor:
    """uint8 `[H,W,3]` as CLIP's input `[1,3,224,224]`: stretched, where ComfyUI's own node would crop."""
    if base == "svd":
        square = _blurred_and_shrunk(photo)
    else:
        picture = Image.fromarray(photo.numpy()).resize((CLIP_SIDE, CLIP_SIDE), Image.Resampling.BICUBIC)
        square = torch.from_numpy(np.array(picture))
    return ((square / 255 - torch.tensor(CLIP_MEAN)) / torch.tensor(CLIP_STD)).movedim(-1, 0)[None]


def _blurred_and_shrunk(photo: Tensor) -> Tensor:
    """SVD's own antialiasing."""
    from torchvision.transforms.v2.functional import gaussian_blur

    sigmas = [max((side / CLIP_SIDE - 1) / 2, 0.001) for side in photo.shape[1::-1]]
    planes = gaussian_blur(photo.movedim(-1, 0)[None].float(), [int(max(4 * sigma, 3)) | 1 for sigma in sigmas], sigmas)
    return torch.nn.functional.interpolate(planes, CLIP_SIDE, mode="bicubic", align_corners=True)[0].movedim(0, -1)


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

    svd = model.spec.base == "svd"
    encode, decode = (_temporal_vae if svd else _vae)(diffusers, vae, host)
    clip = clip or host.find(SVD_CLIP if svd else CLIP) / "image_encoder"
    vision = CLIPVisionModelWithProjection.from_pretrained(clip, dtype=host.dtype)
    embed = _on_host(vision, lambda pixels: vision(pixels).image_embeds[0], host)
    return Encoders(encode, decode, lambda photo: embed(clip_pixels(photo, model.spec.base)))


def _vae(diffusers: ModuleType, folder: Path | None, host: Host) -> tuple[Callable[[Tensor], Tensor], ...]:
    vae = diffusers.AutoencoderKL.from_pretrained(folder or host.find(VAE), torch_dtype=host.dtype)
    vae.to(memory_format=torch.channels_last)
    return (
        _on_host(vae, lambda pictures: vae.encode(_signed(pictures)).latent_dist.mean, host),
        _on_host(vae, lambda latents: _unsigned(vae.decode(latents).sample), host),
    )


def _temporal_vae(diffusers: ModuleType, folder: Path | None, host: Host) -> tuple[Callable[[Tensor], Tensor], ...]:
    """SVD's. Its encoder overflows in half precision, and its decoder takes the latents it is given as one clip."""
    kind, folder = diffusers.AutoencoderKLTemporalDecoder, folder or host.find(SVD_VAE) / "vae"
    if kind.load_config(folder).get("_class_name") != kind.__name__:
        raise InputError(f"{folder} does not hold SVD's VAE. Give the vae folder of {SVD}.")
    vae = kind.from_pretrained(folder, torch_dtype=torch.float32)
    vae.decoder.to(host.dtype)
    return (
        _on_host(vae, lambda pictures: vae.encode(_signed(pictures)).latent_dist.mean, host),
        _on_host(vae, lambda latents: _unsigned(vae.decode(latents.to(host.dtype), len(latents)).sample), host),
    )
