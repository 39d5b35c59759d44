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
from ..scene.cast_camera import for_cast


def chosen_camera(choice: str, host: Host, format: str = "auto") -> CameraPath:
    """A file or a move, as the command line names it. Call it before long work, to refuse a bad one early."""
    place = Path(choice)
    if place.is_file() or (place.exists() and not names_a_move(choice)):
        return read_camera(place, format, host.say)
    if names_a_move(choice):
        return parse_moves(choice)
    raise InputError(f"{choice!r} is neither a camera file nor a move such as orbit:30. Moves: {', '.join(MOVES)}.")


def trusted(estimate: Estimate, host: Host, keep_unsure: bool = False) -> CameraPath:
    """The estimated path, or only what is sure of it: a wrong move does more harm than none."""
    host.say(str(estimate))
    path = estimate.path
    if estimate.sure or keep_unsure or estimate.kind == "static":
        return path
    if estimate.turns_only is not None:
        host.say("A camera that only turns is used in its place.")
        return estimate.turns_only
    host.say("A camera that stands still is used in its place.")
    return replace(path.at([0] * len(path)), times=path.times)


def camera_for(choice: CameraPath | None, clip: Clip | None, cast: Cast, host: Host) -> CameraPath:
    """One pose for each frame of the cast, relative to the first, with a lens for the cast's picture.

    With no choice, it is the camera of `clip`, which has been matched with the cast, or else a static one.
    """
    if choice is not None:
        path = for_cast(choice, cast, host.say)
    elif clip is not None:
        path = trusted(estimate_camera(clip, cast, host), host)
    else:
        path = CameraPath.static(len(cast), cast.size).timed(cast.fps)
    return path.relative_to(path.to_world[0])


def save_camera(path: Path, camera: CameraPath, format: str, clip: Clip | None, host: Host) -> Path:
    """Save under a name that overwrites nothing, and return it. With a clip, there is one pose for each frame."""
    if clip is not None:
        camera = for_clip(camera, len(clip), clip.fps, clip.size, host.say)
    path = unused(path)
    write_camera(path, camera, format, None if clip is None else clip.size, host.say)
    return path
