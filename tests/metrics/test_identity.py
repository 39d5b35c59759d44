from dataclasses import replace

import pytest
import torch
from support.swaps import swapped

from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.metrics.identity import NOBODY, check_identities
from structvid_core.metrics.verdict import doubtful_frames, report, slips, strip
from structvid_core.scene.framing import Framing
from structvid_core.size import Size


@pytest.fixture(scope="module")
def pair():
    return swapped(1, at=8)


def check(scene, pictures, host, fps=12, driving=None):
    photo, clip = scene.reference, Clip.from_images(pictures, fps)
    return check_identities(clip, photo.pictures[0], photo.cast, driving or scene.clip.cast, host)


@pytest.mark.parametrize("people, at", [(2, 5), (3, 11), (4, 14), (5, 19)])
def test_a_planted_swap_is_found_and_the_clean_video_passes(host, people, at):
    scene, pictures = swapped(people, at, people=people)
    clean, found = check(scene, scene.clip.pictures, host), check(scene, pictures, host)
    assert clean.lowest == 1 and report(clean).startswith("Everyone keeps")
    assert abs(slips(found)[0].first - at) <= 2
    assert {(slip.person, slip.wears) for slip in slips(found)} == {(1, 2), (2, 1)}
    assert all(score == 1 for person, score in found.scores().items() if person > 2)


def test_another_models_size_rate_and_dropped_end(pair, host):
    scene, pictures = pair
    framing = Framing.cover(scene.clip.cast.size, Size(224, 192))
    verdict = check(scene, torch.stack([framing.image(frame) for frame in pictures[:18:2]]), host, fps=6)
    assert slips(verdict)[0].first == 4 and len(host.said) == 2
    with pytest.raises(InputError, match=r"12 frames at 12 fps.*24 at 12 fps"):
        check(scene, pictures[:12], host)


def test_a_missing_person_resembles_nobody_and_one_odd_frame_is_no_swap(pair, host):
    scene, pictures = pair
    changed = scene.clip.pictures.clone()
    changed[10] = pictures[10]
    changed[18:][scene.clip.cast.unpacked()[18:, 0]] = torch.tensor([255, 0, 255], dtype=torch.uint8)
    assert slips(check(scene, changed, host)) == [(18, 23, 1, NOBODY)]


def test_bystanders_count_as_rivals_and_the_unseen_are_named(pair, host):
    scene, pictures = pair
    assert slips(check(scene, pictures, host, driving=scene.clip.cast.only([2])))[0].wears == 1
    masks = scene.clip.cast.masks.clone()
    masks[:, 1] = 0
    verdict = check(scene, scene.clip.pictures, host, driving=replace(scene.clip.cast, masks=masks))
    assert verdict.lowest == 1 and "Character 2: never in view" in report(verdict)
    with pytest.raises(InputError, match="Assign Roles"):
        check(scene, pictures, host, driving=scene.clip.cast.renumbered([1, 7]))


def test_the_strip_shows_a_slips_start_middle_and_end(pair, host):
    scene, pictures = pair
    clean, found = (strip(check(scene, p, host), Clip.from_images(p)) for p in (scene.clip.pictures, pictures))
    assert found.shape[1] == 3 * clean.shape[1]


def test_doubtful_frames_come_as_a_sampler_takes_them(pair, host):
    scene, pictures = pair
    assert doubtful_frames(check(scene, pictures, host)) == "8-23"
    assert doubtful_frames(check(scene, scene.clip.pictures, host)) == ""


@pytest.mark.parametrize("size", [Size(96, 160), Size(128, 128), Size(256, 96)])
@pytest.mark.parametrize("repeats", [0, 1])
def test_a_clean_video_that_we_reframed_or_padded_passes(pair, host, size, repeats):
    scene, _ = pair
    framing = Framing.around(scene.clip.cast, size)
    rows = [*range(24), *[23] * repeats]
    verdict = check(scene, torch.stack([framing.image(scene.clip.pictures[row]) for row in rows]), host)
    assert verdict.lowest == 1
