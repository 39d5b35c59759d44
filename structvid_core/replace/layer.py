"""`Layer`: one generated frame of a close-up, with the mattes by which it is laid on a frame of the source."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from ..draw.preview import to_image
from ..size import Size
from .body import body_shape, height_on, motion, warped
from .close_up import CloseUp
from .compare import changes, colour_match, differences, is_kept, joined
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
    group: dict[int, Sighting]  # their performers on that frame
    coverable: set[int]  # those whom the characters may hide


@dataclass(frozen=True, eq=False)
class Layer:
    """Its images are as large as the box."""

    box: tuple[int, int, int, int]  # in the source's pixels
    image: Image.Image
    patch: Image.Image  # a soft matte round performers and characters, in which the generated scenery is used
    characters: Image.Image  # a tight one, of the characters alone
    nearness: tuple[float, float]


class _Company(NamedTuple):
    """Who is in a close-up's crop on one frame, by id."""

    group: dict[int, Sighting]
    behind: dict[int, Sighting]  # those who are behind all of the group
    in_front: dict[int, Sighting]  # the others, and every prop

    @classmethod
    def on(cls, frame: int, close_up: CloseUp, crop: Crop) -> "_Company":
        people = close_up.plate.sightings(frame, close_up.shot)
        company = cls({person: people.pop(person) for person in close_up.driving.ids if person in people}, {}, {})
        farthest = min(one.nearness for one in company.group.values())
        for person, one in people.items():
            if one.is_in(crop):
                is_behind = one.nearness < farthest and person not in close_up.plate.cast.props
                (company.behind if is_behind else company.in_front)[person] = one
        return company


def painting(close_up: CloseUp, row: int, crop: Crop, generated: Tensor, source: Tensor) -> Painting:
    """`generated` shows `crop` of `source`, the plate's frame for a row. Both are uint8 `[H,W,3]`."""
    plate = close_up.plate
    grid = crop.size_in(plate.clip.size).within(min(GRID, max(size_of(generated))))
    company = _Company.on(plate.frames[row], close_up, crop)
    others = {person: one.mask(crop, grid) for person, one in (company.behind | company.in_front).items()}
    columns = [plate.cast.index(person) for person in close_up.driving.ids]
    asked_for = crop.masks(plate.cast.masks[row, columns], plate.cast.size, grid).max(0)
    distance = _distance(company.group, crop, grid)
    scenery = ~np.any([asked_for, distance < COVER + FEATHER, *others.values()], 0)

    made = np.asarray(to_image(generated).resize(grid, Image.Resampling.LANCZOS), np.float32)
    real = crop.picture(source, grid).float().numpy()
    grade = colour_match(made, real, scenery & (distance < REACH))
    difference = differences(grade.of(made), real)
    changed = changes(difference, scenery, distance) & (distance < REACH)

    # A larger character may hide someone behind. That can be told only if the generator kept the rest of them.
    coverable = {person for person in company.behind if is_kept(difference, others[person])}
    for person in others.keys() - coverable:
        changed &= ~others[person]
    characters = _matte(joined(asked_for, changed))
    return Painting(grade.applied(to_image(generated)), crop, characters, company.group, coverable)


def layer(painting: Painting, close_up: CloseUp, frame: int) -> Layer:
    """For a frame of the plate on which the close-up is."""
    crop = painting.crop
    grid = Size(*painting.characters.size)
    size = close_up.plate.clip.size
    company = _Company.on(frame, close_up, crop)
    image, characters = _moved_to(company.group, painting)
    round_performers = 1 - (_distance(company.group, crop, grid) - COVER) / FEATHER
    round_characters = 2 - _distance_from(np.asarray(characters) > 127) / EDGE
    patch = _matte(np.maximum(round_performers, round_characters))

    patch = crop.back(_faded(patch, crop), size, Image.Resampling.BILINEAR)
    characters = crop.back(_faded(characters, crop), size, Image.Resampling.BILINEAR)
    for person, theirs in _spared(company, crop, size):
        patch.paste(0, mask=theirs)
        if person not in painting.coverable or person in company.in_front:
            characters.paste(0, mask=theirs)
    image = crop.back(image, size, Image.Resampling.LANCZOS)
    nearness = max(one.nearness for one in company.group.values())
    return Layer(crop.whole_pixels(size), image, patch, characters, nearness)


def _moved_to(group: dict[int, Sighting], painting: Painting) -> tuple[Image.Image, Image.Image]:
    """The picture and the characters' matte, moved as the performers have since the frame that was generated."""
    pairs = [(painting.group[person], now) for person, now in group.items() if person in painting.group]
    if all(then.keypoints.equal(now.keypoints) and then.box.equal(now.box) for then, now in pairs):
        return painting.image, painting.characters
    flow = motion(pairs, painting.crop, Size(*painting.characters.size))
    return warped(painting.image, flow), warped(painting.characters, flow)


def _spared(company: _Company, crop: Crop, frame: Size) -> Iterator[tuple[int, Image.Image]]:
    """What is seen of everyone else, to the source's pixel."""
    exact = Crop.of_pixels(crop.whole_pixels(frame), frame)
    size = crop.size_in(frame)
    for person, one in company.in_front.items():
        yield person, Image.fromarray(one.mask(exact, size))
    if company.behind:
        hidden = np.any([one.mask(exact, size) for one in company.group.values()], 0)
        for person, one in company.behind.items():
            yield person, Image.fromarray(one.mask(exact, size) & ~hidden)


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
