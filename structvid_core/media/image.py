"""Still pictures, as uint8 `[H,W,3]` sRGB."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from torch import Tensor

from ..errors import InputError
from ..saving import atomic
from ..size import Size
from .clip import flatten, to_bytes
from .colour import Colours, Converter
from .limits import PIXELS, check_pixels
from .source import Source, name_of, open_container, open_file

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".tif", ".tiff", ".bmp", ".avif")


class NotAPicture(InputError):
    pass


@contextmanager
def open_image(source: Source) -> Iterator[Image.Image]:
    """The picture, not yet decoded. Its content tells its format, whatever its name says."""
    name = name_of(source)
    formats = sorted({kind for suffix, kind in Image.registered_extensions().items() if suffix in SUFFIXES})
    with open_file(source) as file:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # We have our own limit.
                image = Image.open(file, formats=formats)
            check_pixels(name, Size(*image.size))
            yield image
        except UnidentifiedImageError as error:
            raise NotAPicture(f"{name} is not a picture that we know. Export it as PNG or JPEG.") from error
        except Image.DecompressionBombError as error:
            raise InputError(f"{name} is far past the limit of {PIXELS // 10**6} megapixels. Scale it down.") from error
        except (OSError, SyntaxError, EOFError, IndexError, struct.error) as error:  # Pillow's, for broken data.
            raise InputError(f"{name} is damaged or cut short ({error}). Copy or export it again.") from error


def is_picture(source: Source) -> bool:
    with suppress(NotAPicture), open_image(source):
        return True
    return False


def pixels_of(image: Image.Image, source: Source) -> Tensor:
    """What a viewer shows of the picture that was opened from `source`: upright, in sRGB, over white."""
    return flatten(_channels(image, source))


def read_image(path: Path) -> Tensor:
    return flatten(read_channels(path))


def read_channels(path: Path) -> Tensor:
    """Upright and in sRGB, but still grey, RGB or RGBA."""
    with open_image(path) as image:
        return _channels(image, path)


def _channels(image: Image.Image, source: Source) -> Tensor:
    tagged = image.format == "AVIF" and "icc_profile" not in image.info
    image = ImageOps.exif_transpose(image) or image
    if image.mode[0] in "IF":  # Pillow would clip deep greys to 255.
        white = 1 if image.mode == "F" else 65535
        return to_bytes(torch.from_numpy(np.array(image, np.float32)) / white)[..., None]
    if image.mode not in ("RGB", "CMYK", "L") or image.has_transparency_data:
        image = image.convert("RGBA")
    mode = "RGBA" if image.mode == "RGBA" else "RGB"
    if profile := image.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):  # Viewers too ignore a profile that does not fit the pixels.
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode) or image
    pixels = np.array(image.convert(mode))
    return torch.from_numpy(_by_video_tags(pixels, source) if tagged else pixels)


def _by_video_tags(pixels: np.ndarray, source: Source) -> np.ndarray:
    """An AVIF may name its colours as a video does, which Pillow does not pass on."""
    with open_container(source) as container:
        tags = container.streams.video[0].codec_context
        colours = Colours(tags.color_primaries, tags.color_trc)
    if colours.standard:
        return pixels
    frame = av.VideoFrame.from_ndarray(pixels, "rgba" if pixels.shape[-1] == 4 else "rgb24")
    return Converter(frame, colours)(frame).copy()


def check_picture_name(path: Path) -> None:
    """Call it before long work, to refuse a name that `write_image` cannot use."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot save a picture as {path.name}. End its name with .png or .jpg.")


def write_image(path: Path, pixels: Tensor) -> None:
    check_picture_name(path)
    with atomic(path) as partial:
        Image.fromarray(pixels.numpy()).save(partial)
