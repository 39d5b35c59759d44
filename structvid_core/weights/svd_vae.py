"""SVD's VAE is published on its own only in diffusers' layout. ComfyUI reads the original one."""

import re
from collections.abc import Mapping

from einops import einsum, rearrange
from torch import Tensor

_NAMES = (
    *((rf"mid_block\.resnets\.{index}", f"mid.block_{index + 1}") for index in range(2)),
    (r"mid_block\.attentions\.0\.(group_|to_)", "mid.attn_1."),
    (r"attn_1\.out\.0", "attn_1.proj_out"),
    *((rf"up_blocks\.{index}", f"up.{3 - index}") for index in range(4)),
    (r"down_blocks", "down"),
    (r"resnets", "block"),
    (r"samplers\.0", "sample"),
    (r"spatial_res_block\.|time_mixer\.", ""),
    (r"temporal_res_block\.norm1", "time_stack.in_layers.0"),
    (r"temporal_res_block\.conv1", "time_stack.in_layers.2"),
    (r"temporal_res_block\.norm2", "time_stack.out_layers.0"),
    (r"temporal_res_block\.conv2", "time_stack.out_layers.3"),
    (r"conv_shortcut", "nin_shortcut"),
    (r"conv_norm_out", "norm_out"),
    (r"time_conv_out", "conv_out.time_mix_conv"),
)


def in_original_layout(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Any other VAE comes back as it is."""
    if "decoder.time_conv_out.weight" not in tensors:
        return dict(tensors)
    original = {}
    for key, tensor in _with_quant_conv_folded(tensors).items():
        for pattern, replacement in _NAMES:
            key = re.sub(pattern, replacement, key)
        original[key] = rearrange(tensor, "out inp -> out inp 1 1") if tensor.ndim == 2 else tensor
    return original


def _with_quant_conv_folded(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The original has no such layer. It only mixes the channels of the encoder's last one, which can do both."""
    folded = dict(tensors)
    mix = folded.pop("quant_conv.weight").flatten(1).float()
    shift = folded.pop("quant_conv.bias").float()
    weight = folded["encoder.conv_out.weight"].float()
    folded["encoder.conv_out.weight"] = einsum(mix, weight, "out mid, mid inp y x -> out inp y x")
    folded["encoder.conv_out.bias"] = mix @ folded["encoder.conv_out.bias"].float() + shift
    return folded
