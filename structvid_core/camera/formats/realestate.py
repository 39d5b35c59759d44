"""RealEstate10K, as CameraCtrl and VideoX-Fun use it: `microseconds fx fy cx cy 0 0`, then 3x4 world-to-camera."""

from ..path import CameraPath
from .table import checked_path, frame_numbers, inverted, table, written

_SHORTEST_STEP = 1000  # microseconds; smaller steps count frames


def read_realestate(text: str) -> CameraPath:
    rows = table(text, [19])
    poses, lenses, times = inverted(rows[:, 7:].view(-1, 3, 4)), rows[:, 1:5], rows[:, 0]
    if (times.diff() <= 0).any():  # Generated files leave the time at 0, and CameraCtrl plays some backwards.
        return checked_path(poses, lenses)
    if (times.diff() < _SHORTEST_STEP).all():
        return checked_path(poses, lenses, times)
    return checked_path(poses, lenses, times / 1e6, "seconds")


def write_realestate(camera: CameraPath) -> str:
    seconds = camera.clock == "seconds"
    times = (camera.stamps * 1e6).round().long().tolist() if seconds else frame_numbers(camera)
    rows = zip(times, camera.intrinsics.tolist(), inverted(camera.to_world)[:, :3].flatten(1).tolist(), strict=True)
    # Readers skip the first line, where the data set has the video's address.
    return "StructVid\n" + "".join(f"{time} {written([*lens, 0, 0, *pose])}\n" for time, lens, pose in rows)
