"""What the camera formats share: rotations, frame numbers, and the checks on poses that come from outside."""

import re
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from ...errors import InputError
from ..path import CameraPath, Clock, Side, rigid

_FAR = 1e4  # Beyond this, float32 no longer holds a position to a thousandth of a unit.


def written(values: Iterable[float]) -> str:
    """Nine digits, which is all that a float32 holds."""
    return " ".join(f"{float(value) + 0.0:.9g}" for value in values)


def from_quaternions(xyzw: Tensor, positions: Tensor) -> Tensor:
    """Poses `[F,4,4]`."""
    from scipy.spatial.transform import Rotation

    if not are_unit(xyzw):
        raise InputError("its rotations are not unit quaternions. Check the format and the order of the columns.")
    return rigid(torch.from_numpy(Rotation.from_quat(xyzw.numpy()).as_matrix()), positions)


def quaternions(poses: Tensor) -> Tensor:
    """`[F,4]` x, y, z and a w that is not negative."""
    from scipy.spatial.transform import Rotation

    xyzw = torch.from_numpy(Rotation.from_matrix(poses[:, :3, :3].double().numpy()).as_quat())
    return torch.where(xyzw[:, 3:] < 0, -xyzw, xyzw)


def are_unit(xyzw: Tensor) -> bool:
    return bool(((xyzw.norm(dim=-1) - 1).abs() < 0.05).all())


def inverted(poses: Tensor) -> Tensor:
    """Camera-to-world from world-to-camera `[F,3 or 4,4]`, or the reverse."""
    back = poses[:, :3, :3].double().mT
    return rigid(back, -(back @ poses[:, :3, 3:].double())[..., 0])


def checked_path(
    poses: Tensor, intrinsics: Tensor, times: Tensor | None = None, clock: Clock = "frames", side: Side = "long"
) -> CameraPath:
    """A path from float64 camera-to-world poses that came from outside."""
    rotations = poses[:, :3, :3]
    positions = poses[:, :3, 3]
    if not (poses.float().isfinite().all() and intrinsics.float().isfinite().all()):
        raise InputError("it holds numbers that are too large or not finite.")
    if (rotations @ rotations.mT - torch.eye(3)).abs().max() > 0.01 or (rotations.det() < 0).any():
        raise InputError("its matrices scale or mirror the camera. Export rotation and position only.")
    if not ((intrinsics[:, :2] > 0.01) & (intrinsics[:, :2] < 100)).all():
        found = float(intrinsics[0, 0])
        raise InputError(f"its focal lengths must be 0.01 to 100 picture widths, and the first is {found:g}.")
    if times is not None and (times.diff() <= 0).any():
        pose = int((times.diff() <= 0).nonzero()[0]) + 2
        raise InputError(f"pose {pose} is no later than the one before it. Times must rise.")
    if positions[0].abs().max() > _FAR:  # Map coordinates.
        positions = positions - positions[0]
    return CameraPath(rigid(rotations, positions).float(), intrinsics.float(), times, clock, side)


def by_name(names: Sequence[str]) -> tuple[list[int], Tensor | None]:
    """The order of pictures in time, and their frame numbers if their names carry them."""
    keys = [_words_and_numbers(name) for name in names]
    order = sorted(range(len(names)), key=keys.__getitem__)
    # A frame number is the last number of names that are alike up to there.
    if any(len(key) < 3 or key[:-2] != keys[0][:-2] for key in keys):
        return order, None
    numbers = torch.tensor([keys[index][-2] for index in order], dtype=torch.float64)
    return order, numbers if (numbers.diff() > 0).all() else None


def _words_and_numbers(name: str) -> list[str | int]:
    """`["shot_", 12, ""]` of `shot_012.png`."""
    parts = re.split(r"(\d{1,18})", re.sub(r"\.[A-Za-z]\w*$", "", name))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def frame_numbers(camera: CameraPath) -> list[int]:
    """Of a path that is on whole frames."""
    return camera.stamps.round().long().tolist()
