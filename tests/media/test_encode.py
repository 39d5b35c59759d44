import av
import numpy as np
import pytest
import torch
from support.footage import card, cards, click, film, heard, numbers, patches

from structvid_core.errors import InputError
from structvid_core.media.encode import write_video
from structvid_core.media.image import write_image
from structvid_core.media.video import open_clip

SOUNDS = {
    "phone.mp4": {"sound": ("aac", 44100, "stereo", click(1.2, 2, 44100, 2), 0)},
    "longer.mp4": {"sound": ("aac", 48000, "mono", click(1.2, 5), 0)},
    "shorter.mp4": {"sound": ("aac", 48000, "mono", click(1.2, 1.5), 0)},
    "starts late.mkv": {"sound": ("flac", 48000, "mono", click(0.7, 1.5), 0.5)},
    "starts early.mkv": {
        "sound": ("flac", 48000, "mono", click(1.7, 2.5), 0),
        "times": [0.5 + frame / 30 for frame in range(60)],
    },
    "web.webm": {"sound": ("libopus", 48000, "stereo", click(1.2, 2, channels=2), 0), "codec": "libvpx-vp9"},
    "surround.mov": {"sound": ("pcm_s24le", 96000, "5.1", click(1.2, 2, 96000, 6), 0)},
    "camcorder.ts": {"sound": ("aac", 48000, "mono", click(1.2, 2), 0)},
}


@pytest.mark.parametrize("name", SOUNDS)
def test_every_second_frame_still_lasts_two_seconds_with_the_click_in_place(tmp_path, name):
    source = film(tmp_path / name, cards(60), **SOUNDS[name])
    clip = open_clip(source).every(2)
    write_video(tmp_path / "out.mp4", clip.frames(), clip.fps, sound=open_clip(source).sound)
    result = open_clip(tmp_path / "out.mp4")
    assert (result.fps, numbers(result)) == (15, list(range(0, 60, 2)))
    assert heard(tmp_path / "out.mp4") == pytest.approx((1.2, 2.0), abs=0.002)


def test_sound_that_changes_its_kind_midway(tmp_path):
    first = film(tmp_path / "a.ts", cards(30), sound=("mp2", 48000, "stereo", click(5, 1, channels=2), 0))
    later = [1 + frame / 30 for frame in range(30)]
    second = film(tmp_path / "b.ts", cards(30), times=later, sound=("mp2", 48000, "mono", click(0.5, 1), 1))
    first.write_bytes(first.read_bytes() + second.read_bytes())
    write_video(tmp_path / "out.mp4", cards(60), 30, sound=open_clip(first).sound)
    assert heard(tmp_path / "out.mp4") == pytest.approx((1.5, 2.0), abs=0.1)


def test_footage_without_sound_gives_a_silent_file(tmp_path):
    write_image(tmp_path / "frames/0.png", cards(1)[0])
    for source in (tmp_path / "frames", tmp_path / "frames/0.png", film(tmp_path / "a.mp4", cards(2))):
        write_video(tmp_path / "out.mp4", cards(2), 24, sound=open_clip(source).sound)
        with av.open(str(tmp_path / "out.mp4")) as container:
            assert not container.streams.audio


@pytest.mark.parametrize("name", ["a.mp4", "клип: 1.MOV", "a.mkv"])
def test_any_player_can_show_it_in_the_right_colours(tmp_path, name):
    write_video(tmp_path / name, [torch.from_numpy(card(9, cell=17)[:33])] * 3, 30000 / 1001)
    with av.open(str(tmp_path / name)) as container:
        stream = container.streams.video[0]
        assert (stream.pix_fmt, stream.width, stream.height) == ("yuv420p", 52, 34)
        assert (stream.colorspace, stream.color_primaries, stream.color_trc, stream.color_range) == (1, 1, 1, 1)
        red_luma = next(container.decode(stream)).to_ndarray()[8, 8]
    assert abs(red_luma - (16 + 219 / 255 * (0.2126 * 200 + 0.7152 * 30 + 0.0722 * 40))) < 1.5
    clip = open_clip(tmp_path / name)
    assert clip.fps == 30000 / 1001 and np.abs(patches(clip.frame(2)) - patches(card(9))).max() <= 3


def test_a_failure_leaves_no_file(tmp_path):
    def failing():
        yield from cards(3)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", failing(), 24)
    with pytest.raises(InputError, match="no frames"):
        write_video(tmp_path / "a.mp4", [], 24)
    with pytest.raises(InputError, match=r"\.mp4"):
        write_video(tmp_path / "a.gif", cards(1), 24)
    assert not list(tmp_path.iterdir())
