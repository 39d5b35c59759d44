"""Whose looks each person of a video wears, frame by frame.

Looks are colours from head to foot. Adding DINOv2's features found the same swaps, with more false alarms.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ..cast.cast import Cast
from ..cast.roles import people
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..perceive.tracker.appearance import colours
from ..scene.framing import Framing
from ..scene.result import laid_on
from ..size import Size, same_shape

IN_VIEW = 0.4  # of a person's usual area: less of them says too little about their looks
MARGIN = 0.02  # by which somebody else must be the better likeness
UNLIKE = 0.35  # under this likeness a person resembles nobody
LOYALTY = 0.15  # the likeness that it takes to overrule a tracker
NOBODY = 0


@dataclass(frozen=True, eq=False)
class Verdict:
    cast: Cast  # laid on the video's frames
    judged: Tensor  # [F, N] bool: whether enough of the person shows
    likeness: Tensor  # [F, N] to their own reference, up to 1
    wears: Tensor  # [F, N] the id of the reference person whom they look like, or NOBODY

    @property
    def doubtful(self) -> Tensor:
        return self.judged & (self.wears != torch.tensor(self.cast.ids))

    @property
    def lowest(self) -> float:
        """The worst score of anyone who is in view; 0 if nobody is."""
        return min((score for score in self.scores().values() if not math.isnan(score)), default=0.0)

    def scores(self) -> dict[int, float]:
        """The share of judged frames on which each person is themselves; NaN for one who is never in view."""
        return dict(zip(self.cast.ids, (1 - self.doubtful.sum(0) / self.judged.sum(0)).tolist(), strict=True))


def check_identities(
    clip: Clip, photo: Tensor, reference: Cast, driving: Cast, host: Host, has_rate: bool = True
) -> Verdict:
    """Compare whoever stands where `driving` has a person with everyone in the photo. The casts share ids.

    `has_rate` is false for frames that came with no rate of their own.
    """
    reference = reference.at([0]).only(reference.people)
    known = [person for person, there in zip(reference.ids, reference.present()[0], strict=True) if there]
    if not driving.people or not set(driving.people) <= set(known):
        raise InputError(
            f"The clip's cast has {people(driving.people)}, and the photo's has {people(known)}. "
            "Connect both casts from Assign Roles, so that they share their numbers."
        )
    size = Size(photo.shape[1], photo.shape[0])
    if not same_shape(reference.size, size):
        raise InputError(f"The photo is {size}, but its cast is {reference.size}. Use the photo that was tracked.")
    characters = Framing.stretch(reference.size, size).cast(reference.only(known))
    cast = laid_on(driving, clip, host.say, has_rate=has_rate).only(driving.people)
    judged = _in_view(cast)
    likeness = _described(clip, cast, judged, host) @ colours(photo, characters.unpacked(0)).T
    likeness = _steadied(likeness, judged)
    own = F.one_hot(torch.tensor([known.index(person) for person in cast.ids]), len(known))
    best, nearest = (likeness + MARGIN * own).max(-1)
    wears = torch.tensor(known)[nearest].where(best > UNLIKE, NOBODY)
    return Verdict(cast, judged, (likeness * own).sum(-1), wears)


def following_looks(clip: Clip, cast: Cast, host: Host) -> Cast:
    """The cast with each id following the looks that it began with.

    A mask tracker follows bodies, so it does not notice when two of them exchange their looks.
    """
    from scipy.optimize import linear_sum_assignment

    if len(cast.ids) < 2:
        return cast
    judged = _in_view(cast)
    columns = torch.arange(len(cast.ids))
    vectors = _described(clip, cast, judged, host)
    first_looks = vectors[judged.int().argmax(0), columns]
    likeness = _steadied(vectors @ first_looks.T, judged)
    holders = columns.clone()  # for each id, the track that has it now
    rows = []
    for table, visible in zip(likeness, judged, strict=True):
        ids = columns[visible[holders]]
        gain = table[holders[ids]][:, ids].T + LOYALTY * torch.eye(len(ids))
        holders[ids] = holders[ids][linear_sum_assignment(gain, maximize=True)[1]]
        rows.append(holders.clone())
    order = torch.arange(len(cast))[:, None], torch.stack(rows)
    return replace(cast, masks=cast.masks[order], keypoints=cast.keypoints[order], doubts=())


def _in_view(cast: Cast) -> Tensor:
    area = torch.stack([cast.unpacked(frame).flatten(1).count_nonzero(1) for frame in range(len(cast))]).float()
    return area >= (IN_VIEW * area.where(area > 0, torch.nan).nanmedian(0).values).clamp(min=16)


def _described(clip: Clip, cast: Cast, judged: Tensor, host: Host) -> Tensor:
    """`[F,N,D]`, zero where not judged."""
    vectors = []
    for frame, picture in enumerate(clip.frames()):
        vectors.append(colours(picture, cast.unpacked(frame) & judged[frame, :, None, None]))
        host.tick(frame + 1, len(clip))
    return torch.stack(vectors)


def _steadied(likeness: Tensor, judged: Tensor) -> Tensor:
    """The median of three judged frames in a row: one odd frame is no swap, and a swap keeps its first frame."""
    result = likeness.clone()
    for person, frames in enumerate(judged.T):
        values = likeness[frames, person]
        if len(values) > 2:
            result[frames, person] = torch.cat([values[:1], values, values[-1:]]).unfold(0, 3, 1).median(-1).values
    return result
