"""What a person looks like, as a unit vector: the dot product of two says how alike they are."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...cast.masks import boxes
from ...host import Download, Host
from ...size import Size
from ..pretrained import FILES, computing_in, network_input, pretrained, quick_dtype

DINO = Download("facebook/dinov2-small", FILES)
CROP = Size(112, 224)
PATCH = 14
BANDS = 3  # roughly head and shoulders, body, legs
LEVELS = 6  # per colour channel
SAMPLE = 6000  # pixels that are enough for a histogram


def colours(picture: Tensor, masks: Tensor) -> Tensor:
    """`[N,D]` from the colours under bool `[N,H,W]`, band by band from the top. No network; zeros for an empty mask."""
    result = torch.zeros(len(masks), BANDS * LEVELS**3)
    for row, mask in zip(result, masks, strict=True):
        pixels = picture[mask]  # in reading order, so equal runs of them are bands of equal area
        sample = pixels[:: 1 + len(pixels) // SAMPLE]
        if len(sample) >= BANDS:
            row += torch.cat([_histogram(band) for band in sample.tensor_split(BANDS)])
    return F.normalize(result.sqrt(), dim=-1)  # The dot product is then Bhattacharyya's coefficient.


@torch.inference_mode()
def appearance(picture: Tensor, masks: Tensor, host: Host) -> Tensor:
    """`[N,D]` for bool `[N,H,W]`: half `colours`, half DINOv2's view of the cut-out. Zeros for an empty mask."""
    model = _dino(host.find(DINO))
    host.load(model)
    features = torch.zeros(len(masks), model.config.hidden_size)
    for row, mask, box in zip(features, masks, boxes(masks).int().tolist(), strict=True):
        left, top, right, bottom = box
        if right:
            row += _features(model, picture[top:bottom, left:right], mask[top:bottom, left:right], host.device)
    return F.normalize(torch.cat([colours(picture, masks), features], -1), dim=-1)


def _histogram(pixels: Tensor) -> Tensor:
    # Each pixel is shared between neighbouring levels, so that a small change of light moves little weight.
    levels = pixels[..., None] / 255 * (LEVELS - 1)
    red, green, blue = (1 - (levels - torch.arange(LEVELS)).abs()).clamp(min=0).unbind(1)
    return torch.einsum("pr,pg,pb->rgb", red, green, blue).flatten() / len(pixels)


def _features(model: nn.Module, crop: Tensor, mask: Tensor, device: torch.device) -> Tensor:
    inside = F.interpolate(mask[None, None].float(), (CROP.height, CROP.width), mode="bilinear").to(device)
    with computing_in(quick_dtype(device), device):
        patches = model(network_input(crop, CROP, device) * inside).last_hidden_state[0, 1:]
    return F.normalize(F.avg_pool2d(inside, PATCH).flatten() @ patches.float(), dim=0).cpu()


@lru_cache(maxsize=1)
def _dino(folder: Path) -> Any:
    return pretrained("Dinov2Model", folder)
