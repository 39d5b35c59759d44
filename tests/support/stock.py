"""A VAE and a CLIP vision model at full size and in their published layouts, with synthetic weights."""

import math
import zlib
from functools import cache

import torch
from safetensors.torch import save_file

from . import published

VAE = "sd-vae-ft-mse/diffusion_pytorch_model.bin"
CLIP = "image-variations/pytorch_model.bin"

# Every tensor is a view of this one buffer, so the files are small.
POOL = torch.rand(5 * 2**21, generator=torch.Generator().manual_seed(0)) * 2 - 1


@cache
def _scaled(gain, offset=0):
    return (POOL[: 2**16 if offset else None] * gain + offset).half()


def synthetic(network):
    """Weights for a network that was built on `meta`, scaled so that activations keep their size."""
    tensors = {}
    for key, tensor in network.state_dict().items():
        if tensor.ndim > 1:
            pool = _scaled(2.0 ** -round(math.log2(tensor[0].numel()) / 2))
        else:
            pool = _scaled(0.125, 1 if key.endswith("weight") else 0)
        start = 8 * (zlib.crc32(key.encode()) % 1024)
        tensors[key] = pool[start : start + tensor.numel()].view(tensor.shape)
    return tensors


def write_token_file(path):
    """A whole file of weights that belong to no model."""
    (save_file if path.suffix == ".safetensors" else torch.save)({"weight": torch.ones(1)}, path)


def write_vae(folder):
    """As stabilityai/sd-vae-ft-mse has it. Returns the weights' file."""
    from diffusers import AutoencoderKL

    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    with torch.device("meta"):
        vae = AutoencoderKL(block_out_channels=(128, 256, 512, 512), layers_per_block=2, **blocks)
    vae.save_config(folder)
    old_names = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}
    tensors = synthetic(vae)
    for new, old in old_names.items():
        tensors = {key.replace(new, old): tensor for key, tensor in tensors.items()}
    torch.save(tensors, folder / "diffusion_pytorch_model.bin")
    return folder / "diffusion_pytorch_model.bin"


def write_clip(folder, width=1024, layers=24, projection=768, activation="quick_gelu"):
    """ViT-L/14 as lambdalabs/sd-image-variations-diffusers has it. Returns the weights' file."""
    from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

    config = CLIPVisionConfig(
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=16,
        patch_size=14,
        projection_dim=projection,
        hidden_act=activation,
    )
    with torch.device("meta"):
        vision = CLIPVisionModelWithProjection(config)
    config.save_pretrained(folder)
    torch.save(synthetic(vision), folder / "pytorch_model.bin")
    return folder / "pytorch_model.bin"


def write_camanimate(shared, folder):
    """CamAnimate's files, laid out as in ComfyUI's models folder. The UNets are narrow, but read ViT-L's token."""
    files = {
        role: {
            key: published.fill(role, key, [shape[0], 768] if shape[1:] == [48] else shape)
            for key, shape in keys.items()
        }
        for role, keys in published.manifests(shared, "camanimate", "narrow").items()
    }
    published.write_files(folder / "structvid/camanimate", files)
    write_vae(folder / "vae/sd-vae-ft-mse")
    write_clip(folder / "clip_vision/image-variations")
