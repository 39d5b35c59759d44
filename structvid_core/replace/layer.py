"""`Layer`: one generated frame of a close-up, with the mattes by which it is laid on a frame of the source."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from ..draw.preview import to_image
from ..size import Size
from .body import body_shape, height_on, motion, warped
from .close_up import CloseUp
from .compare import changes, colour_match, joined
from .crop import Crop, size_of
from .plate import Sighting

GRID = 384  # cells along the crop's long side, at most, on which mattes are worked out

# In a performer's own heights:
COVER = 0.015  # how far past their body the paste is solid
FEATHER = 0.02  # and over what distance it then fades
REACH = 0.4  # how far past it their character may reach

EDGE = 2  # cells over which the paste fades round a character, and at the crop's border


@dataclass(frozen=True, eq=False)
class Painting:
    """A generated frame, and what it shows."""

    image: Image.Image  # with the source's colours
    crop: Crop  # what it shows of the source's frame
    characters: Image.Image  # a matte of the characters as they were generated, on the grid
    people: dict[int, Sighting]  # everyone in the source's frame
    coverable: set[int]  # those whom the characters may hide


@dataclass(frozen=True, eq=False)
class Layer:
    """Its images are as large as the box."""

    box: tuple[int, int, int, int]  # in the source's pixels
    image: Image.Image
    patch: Image.Image  # a soft matte round performers and characters, in which the generated scenery is used
    characters: Image.Image  # a tight one, of the characters alone
    nearness: tuple[float, float]


def painting(close_up: CloseUp, row: int, crop: Crop, generated: Tensor, source: Tensor) -> Painting:
    """`generated` shows `crop` of `source`, the plate's frame for a row. Both are uint8 `[H,W,3]`."""
    plate = close_up.plate
    left, top, right, bottom = crop.whole_pixels(size_of(source))
    grid = Size(right - left, bottom - top).within(min(GRID, max(size_of(generated))))
    people = plate.sightings(plate.frames[row], close_up.shot)
    group, others = _sorted_out(people, close_up, crop)
    other_masks = {person: one.mask(crop, grid) for person, one in others.items()}
    columns = [plate.cast.index(person) for person in close_up.driving.ids]
    asked = crop.masks(plate.cast.masks[row, columns], plate.cast.size, grid).any(0)

    distance = _distance(group, crop, grid)
    scenery = ~np.any([asked, distance < COVER + FEATHER, *other_masks.values()], 0)
    made = np.asarray(to_image(generated).resize(grid, Image.Resampling.LANCZOS), np.float32)
    real = crop.picture(source, grid).float().numpy()
    grade = colour_match(made, real, scenery & (distance < REACH))
    changed = changes(grade.of(made), real, scenery & (distance > np.median(distance[scenery] if scenery.any() else 0)))

    # Someone behind may be hidden by a larger character. That can be told only if the generator kept the rest of them.
    behind = _behind(group, others, close_up)
    coverable = {person for person in behind if 3 * (~changed & other_masks[person]).sum() > other_masks[person].sum()}
    for person in others.keys() - coverable:
        changed &= ~other_masks[person]
    characters = _matte(joined(asked, changed & (distance < REACH)))
    return Painting(grade.applied(to_image(generated)), crop, characters, people, coverable)


def layer(painting: Painting, close_up: CloseUp, frame: int) -> Layer:
    """For a frame of the plate. On any but the painting's own, the characters are moved as their performers moved."""
    crop = painting.crop
    grid = Size(*painting.characters.size)
    size = close_up.plate.clip.size
    group, others = _sorted_out(close_up.plate.sightings(frame, close_up.shot), close_up, crop)

    image = painting.image
    characters = painting.characters
    moved = [(painting.people[person], now) for person, now in group.items() if person in painting.people]
    if not all(then.keypoints.equal(now.keypoints) and then.box.equal(now.box) for then, now in moved):
        flow = motion(moved, crop, grid)
        image = warped(image, flow)
        characters = warped(characters, flow)
    round_performers = 1 - (_distance(group, crop, grid) - COVER) / FEATHER
    round_characters = 2 - _distance_from(np.asarray(characters) > 127) / EDGE
    patch = _matte(np.maximum(round_performers, round_characters))

    box = left, top, right, bottom = crop.whole_pixels(size)
    exact = Crop(left / size.width, top / size.height, right / size.width, bottom / size.height)
    pixels = Size(right - left, bottom - top)
    mattes = [crop.back(_faded(matte, crop), size, Image.Resampling.BILINEAR) for matte in (patch, characters)]
    behind = _behind(group, others, close_up)
    own = np.any([one.mask(exact, pixels) for one in group.values()], 0) if behind else False
    for person, one in others.items():
        theirs = one.mask(exact, pixels) & ~own if person in behind else one.mask(exact, pixels)
        for matte in mattes[:1] if person in painting.coverable else mattes:
            matte.paste(0, mask=Image.fromarray(theirs))
    nearness = max((one.nearness for one in group.values()), default=(0, 0))
    return Layer(box, crop.back(image, size, Image.Resampling.LANCZOS), mattes[0], mattes[1], nearness)


def _sorted_out(
    people: dict[int, Sighting], close_up: CloseUp, crop: Crop
) -> tuple[dict[int, Sighting], dict[int, Sighting]]:
    """The close-up's own performers, and everyone else in its crop."""
    group = {person: one for person, one in people.items() if person in close_up.driving.ids}
    return group, {person: one for person, one in people.items() if person not in group and one.is_in(crop)}


def _behind(group: dict[int, Sighting], others: dict[int, Sighting], close_up: CloseUp) -> set[int]:
    """Those who are behind all of the group. A prop never is."""
    farthest = min((one.nearness for one in group.values()), default=(0, 0))
    return {person for person, one in others.items() if one.nearness < farthest} - close_up.plate.cast.props.keys()


def _distance(group: dict[int, Sighting], crop: Crop, grid: Size) -> np.ndarray:
    """`[h,w]`: how far each cell is from the nearest performer, in that performer's heights."""
    distance = np.full((grid.height, grid.width), np.inf)
    for one in group.values():
        distance = np.minimum(distance, _distance_from(body_shape(one, crop, grid)) / height_on(one, crop, grid))
    return distance


def _distance_from(mask: np.ndarray) -> np.ndarray:
    return distance_transform_edt(~mask) if mask.any() else np.full(mask.shape, np.inf)


def _faded(matte: Image.Image, crop: Crop) -> Image.Image:
    """Nothing at the crop's border, except where that is the frame's."""
    across = _ramp(matte.width, crop.left, crop.right)
    down = _ramp(matte.height, crop.top, crop.bottom)
    return _matte(np.asarray(matte) / 255 * across * down[:, None])


def _ramp(cells: int, start: float, stop: float) -> np.ndarray:
    rising = (np.arange(cells) / EDGE).clip(max=1)
    return np.where(start > 1e-6, rising, 1) * np.where(stop < 1 - 1e-6, rising[::-1], 1)


def _matte(alpha: np.ndarray) -> Image.Image:
    return Image.fromarray((255.0 * alpha).clip(0, 255).round().astype(np.uint8))
