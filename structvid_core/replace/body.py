"""A performer's body from their joints: what a mask misses of it, and how it moves between two frames."""

import numpy as np
import torch
from einops import rearrange
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn import functional

from ..cast import keypoints as joints
from ..size import Size
from .crop import Crop
from .plate import Sighting, centre

# Radii, in the person's own heights. They are generous, since what they miss stays in the picture.
LIMB = 0.025
HAND = 0.04
FOOT = 0.035
HEAD = 0.09  # with hair or a cap
STRAY = 0.25  # a joint this far outside the mask's box is somebody else's, or nobody's
PULL = 0.06  # how far round a limb the picture moves with it

FLOW_GRID = 48  # cells along the long side of the crop, on which motion is worked out
_SKULL = [joints.NOSE, joints.RIGHT_EYE, joints.LEFT_EYE, joints.RIGHT_EAR, joints.LEFT_EAR]
_FOREARMS = [(joints.RIGHT_ELBOW, joints.RIGHT_WRIST), (joints.LEFT_ELBOW, joints.LEFT_WRIST)]
_FEET = [joints.RIGHT_ANKLE, joints.LEFT_ANKLE, *range(joints.JOINTS)[joints.FEET]]
_FINGERS = range(joints.LEFT_HAND.start, joints.RIGHT_HAND.stop)


def body_shape(person: Sighting, crop: Crop, canvas: Size) -> np.ndarray:
    """bool `[H,W]`: their mask, with the limbs, hands, feet and head that their joints show."""
    points = crop.keypoints(person.keypoints, person.size, canvas)[:, :2].numpy()
    seen = _seen(person).numpy()
    height = height_on(person, crop, canvas)
    image = Image.fromarray(person.widest_mask(crop, canvas))
    draw = ImageDraw.Draw(image)

    def disc(middle: np.ndarray, radius: float) -> None:
        draw.circle(middle.tolist(), radius * height, fill=1)

    for start, end in joints.LIMBS:
        if seen[start] and seen[end]:
            draw.line(points[[start, end]].ravel().tolist(), fill=1, width=round(2 * LIMB * height))
    for elbow, wrist in _FOREARMS:
        if seen[elbow] and seen[wrist]:
            disc(points[wrist] + (points[wrist] - points[elbow]) / 4, HAND)
    for finger in _FINGERS:
        if seen[finger]:
            disc(points[finger], HAND / 4)
    for foot in _FEET:
        if seen[foot]:
            disc(points[foot], FOOT)
    if seen[_SKULL].any():
        face = points[_SKULL][seen[_SKULL]].mean(0)
        disc(face, HEAD)
        if seen[joints.NECK]:  # The crown is further out than the face.
            disc(face + (face - points[joints.NECK]) / 3, HEAD)
    return np.array(image)


def height_on(person: Sighting, crop: Crop, canvas: Size) -> float:
    """In pixels of the canvas."""
    return person.height * canvas.height / ((crop.bottom - crop.top) * person.size.height)


def motion(pairs: list[tuple[Sighting, Sighting]], crop: Crop, shape: Size) -> Tensor:
    """`[2,h,w]`: from each place in the crop to where it was, in fractions of the crop, for people then and now."""
    grid = shape.within(FLOW_GRID)
    cells = torch.stack(torch.meshgrid(*(torch.arange(side) + 0.5 for side in grid), indexing="xy"), -1)
    moves = torch.zeros_like(cells)
    weights = torch.zeros_like(cells[..., :1])
    for then, now in pairs:
        before, after = crop.keypoints(_landmarks(then, now), now.size, grid)[..., :2]
        reach = PULL * height_on(now, crop, grid) + (after - before).norm(dim=-1) / 2
        # The nearest landmark rules, and far from them all the scene stays as it is.
        pulls = (reach**2 / (cells[:, :, None] - after).square().sum(-1).clamp(min=0.25)) ** 3
        moves += pulls @ (before - after)
        weights += pulls.sum(-1, keepdim=True)
    return rearrange(moves / (weights + 0.05) / torch.tensor(grid), "h w xy -> xy h w")


def warped(image: Image.Image, flow: Tensor) -> Image.Image:
    """A picture or a matte, moved by the result of `motion`."""
    pixels = np.array(image)
    planes = rearrange(torch.from_numpy(np.atleast_3d(pixels)).float(), "H W C -> 1 C H W")
    offsets = functional.interpolate(flow[None], planes.shape[-2:], mode="bilinear")
    places = functional.affine_grid(torch.eye(2, 3)[None], list(planes.shape), align_corners=False)
    places += 2 * rearrange(offsets, "1 xy H W -> 1 H W xy")
    moved = functional.grid_sample(planes, places, padding_mode="border", align_corners=False)
    return Image.fromarray(rearrange(moved.round().byte(), "1 C H W -> H W C").numpy().reshape(pixels.shape))


def _seen(person: Sighting) -> Tensor:
    points = person.keypoints[:, :2]
    slack = STRAY * person.height
    near = (points > person.box[:2] - slack) & (points < person.box[2:] + slack)
    return (person.keypoints[:, 2] > joints.SEEN) & near.all(-1)


def _landmarks(then: Sighting, now: Sighting) -> Tensor:
    """`[2,K,3]`: the same points on both frames, along the limbs, or all over the box of someone with no pose."""
    seen = _seen(then) & _seen(now)
    limbs = torch.tensor([limb for limb in joints.LIMBS if seen[list(limb)].all()])
    if len(limbs):
        starts, ends = torch.stack([then.keypoints, now.keypoints])[:, limbs].unbind(2)
        return torch.cat([starts.lerp(ends, share) for share in (0, 0.25, 0.5, 0.75, 1)], 1)
    lattice = torch.cartesian_prod(torch.linspace(0, 1, 5), torch.linspace(0, 1, 9))
    points = now.box[:2].lerp(now.box[2:], lattice)
    return functional.pad(torch.stack([points + centre(then.box) - centre(now.box), points]), (0, 1))
