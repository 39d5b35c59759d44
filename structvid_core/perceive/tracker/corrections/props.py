"""Whether what was clicked is a person or a prop."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ....cast.cast import Cast
from ....cast.clicks import UNNAMED_PROP, Click
from ....host import Host
from ....media.clip import Clip
from ..figures.detect import person_share
from ..regions import areas, unit_boxes
from ..tracks import Track

SMALL = 0.5  # of the largest figure's area: anything larger is a character, whatever the detector calls it
TINY = 0.3  # of that figure's length: where the detector has no opinion, anything shorter is a prop


def clicked_props(
    clip: Clip, cast: Cast, clicks: Sequence[Click], tracks: Mapping[int, Track], host: Host
) -> dict[int, str]:
    """The props after these `clicks`, by name. Where the artist does not say, a new number is judged by its looks."""
    names = dict(cast.props) | {click.person: click.prop for click in clicks if click.prop is not None}
    first_frames = {click.person: click.frame for click in reversed(clicks) if click.positive}
    for person, frame in first_frames.items():
        if person in cast.ids or person in names:
            continue
        everyone = torch.stack([track.mask(frame) for track in tracks.values()])
        if _is_prop(clip.frame(frame), tracks[person].mask(frame), everyone, host):
            names[person] = UNNAMED_PROP
            host.say(
                f"Number {person} was taken for a prop. End its click with a name, as in 'prop ball', "
                "or with 'person' if it is one."
            )
    return {person: name for person, name in names.items() if name}


def _is_prop(picture: Tensor, mask: Tensor, everyone: Tensor, host: Host) -> bool:
    largest = everyone[areas(everyone).argmax()]
    if not 0 < mask.sum() < SMALL * largest.sum():
        return False
    box, largest_box = unit_boxes(torch.stack([mask, largest]))
    share = person_share(picture, box, host)
    if share is not None:
        return share < 0.5
    height, width = mask.shape
    length, largest_length = (
        ((edges[2:] - edges[:2]) * torch.tensor([width, height])).max() for edges in (box, largest_box)
    )
    return bool(length < TINY * largest_length)
