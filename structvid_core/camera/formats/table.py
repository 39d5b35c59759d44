"""What the camera formats share: text as rows of numbers, and poses checked on their way into a path."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...errors import InputError
from ...size import Size
from ..path import CameraPath, Clock, Side, rigid

_NOMINAL_SIDE = 1920
_FAR = 1e4  # Beyond this, float32 no longer holds a position to a thousandth of a unit.


class Line(NamedTuple):
    number: int  # counted from 1
    words: list[str]
    comment: list[str]

    def is_numeric(self) -> bool:
        return all(re.fullmatch(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", word) for word in self.words)

    def values(self) -> list[float]:
        if not self.is_numeric() or not all(math.isfinite(float(word)) for word in self.words):
            raise InputError(f"line {self.number} should hold only finite numbers: {' '.join(self.words)[:60]!r}.")
        return [float(word) for word in self.words]


def lines(text: str) -> Iterator[Line]:
    for number, line in enumerate(text.replace(",", " ").splitlines(), 1):
        data, *comment = re.split(r"(?<!\S)#", line)
        yield Line(number, data.split(), "".join(comment[:1]).split())


def data_lines(text: str) -> list[Line]:
    """Without RealEstate10K's first line, which is an address, or a heading that names TUM's columns."""
    rows = [line for line in lines(text) if line.words]
    if rows and not rows[0].is_numeric():
        words = [word.strip('"').lower() for word in rows[0].words]
        if len(words) == 1 or "://" in words[0] or words[4:8] == ["qx", "qy", "qz", "qw"]:
            del rows[0]
    if not rows:
        raise InputError("it holds no poses.")
    return rows


def table(text: str, widths: Sequence[int] = ()) -> Tensor:
    """float64 `[rows, columns]`, with one of `widths` columns if any are given."""
    rows = data_lines(text)
    values = [row.values() for row in rows]
    for row in rows:
        if len(row.words) not in (widths or [len(row.words)]) or len(row.words) != len(values[0]):
            needed = len(values[0]) if row is not rows[0] else " or ".join(map(str, widths))
            raise InputError(f"line {row.number} has {len(row.words)} numbers where {needed} are needed.")
    return torch.tensor(values, dtype=torch.float64)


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
    rotations, positions = poses[:, :3, :3], poses[:, :3, 3]
    if not (poses.float().isfinite().all() and intrinsics.float().isfinite().all()):
        raise InputError("it holds numbers that are too large or not finite.")
    if (rotations @ rotations.mT - torch.eye(3)).abs().max() > 0.01 or (rotations.det() < 0).any():
        raise InputError("its matrices scale or mirror the camera. Export rotation and position only.")
    if not ((intrinsics[:, :2] > 0.01) & (intrinsics[:, :2] < 100)).all():
        found = float(intrinsics[0, 0])
        raise InputError(f"its focal lengths must be 0.01 to 100 picture widths, and the first is {found:g}.")
    if times is not None and (late := (times.diff() <= 0).nonzero()).numel():
        raise InputError(f"pose {int(late[0]) + 2} is no later than the one before it. Times must rise.")
    if positions[0].abs().max() > _FAR:  # Map coordinates.
        positions = positions - positions[0]
    return CameraPath(rigid(rotations, positions).float(), intrinsics.float(), times, clock, side)


def by_name(names: Sequence[str]) -> tuple[list[int], Tensor | None]:
    """The order of pictures in time, and their frame numbers if their names carry them."""
    parts = [re.split(r"(\d{1,18})", re.sub(r"\.[A-Za-z]\w*$", "", name)) for name in names]
    keys = [[int(part) if index % 2 else part for index, part in enumerate(name)] for name in parts]
    order = sorted(range(len(names)), key=keys.__getitem__)
    if any(len(key) < 3 or key[:-2] != keys[0][:-2] for key in keys):
        return order, None
    numbers = torch.tensor([keys[index][-2] for index in order], dtype=torch.float64)
    return order, numbers if (numbers.diff() > 0).all() else None


def frame_numbers(camera: CameraPath) -> list[int]:
    """From 1, for formats that count frames."""
    stamps = camera.stamps - camera.stamps[0]
    counted = camera.clock == "frames" and bool((stamps == stamps.round()).all())
    return [int(stamp) + 1 for stamp in (stamps if counted else range(len(camera)))]


def nominal_size(camera: CameraPath) -> Size:
    """A picture on which this lens has square pixels."""
    fx, fy = camera.intrinsics[0, :2].tolist()
    return Size(round(_NOMINAL_SIDE * min(fy / fx, 1)), round(_NOMINAL_SIDE * min(fx / fy, 1)))
