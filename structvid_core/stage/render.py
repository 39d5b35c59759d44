"""From posed figures to pictures, masks, keypoints, depth and normals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..cast import keypoints as joints
from ..cast.cast import Cast
from ..size import Size
from .backdrop import Backdrop, Layer
from .figures import FOREARM, HEAD, KEYPOINT_BONES, KEYPOINTS, PARTS, RIGHT
from .looks import Builds, Looks
from .motion import carry
from .rays import NEAR, Lens, cast_rays, lens_for

FPS = 12.0
BACKDROP = -1  # in a map of who owns each pixel
OBJECT = -2
_HELD_PART = len(PARTS)
_TO_OPENGL = np.diag(np.array([1, -1, -1], np.float32))
_BONES = np.array([*(part.bone for part in PARTS), FOREARM + RIGHT])  # the object rides with the right hand
_ENDS = np.array([(part.start, part.end) for part in PARTS])
_FRONT_OF_HEAD = np.r_[joints.NOSE, joints.RIGHT_EYE, joints.LEFT_EYE, joints.FACE]


@dataclass(frozen=True, eq=False)
class View:
    """What a camera saw on F frames."""

    pictures: Tensor  # [F, H, W, 3] uint8
    cast: Cast
    depth: Tensor  # [F, H, W] metres along the camera's axis
    normals: Tensor  # [F, H, W, 3] as scene/maps.py has them
    faces: Tensor  # [F, N, H, W] bool
    object: Tensor  # [F, H, W] bool: the thing that is handled
    paints: Tensor  # [F, H, W] int8: inside people, a `figures.Paint`


@dataclass(frozen=True, eq=False)
class Held:
    """A ball or a club in somebody's right hand."""

    holder: int
    ends: np.ndarray  # [2, 3] on the body at rest
    radius: float
    colour: np.ndarray  # [3]


class Capsules(NamedTuple):
    person: np.ndarray  # [C]
    part: np.ndarray  # [C]
    ends: np.ndarray  # [C, 2, 3] on the body at rest
    radii: np.ndarray  # [C]


@dataclass(frozen=True, eq=False)
class Troupe:
    builds: Builds
    looks: Looks
    held: Held | None

    def capsules(self) -> Capsules:
        person, part = np.divmod(np.arange(self.builds.radii.size), len(PARTS))
        bodies = Capsules(person, part, _ENDS[part], self.builds.radii.ravel())
        if self.held is None:
            return bodies
        held = (self.held.holder, _HELD_PART, self.held.ends, self.held.radius)
        return Capsules(*(np.concatenate([column, [value]]) for column, value in zip(bodies, held, strict=True)))


class _Frame(NamedTuple):
    picture: np.ndarray  # [H, W, 3] uint8
    depth: np.ndarray  # [H, W]
    normals: np.ndarray  # [H, W, 3]
    owners: np.ndarray  # [H, W] a person's index, BACKDROP or OBJECT
    paints: np.ndarray  # [H, W]
    faces: np.ndarray  # [H, W] bool
    keypoints: np.ndarray  # [N, 134, 3]


class Renderer:
    """Draws frames before one backdrop, which it redraws only when the camera has moved."""

    def __init__(self, backdrop: Backdrop, size: Size) -> None:
        self.backdrop = backdrop
        self.size = size
        self._last: tuple[Lens, np.ndarray, Layer] | None = None

    def view(self, troupe: Troupe, bones: np.ndarray, poses: np.ndarray, intrinsics: np.ndarray) -> View:
        """Figures with `bones` `[F,N,bones,3,4]` through cameras `[F,4,4]`, `[F,4]`."""
        to_camera = np.linalg.inv(poses)[:, None, None, :3]
        bones = to_camera[..., :3] @ bones
        bones[..., 3] += to_camera[..., 3]
        frames = [self._frame(troupe, *moment) for moment in zip(bones, poses, intrinsics, strict=True)]
        pictures, depth, normals, owners, paints, faces, keypoints = (
            torch.from_numpy(np.stack(arrays)) for arrays in zip(*frames, strict=True)
        )
        masks = owners[:, None] == torch.arange(bones.shape[1], dtype=torch.int8)[:, None, None]
        cast = Cast.from_masks(masks, FPS, keypoints)
        return View(pictures, cast, depth, normals, masks & faces[:, None], owners == OBJECT, paints)

    def _empty(self, lens: Lens, pose: np.ndarray) -> Layer:
        if self._last is None or self._last[0] is not lens or not np.array_equal(self._last[1], pose):
            self._last = lens, pose, self.backdrop.seen(lens, pose)
        return Layer(*(array.copy() for array in self._last[2]))

    def _frame(self, troupe: Troupe, bones: np.ndarray, pose: np.ndarray, intrinsics: np.ndarray) -> _Frame:
        """`bones` are in the camera's axes."""
        lens = lens_for(self.size, tuple(intrinsics.tolist()))
        layer = self._empty(lens, pose)
        capsules = troupe.capsules()
        transforms = bones[capsules.person, _BONES[capsules.part]]
        stretch = troupe.builds.stretch[capsules.person]
        ends = carry(transforms[:, None], capsules.ends * stretch[:, None])
        hits = cast_rays(lens, ends, capsules.radii, layer.depth)

        back = transforms[..., :3].swapaxes(1, 2) / stretch[..., None]
        to_rest = np.concatenate([back, -back @ transforms[..., 3:]], -1).astype(np.float32)
        person = capsules.person[hits.capsule]
        part = capsules.part[hits.capsule]
        painted = troupe.looks.paint(person, part, carry(to_rest.take(hits.capsule, 0), hits.point))
        if troupe.held is not None:
            painted.colour[part == _HELD_PART] = troupe.held.colour
            person[part == _HELD_PART] = OBJECT
        layer.draw(hits, painted.colour * self.backdrop.shade(hits.normal, pose))

        shape = (self.size.height, self.size.width)

        def as_map(values: np.ndarray, elsewhere: int) -> np.ndarray:
            pixels = np.full(shape, elsewhere, np.int8)
            pixels.flat[hits.pixel] = values
            return pixels

        owners = as_map(person, BACKDROP)
        depth = layer.depth.reshape(shape).astype(np.float32)
        return _Frame(
            picture=_develop(layer.colour.reshape(*shape, 3)),
            depth=depth,
            normals=(layer.normal @ _TO_OPENGL).reshape(*shape, 3).astype(np.float32),
            owners=owners,
            paints=as_map(painted.paint, BACKDROP),
            faces=as_map(painted.face, 0) > 0,
            keypoints=_keypoints(bones, troupe.builds.stretch, lens, owners, depth).astype(np.float32),
        )


def _develop(colour: np.ndarray) -> np.ndarray:
    """Float `[H,W,3]` to bytes, a little soft, as the edges of a photo are."""
    colour[1:-1] = 0.75 * colour[1:-1] + 0.125 * (colour[:-2] + colour[2:])
    colour[:, 1:-1] = 0.75 * colour[:, 1:-1] + 0.125 * (colour[:, :-2] + colour[:, 2:])
    return (colour.clip(0, 1) * 255 + 0.5).astype(np.uint8)


def _keypoints(bones: np.ndarray, stretch: np.ndarray, lens: Lens, owners: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """`[N,134,3]`. Unseen are joints out of frame or behind somebody else, and a face that is turned away."""
    points = carry(bones.take(KEYPOINT_BONES, 1), KEYPOINTS * stretch[:, None])
    pixels = lens.project(points)
    inside = np.clip(pixels, 0, np.subtract(lens.size, 1e-3))
    column, row = inside.astype(int).transpose(2, 0, 1)
    owner = owners[row, column]
    hidden = (owner >= 0) & (owner != np.arange(len(bones))[:, None]) & (depth[row, column] < points[..., 2])
    seen = (inside == pixels).all(-1) & (points[..., 2] > NEAR) & ~hidden
    nose = points[:, joints.NOSE]
    facing = (bones[:, HEAD, :, 2] * nose).sum(-1) < 0.25 * np.linalg.norm(nose, axis=-1)
    seen[:, _FRONT_OF_HEAD] &= facing[:, None]
    return np.concatenate([pixels, seen[..., None]], -1)
