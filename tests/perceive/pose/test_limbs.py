"""Masks mended from real poses, on the trained SAM 2.1."""

from dataclasses import replace

import pytest
import torch

from structvid_core.cast import keypoints as k
from structvid_core.cast.masks import pack
from structvid_core.host import TorchHost
from structvid_core.media.clip import Clip
from structvid_core.perceive.pose.estimate import add_poses
from structvid_core.perceive.pose.limbs import with_missing_limbs


@pytest.fixture(scope="module")
def posed(footballers):
    clip, cast = footballers
    return clip, add_poses(clip, cast, TorchHost("cpu"), "mediapipe")


def without(cast, joint, reach):
    """The cast with a square round one joint of the second person taken out of their mask, and that square."""
    x, y = cast.keypoints[0, 1, joint, :2].int().tolist()
    square = torch.zeros(cast.size.height, cast.size.width, dtype=torch.bool)
    square[y - reach : y + reach, x - reach : x + reach] = True
    masks = cast.unpacked()
    masks[0, 1] &= ~square
    return replace(cast, masks=pack(masks)), square


@pytest.mark.parametrize("joint", [k.LEFT_WRIST, k.LEFT_ANKLE])
def test_a_limb_that_the_joints_show_is_given_back_to_its_owner(posed, host, joint):
    clip, whole = posed
    maimed, square = without(whole, joint, 55)
    before, after, truth = (cast.unpacked(0) for cast in (maimed, with_missing_limbs(clip, maimed, host), whole))
    assert (after[1] & truth[1] & square).sum() > 0.7 * (truth[1] & square).sum()
    assert (after[1] & ~truth[1]).sum() < 0.3 * (truth[1] & square).sum()
    assert after[0].equal(before[0]) and not (before & ~after).any()
    assert host.said == ["Person 2's mask lacked a limb that the pose shows. It was added."]


def test_what_hides_a_limb_is_not_taken_for_it(posed, host):
    clip, whole = posed
    hidden, square = without(whole, k.LEFT_ANKLE, 110)
    picture = clip.frame(0).clone()
    picture[square] = torch.tensor([120, 80, 40], dtype=torch.uint8)
    assert with_missing_limbs(Clip.from_images(picture[None]), hidden, host).masks.equal(hidden.masks)


def test_whole_masks_need_no_network(posed, host):
    host.find = lambda download: pytest.fail("SAM was loaded.")
    assert with_missing_limbs(*posed, host) is posed[1]


def test_limbs_are_found_on_a_second_device(posed, gpu_host):
    clip, whole = posed
    maimed, _ = without(whole, k.LEFT_WRIST, 55)
    assert with_missing_limbs(clip, maimed, gpu_host).unpacked().sum() > maimed.unpacked().sum()
