"""`Track`: one person's masks while they are being worked out."""

import zlib
from collections import UserDict
from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...cast.cast import Cast, Doubt
from ...cast.keypoints import JOINTS
from ...cast.masks import pack, unpack
from ...media.clip import Clip
from ...size import Size


class Sighting(NamedTuple):
    """The detector's opinion of a track on one frame."""

    frame: int
    score: float  # 0 where it saw nobody there
    clarity: float  # high where the person is large, whole and alone


class _Compressed(UserDict):
    """Packed masks, held compressed, so that they take next to no room beside the cast that they are copied into."""

    def __setitem__(self, frame: int, mask: Tensor) -> None:
        self.data[frame] = mask.shape, zlib.compress(mask.contiguous().numpy().data, 1)

    def __getitem__(self, frame: int) -> Tensor:
        shape, data = self.data[frame]
        return torch.frombuffer(bytearray(zlib.decompress(data)), dtype=torch.uint8).view(shape)


@dataclass(eq=False)
class Track:
    size: Size
    masks: MutableMapping[int, Tensor] = field(default_factory=_Compressed)  # packed, by frame; none where unseen
    sightings: list[Sighting] = field(default_factory=list)
    repairs: list[int] = field(default_factory=list)  # frames on which the detector put its mask right
    doubts: dict[int, str] = field(default_factory=dict)
    twins: set["Track"] = field(default_factory=set)  # tracks that were once on the same body
    is_person: bool = True  # False for a subject that the detector does not take for one

    def mask(self, frame: int) -> Tensor:
        """bool `[H,W]`."""
        if frame in self.masks:
            return unpack(self.masks[frame], self.size.width)
        return torch.zeros(self.size.height, self.size.width, dtype=torch.bool)

    def put(self, frame: int, mask: Tensor) -> None:
        if mask.any():
            self.masks[frame] = pack(mask)
        else:
            self.masks.pop(frame, None)

    def claim(self, frame: int, mask: Tensor, everyone: Sequence["Track"]) -> None:
        """`put`, taking the pixels from whoever else has them."""
        self.put(frame, mask)
        packed = pack(mask)
        for other in everyone:
            if other is not self and frame in other.masks and (other.masks[frame] & packed).any():
                other.put(frame, other.mask(frame) & ~mask)


def tracks_of(cast: Cast) -> dict[int, Track]:
    """By id."""
    tracks = {person: Track(cast.size) for person in cast.ids}
    for frame, column in cast.present().nonzero().tolist():
        tracks[cast.ids[column]].masks[frame] = cast.masks[frame, column]
    for doubt in cast.doubts:
        tracks[doubt.person].doubts[doubt.frame] = doubt.reason
    return tracks


def cast_of(tracks: dict[int, Track], clip: Clip) -> Cast:
    """A cast with no poses."""
    # numpy's zeros take no memory until they are written to.
    masks = torch.from_numpy(np.zeros((len(clip), len(tracks), clip.size.height, -(-clip.size.width // 8)), np.uint8))
    for column, track in enumerate(tracks.values()):
        for frame, mask in track.masks.items():
            masks[frame, column] = mask
    doubts = sorted(Doubt(frame, person, why) for person in tracks for frame, why in tracks[person].doubts.items())
    keypoints = torch.zeros(len(clip), len(tracks), JOINTS, 3)
    return Cast(tuple(tracks), masks, keypoints, clip.size, clip.fps, tuple(doubts))
