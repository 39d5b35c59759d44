"""`Cast`: who is where, on every frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import InputError
from ..size import Size
from .keypoints import JOINTS
from .masks import cropped, pack, packed_boxes, unpack
from .origin import Origin


class Doubt(NamedTuple):
    """A frame, counted from 0, on which the tracker was unsure of a person."""

    frame: int
    person: int
    reason: str


@dataclass(frozen=True, eq=False)
class Cast:
    """Masks and poses of N people and props over F frames. A still has one frame. Tensors live on the CPU."""

    ids: tuple[int, ...]  # counted from 1; an id fixes a person's colour
    masks: Tensor  # [F, N, H, ceil(W/8)] uint8, packed
    keypoints: Tensor  # [F, N, 134, 3] float32: x and y in pixels, then a score that is 0 where unseen
    size: Size
    fps: float
    doubts: tuple[Doubt, ...] = ()
    props: Mapping[int, str] = field(default_factory=dict)  # the name of each id that is not a person
    roles: Mapping[int, int] = field(default_factory=dict)  # once roles are given: each id's number in the clip
    record: Origin | None = None  # read it as `origin`
    unmoved: "Cast | None" = None  # the same ids where they were filmed, if they have been moved since
    bystanders: "Cast | None" = None  # those who were filmed and then left out, under ids that mean nothing

    def __post_init__(self) -> None:
        expected = (len(self), len(self.ids), self.size.height, -(-self.size.width // 8))
        if self.masks.shape != expected or self.masks.dtype != torch.uint8:
            raise ValueError(f"Masks must be uint8 {expected}, got {self.masks.dtype} {tuple(self.masks.shape)}.")
        if self.keypoints.shape != (*expected[:2], JOINTS, 3):
            raise ValueError(f"Keypoints must be {(*expected[:2], JOINTS, 3)}, got {tuple(self.keypoints.shape)}.")
        if len(set(self.ids)) != len(self.ids) or min(self.ids, default=1) < 1:
            raise ValueError(f"Ids must differ and count from 1, got {self.ids}.")
        if not self.fps > 0:
            raise ValueError(f"The frame rate must be positive, got {self.fps}.")
        if not {*self.props, *self.roles} <= set(self.ids):
            raise ValueError(f"Props {self.props} and roles {self.roles} must be among the ids {self.ids}.")
        if self.record is not None and len(self.record.frames) != len(self):
            raise ValueError(f"The record must have {len(self)} frames, got {len(self.record.frames)}.")

    @classmethod
    def from_masks(
        cls, masks: Tensor, fps: float, keypoints: Tensor | None = None, ids: Sequence[int] | None = None
    ) -> "Cast":
        """From bool `[F,N,H,W]`."""
        frames, people, height, width = masks.shape
        keypoints = torch.zeros(frames, people, JOINTS, 3) if keypoints is None else keypoints
        return cls(tuple(ids or range(1, people + 1)), pack(masks), keypoints, Size(width, height), fps)

    def __len__(self) -> int:
        return len(self.masks)

    @property
    def origin(self) -> Origin:
        """Where the cast lies in its footage. One that was never told is taken to cover all of it."""
        return self.record or Origin.whole(len(self), self.fps, self.size)

    @property
    def people(self) -> tuple[int, ...]:
        """The ids that are not props."""
        return tuple(person for person in self.ids if person not in self.props)

    def unpacked(self, frames: int | slice | Sequence[int] = slice(None)) -> Tensor:
        """bool `[F,N,H,W]`, or `[N,H,W]` for one frame. Ask for a few frames at a time."""
        return unpack(self.masks[frames if isinstance(frames, int | slice) else list(frames)], self.size.width)

    def present(self) -> Tensor:
        """bool `[F,N]`: who has a mask on which frame."""
        return self.masks.flatten(2).amax(-1) > 0

    def boxes(self) -> Tensor:
        """`[F,N,4]` left, top, right and bottom edges in pixels; zeros where a person is absent."""
        return packed_boxes(self.masks)

    def index(self, person: int) -> int:
        """Where a person is along N."""
        if person not in self.ids:
            known = ", ".join(map(str, self.ids)) or "nobody"
            raise InputError(f"There is no person {person}: the cast has {known}. Use the numbers in its preview.")
        return self.ids.index(person)

    def only(self, people: Sequence[int]) -> "Cast":
        """These people, in this order. The others are forgotten; `keeping` remembers them."""
        columns = [self.index(person) for person in people]
        return replace(
            self,
            ids=tuple(people),
            masks=self.masks[:, columns],
            keypoints=self.keypoints[:, columns],
            doubts=tuple(doubt for doubt in self.doubts if doubt.person in people),
            props={person: name for person, name in self.props.items() if person in people},
            roles={person: number for person, number in self.roles.items() if person in people},
            unmoved=None if self.unmoved is None else self.unmoved.only(people),
        )

    def keeping(self, people: Sequence[int]) -> "Cast":
        """These people, in this order. The others become bystanders."""
        others = [person for person in self.ids if person not in people]
        if not others:
            return self.only(people)
        return self.only(people).with_bystanders(self.where_filmed().only(others))

    def with_bystanders(self, others: "Cast") -> "Cast":
        """With more bystanders: everyone in `others`, which has the same frames and size."""
        return replace(self, bystanders=_joined(others._bare(), self.bystanders))

    def renumbered(self, ids: Sequence[int]) -> "Cast":
        """The same people under other ids, given in the present order."""
        new = dict(zip(self.ids, ids, strict=True))
        return replace(
            self,
            ids=tuple(ids),
            doubts=tuple(doubt._replace(person=new[doubt.person]) for doubt in self.doubts),
            props={new[person]: name for person, name in self.props.items()},
            roles={new[person]: number for person, number in self.roles.items()},
            unmoved=None if self.unmoved is None else self.unmoved.renumbered(ids),
        )

    def with_props(self, props: Mapping[int, str]) -> "Cast":
        """With exactly these ids as props, by name. A prop has no pose."""
        keypoints = self.keypoints.clone()
        keypoints[:, [self.index(prop) for prop in props]] = 0
        return replace(self, props=dict(props), keypoints=keypoints)

    def at(self, frames: Sequence[int], fps: float | None = None) -> "Cast":
        """These frames, played at `fps`."""
        rows = list(frames)
        new = {frame: index for index, frame in enumerate(rows)}
        return replace(
            self,
            masks=self.masks[rows],
            keypoints=self.keypoints[rows],
            fps=fps or self.fps,
            doubts=tuple(doubt._replace(frame=new[doubt.frame]) for doubt in self.doubts if doubt.frame in new),
            record=self.origin.at(rows),
            unmoved=None if self.unmoved is None else self.unmoved.at(rows, fps),
            bystanders=None if self.bystanders is None else self.bystanders.at(rows, fps),
        )

    def every(self, step: int) -> "Cast":
        """Every `step`th frame, with the duration kept."""
        return self if step == 1 else self.at(range(0, len(self), step), self.fps / step)

    def cropped(self, boxes: Tensor | Sequence[float], size: Size) -> "Cast":
        """What lies in a box, or in `[F,4]` boxes, stretched to `size`. Beyond the picture there is nobody.

        A box has left, top, right and bottom edges in pixels, which need not be whole.
        """
        edges = torch.as_tensor(boxes, dtype=torch.float64).expand(len(self), 4)
        masks = self.masks.new_empty(len(self), len(self.ids), size.height, -(-size.width // 8))
        for frame, box in enumerate(edges.tolist()):
            masks[frame] = pack(cropped(self.masks[frame], self.size, box, size))
        corners = edges[:, None, None, :2]
        zoom = torch.tensor(size) / (edges[:, None, None, 2:] - corners)
        points = (self.keypoints[..., :2] - corners) * zoom
        return replace(
            self,
            masks=masks,
            keypoints=torch.cat([points.float(), self.keypoints[..., 2:]], -1),
            size=size,
            record=self.origin.within(edges / torch.tensor(self.size).repeat(2)),
            unmoved=None if self.unmoved is None else self.unmoved.cropped(edges, size),
            bystanders=None if self.bystanders is None else self.bystanders.cropped(edges, size),
        )

    def moved(self, masks: Tensor, keypoints: Tensor) -> "Cast":
        """The same people somewhere other than where they were filmed, which is remembered."""
        return replace(self, masks=masks, keypoints=keypoints, unmoved=self.where_filmed()._bare())

    def where_filmed(self) -> "Cast":
        """The same people, before anything moved them."""
        if self.unmoved is None:
            return self
        return replace(self, masks=self.unmoved.masks, keypoints=self.unmoved.keypoints, unmoved=None)

    def everyone(self) -> "Cast":
        """All who were filmed, where they really were. Bystanders come last, under new ids."""
        return replace(_joined(self.where_filmed(), self.bystanders), bystanders=None)

    def _bare(self) -> "Cast":
        return Cast(self.ids, self.masks, self.keypoints, self.size, self.fps)


def _joined(first: Cast, second: Cast | None) -> Cast:
    if second is None:
        return first
    free = max(first.ids, default=0) + 1
    return replace(
        first,
        ids=(*first.ids, *range(free, free + len(second.ids))),
        masks=torch.cat([first.masks, second.masks], 1),
        keypoints=torch.cat([first.keypoints, second.keypoints], 1),
    )
