import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms
from support.footage import card, numbers, patches

from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.media.image import read_image
from structvid_core.media.video import open_clip

UPRIGHT = Image.fromarray(card(20))
STORED = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


def same(path, expected=UPRIGHT, within=3):
    clip, pixels = open_clip(path), read_image(path)
    assert len(clip) == 1 and clip.size == (48, 32) and clip.frame(0).equal(pixels)
    assert pixels.dtype == torch.uint8 and pixels.shape == (32, 48, 3)
    return np.abs(patches(pixels) - patches(np.array(expected.convert("RGB")))).max() <= within


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("tag", STORED)
def test_exif_orientation(tmp_path, tag, suffix):
    exif = Image.Exif()
    exif[0x0112] = tag
    quality = {} if suffix == "tif" else {"quality": 98}
    UPRIGHT.transpose(Image.Transpose[STORED[tag]]).save(tmp_path / f"a.{suffix}", exif=exif, **quality)
    assert same(tmp_path / f"a.{suffix}")
    assert open_clip(tmp_path).size == (48, 32)


@pytest.mark.parametrize("name, mode", [("a.jpg", "CMYK"), ("a.tif", "CMYK"), ("a.png", "RGBA"), ("a.bmp", "RGB")])
def test_colour_modes(tmp_path, name, mode):
    UPRIGHT.convert(mode).save(tmp_path / name)
    assert same(tmp_path / name)


@pytest.mark.parametrize("name", ["8.png", "alpha.png", "16.png", "16.tif", "float.tif"])
def test_greys(tmp_path, name):
    grey = UPRIGHT.convert("L")
    deep = {"16": np.array(grey).astype(np.uint16) * 257, "float": np.array(grey, np.float32) / 255}
    stem = name.split(".")[0]
    (Image.fromarray(deep[stem]) if stem in deep else grey.convert("LA" if stem == "alpha" else "L")).save(
        tmp_path / name
    )
    assert same(tmp_path / name, grey, within=0)


def test_what_hides_under_transparency_stays_hidden(tmp_path):
    cut_out, seen = np.array(UPRIGHT.convert("RGBA")), card(20)
    cut_out[:16, :16, 3], seen[:16, :16] = 0, 255
    Image.fromarray(cut_out).save(tmp_path / "a.png")
    palette = UPRIGHT.quantize()
    palette.save(tmp_path / "a.gif", transparency=palette.getpixel((0, 0)))
    assert all(same(tmp_path / name, Image.fromarray(seen), within=0) for name in ("a.png", "a.gif"))
    assert np.array_equal(Clip.from_images(torch.from_numpy(cut_out)[None] / 255).frame(0), seen)


def test_a_colour_profile_is_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exchanged = profile.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    Image.fromarray(card(20)[..., ::-1]).save(tmp_path / "a.png", icc_profile=exchanged)
    UPRIGHT.save(tmp_path / "broken.png", icc_profile=b"not a profile")
    assert same(tmp_path / "a.png") and same(tmp_path / "broken.png")


def test_the_name_does_not_decide_and_a_phones_second_picture_is_no_frame(tmp_path):
    UPRIGHT.save(tmp_path / "фото 1.png", "MPO", save_all=True, append_images=[UPRIGHT.resize((12, 8))], quality=98)
    assert same(tmp_path / "фото 1.png")


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
@pytest.mark.parametrize(
    "delays, fps, shown",
    [([30, 30, 40] * 2, 30, [0, 1, 2, 3, 4, 5]), ([50, 50, 150, 50, 100], 20, [0, 1, 2, 2, 2, 3, 4, 4])],
)
def test_animations_keep_their_timing(tmp_path, suffix, delays, fps, shown):
    first, *rest = (Image.fromarray(card(number)) for number in range(len(delays)))
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=rest, duration=delays, lossless=True)
    clip = open_clip(tmp_path / f"a.{suffix}")
    assert (clip.fps, numbers(clip), numbers(clip, [5, 1, 4])) == (fps, shown, [shown[5], shown[1], shown[4]])


def test_a_folder_plays_in_natural_order_without_its_litter(tmp_path):
    for number in range(12):
        Image.fromarray(card(number)).save(tmp_path / f"{'Shot' if number % 2 else 'shot'} {number}.PNG")
    for litter in ("._shot 1.PNG", ".DS_Store", "Thumbs.db"):
        (tmp_path / litter).write_bytes(b"litter")
    assert numbers(open_clip(tmp_path)) == list(range(12))
    UPRIGHT.resize((12, 8)).save(tmp_path / "thumbnail.jpg")
    with pytest.raises(InputError, match=r"thumbnail.jpg is 12x8.*48x32"):
        open_clip(tmp_path)


def test_an_empty_folder_and_half_a_photo_are_named(tmp_path):
    with pytest.raises(InputError, match="no frames"):
        open_clip(tmp_path)
    UPRIGHT.resize((480, 320)).save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:2000])
    with pytest.raises(InputError, match=r"a\.jpg is damaged or cut short"):
        open_clip(tmp_path / "a.jpg")


def test_a_gif_cut_anywhere_gives_frames_or_a_message(tmp_path):
    UPRIGHT.save(tmp_path / "a.gif", save_all=True, append_images=[Image.fromarray(card(3))], duration=50)
    data, refused = (tmp_path / "a.gif").read_bytes(), 0
    for end in range(1, len(data), 3):
        try:
            assert numbers(open_clip(data[:end])) in ([20], [20, 3])
        except InputError:
            refused += 1
    assert refused > len(data) / 6


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    UPRIGHT.save(tmp_path / "a.png")
    data = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "a.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match="120 megapixels"):
        open_clip(tmp_path / "a.png")
