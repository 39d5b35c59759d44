"""The five published CamAnimate files (Wang et al., HumanVid)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from ..backbones.structural import Structural, StructuralConfig
from ..diffusion.interface import Spec
from ..errors import InputError
from . import hub
from .files import SUFFIXES, read_tensors, training_step
from .model import Model, assemble
from .rename import LAYERS, UNET, Rules, fused, renamed

NAME = "CamAnimate"
REPO = "zhenzhiwang/humanvid"
SPEC = Spec()
# In float32, and in order of precedence: a denoiser that also holds motion weights wins, as in the original.
SIZES = {
    "motion_module": 1_817_670_400,
    "denoising_unet": 3_438_083_856,
    "reference_unet": 3_438_035_200,
    "pose_guider": 4_345_920,
    "camera_pose_encoder": 26_236_160,
}

_SD: Rules = (
    *UNET,
    *LAYERS,
    (r"attentions\.\d\.(norm2|attn2\.to_[qk])\.", None),  # cross-attention to one token never reads these
)
_PAST_THE_LAST_TAP = r"rgb\.(conv_norm_out|conv_out|up\.attentions\.2\.(attn|norm3|ff|proj_out))"
_RULES: dict[str, tuple[str, Rules]] = {
    "motion_module": ("denoiser.", _SD),
    "denoising_unet": ("denoiser.", _SD),
    "reference_unet": ("reference.", (*_SD, (_PAST_THE_LAST_TAP, None))),
    "pose_guider": ("pose.", ()),
    "camera_pose_encoder": (
        "camera.",
        (
            *LAYERS,
            (r"^encoder_conv_in", "conv_in"),
            (r"^encoder_down_conv_blocks\.0\.(\d)\.(block\d)", r"\2.\1"),
            (r"^encoder_down_attention_blocks\.0", "temporal"),
            (r"^zero_conv_layers\.0", "proj_out"),
        ),
    ),
}


def role_of(tensors: Mapping[str, Tensor]) -> str | None:
    """Which of the files this is, by its keys alone."""
    table = tensors.get("encoder_down_attention_blocks.0.0.attention_blocks.0.pos_encoder.pe")
    if table is not None:  # Tables of 16 rows mark the first stage of training, on single frames.
        return "camera_pose_encoder" if table.shape[1] == 24 and "zero_conv_layers.0.weight" in tensors else None
    if "up_blocks.3.attentions.2.transformer_blocks.0.attn1.to_q.weight" in tensors:
        if "up_blocks.3.resnets.2.conv1.weight" not in tensors:
            return None
        return "denoising_unet" if "conv_out.weight" in tensors else "reference_unet"
    if "mid_block.motion_modules.0.temporal_transformer.norm.weight" in tensors:
        return "motion_module"
    return "pose_guider" if {"conv_in.weight", "blocks.5.weight", "conv_out.weight"} <= tensors.keys() else None


def download(roles: Sequence[str], folder: Path, progress: hub.Progress | None = None) -> None:
    """The names hold training steps that we cannot know, so each role gets the latest file whose keys confirm it."""
    names = [name for name in hub.listing(REPO) if name.endswith(SUFFIXES)]
    names.sort(key=training_step, reverse=True)
    candidates = {role: [name for name in names if role in Path(name).name] for role in roles}
    for role in sorted(roles, key=lambda role: len(candidates[role])):  # A role with none fails before any download.
        paths = (hub.download(REPO, name, folder / name, progress) for name in candidates[role])
        if not any(role_of(read_tensors(path)) == role for path in paths):
            raise InputError(
                f"Found no {role} among the files of {hub.HUB}/{REPO} ({', '.join(names[:12])}). "
                f"Download that file yourself, into {folder}."
            )


def converted(role: str, tensors: Mapping[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
    """One file's tensors under the names that `Structural` has for them."""
    prefix, rules = _RULES[role]
    return fused(renamed(tensors, rules, prefix), dtype)


def config_of(unet: Mapping[str, Tensor]) -> StructuralConfig:
    widths = tuple(len(unet[f"down_blocks.{level}.resnets.0.conv1.weight"]) for level in range(4))
    embedding = unet["mid_block.attentions.0.transformer_blocks.0.attn2.to_v.weight"].shape[1]
    return StructuralConfig(widths=widths, embedding=embedding)


def build(files: Mapping[str, Mapping[str, Tensor]], dtype: torch.dtype, source: str) -> Model:
    tensors = {key: value for role in SIZES for key, value in converted(role, files[role], dtype).items()}
    backbone = assemble(Structural, config_of(files["denoising_unet"]), tensors, dtype, source)
    return Model(backbone, NAME, about="the published weights of HumanVid, trained on single people.")
