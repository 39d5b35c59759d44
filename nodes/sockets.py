"""Our socket types, and the stock ones as the core takes them."""

from pathlib import Path

from comfy_api.latest import Input, InputImpl, io
from torch import Tensor

from ..structvid_core.errors import InputError
from ..structvid_core.media.clip import STILL_FPS, Clip
from ..structvid_core.media.video import open_clip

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
    if isinstance(video, InputImpl.VideoFromFile) and isinstance(source := video.get_stream_source(), str):
        clip = open_clip(Path(source))
        start, duration = video.get_active_trim_window()
        end = round((start + duration) * clip.fps) if duration else None
        return clip.at(range(len(clip))[round(start * clip.fps) : end])
    parts = video.get_components()
    return Clip.from_images(parts.images, float(parts.frame_rate))
