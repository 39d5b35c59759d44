"""Whose looks each person of a video wears, frame by frame.

Looks are colours from head to foot. Adding DINOv2's features found the same swaps, with more false alarms.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ..cast.cast import Cast
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..perceive.tracker.appearance import colours
from ..scene.framing import Framing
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


def check_identities(clip: Clip, photo: Tensor, reference: Cast, driving: Cast, host: Host) -> Verdict:
    """Compare whoever stands where `driving` has a person with everyone in the photo. The casts share ids."""
    reference = reference.at([0])
    known = [person for person, there in zip(reference.ids, reference.present()[0], strict=True) if there]
    if not driving.ids or not set(driving.ids) <= set(known):
        raise InputError(
            f"The driving cast has the people {list(driving.ids)} and the reference {known}. "
            "Connect both casts from Assign Roles, so that they share their numbers."
        )
    size = Size(photo.shape[1], photo.shape[0])
    if not same_shape(reference.size, size):
        raise InputError(f"The reference image is {size}, but its cast is {reference.size}. Use the same photo.")
    reference = Framing.stretch(reference.size, size).cast(reference.only(known))
    cast = _laid_on(driving, clip, host)
    judged = _in_view(cast)
    likeness = _steadied(_described(clip, cast, judged, host) @ colours(photo, reference.unpacked(0)).T, judged)
    own = F.one_hot(torch.tensor([known.index(person) for person in cast.ids]), len(known))
    best, nearest = (likeness + MARGIN * own).max(-1)
    return Verdict(cast, judged, (likeness * own).sum(-1), torch.tensor(known)[nearest].where(best > UNLIKE, NOBODY))


def following_looks(clip: Clip, cast: Cast, host: Host) -> Cast:
    """The cast with each id following the looks that it began with.

    A mask tracker follows bodies, so it does not notice when two of them exchange their looks.
    """
    from scipy.optimize import linear_sum_assignment

    if len(cast.ids) < 2:
        return cast
    judged, people = _in_view(cast), torch.arange(len(cast.ids))
    vectors = _described(clip, cast, judged, host)
    likeness = _steadied(vectors @ vectors[judged.int().argmax(0), people].T, judged)
    holders, rows = people.clone(), []  # for each id, the track that has it now
    for table, visible in zip(likeness, judged, strict=True):
        ids = people[visible[holders]]
        gain = table[holders[ids]][:, ids].T + LOYALTY * torch.eye(len(ids))
        holders[ids] = holders[ids][linear_sum_assignment(gain, maximize=True)[1]]
        rows.append(holders.clone())
    order = torch.arange(len(cast))[:, None], torch.stack(rows)
    return replace(cast, masks=cast.masks[order], keypoints=cast.keypoints[order], doubts=())


def _laid_on(cast: Cast, clip: Clip, host: Host) -> Cast:
    """The cast at the clip's times and size. Other models crop to the centre, and drop up to three last frames."""
    if len(cast) != len(clip):
        short = len(cast) / cast.fps * clip.fps - len(clip)
        if not -1 < short < 3.5:
            raise InputError(
                f"The video has {len(clip)} frames at {clip.fps:g} fps, and the driving cast {len(cast)} at "
                f"{cast.fps:g} fps. They must last equally long: give the frames' true rate, or trim with Edit Cast."
            )
        host.say(f"The cast's {len(cast)} frames were matched to the video's {len(clip)} by time.")
        cast = cast.at([min(round(frame * cast.fps / clip.fps), len(cast) - 1) for frame in range(len(clip))], clip.fps)
    if not same_shape(cast.size, clip.size):
        host.say(f"The {cast.size} cast was cropped at its centre to the video's {clip.size}.")
    return Framing.cover(cast.size, clip.size).cast(cast)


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
