"""`CameraPath`, and the Plücker rays that networks read it as."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .size import Size


@dataclass(frozen=True, eq=False)
class CameraPath:
    """Where the camera is on each frame. OpenCV axes: x right, y down, z forward."""

    to_world: Tensor  # [F, 4, 4] float32
    intrinsics: Tensor  # [F, 4] fx, fy, cx, cy as fractions of the image size

    def __post_init__(self) -> None:
        if self.to_world.shape != (len(self), 4, 4) or self.intrinsics.shape != (len(self), 4):
            shapes = f"{tuple(self.to_world.shape)} and {tuple(self.intrinsics.shape)}"
            raise ValueError(f"A camera path needs [F,4,4] poses and [F,4] intrinsics, got {shapes}.")

    @classmethod
    def static(cls, frames: int, size: Size) -> "CameraPath":
        """A fixed camera whose focal length is the picture's long side."""
        intrinsics = torch.tensor([max(size) / size.width, max(size) / size.height, 0.5, 0.5])
        return cls(torch.eye(4).repeat(frames, 1, 1), intrinsics.repeat(frames, 1))

    def __len__(self) -> int:
        return len(self.to_world)

    def at(self, frames: Sequence[int]) -> "CameraPath":
        return replace(self, to_world=self.to_world[list(frames)], intrinsics=self.intrinsics[list(frames)])

    def relative_to(self, to_world: Tensor) -> "CameraPath":
        """The same path in the axes of the camera `[4,4]`."""
        return replace(self, to_world=torch.linalg.solve(to_world.double(), self.to_world.double()).float())

    def square_pixels(self, size: Size) -> "CameraPath":
        """The long side's focal length on both axes and a centred principal point, as HumanVid has them."""
        focal = self.intrinsics[:, 0] * size.width if size.width > size.height else self.intrinsics[:, 1] * size.height
        centre = torch.full_like(focal, 0.5)
        return replace(self, intrinsics=torch.stack([focal / size.width, focal / size.height, centre, centre], -1))

    def rays(self, size: Size, device: torch.device | None = None) -> Tensor:
        """`[F,H,W,6]` through pixel centres: moment, then unit direction. Make them a window at a time."""
        to_world = self.to_world.to(device)
        fx, fy, cx, cy = self.intrinsics.to(device).T[..., None, None]
        x = ((torch.arange(size.width, device=device) + 0.5) / size.width - cx) / fx
        y = ((torch.arange(size.height, device=device)[:, None] + 0.5) / size.height - cy) / fy
        local = torch.stack(torch.broadcast_tensors(x, y, torch.ones_like(fx)), -1)
        direction = torch.nn.functional.normalize(local, dim=-1) @ to_world[:, None, :3, :3].mT
        origin = to_world[:, None, None, :3, 3].expand_as(direction)
        return torch.cat([torch.linalg.cross(origin, direction), direction], -1)
