"""How much each latent cell of an example counts in the loss."""

import torch
from einops import rearrange, reduce
from torch import Tensor

from ...backbones.inputs import coverage
from ...backbones.people import face_coverage
from ...cast import keypoints as joints
from ...cast.cast import Cast
from ...diffusion.interface import Run, Spec
from ...diffusion.loss import region_weights
from ..config import LossSettings
from .examples import Example

PAST_WRIST = 0.5  # forearms from the wrist to the middle of what a hand holds
HELD_RADIUS = 0.6  # torso lengths
_WRISTS = [joints.RIGHT_WRIST, joints.LEFT_WRIST]
_ELBOWS = [joints.RIGHT_ELBOW, joints.LEFT_ELBOW]
_HIPS = [joints.RIGHT_HIP, joints.LEFT_HIP]
_NECKS = [joints.NECK, joints.NECK]


def loss_weights(example: Example, settings: LossSettings, spec: Spec) -> Tensor:
    """`[M,F,1,h,w]`. Normals count only inside people, and a map that the clip lacks not at all."""
    cast = example.shot.driving
    bodies = coverage([cast], range(len(cast)), spec, Run(torch.device("cpu")))[0]
    faces = face_coverage(bodies, cast.keypoints, spec.cell) if settings.face else torch.zeros_like(bodies)
    regions = region_weights(bodies, faces, settings.body, settings.face)
    if settings.hands:  # An object must arrive at the hand, and must leave the place where the reference has it.
        hands = around_hands(cast, spec.cell) | around_hands(example.shot.reference, spec.cell)
        regions = regions + settings.hands * hands
    inside_people = bodies.sum(1).clamp(max=1)
    by_modality = {"rgb": regions, "depth": regions, "normal": regions * inside_people}
    weights = [by_modality[name] if name in example.known else torch.zeros_like(regions) for name in spec.modalities]
    return rearrange(weights, "M F h w -> M F 1 h w")


def around_hands(cast: Cast, cell: int) -> Tensor:
    """bool `[F,h,w]`: where something that is held would be. Weighing it up teaches objects with no object labels."""
    points = cast.keypoints[..., :2] / cell
    seen = cast.keypoints[..., 2] > joints.SEEN
    known = seen[:, :, _WRISTS] & seen[:, :, _ELBOWS] & seen[:, :, _HIPS] & seen[:, :, _NECKS]
    centres = points[:, :, _ELBOWS].lerp(points[:, :, _WRISTS], 1 + PAST_WRIST)
    torsos = (points[:, :, _HIPS] - points[:, :, _NECKS]).norm(dim=-1)
    radii = rearrange(HELD_RADIUS * torsos * known, "F N hand -> F N hand 1 1")
    centre_x, centre_y = rearrange(centres, "F N hand xy -> xy F N hand 1 1")
    x = torch.arange(cast.size.width // cell) + 0.5
    y = torch.arange(cast.size.height // cell)[:, None] + 0.5
    return reduce(torch.hypot(x - centre_x, y - centre_y) < radii, "F N hand h w -> F h w", "any")
