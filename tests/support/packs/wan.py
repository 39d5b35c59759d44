"""Tiny random Wan checkpoints, stand-ins for the two encoders whose size is fixed, and a look at what is sampled."""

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
    return (SimpleNamespace(tokenize=str, encode_from_tokens_scheduled=lambda _: [[torch.zeros(1, 4, 4096), {}]]),)


@node({}, ("CLIP_VISION",))
def wan_vision():
    seen = SimpleNamespace(penultimate_hidden_states=torch.zeros(1, 257, 1280))
    return (SimpleNamespace(encode_image=lambda *_, **__: seen),)


@node({"model": "MODEL", "name": "STRING"}, ("MODEL",))
def watch_scail(model, name):
    """Saves the colour masks that reach the network at the first step of each run."""
    masks = {}

    def watched(apply, call):
        if call["timestep"][0] == 1:
            masks[f"driving{len(masks) // 2}"] = call["c"]["sam_latents"][0].float().contiguous()
            masks[f"reference{len(masks) // 2}"] = call["c"]["ref_mask_latents"][0].float().contiguous()
            save_file(masks, Path(folder_paths.get_output_directory(), f"{name}.safetensors"))
        return apply(call["input"], call["timestep"], **call["c"])

    model = model.clone()
    model.set_model_unet_function_wrapper(watched)
    return (model,)


@node({"ours": "*", "theirs": "*"})
def largest_difference(ours, theirs):
    assert ours.shape == theirs.shape, f"{ours.shape} against {theirs.shape}"
    return {"ui": {"difference": [float((ours - theirs).abs().max())]}}
