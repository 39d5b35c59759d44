"""RealEstate10K, as CameraCtrl and VideoX-Fun use it: `microseconds fx fy cx cy 0 0`, then 3x4 world-to-camera.

Its readers skip the first line, where the data set has the video's address.
"""

from einops import rearrange

from ..path import CameraPath
from .poses import checked_path, frame_numbers, inverted, written
from .table import Table

_SHORTEST_STEP = 1000  # microseconds; smaller steps count frames


def read_realestate(table: Table) -> CameraPath:
    rows = table.of_width(19)
    times = rows[:, 0]
    lenses = rows[:, 1:5]
    poses = inverted(rearrange(rows[:, 7:], "f (row column) -> f row column", row=3))
    if (times.diff() <= 0).any():  # Generated files leave the time at 0, and CameraCtrl plays some backwards.
        return checked_path(poses, lenses, table.places)
    if (times.diff() < _SHORTEST_STEP).all():
        return checked_path(poses, lenses, times)
    return checked_path(poses, lenses, times / 1e6, "seconds")


def write_realestate(camera: CameraPath) -> str:
    """Without the first line."""
    times = (camera.stamps * 1e6).round().long().tolist() if camera.clock == "seconds" else frame_numbers(camera)
    poses = rearrange(inverted(camera.to_world)[:, :3], "f row column -> f (row column)")
    rows = zip(times, camera.intrinsics.tolist(), poses.tolist(), strict=True)
    return "".join(f"{time} {written([*lens, 0, 0, *pose])}\n" for time, lens, pose in rows)
