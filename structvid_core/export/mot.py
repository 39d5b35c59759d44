"""A cast in MOTChallenge's text format, whose boxes go round the whole body even where it is hidden."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..cast.cast import Cast

NEARBY = 2.0  # seconds each way from which a person's usual size is taken, and the longest hiding that is bridged
WHOLE = 0.7  # of their usual area, below which someone beside another is partly hidden
SLIVER = 0.35  # of their usual area, below which someone at the frame's side is outside it


def mot_text(cast: Cast) -> str:
    """`frame,id,left,top,width,height,1,-1,-1,-1` for each person in the scene. Frames count from 1."""
    cast = cast.only(cast.people)
    return "".join(
        f"{frame},{person},{left},{top},{right - left},{bottom - top},1,-1,-1,-1\n"
        for frame, people in enumerate(whole_boxes(cast).round().int().tolist(), 1)
        for person, (left, top, right, bottom) in zip(cast.ids, people, strict=True)
        if right
    )


def whole_boxes(cast: Cast) -> Tensor:
    """Like `cast.boxes()`, but someone who passes behind another keeps the size they had before and after."""
    visible = cast.boxes()
    areas = torch.tensor([[np.count_nonzero(mask) for mask in cast.unpacked(f).numpy()] for f in range(len(cast))])
    reach = max(1, round(NEARBY * cast.fps))
    result = visible.clone()
    for column in range(len(cast.ids)):
        others = visible[:, [other for other in range(len(cast.ids)) if other != column]]
        result[:, column] = _whole(visible[:, column], areas[:, column].float(), others, reach, cast.size.width)
    return result


def _whole(boxes: Tensor, area: Tensor, others: Tensor, reach: int, width: int) -> Tensor:
    """One person's `boxes` `[F,4]`, given their visible `area` `[F]` and everyone else's boxes `[F,N,4]`."""
    share = area / _usual(area, reach)
    at_side = (boxes[:, 0] <= 1) | (boxes[:, 2] >= width - 1)
    result = boxes * ~(at_side & (share < SLIVER))[:, None]

    wider = boxes + torch.tensor([-1, -1, 1, 1])
    beside = torch.tensor(list(map(_meets, wider, others)))
    unhidden = (area > 0) & ((share >= WHOLE) | ~beside)
    for before, after in pairwise(unhidden.nonzero().flatten().tolist()):
        if after - before > 2 * reach:
            continue
        for frame in range(before + 1, after):
            box = boxes[before].lerp(boxes[after], (frame - before) / (after - before))
            if area[frame]:
                result[frame] = _moved_over(box, boxes[frame])
            elif _meets(box, others[frame]):
                result[frame] = box
    return result


def _meets(box: Tensor, others: Tensor) -> bool:
    from torchvision.ops import box_iou

    return bool((box_iou(box[None], others) > 0).any())


def _usual(area: Tensor, reach: int) -> Tensor:
    """`[F]`: the upper quartile of the areas within `reach` frames."""
    padded = torch.nn.functional.pad(area.where(area > 0, torch.nan), (reach, reach), value=torch.nan)
    return padded.unfold(0, 2 * reach + 1, 1).nanquantile(0.75, 1)


def _moved_over(box: Tensor, part: Tensor) -> Tensor:
    """`box`, moved and grown by the least that makes it hold `part`."""
    box = box + ((part[:2] - box[:2]).clamp(max=0) + (part[2:] - box[2:]).clamp(min=0)).repeat(2)
    return torch.cat([box[:2].minimum(part[:2]), box[2:].maximum(part[2:])])
