"""The cameras that ComfyUI's own nodes hand out: Load 3D's single pose, and Depth Anything 3's estimate."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from einops import einsum
from torch import Tensor

from ...errors import InputError
from ..moves import EASINGS, SAMPLES
from ..path import OPENGL, CameraPath, centred, rigid
from ..timing import interpolated
from .poses import checked_path, from_quaternions, inverted

_VIEWER_FOV = 35.0  # degrees, when the viewer states none


def from_load3d(start: Mapping[str, Any], end: Mapping[str, Any] | None, easing: str) -> CameraPath:
    """A move from one view to another. It swings about the point that they look at, as the viewer's mouse does."""
    poses, targets, focals = map(torch.stack, zip(_view(start), _view(end or start), strict=True))
    ends = checked_path(OPENGL @ poses @ OPENGL, centred(focals), side="height")
    progress = torch.linspace(0, 1, SAMPLES, dtype=torch.float64)
    share = EASINGS[easing](progress)[:, None]
    path = interpolated(ends, share[:, 0])
    targets = targets @ OPENGL[:3, :3]
    # Where each camera stands from its target, in its own axes.
    offsets = einsum(ends.rotations.double(), ends.positions - targets, "n world own, n world -> n own")
    rotations = path.rotations.double()
    offset = einsum(rotations, offsets[0].lerp(offsets[1], share), "f world own, f own -> f world")
    positions = targets[0].lerp(targets[1], share) + offset
    to_world = rigid(rotations, positions).float()
    return replace(path, to_world=to_world, times=progress, clock="clip", distance=float(offsets[0].norm()) or None)


def _view(info: Mapping[str, Any]) -> tuple[Tensor, Tensor, Tensor]:
    """An OpenGL camera-to-world pose, its target, and the focal length in picture heights."""
    if info.get("cameraType") == "orthographic":
        raise InputError("The 3D camera is orthographic, and a video model needs a lens. Switch it to perspective.")
    position, target = (_vector(info[name], "xyz") for name in ("position", "target"))
    if info.get("quaternion"):
        pose = from_quaternions(_vector(info["quaternion"], "xyzw")[None], position[None])[0]
    else:
        back = torch.nn.functional.normalize(position - target, dim=0)
        right = torch.stack([back[2], back.new_zeros(()), -back[0]]) if back[[0, 2]].any() else torch.eye(3)[0].double()
        right = right / right.norm()
        pose = rigid(torch.stack([right, torch.linalg.cross(back, right), back], -1), position)
    focal = (info.get("zoom") or 1) * 0.5 / math.tan(math.radians(info.get("fov") or _VIEWER_FOV) / 2)
    return pose, target, torch.tensor(focal)


def _vector(values: Mapping[str, float], names: str) -> Tensor:
    return torch.tensor([values[name] for name in names], dtype=torch.float64)


def from_da3(geometry: Mapping[str, Any]) -> CameraPath:
    lenses = geometry["intrinsics"][0].double() if "intrinsics" in geometry else torch.eye(3)[None]
    if not (lenses[:, :2, 2] > 0).all():
        raise InputError("This geometry holds no cameras. Run Depth Anything 3 Small or Base in multiview mode.")
    # Its pixels are those of the resized picture that the network saw, whose size only the centre gives away.
    focal = lenses[:, [0, 1], [0, 1]] / (2 * lenses[:, :2, 2])
    return checked_path(inverted(geometry["extrinsics"][0]), torch.cat([focal, torch.full_like(focal, 0.5)], -1))
