"""Clips with exact masks: real people, cut out of a photo and moved about in front of its empty pitch."""

import torch
from torch.nn import functional as F

from structvid_core.cast.masks import boxes, pack
from structvid_core.draw.preview import resized
from structvid_core.media.clip import Clip
from structvid_core.size import Size

SIZE = Size(320, 240)
HEIGHTS = (150, 190)


class Cutouts:
    def __init__(self, photo, masks):
        self.empty = resized(photo[360:, :300].contiguous(), SIZE)
        self.people = []
        for mask, box, height in zip(masks, boxes(masks).int().tolist(), HEIGHTS, strict=True):
            left, top, right, bottom = box
            size = Size(round(height * (right - left) / (bottom - top)), height)
            small = F.interpolate(mask[None, None, top:bottom, left:right].float(), size[::-1])[0, 0] > 0
            self.people.append((resized(photo[top:bottom, left:right].contiguous(), size), small))

    def film(self, places, fps=8):
        """`places` holds, for each frame, the x of each person's middle or None. The second person is in front."""
        frames = self.empty.repeat(len(places), 1, 1, 1)
        truth = torch.zeros(len(places), 2, SIZE.height, SIZE.width, dtype=torch.bool)
        for frame, row in enumerate(places):
            for person, (x, (pixels, mask)) in enumerate(zip(row, self.people, strict=True)):
                if x is not None:
                    rows, columns = mask.nonzero().T
                    y, x = rows + 20, columns + x - mask.shape[1] // 2
                    inside = (x >= 0) & (x < SIZE.width)
                    frames[frame, y[inside], x[inside]] = pixels[rows[inside], columns[inside]]
                    truth[frame, :, y[inside], x[inside]] = False
                    truth[frame, person, y[inside], x[inside]] = True
        return Clip.from_images(frames, fps), truth


def overlap(cast, truth):
    """IoU `[F,N]` with bool `[F,N,H,W]`; 1 where both are empty."""
    assert cast.masks.shape == pack(truth).shape, f"found people {cast.ids}"
    masks = cast.unpacked()
    return ((masks & truth).sum((2, 3)) / (masks | truth).sum((2, 3))).nan_to_num(1.0)
