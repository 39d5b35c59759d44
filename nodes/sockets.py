"""Our socket types, and the stock ones as the core takes them."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import torch
from comfy_api.latest import Input, InputImpl, io
from torch import Tensor

from ..structvid_core.errors import InputError
from ..structvid_core.media.clip import STILL_FPS, Clip
from ..structvid_core.media.sound import open_sound
from ..structvid_core.media.source import Source
from ..structvid_core.media.video import open_clip
from ..structvid_core.scene.maps import CONVENTIONS, DEPTH_KINDS, supplied_depth, supplied_normals

CAST = io.Custom("STRUCTVID_CAST")  # scene.cast.Cast
CAMERA = io.Custom("STRUCTVID_CAMERA")  # scene.camera.CameraPath
MODEL = io.Custom("STRUCTVID_MODEL")  # weights.model.Model
SHOT = io.Custom("STRUCTVID_SHOT")  # pipeline.condition.Setup
TAKE = io.Custom("STRUCTVID_TAKE")  # pipeline.take.Take


def footage_inputs() -> list[io.Input]:
    """The inputs that `footage` reads."""
    return [
        io.Video.Input("video", optional=True, tooltip="A clip. It is read from its file, so it may be long."),
        io.Image.Input("images", optional=True, tooltip="A photo or a batch of frames, in place of a video."),
        io.Float.Input(
            "fps",
            default=STILL_FPS,
            min=0.1,
            max=240,
            optional=True,
            tooltip="The rate of `images`. A video has its own.",
        ),
    ]


def footage(video: Input.Video | None, images: Tensor | None, fps: float = STILL_FPS) -> Clip:
    if images is not None and video is None:
        return Clip.from_images(images, fps)
    if video is None or images is not None:
        raise InputError("Connect either a video or images to this node, and not both.")
    if source := _source(video):
        start, duration = video.get_active_trim_window()
        return open_clip(source).between(start, duration or None)
    parts = video.get_components()
    return Clip.from_images(parts.images, float(parts.frame_rate))


def sound(video: Input.Video | None, seconds: float) -> Input.Audio | None:
    """The sound that goes with the first `seconds` of `footage(video)`. No frame is decoded."""
    if video is None:
        return None
    if source := _source(video):
        with open_sound(source, video.get_active_trim_window()[0]) as track:
            if track is None:
                return None
            samples, rate = torch.from_numpy(track.take(round(seconds * track.rate)))[None], track.rate
    elif audio := video.get_components().audio:
        samples, rate = audio["waveform"], audio["sample_rate"]
        samples = torch.nn.functional.pad(samples, (0, round(seconds * rate) - samples.shape[-1]))
    else:
        return None
    return {"waveform": samples, "sample_rate": rate}


def _source(video: Input.Video) -> Source | None:
    """The file behind a video. Asking any other kind for one would encode all its frames."""
    if not isinstance(video, InputImpl.VideoFromFile):
        return None
    source = video.get_stream_source()
    return source.getvalue() if isinstance(source, BytesIO) else Path(source)


def depth_inputs(of: str = "the reference") -> list[io.Input]:
    """The inputs that `depth_from` reads."""
    return [
        io.Image.Input("depth", optional=True, tooltip=f"Depth of {of} from another node, in place of our own."),
        io.Combo.Input(
            "depth_kind",
            options=list(DEPTH_KINDS),
            optional=True,
            tooltip="What `depth` holds. Most depth nodes give a picture in which near is white. "
            "Auto takes values above 1 for distance, and any others for such a picture.",
        ),
    ]


def depth_from(depth: Tensor | None, kind: str, say: Callable[[str], None]) -> Tensor | None:
    """float `[F,H,W]` distance along the camera's axis."""
    return None if depth is None else supplied_depth(depth, kind, say)


def normals_inputs(of: str = "the reference") -> list[io.Input]:
    """The inputs that `normals_from` reads."""
    return [
        io.Image.Input("normals", optional=True, tooltip=f"Normals of {of} from another node, in place of our own."),
        io.Combo.Input(
            "convention",
            options=list(CONVENTIONS),
            optional=True,
            tooltip="Where green points in this node's normals: up for OpenGL (Blender), down for DirectX (Unreal).",
        ),
    ]


def normals_from(normals: Tensor | None, convention: str) -> Tensor | None:
    """`[F,H,W,3]` as scene/maps.py has them."""
    return None if normals is None else supplied_normals(normals, convention)
