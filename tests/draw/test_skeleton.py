import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from structvid_core.cast import keypoints as k
from structvid_core.draw.skeleton import STYLES, draw_skeletons, paint, wan_animate_style
from structvid_core.size import Size

SIZE = Size(576, 768)


@pytest.fixture
def people(shared):
    points = json.loads((shared / "checkpoints/skeleton/keypoints.json").read_text())["people"]
    return k.from_coco(torch.tensor(points, dtype=torch.float64))


def recorded(shared, name):
    return np.array(Image.open(shared / f"checkpoints/skeleton/{name}.png").convert("RGB"))


def strays(picture, other):
    """How many pixels have a colour that is nowhere within one pixel in the other picture."""
    shifts = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)]
    return (~np.any([(picture == np.roll(other, shift, (0, 1))).all(-1) for shift in shifts], 0)).sum()


@pytest.mark.parametrize(
    ("name", "scale", "widths"),
    [
        ("camanimate_with_feet_1440x1920", 2.5, {}),
        ("camanimate_with_feet", 1, {"limb": 2, "dot": 2, "hand_dot": 2, "face_dot": 1}),
    ],
)
def test_camanimate_drawing_is_within_a_pixel_of_the_original(shared, people, name, scale, widths):
    expected = recorded(shared, name)
    canvas = Size(*expected.shape[1::-1])
    ours = np.array(paint(people.numpy() * [scale, scale, 1], canvas, replace(STYLES["camanimate"], **widths)))
    assert (strays(ours, expected), strays(expected, ours)) == (0, 0)


def test_stableanimator_drawing_matches_the_original(shared, people):
    expected = recorded(shared, "stableanimator").astype(int)
    ours = draw_skeletons(people, SIZE, SIZE, "stableanimator").numpy().astype(int)
    assert np.abs(ours - expected).sum() < 0.01 * expected.sum()


@pytest.mark.parametrize("style", STYLES)
def test_unseen_people_draw_nothing(people, style):
    assert draw_skeletons(people, SIZE, Size(48, 64), style).any()
    assert not draw_skeletons(people * torch.tensor([1, 1, 0]), SIZE, Size(48, 64), style).any()


@pytest.mark.parametrize(("canvas", "width"), [(Size(896, 512), 3), (Size(1280, 720), 5)])
def test_wan_animate_has_thin_limbs_and_feet_but_no_face(canvas, width):
    joints = np.zeros((1, k.JOINTS, 3))
    joints[0, [k.NECK, k.RIGHT_SHOULDER]] = [[100, 50, 1], [200, 50, 1]]
    joints[0, [k.LEFT_ANKLE, k.RIGHT_ANKLE]] = [[100, 200, 1], [100, 300, 1]]
    joints[0, k.FEET] = [[200, y, 1] for y in (190, 210, 400, 290, 310, 400)]
    joints[0, k.FACE] = [400, 100, 1]
    picture = np.array(paint(joints, canvas, wan_animate_style(canvas)))
    assert picture[:100, 150].any(-1).sum() == width
    assert picture[[200, 300], 150].tolist() == [[153, 0, 51], [120, 120, 0]]
    assert picture[[200, 300], 200].tolist() == [[200, 200, 0], [100, 100, 0]]
    assert not picture[:, 210:].any() and not picture[310:].any()
