"""The footage behind a cast, as nodes take it."""

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.footage import Footage, match_footage
from ..structvid_core.errors import InputError
from .host import ComfyHost
from .sockets import footage


def preview_inputs(purpose: str) -> list[io.Input]:
    return [
        io.Video.Input("video", optional=True, tooltip=f"The clip that was tracked, {purpose}."),
        io.Image.Input("images", optional=True, tooltip="The frames that were tracked, in place of a video."),
    ]


def memo_input(about: str) -> io.Input:
    """The canvas hides it. See cast/remember/carry.py."""
    return io.String.Input(
        "memo",
        default="",
        optional=True,
        socketless=True,
        tooltip=f"The canvas notes here which people the {about} were made on. Leave it empty in an API prompt.",
    )


def cast_footage(cast: Cast, video: Input.Video | None, images: Tensor | None, host: ComfyHost) -> Footage:
    """The cast and its pictures, frame for frame. Images have no rate, so they take the cast's."""
    return match_footage(cast, footage(video, images), host.say, has_rate=video is not None)


def preview_footage(cast: Cast, video: Input.Video | None, images: Tensor | None, host: ComfyHost) -> Footage | None:
    """`cast_footage`, for nodes that only need it to show who is who, and so can do without."""
    if video is None and images is None:
        return None
    try:
        return cast_footage(cast, video, images, host)
    except InputError as error:
        host.say(f"The footage is not shown. {error}")
        return None
