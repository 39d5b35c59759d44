"""Depth for footage that has none, steady over time."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..host import Download, Host
from ..media.clip import Clip
from ..scene.maps import depth_from_inverse
from ..size import Size
from ..spool import Spool, stacked
from .pretrained import FILES, network_input, pretrained

DEPTH_ANYTHING = Download("depth-anything/Depth-Anything-V2-Small-hf", FILES)
SHORT_SIDE, PATCH = 518, 14  # what it was trained at
SAME_COLOUR = 12  # of 255: a pixel that changes by less is taken to show the same thing
SETTLING = 0.5  # how much of such a pixel's last value it keeps
PAIRS = 10_000


def estimate_depth(clip: Clip, host: Host) -> Tensor:
    """`estimated_depths` as one tensor `[F,H,W]`."""
    return stacked(estimated_depths(clip, host), len(clip))


def estimated_depths(clip: Clip, host: Host) -> Iterator[Tensor]:
    """float `[H,W]` for each frame: relative distance along the camera's axis, with the first frame's median at 1."""
    model = _network(host.find(DEPTH_ANYTHING))
    views = ((picture, _inverse_depth(model, picture, host)) for picture in clip.frames())
    inverse = Spool(steadied(views), len(clip))
    # One range serves the whole clip, so every frame is seen before the first is given out.
    lowest, highest = 0.0, 0.0
    for done, frame in enumerate(inverse, 1):
        lowest = min(lowest, frame.min().item())
        highest = max(highest, frame.max().item())
        host.tick(done, len(clip))
    unit = depth_from_inverse(inverse[0] - lowest, highest - lowest).median()
    for frame in inverse:
        yield depth_from_inverse(frame - lowest, highest - lowest) / unit


@lru_cache(maxsize=1)
def _network(folder: Path) -> nn.Module:
    return pretrained("DepthAnythingForDepthEstimation", folder)


@torch.no_grad()
def _inverse_depth(model: nn.Module, picture: Tensor, host: Host) -> Tensor:
    host.load(model, working_bytes=500 * 2**20)
    height, width, _ = picture.shape
    zoom = min(SHORT_SIDE / min(height, width), 3 * SHORT_SIDE / max(height, width))
    size = Size(*(PATCH * max(1, round(side * zoom / PATCH)) for side in (width, height)))
    # In 32 bits: the steps of 16 would show as terraces in the normals.
    found = model(network_input(picture, size, host.device)).predicted_depth
    return F.interpolate(found[None], (height, width), mode="bilinear", antialias=True)[0, 0].cpu()


def steadied(views: Iterable[tuple[Tensor, Tensor]]) -> Iterator[Tensor]:
    """Inverse depths `[H,W]`, each with its picture and its own unknown scale and shift, in the terms of the first.

    Each is fitted to a plate that keeps a pixel's value for as long as it shows the same thing. So nothing drifts
    under a fixed camera, and whoever walks toward it is left out of the fit and does come nearer.
    """
    plate = None
    scale = 1.0
    for picture, inverse in views:
        if plate is None:
            plate = smoothed = inverse
            plate_colours = picture
            still = torch.ones_like(inverse, dtype=torch.bool)
        else:
            change = picture.maximum(plate_colours) - picture.minimum(plate_colours)  # Bytes cannot go below zero.
            looks_the_same = change.amax(-1) < SAME_COLOUR
            scale, shift, tolerance = _fit(inverse, plate, looks_the_same & still, scale)
            aligned = inverse * scale + shift
            still = looks_the_same & ((aligned - plate).abs() <= tolerance)
            smoothed = aligned.lerp(smoothed, SETTLING * still)
            plate = plate.where(still, aligned)
            plate_colours = plate_colours.where(still[..., None], picture)
        yield smoothed


def _fit(inverse: Tensor, plate: Tensor, still: Tensor, scale: float) -> tuple[float, float, float]:
    """The scale and shift that lay `inverse` on `plate`, and the misfit past which a pixel has moved.

    The scale is a median over pairs of pixels (Theil and Sen), since least squares would flatten the map a little on
    each frame. Where the still pixels are all equally far, as on a bare wall, the last `scale` holds.
    """
    usable = still if still.float().mean() > 0.1 else torch.ones_like(still)
    places = usable.flatten().nonzero()[:, 0]
    pairs = places[torch.randint(len(places), (2, PAIRS), generator=torch.Generator().manual_seed(0))]
    source = inverse.flatten()[pairs]
    target = plate.flatten()[pairs]
    run = source[0] - source[1]
    rise = target[0] - target[1]
    spread = plate.std(correction=0).item()
    apart = (run.abs() > 0.05 * inverse.std(correction=0)) & (rise.abs() > 0.05 * spread)
    if apart.float().mean() > 0.1:
        scale = (rise / run)[apart].abs().median().item()
    offsets = target - scale * source
    shift = offsets.median().item()
    tolerance = max(5 * (offsets - shift).abs().median().item(), 0.01 * spread)
    return scale, shift, tolerance
