"""From the published key names to ours. Our projections are fused and our 1x1 convolutions are linear layers."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

Rules = Sequence[tuple[str, str | None]]  # pattern and replacement, in order; None drops the tensor

# diffusers' four-level UNets. Its up blocks count from the bottom, and ours by level.
UNET: Rules = (
    (r"^(conv_in|conv_norm_out|conv_out)\.", r"pathways.rgb.\1."),
    (r"^down_blocks\.0\.", "pathways.rgb.down."),
    (r"^up_blocks\.3\.", "pathways.rgb.up."),
    (r"^up_blocks\.0\.", "up_blocks.3."),
    (r"^up_blocks\.2\.", "up_blocks.#1."),  # The mark keeps the next rule from changing it back.
    (r"^up_blocks\.1\.", "up_blocks.2."),
    (r"#", ""),
    (r"(down|up)samplers\.0\.conv", r"\1sampler"),
)
LAYERS: Rules = (
    (r"\.pos_encoder\.pe$", None),  # a fixed table, which we compute
    (r"\.temporal_transformer\.transformer_blocks\.0\.", ".block."),
    (r"\.temporal_transformer\.|\.transformer_blocks\.0\.", "."),
    (r"\.to_out\.0\.", ".to_out."),
    (r"\.net\.0\.proj\.", ".up."),
    (r"\.net\.2\.", ".down."),
)


def renamed(tensors: Mapping[str, Tensor], rules: Rules, prefix: str = "") -> dict[str, Tensor]:
    out = {}
    for key, tensor in tensors.items():
        if name := _new_name(key, rules):
            is_1x1_convolution = tensor.shape[2:] == (1, 1)
            out[prefix + name] = tensor.flatten(1) if is_1x1_convolution else tensor
    return out


def _new_name(key: str, rules: Rules) -> str | None:
    for pattern, replacement in rules:
        if replacement is not None:
            key = re.sub(pattern, replacement, key)
        elif re.search(pattern, key):
            return None
    return key


def fused(tensors: Mapping[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
    """With each self-attention's three projections as one."""
    out = dict(tensors)
    for key in tensors:
        if match := re.fullmatch(r"(.*(?:attn1|attention_blocks\.\d))\.to_q\.weight", key):
            names = [f"{match[1]}.to_{part}.weight" for part in "qkv"]
            if all(name in out and out[name].shape == out[key].shape for name in names):
                out[f"{match[1]}.to_qkv.weight"] = torch.cat([out.pop(name).to(dtype) for name in names])
    return out
