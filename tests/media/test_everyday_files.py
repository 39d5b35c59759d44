"""Files as cameras, phones and editors really make them, against what a player shows."""

import gc
from itertools import pairwise

import av
import numpy as np
import pytest
import torch
from support.footage import card, cards, click, film, heard, numbers, patches

from structvid_core.errors import InputError
from structvid_core.media import decode
from structvid_core.media.encode import write_video
from structvid_core.media.sound import Sound
from structvid_core.media.video import open_clip

CHART = [(220, 30, 30), (30, 200, 40), (30, 40, 220), (224, 172, 140)]
OPEN_GROUPS = {"x264-params": "keyint=8:crf=10:open-gop=1:bframes=3:b-adapt=0:scenecut=0"}
CONTAINERS = {
    "a.mp4": {"options": OPEN_GROUPS},
    "a.mkv": {"options": OPEN_GROUPS},
    "a.m2ts": {"options": OPEN_GROUPS},
    "a.avi": {"options": OPEN_GROUPS},
    "xvid.avi": {"codec": "mpeg4", "options": {"g": "9", "bf": "2", "qmax": "2", "sc_threshold": "1000000000"}},
    "a.wmv": {"codec": "wmv2", "options": {"g": "8", "qmax": "2"}},
    "a.h264": {"options": OPEN_GROUPS},
}


def chart(frame):
    height, width, _ = frame.shape
    return frame[height // 20, width // 8 :: width // 4].numpy().astype(int)


@pytest.mark.parametrize("name", ["sdr2020.mov", "sdrp3.mov", "nclx_p3.avif", "untagged_hd709.mp4", "p3.jpg"])
def test_the_chart_has_its_true_colours(shared, name):
    clip = open_clip(shared / "faults" / name)
    for frame in clip.frames([0, len(clip) - 1, len(clip) - 1, 0]):
        assert np.abs(chart(frame) - CHART).max() <= 6


def test_comfyuis_own_untagged_hd_keeps_its_colours(tmp_path):
    path = tmp_path / "a.mp4"
    with av.open(str(path), "w", options={"movflags": "use_metadata_tags"}) as output:
        output.metadata["prompt"] = "{}"
        stream = output.add_stream("h264", rate=24, width=1296, height=864)
        output.mux([*stream.encode(av.VideoFrame.from_ndarray(card(cell=432))), *stream.encode()])
    assert np.abs(patches(open_clip(path).frame(0)) - patches(card())).max() <= 4


def test_a_transparent_webm_is_shown_like_the_same_png(shared):
    frame, still = (open_clip(shared / "faults" / name).frame(0).int() for name in ("alpha.webm", "alpha.png"))
    assert (still == 255).all(-1).float().mean() > 0.1 and (frame - still).abs().float().median() <= 2
    assert ((frame == 255).all(-1) == (still == 255).all(-1)).float().mean() > 0.98


def test_fields_are_not_combed_in_any_order_of_reading(shared):
    def combing(frame):
        rows = frame.float()
        return ((rows[1:-1] - rows[:-2]) * (rows[1:-1] - rows[2:]) > 40**2).sum()

    path = shared / "faults/true_i.mts"
    with av.open(str(path)) as container:
        woven = [torch.from_numpy(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    clip = open_clip(path)
    frames = list(clip.frames())
    assert len(frames) == len(woven) and sum(map(combing, frames)) < sum(map(combing, woven)) / 20
    assert all(clip.frame(row).equal(frames[row]) for row in (0, 12, 30, 44))


def test_an_avi_that_is_cut_short_says_so(shared):
    with pytest.raises(InputError, match=r"cut short: it ends after 1.6 of 3.0 s"):
        open_clip(shared / "faults/cut_xvid.avi")


def test_joined_recordings_play_one_after_another_with_their_sound(shared, tmp_path):
    assert len(open_clip(shared / "faults/joined.ts")) == 90
    parts = [
        film(tmp_path / f"{at}.ts", cards(60)[first : first + 30], sound=("mp2", 48000, "mono", click(at, 1), 0))
        for first, at in ((0, 5), (30, 0.5))
    ]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    clip = open_clip(tmp_path / "both.ts")
    assert numbers(clip) == list(range(60)) and numbers(clip, [45, 2]) == [45, 2]
    write_video(tmp_path / "out.mp4", clip.frames(), clip.fps, clip.sound)
    assert heard(tmp_path / "out.mp4") == pytest.approx((1.5, 2.0), abs=0.02)


def test_the_default_track_is_heard_and_surround_does_not_clip(shared):
    sound = open_clip(shared / "faults/a2default.mp4").sound
    assert sound.channels == 1 and sound.samples(3).abs().max() > 0.05
    assert 0.3 < open_clip(shared / "faults/a51loud.mp4").sound.samples(3).abs().max() <= 1


def test_sound_follows_a_trim(shared):
    clip = open_clip(shared / "faults/beep30.mp4").between(0.2).at(range(9, 60)).every(3)
    loud = (clip.sound.samples(1)[0].abs() > 0.05).nonzero()
    assert loud[0] / clip.sound.rate == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("rate", "channels"), [(44100, 2), (16000, 1), (48000, 6)])
def test_samples_in_memory_keep_their_time(rate, channels):
    sound = Sound.from_samples(torch.from_numpy(click(1.2, 1.5, rate, channels)), rate).later(0.5)
    samples = sound.samples(2)
    assert samples.shape == (min(channels, 2), 2 * sound.rate)
    assert samples[0].argmax() / sound.rate == pytest.approx(0.7, abs=0.001)


def test_a_folder_of_frames_has_the_rate_that_is_given(shared, tmp_path):
    (tmp_path / "1.png").write_bytes((shared / "faults/alpha.png").read_bytes())
    assert open_clip(tmp_path, fps=50).fps == 50
    with pytest.raises(InputError, match="0 frames a second"):
        open_clip(tmp_path, fps=0)


@pytest.mark.parametrize("name", CONTAINERS)
def test_reading_in_pieces_or_backwards_decodes_each_frame_only_a_few_times(tmp_path, monkeypatch, name):
    count = 600
    clip = open_clip(film(tmp_path / name, [card(row % 61) for row in range(count)], **CONTAINERS[name]))
    plain, decodes = decode.decoded, []
    monkeypatch.setattr(decode, "decoded", lambda *args: (decodes.append(1) or frame for frame in plain(*args)))
    expected = numbers(clip)
    assert expected == pytest.approx([row % 61 for row in range(count)], abs=1)
    pieces = [range(start, stop) for start, stop in pairwise(range(0, count + 1, 30))]
    for order in (pieces, pieces[::-1], [range(count)[::-1]]):
        decodes.clear()
        for rows in order:
            assert numbers(clip, rows) == [expected[row] for row in rows]
        assert len(decodes) < 1.7 * count


@pytest.mark.parametrize("name", ["cam.m2ts", "sdrp3.mov"])
def test_a_read_leaves_no_filters_behind_for_the_garbage_collector(shared, name):
    def graphs():
        return sum(type(thing) is av.filter.Graph for thing in gc.get_objects())

    clip = open_clip(shared / "faults" / name)
    gc.disable()
    try:
        before = graphs()
        clip.frame(40), clip.sound.samples(0.1)
        assert graphs() == before
    finally:
        gc.enable()


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = film(tmp_path / "a.avi", cards(3), setup=lambda stream: stream.metadata.update(title="cafe noir"))
    assert b"cafe noir" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe noir", "café noir".encode("latin-1")))
    assert numbers(open_clip(path)) == [0, 1, 2]
