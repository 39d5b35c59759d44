"""Nodes that show what ours make of ComfyUI's photos and videos."""

import sys

from comfy_api.latest import InputImpl


def ours(name):
    return next(module for key, module in list(sys.modules.items()) if key.endswith(f"structvid.nodes.{name}"))


class Node:
    """Takes one value, and gives another of its type."""

    FUNCTION, CATEGORY = "run", "tests"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {kind.lower(): (kind, {}) for kind in cls.RETURN_TYPES}}


class Photo(Node):
    RETURN_TYPES = ("IMAGE",)

    def run(self, image):
        return (ours("photo").photo(image)[None] / 255,)


class LazyVideo(Node):
    RETURN_TYPES = ("VIDEO",)

    def run(self, video):
        return (ours("video").ClipVideo(ours("video").clip_of(video)),)


class Cropped(InputImpl.VideoFromFile):
    """What newer ComfyUI's Crop Video answers for a 48x32 file. It moves the rectangle to even pixels."""

    _VideoFromFile__crop = (17, 9, 21, 100)

    def get_dimensions(self):
        return 20, 24

    def _get_display_dimensions(self):
        return 48, 32


class CropVideo(Node):
    RETURN_TYPES = ("VIDEO",)

    def run(self, video):
        return (Cropped(video.get_stream_source()),)


NODE_CLASS_MAPPINGS = {f"Test{node.__name__}": node for node in (Photo, LazyVideo, CropVideo)}
