import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from structvid_core.camera.path import CameraPath
from structvid_core.cast.cast import Cast
from structvid_core.cast.masks import boxes
from structvid_core.scene.framing import Framing
from structvid_core.size import Size

sizes = st.builds(Size, st.integers(40, 160), st.integers(40, 160))


@given(sizes, sizes, st.floats(0, 0.3), st.floats(0.7, 1))
def test_picture_mask_pose_and_camera_move_together_and_nobody_is_cut(source, target, start, end):
    keep = [int(source.width * start), int(source.height * start), int(source.width * end), int(source.height * end)]
    mask = torch.zeros(source.height, source.width, dtype=torch.bool)
    mask[keep[1] : keep[3], keep[0] : keep[2]] = True
    framing = Framing.cover(source, target, keep)

    corners = framing.keypoints(torch.tensor([[*keep[:2], 1.0], [*keep[2:], 1.0]]))[:, :2]
    assert (corners >= -1).all() and (corners <= torch.tensor(target) + 1).all()
    torch.testing.assert_close(boxes(framing.masks(mask)), corners.flatten(), atol=1, rtol=0)
    picture = framing.image(mask[..., None].expand(-1, -1, 3).to(torch.uint8) * 255)
    assert picture.shape == (target.height, target.width, 3)
    assert picture[framing.masks(mask)].float().mean() > 215

    lens = framing.camera(CameraPath.static(1, source)).intrinsics[0] * torch.tensor([*target] * 2)
    fx, fy, cx, cy = lens.tolist()
    centre = framing.keypoints(torch.tensor([source.width / 2, source.height / 2, 1]))
    assert [cx, cy] == pytest.approx(centre[:2].tolist(), abs=1e-3)
    assert fx == pytest.approx(fy, rel=0.06), "nothing is stretched, beyond rounding to whole pixels"


def test_a_square_photo_is_cropped_when_its_people_fit_and_padded_when_they_do_not():
    square, portrait = Size(1000, 1000), Size(576, 1024)
    close = Framing.cover(square, portrait, (600, 100, 900, 900))
    assert close.crops and not close.pads
    assert Framing.cover(square, portrait, (100, 100, 900, 900)).pads


def test_the_same_shape_only_scales_joints():
    joint = Framing.cover(Size(720, 1280), Size(576, 1024), (100, 100, 300, 900)).keypoints(torch.tensor([360, 320, 1]))
    assert joint.tolist() == pytest.approx([288, 256, 1])


def standing(size, top, bottom):
    masks = torch.zeros(1, 1, size.height, size.width, dtype=torch.bool)
    masks[..., top:bottom, size.width // 3 : size.width // 2] = True
    return Cast.from_masks(masks, 24)


def test_people_in_a_portrait_photo_keep_headroom_on_a_landscape_canvas():
    cast = standing(Size(300, 600), 100, 500)
    _, top, _, bottom = Framing.around(cast, Size(448, 256)).cast(cast).boxes()[0, 0]
    assert 10 <= top <= 20 and 10 <= 256 - bottom <= 20


def test_headroom_never_pads_a_picture_of_nearly_the_canvass_shape():
    assert not Framing.around(standing(Size(484, 854), 20, 840), Size(512, 896)).pads
