"""The whole tracker, on the trained DETR, SAM 2.1 and DINOv2."""

import pytest
import torch
from support.cutouts import overlap

from structvid_core.cast.clicks import Click
from structvid_core.cast.footage import match_footage
from structvid_core.draw.contact_sheet import contact_sheet
from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.perceive.tracker import track as tracker
from structvid_core.perceive.tracker.appearance import DINO, appearance
from structvid_core.perceive.tracker.figures.detect import Detections
from structvid_core.perceive.tracker.sam import Sam
from structvid_core.perceive.tracker.track import Tracking, correct, track
from structvid_core.size import Size

QUICK = Tracking(256)
GOOD = 0.7  # IoU, at so small an input


def test_a_photo_is_numbered_left_to_right_with_one_owner_per_pixel(footballers):
    _, cast = footballers
    assert cast.ids == (1, 2)
    assert torch.allclose(cast.boxes()[0], torch.tensor([[312.0, 30, 575, 565], [640, 15, 948, 735]]), atol=30)
    assert cast.unpacked().sum(1).max() == 1


def test_ids_hold_through_a_crossing_which_is_listed_as_doubtful(cutouts, host):
    clip, truth = cutouts.film([(70 + 18 * frame, 250 - 18 * frame) for frame in range(11)])
    cast = track(clip, host, QUICK)
    assert overlap(cast, truth)[[0, 1, 2, 8, 9, 10]].min() > GOOD
    assert cast.doubts and {doubt.frame for doubt in cast.doubts} <= {3, 4, 5, 6, 7}
    assert any("doubtful" in line for line in host.said)
    assert cast.unpacked().sum(1).max() == 1


def test_someone_who_enters_between_detections_is_traced_back_and_numbered_last(cutouts, host):
    clip, truth = cutouts.film([(None if frame < 8 else 25 * (frame - 8), 240) for frame in range(16)], fps=10)
    cast = track(clip, host, QUICK)
    assert cast.present()[:, 1].tolist() == [False] * 8 + [True] * 8
    assert overlap(cast, truth.flip(1))[9:].mean(0).min() > GOOD


def test_people_who_change_places_at_a_cut_are_matched_by_looks(cutouts, host):
    clip, truth = cutouts.film([(80, 230), (83, 232), (240, 80), (243, 82)])
    cast = track(clip, host, QUICK)
    assert overlap(cast, truth).min() > GOOD
    assert {(doubt.frame, doubt.person) for doubt in cast.doubts} == {(2, 1), (2, 2)}
    assert any("cut at frame 2" in line for line in host.said)


def test_someone_who_leaves_costs_nothing_and_returns_under_their_number(cutouts, host, monkeypatch):
    followed, follow = [], Sam.follow
    monkeypatch.setattr(Sam, "follow", lambda *args: followed.append(len(args[2])) or follow(*args))
    path = [90, 70, 50, 15, -15, *[None] * 5, -15, 15, 50, 70, 90]
    clip, truth = cutouts.film([(x, 225 + 6 * (frame % 2)) for frame, x in enumerate(path)], fps=4)
    cast = track(clip, host, QUICK)
    assert overlap(cast, truth)[[0, 1, 2, 5, 6, 7, 8, 9, 12, 13, 14]].min() > GOOD
    assert followed[7:10] == [1, 1, 1]


def test_a_detection_that_is_not_repeated_and_a_second_box_on_one_body_add_nobody(cutouts, host, monkeypatch):
    clip, truth = cutouts.film([(None, 220 + 2 * frame) for frame in range(5)])
    body, torso, grass = [0.55, 0.08, 0.83, 0.88], [0.56, 0.08, 0.82, 0.55], [0.1, 0.3, 0.3, 0.9]
    answers = iter([[body, torso, grass], [body, torso], [body, torso]])

    def detect(picture):
        edges = torch.tensor(next(answers))
        return Detections(edges, torch.full((len(edges),), 0.99))

    monkeypatch.setattr(tracker, "detector", lambda *_: detect)
    assert overlap(track(clip, host, QUICK), truth[:, 1:]).min() > GOOD


@pytest.mark.parametrize("limit", [{"most": 1}, {"smallest": 0.7}])
def test_bystanders_can_be_left_out_and_that_is_said(cutouts, host, limit):
    clip, truth = cutouts.film([(80, 230), (82, 232)])
    assert overlap(track(clip, host, Tracking(256, **limit)), truth[:, 1:]).min() > GOOD
    assert any("left out" in line or "most prominent" in line for line in host.said)


def test_people_marked_on_different_frames_are_both_tracked(cutouts, host):
    clip, truth = cutouts.film([(70 + 3 * frame, 240 - 3 * frame) for frame in range(7)])
    head_to_shin = (Click(0, 1, x, y) for x, y in [(0.21, 0.13), (0.22, 0.27), (0.22, 0.43), (0.2, 0.6)])
    clicks = *head_to_shin, Click(5, 2, 0.56, 0.07, corner=(0.85, 0.89))
    # At 256, points miss his thin arms and legs.
    assert overlap(track(clip, host, Tracking(512, clicks=clicks, detect=False)), truth).min() > GOOD


@pytest.mark.parametrize(("frames", "word"), [(1, "picture"), (2, "clip")])
def test_nobody_gives_one_plain_message(cutouts, host, frames, word):
    with pytest.raises(InputError, match=f"Nobody was found in the {word}.*box"):
        track(cutouts.film([(None, None)] * frames)[0], host, QUICK)


@pytest.mark.parametrize("settings", [{"size": 500}, {"size": 4096}, {"smallest": 10}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        Tracking(**settings)


def test_with_detection_off_the_cast_is_empty_until_a_box_is_drawn(cutouts, host):
    clip, truth = cutouts.film([(None, 230), (None, 232)])
    empty = track(clip, host, Tracking(256, detect=False))
    assert empty.ids == () and contact_sheet(empty, clip.frames).any()
    boxed = correct(clip, empty, [Click(0, 1, 0.58, 0.07, corner=(0.86, 0.89))], host, 256)
    assert boxed.people == (1,) and overlap(boxed, truth[:, 1:]).min() > GOOD


def test_a_clip_whose_masks_would_not_fit_is_refused_before_a_frame_is_read(host):
    with pytest.raises(InputError, match=r"take 17.4 GiB.*'every'"):
        track(Clip(Size(3840, 2160), 30, 18000, read=None), host)


def test_progress_shows_no_number_or_colour_that_could_change_and_can_be_cancelled(cutouts, host):
    clip, truth = cutouts.film([(80, 230)] * 2)
    picture = clip.frame(0)

    def tick(done, total, preview=None):
        if preview is not None:
            assert (done, total, preview.shape, preview.dtype) == (0, 2, (240, 320, 3), torch.uint8)
            lit, dimmed = (preview == picture).all(-1), (preview == picture // 4).all(-1)
            assert (lit | dimmed).all() and lit[truth[0].any(0)].float().mean() > GOOD
            raise KeyboardInterrupt

    host.tick = tick
    with pytest.raises(KeyboardInterrupt):
        track(clip, host, QUICK)


def test_a_thinned_cast_knows_its_frames_and_refuses_another_clip(cutouts, host):
    clip, _ = cutouts.film([(None, 200 + 10 * frame) for frame in range(4)])
    cast = track(
        clip, host, Tracking(128, detect=False, clicks=(Click(0, 1, 0.48, 0.07, corner=(0.77, 0.89)),)), every=3
    )
    assert match_footage(cast, clip).rows == (0, 3)
    with pytest.raises(InputError, match="other footage"):
        match_footage(cast, clip.mapped(lambda frame: frame.flip(0), clip.size))


def test_a_model_that_cannot_be_had_is_reported_before_a_frame_is_read(host):
    def find(download):
        if download == DINO:
            raise InputError(f"Could not download {download.repo}.")

    host.find = find
    with pytest.raises(InputError, match="dinov2"):
        track(Clip(Size(64, 64), 30, 10, read=None), host)


def test_everything_runs_on_a_second_device(cutouts, gpu_host):
    clip, truth = cutouts.film([(80, 230), (83, 232)])
    clicks = (Click(1, 1, 0.15, 0.07, corner=(0.39, 0.72)),)
    assert overlap(track(clip, gpu_host, Tracking(256, clicks=clicks)), truth).min() > GOOD
    first, second = (appearance(picture, masks, gpu_host) for picture, masks in zip(clip.frames(), truth, strict=True))
    assert (first @ second.T).argmax(1).tolist() == [0, 1]
