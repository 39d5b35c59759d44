"""Still pictures, as uint8 `[H,W,3]` sRGB."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from torch import Tensor

from ..errors import InputError
from ..saving import atomic
from ..size import Size
from .clip import flatten, to_bytes
from .limits import PIXELS, check_pixels
from .source import Source, name_of, open_file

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


def pixels_of(image: Image.Image) -> Tensor:
    """What a viewer shows: upright, in sRGB, and over white where it is transparent."""
    image = ImageOps.exif_transpose(image) or image
    if image.mode[0] in "IF":  # Pillow would clip deep greys to 255.
        grey = torch.from_numpy(np.array(image, np.float32)) / (1 if image.mode == "F" else 65535)
        return flatten(to_bytes(grey)[..., None])
    if image.mode not in ("RGB", "CMYK", "L") or image.has_transparency_data:
        image = image.convert("RGBA")
    if profile := image.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):  # Viewers too ignore a profile that does not fit the pixels.
            mode = "RGBA" if image.mode == "RGBA" else "RGB"
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode) or image
    return flatten(torch.from_numpy(np.array(image if image.mode in ("RGB", "RGBA") else image.convert("RGB"))))


def read_image(path: Path) -> Tensor:
    with open_image(path) as image:
        return pixels_of(image)


def write_image(path: Path, pixels: Tensor) -> None:
    with atomic(path) as partial:
        Image.fromarray(pixels.numpy()).save(partial)
