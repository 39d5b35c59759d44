"""Choosing the camera of a shot."""

from dataclasses import replace
from pathlib import Path

from ..camera.formats import read_camera, write_camera
from ..camera.moves import MOVES, names_a_move, parse_moves
from ..camera.path import CameraPath
from ..camera.timing import for_clip
from ..cast.cast import Cast
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..perceive.odometry.estimate import Estimate, estimate_camera
from ..saving import unused
from ..size import Size

STAND_IN = (120, 24.0, Size(1920, 1080))  # the clip of a move that is exported without one


def chosen_camera(choice: str, host: Host, format: str = "auto") -> CameraPath:
    """A file or a move, as the command line names it. Call it before long work, to refuse a bad one early."""
    if Path(choice).is_file() or (Path(choice).exists() and not names_a_move(choice)):
        return read_camera(Path(choice), format, host.say)
    if names_a_move(choice):
        return parse_moves(choice)
    raise InputError(f"{choice!r} is neither a camera file nor a move such as orbit:30. Moves: {', '.join(MOVES)}.")


def trusted(estimate: Estimate, host: Host, keep_unsure: bool = False) -> CameraPath:
    """The estimated path, or a static one if it is unsure: a wrong move does more harm than none."""
    host.say(str(estimate))
    if estimate.sure or keep_unsure or estimate.kind == "static":
        return estimate.path
    host.say("A static camera is used in its place.")
    return replace(estimate.path.at([0] * len(estimate.path)), times=estimate.path.times)


def camera_for(choice: str | CameraPath | None, clip: Clip | None, cast: Cast, host: Host) -> CameraPath:
    """One pose for each frame of the cast, relative to the first, with a lens for the cast's picture.

    With no choice, it is the clip's own camera, or a static one where that is unknown.
    """
    if choice is None:
        choice = CameraPath.static(1, cast.size) if clip is None else trusted(estimate_camera(clip, cast, host), host)
    path = chosen_camera(choice, host) if isinstance(choice, str) else choice
    path = for_clip(path, len(cast), cast.fps, cast.size, host.say)
    return path.relative_to(path.to_world[0])


def save_camera(path: Path, camera: CameraPath, format: str, clip: Clip | None, host: Host) -> Path:
    """Save under a name that overwrites nothing, and return it. With a clip, there is one pose for each frame."""
    size = None if clip is None else clip.size
    if clip is not None:
        camera = for_clip(camera, len(clip), clip.fps, clip.size, host.say)
    elif format != "tum" and (camera.clock == "clip" or camera.shake is not None):
        camera, size = for_clip(camera, *STAND_IN, host.say), STAND_IN[2]
        host.say("With no clip to follow, the move is saved as {} frames at {:g} fps for {}.".format(*STAND_IN))
    elif format != "tum" and camera.side != "long":
        camera, size = camera.fitted(STAND_IN[2]), STAND_IN[2]
        host.say(f"The picture's shape is unknown, so the lens is saved for {size}.")
    if format.startswith(("chan", "humanvid")) and (camera.intrinsics[:, 2:] - 0.5).abs().max() > 0.002:
        host.say(f"The lens is off centre, which {format} cannot hold. Save as tum to keep that.")
    write_camera(path := unused(path), camera, format, size)
    return path
