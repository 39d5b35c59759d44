"""Choosing the camera of a shot."""

from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..host import Host
from ..media.cameras import read_camera
from ..media.clip import Clip
from ..perceive.odometry import Estimate, estimate_camera
from ..scene.camera import CameraPath
from ..scene.camera_time import for_clip
from ..scene.cast import Cast
from ..scene.moves import MOVES, names_a_move, parse_moves


def chosen_camera(choice: str, host: Host, format: str = "auto") -> CameraPath:
    """A file or a move, as the command line names it. Call it before long work, to refuse a bad one early."""
    if Path(choice).is_file() or (Path(choice).exists() and not names_a_move(choice)):
        return read_camera(Path(choice), format, host.say)
    if names_a_move(choice):
        return parse_moves(choice)
    raise InputError(f"{choice!r} is neither a camera file nor a move such as orbit:30. Moves: {', '.join(MOVES)}.")


def trusted(estimate: Estimate, host: Host) -> CameraPath:
    """The estimated path, or a static one if it is unsure: a wrong move does more harm than none."""
    host.say(str(estimate))
    if estimate.sure or estimate.kind == "static":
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
