import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from structvid_core.replace.steady import EASE, steady_crops, stillness
from structvid_core.size import Size

HD = Size(1920, 1080)


def walker(middles, height=360, ground=800):
    return np.array([[[x - height / 5, ground - height, x + height / 5, ground]] for x in middles])


def edges_of(crops, frame):
    return np.array([crop.edges(frame) for crop in crops])


def operations(canvas):
    """Of one pass of SCAIL-2 over 81 frames."""
    tokens = 27.25 * canvas.width * canvas.height / 256
    return 40 * (2 * 5120 * 58368 * tokens + 4 * 5120 * tokens**2)


@given(
    seed=st.integers(0, 10**6),
    frame=st.sampled_from([HD, Size(484, 854), Size(854, 480), Size(2048, 858), Size(97, 65)]),
    count=st.integers(1, 120),
    people=st.integers(1, 3),
)
def test_a_crop_of_one_size_stays_in_the_frame_and_holds_everyone(seed, frame, count, people):
    dice = np.random.default_rng(seed)
    middles = dice.random((people, 2)) + dice.normal(0, 0.02, (count, people, 2)).cumsum(0)
    halves = dice.uniform(0.02, 0.4, (people, 2))
    boxes = np.concatenate([middles - halves, middles + halves], -1).clip(0, 1) * [*frame, *frame]
    present = (dice.random((count, people)) < 0.8) & (boxes[..., 2:] > boxes[..., :2]).all(-1)
    present[0] = True
    boxes = boxes * present[..., None]

    crops, canvas = steady_crops(boxes, frame, 24, 512)
    edges = edges_of(crops, frame)
    sides = edges[:, 2:] - edges[:, :2]
    assert min(canvas) == 512 and max(canvas) % 32 == 0
    assert np.allclose(sides, sides[0]) and sides[0, 0] / sides[0, 1] == pytest.approx(np.divide(*canvas), rel=0.06)
    assert (edges > -1e-4).all() and (edges[:, 2:] < np.add(frame, 1e-4)).all()
    assert (boxes[..., :2] > edges[:, None, :2] - 1e-4)[present].all()
    assert (boxes[..., 2:] < edges[:, None, 2:] + 1e-4)[present].all()


def test_a_restless_mask_does_not_move_the_crop():
    boxes = walker([900] * 200) + np.random.default_rng(0).normal(0, 8, (200, 1, 4))
    assert len(set(steady_crops(boxes, HD, 24, 512)[0])) == 1


def test_one_walk_across_the_frame_is_followed_smoothly_and_only_while_it_lasts():
    middles = np.interp(range(240), [90, 150], [300, 1500])
    crops, _ = steady_crops(walker(middles), HD, 24, 512)
    lefts = edges_of(crops, HD)[:, 0]
    assert stillness(np.array(crops)) > 0.6 and np.diff(lefts).min() >= 0
    assert abs(np.diff(lefts, 2)).max() < 3 * np.diff(lefts).max() / (EASE * 24)


@pytest.mark.parametrize("travel", [0, 150, 900])
def test_a_third_of_the_frame_gets_twice_the_height_for_half_the_operations(travel):
    crops, canvas = steady_crops(walker(np.linspace(500, 500 + travel, 81)), HD, 16, 512)
    height = 360 * canvas.height / (HD.height * (crops[0].bottom - crops[0].top))
    assert height >= 2 * 360 * 512 / HD.height
    assert operations(canvas) <= operations(Size(896, 512)) / 2


def test_the_canvas_grows_only_where_the_footage_has_detail_to_give():
    assert steady_crops(walker([900], height=300), HD, 24, 512)[1] == (512, 512)
    assert steady_crops(walker([900], height=850, ground=980), HD, 24, 512)[1].height > 768
