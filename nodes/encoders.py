"""ComfyUI's own VAE, CLIP vision model and samplers, as the callables that the core takes."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import comfy.model_management
import comfy.model_sampling
import torch
from comfy.ldm.modules.temporal_ae import VideoDecoder
from torch import Tensor

from ..structvid_core.diffusion.solvers import Foreign
from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from ..structvid_core.pipeline.encoders import Encoders, clip_pixels, own_encoders
from ..structvid_core.weights.model import Model


def stock_encoders(model: Model, vae: Any, clip_vision: Any, host: Host) -> Encoders:
    if model.codec:
        if vae or clip_vision:
            host.say("A rehearsal model carries its own codec, so the VAE and CLIP vision model are not used.")
        return own_encoders(model.codec, host)
    if vae is None or clip_vision is None:
        raise InputError(f"{model.name} needs a VAE and a CLIP vision model. Connect Load VAE and Load CLIP Vision.")
    # Load VAE takes the file in diffusers' layout without complaint, and leaves its decoder empty.
    if model.spec.base == "svd" and not isinstance(getattr(vae.first_stage_model, "decoder", None), VideoDecoder):
        raise InputError(
            f"{model.name} needs SVD's VAE, which has a temporal decoder, and this is another. "
            "Connect the VAE of Image Only Checkpoint Loader, with svd_xt.safetensors."
        )

    def embed(photo: Tensor) -> Tensor:
        # `encode_image` would resize and round the pixels in its own way.
        comfy.model_management.load_models_gpu([clip_vision.patcher])
        pixels = clip_pixels(photo, model.spec.base).to(clip_vision.load_device)
        return clip_vision.model(pixel_values=pixels)[2][0].float().cpu()

    return Encoders(
        lambda pictures: vae.encode(pictures).float().cpu(), lambda codes: vae.decode(codes).float().cpu(), embed
    )


class _Denoise:
    """A callable with the attributes by which the host's samplers learn that this is no flow model."""

    def __init__(self, denoise: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.denoise = denoise
        kind = type("Sampling", (comfy.model_sampling.ModelSamplingDiscrete, comfy.model_sampling.V_PREDICTION), {})
        sampling = kind()
        self.inner_model = SimpleNamespace(
            inner_model=SimpleNamespace(model_sampling=sampling),
            model_patcher=SimpleNamespace(get_model_object=lambda name: sampling),
        )

    def __call__(self, x: Tensor, sigma: Tensor, model_options: dict | None = None, **_: object) -> Tensor:
        if (model_options or {}).get("sampler_post_cfg_function"):
            raise InputError("CFG++ samplers need ComfyUI's own guidance. Choose one without cfg_pp in its name.")
        return self.denoise(x, sigma)


def stock_sampler(sampler: Any, seed: int) -> Foreign:
    def run(denoise: Callable[[Tensor, Tensor], Tensor], x: Tensor, sigmas: Tensor) -> Tensor:
        def flat(x_flat: Tensor, sigma: Tensor) -> Tensor:  # Some of them know only four axes.
            return denoise(x_flat.view(x.shape), sigma).flatten(1, -3)

        with torch.random.fork_rng([x.device] if x.is_cuda else []):
            torch.manual_seed(seed)
            options = {"extra_args": {"seed": seed}, "callback": None, "disable": True, **sampler.extra_options}
            return sampler.sampler_function(_Denoise(flat), x.flatten(1, -3), sigmas, **options).view(x.shape)

    return run
