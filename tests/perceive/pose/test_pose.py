"""Crops and decoding on a stand-in for DWPose whose peaks are known, and real poses from MediaPipe."""

import pytest
import torch
from support.standin_dwpose import save_standin

from structvid_core.cast.cast import Cast
from structvid_core.cast.keypoints import BODY, FACE, LEFT_HAND, LEFT_SHOULDER, RIGHT_HAND, RIGHT_SHOULDER, SEEN
from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.perceive.pose.dwpose import DWPOSE
from structvid_core.perceive.pose.estimate import add_poses, pose_estimator


@pytest.fixture
def standin(host, tmp_path):
    save_standin(tmp_path)
    host.find = lambda download: tmp_path
    return host


def scene(bodies, spots, frames=1):
    picture = torch.zeros(400, 600, 3, dtype=torch.uint8)
    masks = torch.zeros(len(bodies), 400, 600, dtype=torch.bool)
    for mask, (left, top, right, bottom), (x, y) in zip(masks, bodies, spots, strict=True):
        mask[top:bottom, left:right] = True
        picture[y - 1 : y + 2, x - 1 : x + 2, 0] = 200
        picture[y, x, 0] = 255
    return Clip.from_images(picture.expand(frames, -1, -1, -1)), Cast.from_masks(masks.expand(frames, -1, -1, -1), 24)


def test_peaks_come_back_in_the_frames_pixels_for_tall_wide_and_cut_off_people(standin):
    spots = [(20, 50), (350, 330), (590, 15)]
    clip, cast = scene([(0, 0, 60, 300), (200, 300, 420, 400), (560, 0, 600, 40)], spots, frames=3)  # 9 crops: 5 + 4
    joints = add_poses(clip, cast, standin).keypoints
    assert (joints[..., :2] - torch.tensor(spots)[:, None]).abs().max() <= 1
    assert joints[..., 0, 2].unique().tolist() == [pytest.approx(0.6)]  # the smaller of the two best scores
    assert not cast.keypoints.any()


def test_the_other_person_is_greyed_out_of_a_crop(standin):
    spots = [(140, 100), (160, 200)]
    clip, cast = scene([(100, 50, 150, 350), (150, 50, 200, 350)], spots)
    assert (add_poses(clip, cast, standin).keypoints[0, :, 0, :2] - torch.tensor(spots)).abs().max() <= 1


class Fixed:
    """Puts every joint in the middle of the crop, and the left hand `reach` pixels to the right."""

    def __init__(self, reach, body=0):
        self.joints = torch.tensor([144.0 + body, 192, 1]).repeat(133, 1)
        self.joints[91:112, 0] += reach

    def load(self):
        pass

    def __call__(self, crops):
        return self.joints.expand(len(crops), -1, -1)


def test_a_hand_on_someone_else_and_a_pose_on_nobody_are_dropped(host):
    clip, cast = scene([(100, 50, 150, 350), (150, 50, 250, 350)], [(120, 100), (200, 100)])
    joints = add_poses(clip, cast, host, Fixed(reach=80)).keypoints[0, 0]
    assert not joints[LEFT_HAND].any() and joints[RIGHT_HAND].all()
    assert not add_poses(clip, cast, host, Fixed(0, body=-120)).keypoints[0, 0].any()
    assert "Person 1 has no pose." in host.said


def test_a_prop_gets_no_pose_and_that_is_no_news(standin):
    clip, cast = scene([(100, 50, 150, 350), (300, 50, 350, 100)], [(120, 100), (320, 70)])
    posed = add_poses(clip, cast.with_props({2: "ball"}), standin)
    assert posed.keypoints[0, 0].any() and not posed.keypoints[0, 1].any()
    assert posed.props == {2: "ball"} and not standin.said


def test_poses_on_a_second_device_are_those_of_the_cpu(gpu_host, tmp_path):
    save_standin(tmp_path)
    gpu_host.find = lambda download: tmp_path
    clip, cast = scene([(100, 50, 150, 350)], [(120, 100)])
    assert (add_poses(clip, cast, gpu_host).keypoints[0, 0, :, :2] - torch.tensor([120, 100])).abs().max() <= 1


def test_a_damaged_file_is_refused_by_name(host, tmp_path):
    (tmp_path / DWPOSE.files[0]).write_bytes(b"<html>")
    host.find = lambda download: tmp_path
    with pytest.raises(InputError, match=r"dw-ll_ucoco.*damaged"):
        add_poses(*scene([(0, 0, 9, 9)], [(4, 4)]), host)


def test_two_real_people_keep_their_own_bodies_faces_and_hands(footballers, host):
    clip, cast = footballers
    for joints, box in zip(add_poses(clip, cast, host, "mediapipe").keypoints[0], cast.boxes()[0], strict=True):
        seen = joints[:, 2] > SEEN
        assert seen[BODY].sum() >= 16 and seen[FACE].all() and (seen[LEFT_HAND].all() or seen[RIGHT_HAND].all())
        assert ((joints[seen, :2] > box[:2] - 20) & (joints[seen, :2] < box[2:] + 20)).all()
        assert joints[RIGHT_SHOULDER, 0] < joints[LEFT_SHOULDER, 0]  # Both face the camera.
        assert joints[FACE][0, 0] < joints[FACE][30, 0] < joints[FACE][16, 0]


@pytest.mark.parametrize(
    ("device", "said"), [("cuda", ["MediaPipe cannot use the GPU, so it runs on the CPU."]), ("cpu", [])]
)
def test_a_step_that_cannot_use_the_gpu_says_where_it_runs(host, device, said):
    host.device = torch.device(device)
    pose_estimator("mediapipe", host)
    assert host.said == said
