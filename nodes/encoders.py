"""ComfyUI's own VAE, CLIP vision model and samplers, as the callables that the core takes."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import comfy.clip_vision
import comfy.model_management
import comfy.model_sampling
import comfy.sd
import comfy.utils
import torch
from comfy.ldm.modules.temporal_ae import VideoDecoder
from torch import Tensor

from ..structvid_core.diffusion.solvers import Foreign
from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from ..structvid_core.pipeline.encoders import Encoders, clip_pixels, own_encoders
from ..structvid_core.weights.model import Model
from ..structvid_core.weights.svd_vae import in_original_layout
from .encoder_files import ENCODER_FILES, EncoderFile

# The encoders that were found for a model, by kind. They are kept for as long as it is.
_found: WeakKeyDictionary[Model, dict[str, Any]] = WeakKeyDictionary()


def _load_vae(path: Path) -> Any:
    vae = comfy.sd.VAE(sd=in_original_layout(comfy.utils.load_torch_file(str(path))))
    return None if vae.first_stage_model is None else vae


def _load_clip_vision(path: Path) -> Any:
    return comfy.clip_vision.load(str(path))


def _find(model: Model, file: EncoderFile, load: Callable[[Path], Any], host: Host) -> Any:
    path = file.find()
    if path is None:
        raise InputError(f"{model.name} needs {file.name} in {file.target.parent}. Press Download on Load Model.")
    loaded = _found.setdefault(model, {})
    if loaded.get(file.kind) is None:
        loaded[file.kind] = load(path)
    if loaded[file.kind] is None:
        raise InputError(f"{path} is not the {file.title} that its name suggests. Rename or remove it.")
    host.say(f"The {file.title} is {path.name}.")
    return loaded[file.kind]


def stock_encoders(model: Model, vae: Any, clip_vision: Any, host: Host) -> Encoders:
    """`vae` and `clip_vision` are those that are connected, or None for those of ComfyUI's model folders."""
    if model.codec:
        if vae or clip_vision:
            host.say("A rehearsal model needs no VAE or CLIP vision model, so those that are connected are not used.")
        return own_encoders(model.codec, host)
    vae_file, clip_file = ENCODER_FILES[model.spec.base]
    vae = vae or _find(model, vae_file, _load_vae, host)
    clip_vision = clip_vision or _find(model, clip_file, _load_clip_vision, host)
    # Load VAE takes the file in diffusers' layout without complaint, and leaves its decoder empty.
    if model.spec.base == "svd" and not isinstance(getattr(vae.first_stage_model, "decoder", None), VideoDecoder):
        raise InputError(
            f"{model.name} needs SVD's VAE, which has a temporal decoder, and this is another. "
            "Disconnect it, and Load Model finds or downloads the right one."
        )

    def encode(pictures: Tensor) -> Tensor:
        return vae.encode(pictures).float().cpu()

    def decode(latents: Tensor) -> Tensor:
        return vae.decode(latents).float().cpu()

    def embed(photo: Tensor) -> Tensor:
        # `encode_image` would resize and round the pixels in its own way.
        comfy.model_management.load_models_gpu([clip_vision.patcher])
        pixels = clip_pixels(photo, model.spec.base).to(clip_vision.load_device)
        _, _, projected, *_ = clip_vision.model(pixel_values=pixels)
        return projected[0].float().cpu()

    return Encoders(encode, decode, embed)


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
