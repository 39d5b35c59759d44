"""Tiny random Wan checkpoints, stand-ins for the two encoders whose size is fixed, and a look at what is sampled."""

import time
from pathlib import Path
from types import SimpleNamespace

import comfy.ops
import folder_paths
import torch
from comfy.ldm.wan.model import SCAIL2WanModel
from comfy.ldm.wan.vae import WanVAE
from safetensors.torch import save_file


def _random(network):
    dice = torch.Generator().manual_seed(0)
    return {name: 0.05 * torch.randn(value.shape, generator=dice) for name, value in network.state_dict().items()}


def _weights(folder):
    if folder == "loras":
        layer = "diffusion_model.blocks.0.self_attn.q"
        return {
            f"{layer}.lora_up.weight": torch.ones(128, 1) / 99,
            f"{layer}.lora_down.weight": torch.ones(1, 128) / 99,
        }
    if folder == "vae":
        return _random(WanVAE(dim=8, z_dim=16, temperal_downsample=[False, True, True]))
    return _random(SCAIL2WanModel(dim=128, ffn_dim=128, num_heads=1, num_layers=1, operations=comfy.ops.manual_cast))


def node(inputs, outputs=()):
    """Declares a function as a node."""

    def declared(function):
        schema = classmethod(lambda _: {"required": {name: (kind, {}) for name, kind in inputs.items()}})
        members = {"INPUT_TYPES": schema, "RETURN_TYPES": outputs, "OUTPUT_NODE": not outputs, "CATEGORY": "tests"}
        made = type(function.__name__, (), {**members, "FUNCTION": "run", "run": staticmethod(function)})
        NODE_CLASS_MAPPINGS["Test" + function.__name__.title().replace("_", "")] = made

    return declared


NODE_CLASS_MAPPINGS = {}


@node({"folder": "STRING", "name": "STRING"})
def tiny_wan(folder, name):
    path = Path(folder_paths.models_dir, folder, name)
    path.parent.mkdir(exist_ok=True)
    save_file(_weights(folder), path)
    return ()


@node({}, ("CLIP",))
def wan_text():
    def encoded(text):
        return [[torch.full((1, 4, 4096), len(text) / 100), {}]]

    return (SimpleNamespace(tokenize=str, encode_from_tokens_scheduled=encoded),)


@node({}, ("CLIP_VISION",))
def wan_vision():
    """Its features are the picture's own pixels, so that a watcher can tell what it saw."""

    def encode_image(image, crop):
        features = torch.zeros(257 * 1280)
        pixels = image[0].flatten()[: len(features)]
        features[: len(pixels)] = pixels
        return SimpleNamespace(penultimate_hidden_states=features.view(1, 257, 1280))

    return (SimpleNamespace(encode_image=encode_image),)


@node({"model": "MODEL", "vae": "VAE", "name": "STRING"}, ("MODEL",))
def watch_scail(model, vae, name):
    """Saves what reaches the network at the first step of each pass. It waits in pass N while `N.wait` exists."""
    folder = Path(folder_paths.get_output_directory(), name)
    folder.mkdir(exist_ok=True)

    def watched(apply, call):
        given = call["c"]
        if call["timestep"][0] == 1:
            height, width = (8 * side for side in call["input"].shape[-2:])
            picture = given["clip_fea"].flatten()[: height * width * 3].view(height, width, 3).float()
            seen = {
                "driving": given["sam_latents"][0],
                "masks": given["ref_mask_latents"][0],
                "references": given["reference_latent"][0, :16],
                "pinned": given["c_concat"][0, 0, :, 0, 0],
                "picture": picture,
                "picture_latent": model.model.process_latent_in(vae.encode(picture[None]))[0],
            }
            index = len(list(folder.glob("*.safetensors")))
            save_file({key: x.float().contiguous() for key, x in seen.items()}, folder / f"{index:03}.safetensors")
            while (folder / f"{index}.wait").exists():
                time.sleep(0.1)
        return apply(call["input"], call["timestep"], **given)

    watching = model.clone()
    watching.set_model_unet_function_wrapper(watched)
    return (watching,)


@node({"images": "IMAGE", "name": "STRING"})
def keep_frames(images, name):
    save_file({"frames": images.contiguous()}, Path(folder_paths.get_output_directory(), f"{name}.safetensors"))
    return ()


@node({"ours": "*", "theirs": "*"})
def largest_difference(ours, theirs):
    assert ours.shape == theirs.shape, f"{ours.shape} against {theirs.shape}"
    return {"ui": {"difference": [float((ours - theirs).abs().max())]}}
