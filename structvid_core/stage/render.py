"""From posed figures to pictures, masks, keypoints, depth and normals."""

from dataclasses import dataclass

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
OBJECT = -2  # in a map of who owns each pixel, where -1 is the backdrop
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


@dataclass(frozen=True, eq=False)
class Held:
    """A ball or a club in somebody's right hand."""

    holder: int
    ends: np.ndarray  # [2, 3] on the body at rest
    radius: float
    colour: np.ndarray  # [3]


@dataclass(frozen=True, eq=False)
class Troupe:
    builds: Builds
    looks: Looks
    held: Held | None

    def capsules(self) -> tuple[np.ndarray, ...]:
        """Each capsule's person `[C]`, part `[C]`, ends at rest `[C,2,3]` and radius `[C]`."""
        person, part = np.divmod(np.arange(self.builds.radii.size), len(PARTS))
        columns = person, part, _ENDS[part], self.builds.radii.ravel()
        if self.held is None:
            return columns
        extra = self.held.holder, len(PARTS), self.held.ends, self.held.radius
        return tuple(np.concatenate([column, [value]]) for column, value in zip(columns, extra, strict=True))


class Renderer:
    """Draws frames before one backdrop, which it redraws only when the camera has moved."""

    def __init__(self, backdrop: Backdrop, size: Size) -> None:
        self.backdrop, self.size = backdrop, size
        self._last: tuple[Lens, np.ndarray, Layer] | None = None

    def view(self, troupe: Troupe, bones: np.ndarray, poses: np.ndarray, intrinsics: np.ndarray) -> View:
        """Figures with `bones` `[F,N,bones,3,4]` through cameras `[F,4,4]`, `[F,4]`."""
        count, people = bones.shape[:2]
        shape = (count, self.size.height, self.size.width)
        pictures, depth = np.empty((*shape, 3), np.uint8), np.empty(shape, np.float32)
        normals, keypoints = np.empty((*shape, 3), np.float32), np.empty((count, people, joints.JOINTS, 3), np.float32)
        owners, faces = np.full(shape, -1, np.int8), np.zeros(shape, bool)
        to_camera = np.linalg.inv(poses)[:, None, None, :3]
        bones = to_camera[..., :3] @ bones
        bones[..., 3] += to_camera[..., 3]
        for frame, pose in enumerate(poses):
            lens = lens_for(self.size, tuple(intrinsics[frame].tolist()))
            layer = self._empty(lens, pose)
            self._draw(troupe, bones[frame], lens, pose, layer, owners[frame].ravel(), faces[frame].ravel())
            pictures[frame], depth[frame] = (
                _develop(layer.colour.reshape(*shape[1:], 3)),
                layer.depth.reshape(shape[1:]),
            )
            normals[frame] = (layer.normal @ np.diag(np.array([1, -1, -1], np.float32))).reshape(*shape[1:], 3)
            keypoints[frame] = _keypoints(bones[frame], troupe.builds.stretch, lens, owners[frame], depth[frame])
        masks = owners[:, None] == np.arange(people, dtype=np.int8)[:, None, None]
        cast = Cast.from_masks(torch.from_numpy(masks), FPS, torch.from_numpy(keypoints))
        maps = (torch.from_numpy(array) for array in (depth, normals, masks & faces[:, None], owners == OBJECT))
        return View(torch.from_numpy(pictures), cast, *maps)

    def _empty(self, lens: Lens, pose: np.ndarray) -> Layer:
        if self._last is None or self._last[0] is not lens or not np.array_equal(self._last[1], pose):
            self._last = lens, pose, self.backdrop.seen(lens, pose)
        return Layer(*(array.copy() for array in self._last[2]))

    def _draw(
        self,
        troupe: Troupe,
        bones: np.ndarray,
        lens: Lens,
        pose: np.ndarray,
        layer: Layer,
        owners: np.ndarray,
        faces: np.ndarray,
    ) -> None:
        person, part, ends, radii = troupe.capsules()
        transforms, stretch = bones[person, _BONES[part]], troupe.builds.stretch[person]
        hits = cast_rays(lens, carry(transforms[:, None], ends * stretch[:, None]), radii, layer.depth)
        back = transforms[..., :3].swapaxes(1, 2) / stretch[..., None]
        to_rest = np.concatenate([back, -back @ transforms[..., 3:]], -1).astype(np.float32)
        person, part = person[hits.capsule], part[hits.capsule]
        colour, faces[hits.pixel] = troupe.looks.colour(person, part, carry(to_rest.take(hits.capsule, 0), hits.point))
        if troupe.held is not None:
            colour[part == len(PARTS)], person[part == len(PARTS)] = troupe.held.colour, OBJECT
        layer.colour[hits.pixel] = colour * self.backdrop.shade(hits.normal, pose)
        layer.depth[hits.pixel], layer.normal[hits.pixel], owners[hits.pixel] = hits.point[:, 2], hits.normal, person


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
