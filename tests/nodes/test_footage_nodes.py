"""Everyday files through ComfyUI's own loaders."""

import av
import numpy as np
import pytest
from PIL import Image
from support.comfy import Graph
from support.footage import card, cards, click, film, heard, kept, numbers, patches

from structvid_core.media.clip import Clip
from structvid_core.media.image import read_image
from structvid_core.media.video import open_clip


def round_trip(comfy, graph, video):
    """The file that stock nodes make of the frames, rate and sound that we read."""
    read = graph.add("TestReadFootage", video=video[0])
    made = graph.add("CreateVideo", images=read[0], fps=read[1], audio=read[2])
    saved = graph.add("SaveVideo", video=made[0], filename_prefix="footage", format="mp4", codec="h264")
    return comfy.path(comfy.run(graph)[saved.id]["images"][0])


@pytest.mark.parametrize("route", ["file", "trimmed", "tensors", "bytes", "ours"])
def test_picture_and_sound_stay_in_step_in_every_kind_of_video(comfy, tmp_path, route):
    source = film(tmp_path / "танец 1.mp4", cards(60), sound=("aac", 48000, "mono", click(1.2, 3), 0))
    graph = Graph()
    video, first, count = graph.add("LoadVideo", file=comfy.put(source)), 0, 60
    if route in ("tensors", "bytes"):
        parts = graph.add("GetVideoComponents", video=video[0])
        video = graph.add("CreateVideo", images=parts[0], audio=parts[1], fps=parts[2])
    if route == "ours":
        video = graph.add("TestLazyVideo", video=video[0])
    if route in ("trimmed", "bytes", "ours"):
        video = graph.add("Video Slice", video=video[0], start_time=0.5, duration=1.0, strict_duration=False)
        first, count = 15, 30
    result = round_trip(comfy, graph, video)
    assert numbers(open_clip(result)) == pytest.approx(range(first, first + count), abs=1)
    assert heard(result) == pytest.approx((1.2 - first / 30, count / 30), abs=0.002)


def test_a_turned_variable_rate_phone_clip(comfy, tmp_path):
    ticks = [*range(20), *range(20, 30, 2), *range(30, 40)]
    source = film(
        tmp_path / "phone.mov", [np.rot90(card(tick)) for tick in ticks], times=[tick / 30 for tick in ticks],
        pixels="yuv420p10le", setup=lambda stream: stream.set_display_rotation(-90),
    )  # fmt: skip
    graph = Graph()
    clip = open_clip(round_trip(comfy, graph, graph.add("LoadVideo", file=comfy.put(source))))
    assert (clip.size, clip.fps, len(clip)) == ((48, 32), 30, 40)
    assert np.abs(patches(clip.frame(0)) - patches(card())).max() < 10


@pytest.mark.parametrize("kind", ["turned.jpg", "cmyk.jpg", "grey.png", "deep.png", "alpha.png"])
def test_load_image_gives_what_the_command_line_reads(comfy, tmp_path, kind):
    upright, exif = Image.fromarray(card(20)), Image.Exif()
    exif[0x0112] = 6 if kind == "turned.jpg" else 1
    image = {
        "turned.jpg": upright.rotate(90, expand=True),
        "cmyk.jpg": upright.convert("CMYK"),
        "grey.png": upright.convert("L"),
        "deep.png": Image.fromarray(np.array(upright.convert("L")).astype(np.uint16) * 257),
        "alpha.png": upright.convert("RGBA"),
    }[kind]
    image.save(tmp_path / kind, exif=exif, quality=98)
    graph = Graph()
    graph.add("TestKeep", images=graph.add("LoadImage", image=comfy.put(tmp_path / kind))[0], name="photo")
    comfy.run(graph)
    loaded = (kept(comfy, "photo")[0] * 255).round()
    assert np.abs(patches(loaded) - patches(open_clip(tmp_path / kind).frame(0))).max() <= 3


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("name", ["p3.jpg", "alpha.png", "nclx_p3.avif"])
def test_a_wide_gamut_or_cut_out_photo_is_the_one_that_the_command_line_reads(comfy, shared, name, joined):
    graph = Graph()
    image = graph.add("LoadImage", image=comfy.put(shared / "faults" / name))
    if joined:
        image = graph.add("JoinImageWithAlpha", image=image[0], alpha=image[1])
    graph.add("TestKeep", images=graph.add("TestPhoto", image=image[0])[0], name="photo")
    comfy.run(graph)
    assert (kept(comfy, "photo")[0] * 255).round().byte().equal(read_image(shared / "faults" / name))


def test_a_painted_mask_hides_nothing_and_a_changed_photo_stays_changed(comfy, shared):
    source, graph = shared / "faults/alpha.png", Graph()
    painted = graph.add("LoadImage", image=comfy.put(source, "clipspace-painted-masked-1.png"))
    inverted = graph.add("ImageInvert", image=painted[0])
    for name, image in {"painted": painted, "inverted": inverted}.items():
        graph.add("TestKeep", images=graph.add("TestPhoto", image=image[0])[0], name=name)
    comfy.run(graph)
    colours = np.array(Image.open(source))[..., :3]
    assert np.array_equal((kept(comfy, "painted")[0] * 255).round(), colours)
    assert np.array_equal((kept(comfy, "inverted")[0] * 255).round(), 255 - colours)


def test_our_lazy_video_is_saved_with_its_sound_and_the_prompt(comfy, tmp_path):
    source, graph = film(tmp_path / "a.mp4", cards(60), sound=("aac", 48000, "mono", click(1.2, 3), 0)), Graph()
    video = graph.add("TestLazyVideo", video=graph.add("LoadVideo", file=comfy.put(source, "lazy.mp4"))[0])
    saved = graph.add("SaveVideo", video=video[0], filename_prefix="lazy", format="auto", codec="auto")
    graph.add("TestKeep", images=graph.add("GetVideoComponents", video=video[0])[0], name="lazy")
    result = comfy.path(comfy.run(graph)[saved.id]["images"][0])
    assert numbers(open_clip(result)) == pytest.approx(range(60), abs=1)
    assert numbers(Clip.from_images(kept(comfy, "lazy"))) == numbers(open_clip(source))
    assert heard(result) == pytest.approx((1.2, 2), abs=0.002)
    with av.open(str(result)) as container:
        assert "TestLazyVideo" in container.metadata["prompt"]


def test_a_newer_comfyuis_crop_is_followed(comfy, tmp_path):
    source, graph = film(tmp_path / "a.mp4", cards(3)), Graph()
    video = graph.add("TestCropVideo", video=graph.add("LoadVideo", file=comfy.put(source, "crop.mp4"))[0])
    graph.add("TestKeep", images=graph.add("TestReadFootage", video=video[0])[0], name="cropped")
    comfy.run(graph)
    assert (kept(comfy, "cropped")[2] * 255).round().byte().equal(open_clip(source).frame(2)[8:32, 16:36])
