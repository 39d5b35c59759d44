"""`make_scene`: a reference picture and a clip of the same figures, with everything about them known exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from ..scene.camera import CameraPath
from ..scene.cast import Cast
from ..scene.size import Size

Kind = Literal["cross", "dance", "object"]
SMALL = Size(96, 64)


@dataclass(frozen=True, eq=False)
class View:
    """What a camera saw on F frames."""

    pictures: Tensor  # [F, H, W, 3] uint8
    cast: Cast
    depth: Tensor  # [F, H, W] metres along the camera's axis
    normals: Tensor  # [F, H, W, 3] as scene/maps.py has them
    faces: Tensor  # [F, N, H, W] bool
    object: Tensor  # [F, H, W] bool: the thing that is handled


@dataclass(frozen=True, eq=False)
class Scene:
    reference: View  # one frame
    clip: View  # the same ids
    camera: CameraPath  # one pose per frame of `clip`, in metres, relative to the reference's camera


def make_scene(
    seed: int,
    *,
    people: int = 2,
    frames: int = 16,
    kind: Kind = "cross",
    size: Size = SMALL,
    only: Sequence[int] | None = None,
    camera: CameraPath | Literal["random", "static", "moving"] = "random",
    crossings: int = 1,
    looks: Sequence[int] | None = None,
    late: bool = False,
    restage: bool = False,
) -> Scene:
    """The scene of a seed.

    only: the frames to render, out of a performance `frames` long; all by default.
    camera: "random" is static in half of the scenes. A path has `frames` poses, relative to the reference's camera.
    crossings: how often people change places in a "cross" scene. After an odd number nobody is where they began.
    looks: whose looks each person of the clip wears, by id: (2, 1) is the truth for exchanged roles.
    late: the last person walks in after the clip has begun.
    restage: the reference shows people at other places and sizes, as a photo from elsewhere would.
    """
    raise NotImplementedError("The renderer is being written.")
