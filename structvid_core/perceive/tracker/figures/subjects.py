"""The clear subjects of a picture, whatever they are: drawn figures, mascots, animals, toys.

One rule finds them. The detector proposes boxes of any class but scenery. A box holds a figure if SAM outlines one
crisply, and not as a backdrop. A figure is a subject if it is large and central, or nearly as much so as one that is.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ....host import Host
from ....media.clip import Clip
from ..regions import areas, box_share_inside, heights, mask_iou, share_inside, unit_boxes
from ..sam import BOTTOM_RIGHT, INSIDE, TOP_LEFT, Sam, View
from ..tracks import Track
from .candidates import couples
from .detect import SURE, Detections, things_in

SIZE = 512  # of SAM's input
PROPOSALS = 10
TALL = 0.25  # of the picture's height, at least
CRISP = 0.94  # SAM's rating of a figure in which the detector sees nothing
DETECTED = 0.06  # how much less will do where it is sure of something
AS_GOOD = 0.02  # SAM rates a figure as well with its limbs as without, but lower with its reflection or shadow
CLEAR = 0.16  # prominence, as `_prominence` counts it
COMPANION = 0.5  # of the most prominent figure's size
GROWTH = 2.0  # the most that a figure may gain in area by its limbs
SCORE = 31 / 32  # what a subject counts as among the detector's people
PROBES = 3  # frames of a clip with no people that are searched before it is given up
STILL = 0.9  # IoU with its first mask that a thing which never moves keeps


def find_subjects(clip: Clip, people: Mapping[int, Detections], host: Host) -> dict[int, Detections]:
    """The subjects other than `people` on each of their frames. Only a few frames are searched if those have none."""
    frames = list(people)
    presence = {frame: float(_box_sizes(_sure(people[frame]).boxes).sum()) for frame in frames}
    if any(presence.values()):  # Before they enter, a statue or a vase would be the subject.
        probes = [max(frames, key=lambda frame: presence[frame])]
    else:
        probes = frames[:: 1 + len(frames) // (PROBES + 1)]
    found = _subjects_on(clip, probes, people, host)
    if found:
        found |= _subjects_on(clip, [frame for frame in frames if frame not in probes], people, host)
    return found


def sort_out_subjects(tracks: Sequence[Track], subjects: Mapping[int, Detections]) -> list[Track]:
    """Mark the tracks that are of `subjects`. Beside people, one that never moves is scenery after all."""
    for track in tracks:
        scores = [sighting.score for sighting in track.sightings if sighting.clarity]
        track.is_person = not subjects or 2 * scores.count(SCORE) <= len(scores)
    if not any(track.is_person for track in tracks):
        return list(tracks)
    return [track for track in tracks if track.is_person or not _never_moves(track)]


def _never_moves(track: Track) -> bool:
    first, *later = (track.mask(sighting.frame)[None] for sighting in track.sightings)
    return bool(later) and all(mask_iou(first, mask) > STILL for mask in later)


def _subjects_on(
    clip: Clip, frames: Sequence[int], people: Mapping[int, Detections], host: Host
) -> dict[int, Detections]:
    proposed = {}
    for done, (frame, picture) in enumerate(zip(frames, clip.frames(frames), strict=True), 1):
        proposed[frame] = _proposals(things_in(picture, host), _sure(people[frame]))
        host.tick(done, len(frames))
    hopeful = [frame for frame in frames if len(proposed[frame].scores)]
    found = {}
    for done, (frame, picture) in enumerate(zip(hopeful, clip.frames(hopeful), strict=True), 1):
        boxes = _subjects(Sam.load(host, SIZE), picture, proposed[frame])
        if len(boxes):
            found[frame] = Detections(boxes, torch.full((len(boxes),), SCORE))
        host.tick(done, len(hopeful))
    return found


def _sure(found: Detections) -> Detections:
    return found.rows(found.scores >= SURE)


def _proposals(things: Detections, people: Detections) -> Detections:
    """The few of the detector's boxes that might hold a subject other than the `people`."""
    from torchvision.ops import nms

    widths = things.boxes[:, 2] - things.boxes[:, 0]
    possible = (heights(things.boxes) > TALL) & (widths < 0.98)
    things = things.rows(possible)
    things = things.rows(nms(things.boxes, things.scores, 0.6))
    if len(people.scores):
        things = things.rows(_stand_by_themselves(things, people))
    return things.rows(list(range(min(PROPOSALS, len(things.scores)))))


def _subjects(sam: Sam, picture: Tensor, proposed: Detections) -> Tensor:
    """Boxes `[N,4]` round the whole of each subject."""
    view = sam.see(picture)
    guess = sam.outline(view, proposed.boxes)
    masks = guess.logits > 0
    merit = guess.quality + DETECTED * proposed.scores
    # Where a mask's bulk is a far better one, the rest is its reflection or its pedestal.
    inside = share_inside(masks, masks)
    has_better_bulk = ((inside > 0.4) & (inside.T > 0.9) & (merit > merit[:, None] + DETECTED)).any(1)
    masks = masks[(merit > CRISP) & ~has_better_bulk & ~_is_backdrop(masks) & (heights(unit_boxes(masks)) > TALL)]
    merged = couples(masks)
    masks = masks[[row for row in range(len(masks)) if row not in merged]]
    if not len(masks) or _prominence(masks).max() < CLEAR:
        return torch.zeros(0, 4)

    sizes = areas(masks).sqrt()
    large = sizes > COMPANION * sizes[_prominence(masks).argmax()]
    chosen = masks[:0]
    for mask in masks[large][sizes[large].argsort(descending=True)]:
        if not (share_inside(mask[None], chosen) > 0.2).any():
            chosen = torch.cat([chosen, mask[None]])
    whole = [_whole(sam, view, mask, chosen.any(0) & ~mask) for mask in chosen]
    return unit_boxes(torch.stack(whole))


def _stand_by_themselves(things: Detections, people: Detections) -> Tensor:
    """bool `[N]`. Beside people, a subject is something definite, of their stature, and not worn, held or ridden."""
    tall = heights(things.boxes) > 0.6 * heights(people.boxes).max()
    large = _box_sizes(things.boxes) > COMPANION * _box_sizes(people.boxes).max()
    inside = box_share_inside(things.boxes, people.boxes)
    # A small bystander may well lie behind a subject, but a lead is in nobody's box.
    leads = _box_sizes(people.boxes) > COMPANION * _box_sizes(things.boxes)[:, None]
    around = box_share_inside(people.boxes, things.boxes).T * leads
    return (things.scores > 0.5) & tall & large & (inside.maximum(around).amax(1) < 0.25)


def _box_sizes(boxes: Tensor) -> Tensor:
    return (boxes[:, 2:] - boxes[:, :2]).prod(-1).sqrt()


def _is_backdrop(masks: Tensor) -> Tensor:
    """bool `[N]`: a sky or a curtain, along the top or a side; a floor or a pond, low and along the bottom; a pane."""
    edges = unit_boxes(masks)
    rim = torch.stack([masks[:, 1], masks[:, :, 1], masks[:, :, -2]], 1).float().mean(-1)
    is_ground = (masks[:, -2].float().mean(-1) > 0.4) & (edges[:, 1] > 0.5)
    filled = masks.float().mean((1, 2)) / _box_sizes(edges) ** 2
    return (rim.amax(1) > 0.6) | is_ground | (filled > 0.92)


def _prominence(masks: Tensor) -> Tensor:
    """`[N]`: the side of a square of the same area, as a share of the picture, and less away from the middle."""
    edges = unit_boxes(masks)
    off_centre = ((edges[:, 0] + edges[:, 2]) / 2 - 0.5).abs()
    return masks.float().mean((1, 2)).sqrt() * (1 - 1.5 * off_centre)


def _whole(sam: Sam, view: View, mask: Tensor, others: Tensor) -> Tensor:
    """`mask`, or the largest crisp figure that it is the bulk of: the detector's cup has no arms and legs."""
    points = _spine(mask)
    inside = torch.full((len(points),), INSIDE)
    [box] = unit_boxes(mask[None])
    wider = [sam.choices(view, points, inside)]
    for margin in (0.2, 0.4):
        corners = box.view(2, 2) + margin * (box[2:] - box[:2]) * torch.tensor([[-1], [1]])
        kinds = torch.cat([torch.tensor([TOP_LEFT, BOTTOM_RIGHT]), inside])
        wider.append(sam.choices(view, torch.cat([corners.clamp(0, 1), points]), kinds))
    drafts = torch.cat([guess.logits for guess in wider]) > 0
    drafts = drafts[_extends(drafts, mask, others)]
    if not len(drafts):
        return mask
    # A loose prompt gives a loose mask. It counts only if the box round it gives as crisp a one as `box` does.
    guess = sam.outline(view, torch.cat([box[None], unit_boxes(drafts)]))
    figures = guess.logits > 0
    figures = figures[_extends(figures, mask, others) & (guess.quality > guess.quality[0] - AS_GOOD)]
    return figures[areas(figures).argmax()] if len(figures) else mask


def _extends(masks: Tensor, mask: Tensor, others: Tensor) -> Tensor:
    """bool `[N]`: holds `mask` and something more, but no backdrop and none of the `others`."""
    growth = areas(masks) / mask.sum()
    holds = share_inside(mask[None], masks)[0] > 0.9
    apart = share_inside(masks, others[None])[:, 0] < 0.05
    return holds & apart & (growth > 1.03) & (growth < GROWTH) & ~_is_backdrop(masks)


def _spine(mask: Tensor) -> Tensor:
    """`[3,2]` in fractions of the picture: the innermost point of the mask's top, middle and bottom third."""
    from scipy.ndimage import distance_transform_edt

    depth = torch.from_numpy(distance_transform_edt(mask.numpy()))
    cells = [third[depth[third[:, 0], third[:, 1]].argmax()] for third in mask.nonzero().tensor_split(3)]
    return (torch.stack(cells).flip(1) + 0.5) / len(mask)
