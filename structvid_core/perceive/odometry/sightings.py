"""`Sightings`: where corners of the background were seen."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Sightings:
    """P corners, and O later sights of them in order of frame and corner. Places are pixels from the centre."""

    anchor: Tensor  # [P] the keyframe on which each corner was found; rising
    origin: Tensor  # [P, 2] its place there
    frame: Tensor  # [O]
    corner: Tensor  # [O]
    place: Tensor  # [O, 2]
    weight: Tensor  # [O] from 0 to 1: how well the patch fixes the place

    def __len__(self) -> int:
        return len(self.frame)

    def where(self, kept: Tensor | slice) -> "Sightings":
        return replace(
            self, frame=self.frame[kept], corner=self.corner[kept], place=self.place[kept], weight=self.weight[kept]
        )

    def on(self, frames: list[int]) -> "Sightings":
        """Those on these rising frames."""
        first, end = torch.searchsorted(self.frame, torch.tensor([frames[0], frames[-1] + 1])).tolist()
        between = self.where(slice(first, end))
        return between.where(torch.isin(between.frame, torch.tensor(frames)))

    def longest_followed(self) -> Tensor:
        """The corners whose depths are best known."""
        sights = self.corner.bincount(minlength=len(self.anchor))
        return (sights >= sights[sights > 0].median()).nonzero()[:, 0]
