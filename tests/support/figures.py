"""Flat figures of known build, for tests of casting."""

import numpy as np
import torch
from PIL import Image, ImageDraw

from structvid_core.cast import keypoints as k
from structvid_core.cast.cast import Cast
from structvid_core.size import Size

SIZE = Size(320, 240)


def figure(x, ground, height, *, legs=1.0, arms=1.0, left_arm=70, right_arm=110, stride=0.0, lift=0.0):
    """Joints `[134,3]` of someone who faces us. Arm angles are degrees clockwise from our right; 90 hangs down."""
    unit = height / (0.52 + 0.48 * legs)
    at = {k.NECK: complex(x, ground - unit * (0.48 * legs * np.cos(stride) + 0.3))}
    at[k.NOSE] = at[k.NECK] - 0.11j * unit
    for side, shoulder, hip, eye, ear, angle, hand in (
        (1, k.LEFT_SHOULDER, k.LEFT_HIP, k.LEFT_EYE, k.LEFT_EAR, left_arm, k.LEFT_HAND),
        (-1, k.RIGHT_SHOULDER, k.RIGHT_HIP, k.RIGHT_EYE, k.RIGHT_EAR, right_arm, k.RIGHT_HAND),
    ):
        at[eye], at[ear] = at[k.NOSE] + unit * (0.02 * side - 0.02j), at[k.NOSE] + unit * 0.045 * side
        at[shoulder], at[hip] = at[k.NECK] + unit * 0.1 * side, at[k.NECK] + unit * (0.055 * side + 0.3j)
        upper, fore = (np.exp(1j * np.radians(angle + bend * side)) for bend in (15, -15))
        at[shoulder + 1] = at[shoulder] + unit * arms * 0.17 * upper
        at[shoulder + 2] = at[shoulder + 1] + unit * arms * 0.15 * fore
        at |= {hand.start + n: at[shoulder + 2] + unit * 0.003 * n * fore for n in range(21)}
        leg = unit * legs * 0.24 * 1j * np.exp(-1j * side * stride)
        at[hip + 1], at[hip + 2] = at[hip] + leg, at[hip] + 2 * leg
    at |= {k.FACE.start + n: at[k.NOSE] + unit * 0.03 * np.exp(0.09j * n) for n in range(68)}
    joints = torch.zeros(k.JOINTS, 3)
    for index, point in at.items():
        joints[index] = torch.tensor([point.real, point.imag - lift, 1])
    return joints


def silhouette(joints, size):
    image = Image.new("1", size)
    draw, at = ImageDraw.Draw(image), [tuple(point) for point in joints[:, :2].tolist()]
    if joints.any():
        unit = float((joints[k.LEFT_SHOULDER] - joints[k.RIGHT_SHOULDER]).norm()) / 0.2
        draw.polygon([at[joint] for joint in (k.LEFT_SHOULDER, k.RIGHT_SHOULDER, k.RIGHT_HIP, k.LEFT_HIP)], 1)
        hands = [(k.LEFT_WRIST, k.LEFT_HAND.stop - 1), (k.RIGHT_WRIST, k.RIGHT_HAND.stop - 1)]
        for start, end in (*k.LIMBS, *hands):
            draw.line([at[start], at[end]], 1, round(0.06 * unit))
            draw.circle(at[end], unit * (0.075 if end == k.NOSE else 0.03), 1)
    return torch.from_numpy(np.array(image) > 0)


def cast_of(*frames, size=SIZE, ids=None, fps=8.0):
    """Each frame is a list of figures; None stands for someone absent."""
    joints = torch.stack([torch.stack([torch.zeros(k.JOINTS, 3) if j is None else j for j in f]) for f in frames])
    masks = torch.stack([torch.stack([silhouette(person, size) for person in frame]) for frame in joints])
    return Cast.from_masks(masks, fps, joints, ids)


def standing(*places, frames=1, height=150, **options):
    return cast_of(*[[figure(x, 220, height) for x in places]] * frames, **options)


def crossing(frames=12):
    """1 goes from left to right and 2 the other way, a little farther off."""
    steps = np.linspace(50, 270, frames)
    return cast_of(*([figure(x, 225, 170), figure(320 - x, 205, 140)] for x in steps))


def filmed(cast):
    """uint8 `[F,H,W,3]`: each person in clothes of their own, on a plain wall. The first is in front."""
    pictures = torch.full((len(cast), cast.size.height, cast.size.width, 3), 190, dtype=torch.uint8)
    clothes = [(40, 60, 110), (150, 90, 30), (30, 100, 70), (90, 40, 90)]
    for column in reversed(range(len(cast.ids))):
        pictures[cast.unpacked()[:, column]] = torch.tensor(clothes[column], dtype=torch.uint8)
    return pictures


def same(first, second):
    plain = [(cast.ids, cast.size, cast.fps) for cast in (first, second)]
    return plain[0] == plain[1] and first.masks.equal(second.masks) and first.keypoints.equal(second.keypoints)
