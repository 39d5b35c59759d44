import random
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.footage import card, cards, click, film, numbers, patches

from structvid_core.errors import InputError
from structvid_core.media import limits
from structvid_core.media.timing import steady
from structvid_core.media.video import open_clip

SHORT_GROUPS = {"g": "8", "crf": "10"}
KINDS = {
    "plain.mp4": {"options": SHORT_GROUPS},
    "open groups.mp4": {"options": {"x264-params": "keyint=8:crf=10:open-gop=1:bframes=3:b-adapt=0:scenecut=0"}},
    "ten bits.mov": {"pixels": "yuv420p10le", "options": SHORT_GROUPS},
    "prores.mov": {"codec": "prores_ks", "pixels": "yuv422p10le"},
    "web.webm": {"codec": "libvpx-vp9", "options": SHORT_GROUPS},
    "capture.mkv": {"options": SHORT_GROUPS},
    "camcorder.ts": {"options": SHORT_GROUPS},
    "reordered.avi": {"options": SHORT_GROUPS},
    "webcam.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "bare.h264": {"options": SHORT_GROUPS},
    "fragments.mp4": {"options": SHORT_GROUPS, "container": {"movflags": "frag_keyframe+empty_moov"}},
    "танец 舞 100%d: take #2.MP4": {"options": SHORT_GROUPS},
}


def close(pixels, expected, within=4):
    return pixels.shape == expected.shape and np.abs(patches(pixels) - patches(expected)).max() <= within


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_file_gives_the_same_frames_in_any_order(tmp_path, name):
    clip = open_clip(film(tmp_path / name, cards(40), **KINDS[name]))
    assert (clip.size, clip.fps, len(clip)) == ((48, 32), 30, 40)
    assert numbers(clip) == list(range(40))
    rows = [*random.Random(0).choices(range(40), k=20), 3, 3, 39, 7, 8, 15, 16]
    assert numbers(clip, rows) == rows
    assert close(clip.frame(5), card(5))


def test_ten_bit_hevc(tmp_path):
    pictures = [card(number, cell=64) for number in range(20)]  # The encoder crashes on smaller ones.
    options = {"x265-params": "keyint=8:crf=10:log-level=none"}
    clip = open_clip(film(tmp_path / "a.mov", pictures, codec="libx265", pixels="yuv420p10le", options=options))
    assert numbers(clip, [19, 7, 8, 15, 0, 17]) == [19, 7, 8, 15, 0, 17] and close(clip.frame(3), pictures[3])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_broadcast_rate_stays_exact(tmp_path, name):
    clip = open_clip(film(tmp_path / name, cards(40), Fraction(30000, 1001)))
    assert (clip.fps, len(clip)) == (30000 / 1001, 40)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation_and_mirror_tags(tmp_path, turns, mirror):
    stored = np.rot90(card()[:, ::-1] if mirror else card(), -turns)
    path = film(tmp_path / "a.mov", [stored] * 2, setup=lambda s: s.set_display_rotation(90 * turns, hflip=mirror))
    clip = open_clip(path)
    assert clip.size == (48, 32) and close(clip.frame(1), card())


def test_pixels_that_are_not_square(tmp_path):
    def wide(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    clip = open_clip(film(tmp_path / "a.mp4", [card(cell=32)[:, ::2]], setup=wide))
    assert clip.size == (96, 64) and close(clip.frame(0), card(cell=32))


def test_odd_sizes(tmp_path):
    clip = open_clip(film(tmp_path / "a.webm", [card(cell=17)[:33]], codec="libvpx-vp9", options={"crf": "4"}))
    assert close(clip.frame(0), card(cell=17)[:33])


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("matrix, tag", [("ITU709", 1), ("ITU601", 6)])
def test_colour_matrix_and_range(tmp_path, matrix, tag, full, pixels):
    def tagged(stream):
        stream.colorspace, stream.color_range = tag, 1 + full

    convert = {"dst_colorspace": matrix, "dst_color_range": 1 + full}
    path = film(tmp_path / "a.mp4", [card()], pixels=pixels, setup=tagged, convert=convert, options={"qp": "0"})
    assert close(open_clip(path).frame(0), card(), within=2)


@pytest.mark.parametrize("curve", ["pq", "hlg"])
def test_hdr_looks_like_the_standard_picture(tmp_path, curve):
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (card(30) / 255) ** 2.4 @ to_bt2020.T
    if curve == "pq":
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (nits @ [0.2627, 0.678, 0.0593] / 1000)[..., None] ** (-1 / 6)
        logarithm = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-6)) + 0.55991073
        signal = np.where(scene < 1 / 12, np.sqrt(3 * scene), logarithm)

    def tagged(stream):
        stream.colorspace, stream.color_primaries, stream.color_trc = 9, 9, 16 if curve == "pq" else 18

    # BT.2020's matrix in limited range, which PyAV 17 cannot apply.
    luma = signal @ [0.2627, 0.678, 0.0593]
    chroma = (signal[..., [2, 0]] - luma[..., None]) / [1.8814, 1.4746]
    planes = (256 * np.dstack([16 + 219 * luma, 128 + 224 * chroma])).astype(np.uint16)
    path = film(
        tmp_path / "a.mov", [planes], pixels="yuv420p10le", setup=tagged, given="yuv444p16le", options={"qp": "0"}
    )
    assert close(open_clip(path).frame(0), card(30), within=8)


def test_transparent_video_is_shown_over_white(tmp_path):
    cut_out = np.dstack([card(), np.full((32, 48), 255, np.uint8)])
    cut_out[:16, :16, 3] = 0
    frame = open_clip(film(tmp_path / "a.mov", [cut_out], codec="qtrle", pixels="argb")).frame(0)
    assert patches(frame)[0, :2].tolist() == [[255, 255, 255], [20, 180, 60]]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate_keeps_each_frame_at_its_time(tmp_path, name):
    ticks = [*range(10), *range(10, 30, 2), *range(30, 60)]  # The phone halves its rate in the dark.
    clip = open_clip(film(tmp_path / name, [card(tick) for tick in ticks], times=[tick / 30 for tick in ticks]))
    assert (clip.fps, len(clip)) == (30, 60)
    assert numbers(clip) == [tick if tick in ticks else tick - 1 for tick in range(60)]


@given(st.lists(st.sampled_from([1 / 120, 1 / 60, 0.033, 0.034, 0.1, 2.0]), min_size=2, max_size=60))
def test_any_timing_keeps_its_duration_and_order(gaps):
    times = np.cumsum([0, *gaps])
    fps, rows = steady("a", times.tolist(), max(gaps))
    assert abs(len(rows) / fps - times[-1] - max(gaps)) <= 0.51 / fps
    assert list(rows) == sorted(rows) and 0 <= rows[0] <= rows[-1] < len(times)


def test_an_edit_list_hides_what_was_trimmed(tmp_path):
    """A phone trims without encoding anew: the first frames stay in the file, before time zero."""
    whole = film(tmp_path / "whole.mp4", cards(40), options=SHORT_GROUPS)
    with av.open(str(whole)) as source, av.open(str(tmp_path / "trimmed.mp4"), "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                shift = round(Fraction(11, 30) / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
                output.mux(packet)
    clip = open_clip(tmp_path / "trimmed.mp4")
    assert numbers(clip) == list(range(11, 40))
    assert numbers(clip, [20, 0, 5, 28]) == [31, 11, 16, 39]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_longer_than_the_picture_adds_no_frames(tmp_path, name):
    assert len(open_clip(film(tmp_path / name, cards(30), sound=("aac", 48000, "mono", click(0.5, 3), 0)))) == 30


@pytest.mark.parametrize("name, container", [("a.mp4", {}), ("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_file_that_is_cut_short_says_so(tmp_path, name, container):
    path = tmp_path / name
    with av.open(str(path), "w", container_options=container) as output:
        stream = output.add_stream("libx264", rate=30, width=64, height=64)
        for noise in np.random.default_rng(0).integers(0, 255, (60, 64, 64, 3), np.uint8):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(noise)))
        output.mux(stream.encode())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut short"):
        open_clip(path)


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("Take two was the best.\n" * 200)
    with av.open(str(tmp_path / "song.wav"), "w") as output:
        frame = av.AudioFrame.from_ndarray(click(0.1, 0.2), "fltp", "mono")
        frame.sample_rate = 48000
        output.mux(output.add_stream("pcm_s16le", rate=48000, layout="mono").encode(frame))
    for name, cause in {
        "empty.mp4": "empty",
        "gone.mp4": "No such",
        "notes.txt": "picture",
        "song.wav": "no picture",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            open_clip(tmp_path / name)


def test_a_playlist_leads_to_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    film(tmp_path / "other.mp4", cards(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError):
        open_clip(tmp_path / "list.mp4")


@pytest.mark.parametrize("limit, message", [("FRAMES", "frames"), ("PIXELS", "48x32"), ("FILE_BYTES", "GB")])
def test_limits(tmp_path, monkeypatch, limit, message):
    path = film(tmp_path / "a.mkv", cards(12))
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(InputError, match=message):
        open_clip(path)


def test_a_video_in_memory_can_be_read_twice_at_once(tmp_path):
    clip = open_clip(film(tmp_path / "a.mp4", cards(20)).read_bytes())
    assert all(a.equal(b) for a, b in zip(clip.frames(), clip.frames(), strict=True))
    assert numbers(clip.between(0.2, 0.1)) == [6, 7, 8]
    with pytest.raises(InputError, match="no frame"):
        clip.between(5)
