"""A close-up's photo: its characters stood in the clip's own scene, since some models take the background from it."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.ndimage import maximum_filter
from torch import Tensor

from ..cast.cast import Cast
from ..scene.fill import smooth_fill
from ..scene.framing import Framing
from ..scene.staging import stand_in
from ..size import Size
from .body import body_shape
from .crop import Crop, size_of
from .plate import Plate

ZOOM = 2  # the photo is this much larger than the canvas, since a generator may scale its characters again
LOOKS = 12  # frames in which to look behind people
FRINGE = 0.02  # of the canvas's long side: how far a person's colours may reach past their mask
UNMOVED = 8  # levels of 255: the camera has not moved if three quarters of the scene differ by less


def staged_photos(photos: Tensor, reference: Cast, group: Cast, scene: Tensor) -> tuple[Tensor, Cast]:
    """uint8 `[V,H,W,3]` and their cast: the staged photo, then those extra views that show someone of the group."""
    size = Size(ZOOM * group.size.width, ZOOM * group.size.height)
    reference = Framing.stretch(reference.size, size_of(photos[0])).cast(reference)
    background = Framing.stretch(size_of(scene), size).image(scene)
    photo, cast = stand_in(photos[0], reference.at([0]), group, background)

    characters = reference.only(cast.ids)
    views = [view for view in range(1, min(len(photos), len(characters))) if characters.present()[view].any()]
    if not views:
        return photo[None], cast
    framing = Framing.contain(reference.size, size)
    extra = framing.cast(characters.at(views))
    masks = torch.cat([cast.masks, extra.masks])
    keypoints = torch.cat([cast.keypoints, extra.keypoints])
    pictures = torch.stack([photo, *(framing.picture(photos[view]) for view in views)])
    return pictures, Cast(cast.ids, masks, keypoints, size, cast.fps)


def empty_scene(plate: Plate, rows: Sequence[int], crop: Crop, canvas: Size) -> Tensor:
    """uint8 `[H,W,3]`: the median of those `rows` whose camera is the first's. What people always hide is filled in."""
    looks = [rows[index] for index in np.unique(np.linspace(0, len(rows) - 1, LOOKS).round().astype(int))]
    frames = plate.clip.frames([plate.frames[row] for row in looks])
    pictures = torch.stack([crop.picture(frame, canvas) for frame in frames]).half()
    for picture, row in zip(pictures, looks, strict=True):
        picture[_people(plate, row, crop, canvas)] = torch.nan
    unmoved = [(picture - pictures[0]).abs().amax(-1).float().nanquantile(0.75) < UNMOVED for picture in pictures[1:]]
    scene = pictures[torch.tensor([True, *unmoved])].nanmedian(0).values
    return smooth_fill(scene.nan_to_num().byte(), ~scene[..., 0].isnan())


def _people(plate: Plate, row: int, crop: Crop, canvas: Size) -> Tensor:
    """bool `[H,W]`. A cap that a mask missed must not become scenery, which the model would draw."""
    everyone = plate.sightings(plate.frames[row], plate.span).values()
    people = np.zeros((canvas.height, canvas.width), bool)
    for one in everyone:
        if one.is_in(crop):
            people |= body_shape(one, crop, canvas)
    return torch.from_numpy(maximum_filter(people, 2 * round(FRINGE * max(canvas)) + 1))
