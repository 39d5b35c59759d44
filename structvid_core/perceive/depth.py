"""Depth for footage that has none, steady over time, and normals from depth."""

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
from .pretrained import FILES, network_input, pretrained

DEPTH_ANYTHING = Download("depth-anything/Depth-Anything-V2-Small-hf", FILES)
SHORT_SIDE, PATCH = 518, 14  # what it was trained at
SAME_COLOUR = 12  # of 255: a pixel that changes by less is taken to show the same thing
SETTLING = 0.5  # how much of such a pixel's last value it keeps
PAIRS = 10_000


@torch.no_grad()
def estimate_depth(clip: Clip, host: Host) -> Tensor:
    """float `[F,H,W]`: relative distance along the camera's axis, with the first frame's median at 1."""
    model = _network(host.find(DEPTH_ANYTHING))
    host.load(model, working_bytes=500 * 2**20)
    nearness = torch.empty(len(clip), clip.size.height, clip.size.width)
    views = ((picture, _nearness(model, picture, host.device)) for picture in clip.frames())
    for frame, aligned in enumerate(steadied(views)):
        nearness[frame] = aligned
        host.tick(frame + 1, len(clip))
    return depth_from_inverse(nearness.sub_(nearness.min().clamp(max=0)))


@lru_cache(maxsize=1)
def _network(folder: Path) -> nn.Module:
    return pretrained("DepthAnythingForDepthEstimation", folder)


def _nearness(model: nn.Module, picture: Tensor, device: torch.device) -> Tensor:
    height, width, _ = picture.shape
    zoom = min(SHORT_SIDE / min(height, width), 3 * SHORT_SIDE / max(height, width))
    size = Size(*(PATCH * max(1, round(side * zoom / PATCH)) for side in (width, height)))
    # In 32 bits: the steps of 16 would show as terraces in the normals.
    found = model(network_input(picture, size, device)).predicted_depth
    return F.interpolate(found[None], (height, width), mode="bilinear", antialias=True)[0, 0].cpu()


def steadied(views: Iterable[tuple[Tensor, Tensor]]) -> Iterator[Tensor]:
    """Nearness maps `[H,W]`, each with its picture and its own unknown scale and shift, in the terms of the first.

    Each is fitted to a plate that keeps a pixel's value for as long as it shows the same thing. So nothing drifts
    under a fixed camera, and whoever walks toward it is left out of the fit and does come nearer.
    """
    plate = None
    for picture, nearness in views:
        if plate is None:
            plate, colours, last, scale = nearness, picture, nearness, 1.0
            still = torch.ones_like(nearness, dtype=torch.bool)
        else:
            same = (picture.maximum(colours) - picture.minimum(colours)).amax(-1) < SAME_COLOUR
            scale, shift, tolerance = _fit(nearness, plate, same & still, scale)
            aligned = nearness * scale + shift
            still = same & ((aligned - plate).abs() <= tolerance)
            last = aligned.lerp(last, SETTLING * still)
            plate, colours = plate.where(still, aligned), colours.where(still[..., None], picture)
        yield last


def _fit(nearness: Tensor, plate: Tensor, still: Tensor, scale: float) -> tuple[float, float, float]:
    """The scale and shift that lay `nearness` on `plate`, and the misfit past which a pixel has moved.

    The scale is a median over pairs of pixels (Theil and Sen), since least squares would flatten the map a little on
    each frame. Where the still pixels are all equally far, as on a bare wall, the last `scale` holds.
    """
    places = (still if still.float().mean() > 0.1 else torch.ones_like(still)).flatten().nonzero()[:, 0]
    pairs = places[torch.randint(len(places), (2, PAIRS), generator=torch.Generator().manual_seed(0))]
    source, target = nearness.flatten()[pairs], plate.flatten()[pairs]
    spread, run, rise = plate.std(correction=0).item(), source[0] - source[1], target[0] - target[1]
    apart = (run.abs() > 0.05 * nearness.std(correction=0)) & (rise.abs() > 0.05 * spread)
    if apart.float().mean() > 0.1:
        scale = (rise / run)[apart].abs().median().item()
    offsets = target - scale * source
    shift = offsets.median().item()
    return scale, shift, max(5 * (offsets - shift).abs().median().item(), 0.01 * spread)


def normals_from_depth(depth: Tensor, intrinsics: Tensor) -> Tensor:
    """Unit normals `[...,H,W,3]` in OpenGL axes, from depth `[...,H,W]` and a `CameraPath`'s intrinsics `[...,4]`."""
    height, width = depth.shape[-2:]
    fx, fy, cx, cy = intrinsics.to(depth).movedim(-1, 0)[..., None, None]
    x = ((torch.arange(width).to(depth) + 0.5) / width - cx) / fx
    y = ((torch.arange(height).to(depth)[:, None] + 0.5) / height - cy) / fy
    # On a plane, 1/z is linear in x and y, and its three coefficients are the normal.
    inverse = 1 / depth
    across, down = _slope(inverse, -1) * width * fx, _slope(inverse, -2) * height * fy
    return F.normalize(torch.stack([-across, down, inverse - across * x - down * y], -1), dim=-1, eps=1e-30)


def _slope(values: Tensor, axis: int) -> Tensor:
    """Change per pixel: central where the surface is smooth, and from the gentler side at an outline."""
    steps = values.diff(dim=axis)
    count = steps.shape[axis]
    before, after = (
        torch.cat([steps.narrow(axis, 0, 1), steps], axis),
        torch.cat([steps, steps.narrow(axis, count - 1, 1)], axis),
    )
    outline = (before - after).abs() > 0.02 * values
    return torch.where(outline, before.where(before.abs() < after.abs(), after), (before + after) / 2)
