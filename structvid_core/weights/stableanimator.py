"""The three published StableAnimator files (Tu et al.)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from einops import rearrange
from torch import Tensor

from ..backbones.together import TIME_IDS, Together, TogetherConfig
from ..errors import InputError
from . import hub
from .model import Model, assemble
from .rename import LAYERS, UNET, Rules, fused, renamed

NAME = "StableAnimator"
REPO = "FrancisRing/StableAnimator"
SPEC = TogetherConfig().spec
SIZES = {"pose_net": 829_269, "face_encoder": 228_754_558, "unet": 6_201_376_518}
SHA256 = {
    "pose_net": "b56297b4a1cccf9fc2995a232ed06c4ad79a4e68ac00d716f6ba2bd8eb2401b2",
    "face_encoder": "d6c1a3ac2ca22bbb1e6e23d63d6f9f03080d95fbe63fe014fb03244fcb5b003c",
    "unet": "6c46bde145df2f9c52bd123aaf0e6f23ea88a786af4d37bdceac294bab5947fa",
}

_RULES: dict[str, tuple[str, Rules]] = {
    "unet": (
        "",
        (
            # Attention to the image's one token never reads these.
            (r"attn2\.to_k\.|temporal_transformer_blocks\.0\.(norm2|attn2\.to_q)\.", None),
            *UNET,
            *LAYERS,
            (r"\.(spatial_res_block|processor)\.", "."),
            (r"\.(temporal_res_block|temporal_transformer_blocks\.0)\.", ".temporal."),
            (r"(attentions\.\d)\.(time_pos_embed|time_mixer)", r"\1.temporal.\2"),
            (r"mix_factor$", "values.weight"),
            (r"^(?!add_embedding)", "denoiser."),
        ),
    ),
    "pose_net": ("pose.", ((r"^scale$", "scale.values.weight"),)),
    "face_encoder": (
        "face.",
        ((r"^fusion_model\.", ""), (r"^(layers\.\d)\.1\.", r"\1.ff."), (r"^(layers\.\d)\.0\.", r"\1.")),
    ),
}
_MARKS = {
    "unet": "mid_block.attentions.0.transformer_blocks.0.attn2.processor.id_to_k.weight",
    "pose_net": "conv_layers.14.weight",
    "face_encoder": "fusion_model.proj_in.weight",
}


def role_of(tensors: Mapping[str, Tensor]) -> str | None:
    """Which of the files this is, by its keys alone."""
    return next((role for role, key in _MARKS.items() if key in tensors), None)


def download(roles: Sequence[str], folder: Path, progress: hub.Progress | None = None) -> None:
    for role in roles:
        hub.download(REPO, f"Animation/{role}.pth", folder / f"{role}.pth", progress, SHA256[role])


def converted(role: str, tensors: Mapping[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
    """One file's tensors under the names and shapes that `Together` has for them."""
    prefix, rules = _RULES[role]
    return {key: _reshaped(key, tensor) for key, tensor in fused(renamed(tensors, rules, prefix), dtype).items()}


def _reshaped(key: str, tensor: Tensor) -> Tensor:
    if key.endswith(".values.weight"):  # A loose parameter is a table of one row here, so that it can be streamed.
        return tensor.view(1, -1)
    if tensor.ndim == 5:  # A convolution over frames alone is a 2D one here.
        return rearrange(tensor, "out inp frames 1 1 -> out inp frames 1")
    return tensor


def config_of(unet: Mapping[str, Tensor]) -> TogetherConfig:
    """Shapes do not reveal head counts. SVD's heads are 64 wide, and a narrower net's are taken to be 32."""
    widths = tuple(len(unet[f"down_blocks.{level}.resnets.0.spatial_res_block.conv1.weight"]) for level in range(4))
    head_width = 64 if widths == TogetherConfig.widths else 32
    return TogetherConfig(
        widths=widths,
        heads=tuple(width // head_width for width in widths),
        embedding=unet[_MARKS["unet"]].shape[1],
        time_id=unet["add_embedding.linear_1.weight"].shape[1] // len(TIME_IDS),
    )


def build(files: Mapping[str, Mapping[str, Tensor]], dtype: torch.dtype, source: str) -> Model:
    try:
        config = config_of(files["unet"])
    except KeyError as error:
        raise InputError(f"The UNet among {source} lacks {error}. Download it again from {hub.HUB}/{REPO}.") from error
    tensors = {key: value for role in SIZES for key, value in converted(role, files[role], dtype).items()}
    backbone = assemble(Together, config, tensors, dtype, source)
    return Model(backbone, NAME, about="the published weights, trained on single people.")
