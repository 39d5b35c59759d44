"""Where on a camera's path the photo was taken. A model is told of each pose relative to that one."""

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..camera.timing import interpolated
from ..cast.cast import Cast
from ..cast.fingerprint import distances, fingerprints
from ..cast.origin import PRINT_SIDE
from ..host import Host
from ..media.clip import Clip

# Of a print's contrast: the root mean square by which two copies of one frame may differ.
SAME_FRAME = 0.1


def from_photo(path: CameraPath, photo: Tensor, cast: Cast, clip: Clip | None, host: Host) -> CameraPath:
    """A path that starts at its origin, relative to the frame that the photo is, if it is one of the clip's.

    `path` counts seconds from the first frame of `cast`, and `clip` has all the frames from there on.
    """
    if torch.allclose(path.to_world, path.to_world[0], atol=1e-5):
        return path
    seconds = _moment_shown(photo, cast, clip)
    if not seconds:
        return path
    host.say(f"The photo is the clip's frame at {seconds:.2f} s, so the camera passes through its view there.")
    return path.relative_to(interpolated(path, torch.tensor([seconds], dtype=torch.float64)).to_world[0])


def _moment_shown(photo: Tensor, cast: Cast, clip: Clip | None) -> float | None:
    if clip is not None:
        prints = fingerprints(clip.frames())
    elif cast.origin.prints is not None:
        prints = cast.origin.prints
    else:
        return None
    distance, frame = distances(fingerprints([photo]), prints)[0].min(0)
    if distance / PRINT_SIDE > SAME_FRAME:
        return None
    return int(frame) / (cast.fps if clip is None else clip.fps)
