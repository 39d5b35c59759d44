"""The footage behind a cast, for nodes that only need it to show who is who."""

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.footage import Footage, footage_of, match_footage
from ..structvid_core.errors import InputError
from ..structvid_core.media.clip import Clip
from .host import ComfyHost
from .sockets import footage


def preview_inputs(purpose: str) -> list[io.Input]:
    return [
        io.Video.Input("video", optional=True, tooltip=f"The clip that was tracked, {purpose}."),
        io.Image.Input("images", optional=True, tooltip="The frames that were tracked, in place of a video."),
    ]


def cast_footage(cast: Cast, video: Input.Video | None, images: Tensor | None, host: ComfyHost) -> Footage:
    """The cast and its pictures, frame for frame. Images have no rate, so they take the cast's."""
    return match_footage(cast, footage(video, images), host.say, has_rate=video is not None)


def preview_footage(cast: Cast, video: Input.Video | None, images: Tensor | None, host: ComfyHost) -> Clip | None:
    """A frame for each of the cast's, also where only every Nth was tracked. None if there is no such footage."""
    if video is None and images is None:
        return None
    clip = footage(video, images)
    try:
        return footage_of(cast, clip)
    except InputError as error:
        host.say(f"The footage is not shown. {error}")
        return None
