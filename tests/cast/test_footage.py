"""A cast finds its own frames in its footage, and in no other."""

import io
from dataclasses import replace

import av
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.figures import crossing, filmed, same

from structvid_core.cast.cast import Cast
from structvid_core.cast.edit import apply_edits, parse_edits
from structvid_core.cast.files import load_cast, save_cast
from structvid_core.cast.footage import cropped_picture, made_on, match_footage, thinned_to
from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.media.encode import write_video
from structvid_core.media.video import open_clip
from structvid_core.size import Size

CLIP = Clip.from_images(filmed(crossing(24)), 60)
CAST = made_on(replace(crossing(24), fps=60), CLIP)


def nobody_in(clip, every=1):
    """A cast of the right shape for `clip`, for tests that are only about its frames."""
    thin = clip.every(every)
    masks = torch.zeros(len(thin), 0, clip.size.height, clip.size.width, dtype=torch.bool)
    return made_on(Cast.from_masks(masks, thin.fps), clip, every)


def reencoded(clip, scale):
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", round(clip.fps), options={"crf": "32", "preset": "ultrafast"})
        stream.width, stream.height = (round(side * scale / 2) * 2 for side in clip.size)
        for picture in clip.frames():
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture.numpy(), "rgb24")))
        container.mux(stream.encode(None))
    return open_clip(file.getvalue())


def held(path, rows):
    clip = open_clip(path)
    return Clip.from_images(torch.stack(list(clip.frames(rows))), clip.fps)


@pytest.mark.parametrize("name", ["basketball", "lab-pair", "tud-stadtmitte", "park-entry"])
def test_real_footage_is_known_after_encoding_scaling_and_cutting_but_not_mistaken_for_its_next_seconds(name, shared):
    both = held(shared / "clips" / name / "video.mp4", range(60))
    clip, later = both.at(range(30)), both.at(range(30, 60))
    cast = nobody_in(clip, every=2)
    copy = reencoded(clip, 0.4)
    footage = match_footage(cast, copy)
    assert footage.rows == tuple(range(0, 30, 2))
    assert footage.clip.frame(0).shape == clip.frame(0).shape
    cut = match_footage(cast, copy.at(range(7, 25)))
    assert cut.cast.origin.frames == tuple(range(8, 25, 2))
    assert cut.rows == tuple(range(1, 18, 2))
    with pytest.raises(InputError, match="made on other footage"):
        match_footage(cast, later)


def test_another_clip_of_the_same_size_and_length_is_refused(shared):
    first, second = (held(shared / "clips" / name / "video.mp4", range(8)) for name in ("basketball", "park-entry"))
    assert (first.size, first.fps) == (second.size, second.fps)
    with pytest.raises(InputError, match="made on other footage"):
        match_footage(nobody_in(first), second)
    with pytest.raises(InputError, match="a picture of 854x480"):
        match_footage(nobody_in(first.at([0])), second.at([0]))


def test_a_copy_at_a_lower_rate_is_paired_by_time(shared):
    clip = held(shared / "clips" / "lab-pair" / "video.mp4", range(40))
    slower = clip.at([round(frame * 60 / 24) for frame in range(16)], 24)
    footage = match_footage(nobody_in(clip), slower)
    assert footage.cast.fps == 60
    assert len(footage.cast) >= 38
    times = [frame / 60 for frame in footage.cast.origin.frames]
    assert [row / 24 for row in footage.rows] == pytest.approx(times, abs=1 / 40)


def test_a_regraded_copy_is_the_same_footage():
    graded = Clip.from_images((filmed(CAST) / 255) ** 1.4 * torch.tensor([0.9, 0.8, 0.7]), 60)
    assert match_footage(CAST, graded).rows == tuple(range(24))


def test_a_cast_is_found_in_a_longer_clip_and_at_another_rate():
    middle = made_on(CAST.at(range(5, 15)), CLIP.at(range(5, 15)))
    assert match_footage(middle, CLIP).rows == tuple(range(5, 15))
    halved = match_footage(CAST.every(4), CLIP.every(2))
    assert (halved.rows, halved.cast.fps) == ((0, 2, 4, 6, 8, 10), 15)


def test_a_cut_shortens_the_cast_and_says_so(host):
    footage = match_footage(CAST, CLIP.at(range(6, 18)), host.say)
    assert same(footage.cast, CAST.at(range(6, 18)))
    assert footage.cast.origin.frames == tuple(range(6, 18))
    assert "frames 6 to 17 of the cast" in host.said[0]


def test_a_clip_that_stands_still_is_paired_as_recorded():
    still = CLIP.at([0] * 12)
    assert match_footage(nobody_in(still).at(range(3, 9)), reencoded(still, 1)).rows == tuple(range(3, 9))
    assert match_footage(nobody_in(still.at([0, 1])), reencoded(still.at([0, 1]), 1)).rows == (0, 1)


@pytest.mark.parametrize("cast", [CAST, replace(CAST, record=None)], ids=["recorded", "version 1"])
@pytest.mark.parametrize("every", [1, 2])
def test_images_take_the_rate_of_the_cast(cast, every):
    thin = cast.every(every) if cast.record else replace(cast.every(every), record=None)
    for images in (replace(CLIP, fps=24), replace(CLIP.every(every), fps=24)):
        footage = match_footage(thin, images, has_rate=False)
        assert footage.cast.fps == footage.clip.fps == 60 / every
        assert footage.clip.frame(3).equal(CLIP.frame(3 * every))


def test_a_cropped_cast_gets_cropped_pictures():
    boxes = torch.tensor([[20.0 + 3 * frame, 40, 220 + 3 * frame, 260] for frame in range(24)])
    footage = match_footage(CAST.cropped(boxes, Size(100, 110)), CLIP)
    for frame in (0, 11):
        picture, masks = footage.clip.frame(frame), footage.cast.unpacked(frame)
        assert (picture[masks[0]].median(0).values - torch.tensor([40, 60, 110])).abs().max() < 8
        assert not picture[100:].any() and picture[99].all() and not masks[:, 100:].any()


def test_version_1_casts_follow_a_plain_rule(shared, host):
    clip = open_clip(shared / "faults" / "beep30.mp4")

    def matched(name):
        return match_footage(load_cast(shared / "faults" / f"{name}.cast"), clip, host.say)

    assert matched("beep30").rows == tuple(range(90))
    assert matched("beep30_as24").cast.fps == 30
    assert host.said == ["The cast was made at 24 fps, and now follows its clip at 30."]
    with pytest.raises(InputError, match="does not record where it starts"):
        matched("beep30_trim15to59")
    thin = matched("beep30_every3").cast
    assert (thin.origin.frames, thin.origin.fps, thin.fps) == (tuple(range(0, 90, 3)), 30, 10)
    assert [len(thinned_to(thin, every)) for every in (3, 6)] == [30, 15]
    with pytest.raises(InputError, match="holds one frame in 3"):
        thinned_to(thin, 1)


STEPS = st.one_of(
    st.tuples(st.just("trim"), st.floats(0, 1), st.floats(0, 1)),
    st.tuples(st.just("thin"), st.sampled_from([2, 3, 5])),
    st.tuples(st.just("crop"), st.floats(-0.2, 0.3), st.floats(-0.2, 0.3), st.floats(0.7, 1.2), st.floats(0.7, 1.2)),
    st.tuples(st.just("file")),
)
BEEP = 30  # the frame of beep30.mp4 on which it sounds


@pytest.fixture(scope="module")
def beep(shared):
    """The clip, and a cast whose first person is seen only on the frame of the beep."""
    clip = open_clip(shared / "faults" / "beep30.mp4")
    cast = load_cast(shared / "faults" / "beep30.cast")
    cast.masks[:, 0] = 0
    cast.masks[BEEP, 0] = 255
    return clip, made_on(cast, clip)


def after(step, cast, folder):
    """One step of a chain. Trimming and thinning keep the frame of the beep."""
    kind, *values = step
    marked = int(cast.present()[:, 0].nonzero())
    if kind == "trim":
        first, last = round(values[0] * marked), marked + round(values[1] * (len(cast) - 1 - marked))
        return apply_edits(cast, parse_edits(f"trim from {first} to {last}"), print)
    if kind == "thin":
        return cast.at(range(marked % values[0], len(cast))).every(values[0])
    if kind == "crop":
        return cast.cropped(torch.tensor(values) * torch.tensor([*cast.size] * 2), Size(96, 64))
    save_cast(folder / "step.cast", cast)
    return load_cast(folder / "step.cast")


@given(st.lists(STEPS, max_size=5), st.sampled_from([0, 12]))
def test_any_chain_of_trim_thin_and_crop_keeps_the_beep_on_its_frame(beep, tmp_path_factory, chain, cut):
    clip, cast = beep
    folder = tmp_path_factory.mktemp("chain")
    for step in chain:
        cast = after(step, cast, folder)
    footage = match_footage(cast, clip.at(range(cut, len(clip))))
    marked = int(footage.cast.present()[:, 0].nonzero())
    assert footage.cast.origin.frames[marked] == footage.rows[marked] + cut == BEEP
    box = footage.cast.origin.views[marked] * torch.tensor([*clip.size] * 2)
    assert footage.clip.frame(marked).equal(cropped_picture(clip.frame(BEEP), box.tolist(), cast.size))

    video = folder / "result.mp4"
    write_video(video, footage.clip.frames(), footage.cast.fps, sound=footage.clip.sound)
    sound = open_clip(video).sound
    loud = torch.as_tensor(sound.samples(len(footage.cast) / footage.cast.fps + 0.1)).abs().amax(0) > 0.1
    assert int(loud.nonzero()[0]) / sound.rate == pytest.approx(marked / footage.cast.fps, abs=0.01)


def test_a_version_1_cast_may_be_trimmed_with_its_clip_or_without():
    trimmed = replace(CAST.every(2), record=None).at(range(2, 6))
    for clip in (CLIP, CLIP.at(range(4, 12))):
        assert match_footage(trimmed, clip).clip.frame(1).equal(CLIP.frame(6))
