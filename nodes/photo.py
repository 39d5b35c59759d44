"""A photo from Load Image, as the command line reads it.

Load Image ignores a file's colour profile, and gives whatever colour hides under transparency. So when an image is
exactly what one of the running workflow's Load Image nodes gave, we read that node's file ourselves.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import torch
from comfy_api.latest import InputImpl
from torch import Tensor

from ..structvid_core.errors import InputError
from ..structvid_core.media.clip import Clip, flatten, to_bytes
from ..structvid_core.media.image import open_image, read_channels
from .paths import input_file
from .plan import running_job

_LOADERS = ("LoadImage", "LoadImageOutput")


def photo(image: Tensor) -> Tensor:
    """uint8 `[H,W,3]` of an IMAGE's first picture: in sRGB, and over white where it is transparent."""
    plain = Clip.from_images(image).frame(0)
    given = to_bytes(image[0]).cpu()
    for path in _loaded_files():
        with suppress(InputError):  # A file that only ComfyUI can read stays as ComfyUI read it.
            if _is_source(path, given[..., :3]):
                return _read(path, given)
    return plain


def _loaded_files() -> Iterator[Path]:
    job = running_job()
    for node in job.nodes() if job else ():
        if node.kind in _LOADERS and (name := node.value("image")):
            with suppress(InputError):
                yield input_file(name)


def _is_source(path: Path, colours: Tensor) -> bool:
    """Whether Load Image makes `colours` of this file, and has left something out in doing so."""
    with open_image(path) as image:
        has_more = "icc_profile" in image.info or image.format == "AVIF" or image.has_transparency_data
        if not has_more or sorted(image.size) != sorted(colours.shape[:2]):
            return False
    loaded = InputImpl.VideoFromFile(str(path)).get_components().images
    if not len(loaded) or loaded[0].shape != colours.shape:
        return False
    # ComfyUI may hold images in half precision, which is a level off here and there.
    return bool((to_bytes(loaded[0]).short() - colours).abs().max() <= 1)


def _read(path: Path, given: Tensor) -> Tensor:
    channels = read_channels(path)
    colours = channels[..., :3].expand(-1, -1, 3)
    if colours.shape[:2] != given.shape[:2]:  # ComfyUI did not turn it, and the workflow's masks fit its picture.
        return flatten(given)
    if given.shape[-1] == 4:  # Join Image with Alpha has said what is transparent.
        return flatten(torch.cat([colours, given[..., 3:]], -1))
    # The mask editor keeps a painted mask as transparency, and what it covers is still part of the photo.
    return colours.contiguous() if path.name.startswith("clipspace-") else flatten(channels)
