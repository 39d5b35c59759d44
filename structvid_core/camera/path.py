"""`CameraPath`, and the Plücker rays that networks read it as."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from ..size import Size

# What a path's times count. A path on the "clip" clock has no pace of its own: it spans any clip it is given.
Clock = Literal["seconds", "frames", "clip"]
# The side of the picture whose angle of view a lens keeps when the picture changes shape.
Side = Literal["long", "width", "height"]

OPENGL = torch.diag(torch.tensor([1.0, -1.0, -1.0, 1.0], dtype=torch.float64))  # swaps OpenGL and OpenCV axes
SENSOR_MM = 36.0  # the long side of the picture, for focal lengths in millimetres
SQUARE = Size(1, 1)  # the picture of a lens that has not met a clip yet
DISTANCE = 4.0  # metres from the first camera to the people, where nothing says otherwise


def rigid(rotation: Tensor, position: Tensor) -> Tensor:
    """float64 `[...,4,4]` from `[...,3,3]` and `[...,3]`."""
    pose = torch.eye(4, dtype=torch.float64).repeat(*rotation.shape[:-2], 1, 1)
    pose[..., :3, :3] = rotation
    pose[..., :3, 3] = position
    return pose


def turn(vectors: Tensor) -> Tensor:
    """Rotations `[...,3,3]` about `[...,3]`, by each vector's length in radians."""
    basis = torch.eye(3, dtype=vectors.dtype).expand(*vectors.shape, 3)
    skew = torch.linalg.cross(basis, vectors[..., None, :].expand_as(basis))
    return torch.linalg.matrix_exp(skew)


def centred(focal: Tensor, size: Size = SQUARE) -> Tensor:
    """Intrinsics `[...,4]` of focal lengths `[...]` in pixels, with the axis through the picture's centre."""
    centre = torch.full_like(focal, 0.5)
    return torch.stack([focal / size.width, focal / size.height, centre, centre], -1)


@dataclass(frozen=True, eq=False)
class CameraPath:
    """Where the camera is on each frame. OpenCV axes: x right, y down, z forward."""

    to_world: Tensor  # [F, 4, 4] float32
    intrinsics: Tensor  # [F, 4] fx, fy, cx, cy as fractions of the image size
    times: Tensor | None = None  # [F] float64, rising; 0, 1, 2, ... if not given
    clock: Clock = "frames"
    side: Side = "long"
    # A handheld wobble has a pace in seconds, so it joins the poses only once the clip's rate is known.
    shake: Tensor | None = None  # [F] degrees
    seed: int = 0
    distance: float | None = None  # metres from the first camera to the people, if anyone has said

    def __post_init__(self) -> None:
        if self.to_world.shape != (len(self), 4, 4) or self.intrinsics.shape != (len(self), 4):
            shapes = f"{tuple(self.to_world.shape)} and {tuple(self.intrinsics.shape)}"
            raise ValueError(f"A camera path needs [F,4,4] poses and [F,4] intrinsics, got {shapes}.")
        if any(values is not None and values.shape != (len(self),) for values in (self.times, self.shake)):
            raise ValueError(f"A camera path of {len(self)} poses needs as many times and shakes.")

    @classmethod
    def static(cls, frames: int, size: Size) -> "CameraPath":
        """A fixed camera whose focal length is the picture's long side."""
        intrinsics = torch.tensor([max(size) / size.width, max(size) / size.height, 0.5, 0.5])
        return cls(torch.eye(4).repeat(frames, 1, 1), intrinsics.repeat(frames, 1))

    def __len__(self) -> int:
        return len(self.to_world)

    @property
    def rotations(self) -> Tensor:
        """`[F,3,3]` camera-to-world."""
        return self.to_world[:, :3, :3]

    @property
    def positions(self) -> Tensor:
        """`[F,3]`."""
        return self.to_world[:, :3, 3]

    @property
    def people_distance(self) -> float:
        return self.distance or DISTANCE

    @property
    def is_shapeless(self) -> bool:
        """Whether the lens is only an angle of view, with nothing to say how wide or tall its picture is."""
        return self.side != "long" or torch.equal(self.intrinsics[:, 0], self.intrinsics[:, 1])

    @property
    def span(self) -> float:
        """From the first pose to the last, on the path's clock."""
        return float(self.stamps[-1] - self.stamps[0])

    @property
    def stamps(self) -> Tensor:
        """float64 `[F]`: when each pose is reached, on the path's clock."""
        return torch.arange(len(self), dtype=torch.float64) if self.times is None else self.times

    def timed(self, fps: float) -> "CameraPath":
        """The same poses, one for each frame of a clip at `fps`."""
        return replace(self, times=torch.arange(len(self), dtype=torch.float64) / fps, clock="seconds")

    def spanning(self) -> "CameraPath":
        """The same path stretched over any clip, from time 0 to 1."""
        return replace(self, times=(self.stamps - self.stamps[0]) / (self.span or 1), clock="clip")

    def scaled(self, factor: float) -> "CameraPath":
        to_world = rigid(self.rotations, self.positions * factor).float()
        return replace(self, to_world=to_world, distance=self.distance and self.distance * factor)

    def at(self, frames: Sequence[int]) -> "CameraPath":
        rows = list(frames)
        times = None if self.times is None else self.times[rows]
        shake = None if self.shake is None else self.shake[rows]
        return replace(self, to_world=self.to_world[rows], intrinsics=self.intrinsics[rows], times=times, shake=shake)

    def relative_to(self, to_world: Tensor) -> "CameraPath":
        """The same path in the axes of the camera `[4,4]`."""
        return replace(self, to_world=torch.linalg.solve(to_world.double(), self.to_world.double()).float())

    def square_pixels(self, size: Size) -> "CameraPath":
        """The long side's focal length on both axes and a centred principal point, as HumanVid has them."""
        focal = self.intrinsics[:, 0] * size.width if size.width > size.height else self.intrinsics[:, 1] * size.height
        return replace(self, intrinsics=centred(focal, size))

    def fitted(self, size: Size) -> "CameraPath":
        """The same lens on a picture of this shape, with nothing stretched."""
        focal, centre = self.intrinsics.chunk(2, -1)
        pixels = focal * torch.tensor(size)
        # A calibrated lens has slightly unequal focal lengths, which stay if the shape is its own.
        if not self.is_shapeless and torch.allclose(pixels[:, 0], pixels[:, 1], rtol=0.01):
            return self
        kept = {"long": focal.amin(-1) * max(size), "width": pixels[:, 0], "height": pixels[:, 1]}[self.side]
        new_focal = centred(kept, size)[:, :2]
        new_centre = 0.5 + (centre - 0.5) * new_focal / focal
        return replace(self, intrinsics=torch.cat([new_focal, new_centre], -1), side="long")

    def cropped(self, views: Tensor) -> "CameraPath":
        """The lens of a part of the picture: `[F,4]` left, top, right and bottom edges, in fractions of it."""
        corner, far_corner = views.float().chunk(2, -1)
        focal, centre = self.intrinsics.chunk(2, -1)
        extent = far_corner - corner
        return replace(self, intrinsics=torch.cat([focal / extent, (centre - corner) / extent], -1))

    def lenses(self, size: Size) -> Tensor:
        """float64 `[F,3,3]`: from a camera's axes to pixels, whose centres are at halves."""
        values = self.intrinsics.double() * torch.tensor([*size, *size])
        matrices = torch.eye(3, dtype=torch.float64).repeat(len(self), 1, 1)
        matrices[:, [0, 1, 0, 1], [0, 1, 2, 2]] = values
        return matrices

    def rays(self, size: Size, device: torch.device | None = None) -> Tensor:
        """`[F,H,W,6]` through pixel centres: moment, then unit direction. Make them a window at a time."""
        to_world = self.to_world.to(device)
        fx, fy, cx, cy = self.intrinsics.to(device).T[..., None, None]
        x = ((torch.arange(size.width, device=device) + 0.5) / size.width - cx) / fx
        y = ((torch.arange(size.height, device=device)[:, None] + 0.5) / size.height - cy) / fy
        # No matrix product, which training's mixed precision would round.
        right, down, forward = to_world[:, None, None, :3, :3].unbind(-1)
        direction = torch.nn.functional.normalize(x[..., None] * right + y[..., None] * down + forward, dim=-1)
        origin = to_world[:, None, None, :3, 3].expand_as(direction)
        return torch.cat([torch.linalg.cross(origin, direction), direction], -1)
