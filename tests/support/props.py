"""Casts and their footage, put where a test's graph can load them."""

from structvid_core.cast.files import load_cast, save_cast
from structvid_core.cast.footage import made_on
from structvid_core.media.clip import Clip
from structvid_core.media.encode import write_video
from structvid_core.media.image import write_image

from .figures import filmed


def tracked(cast):
    """`cast` as the tracker would leave it, knowing the footage that `show` gives."""
    return made_on(cast, Clip.from_images(filmed(cast), cast.fps))


def load(graph, comfy, cast, name):
    """A Load Cast node for `cast`."""
    save_cast(comfy.base / "input" / f"{name}.cast", cast)
    return graph.add("StructVidLoadCast", file=f"{name}.cast")


def show(graph, comfy, cast, name):
    """A Load Image or Load Video node with the footage of `cast`."""
    if len(cast) == 1:
        write_image(comfy.base / "input" / f"{name}.png", filmed(cast)[0])
        return graph.add("LoadImage", image=f"{name}.png")
    write_video(comfy.base / "input" / f"{name}.mp4", filmed(cast), cast.fps)
    return graph.add("LoadVideo", file=f"{name}.mp4")


def saved(comfy, shown):
    """What a Save Cast node wrote."""
    return load_cast(comfy.base / "output" / shown["saved"][0].removesuffix(" [output]"))
