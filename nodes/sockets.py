"""Our socket types, and the stock ones as the core takes them."""

from collections.abc import Callable

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.errors import InputError
from ..structvid_core.media.clip import STILL_FPS, Clip
from ..structvid_core.scene.maps import CONVENTIONS, DEPTH_KINDS, supplied_depth, supplied_normals
from .modes import CONNECTED, UNCONNECTED, shown_when
from .photo import photo
from .video import clip_of

CAST = io.Custom("STRUCTVID_CAST")  # cast.cast.Cast
CAMERA = io.Custom("STRUCTVID_CAMERA")  # camera.path.CameraPath
MODEL = io.Custom("STRUCTVID_MODEL")  # weights.model.Model
SHOT = io.Custom("STRUCTVID_SHOT")  # pipeline.condition.ShotSetup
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
            extra_dict=shown_when(video=UNCONNECTED),
        ),
    ]


def footage(video: Input.Video | None, images: Tensor | None, fps: float = STILL_FPS) -> Clip:
    if video is not None and images is None:
        return clip_of(video)
    if images is None or video is not None:
        raise InputError("Connect either a video or images to this node, and not both.")
    return Clip.from_images(photo(images)[None] if len(images) == 1 else images, fps)


def depth_inputs(of: str = "the photo") -> list[io.Input]:
    """The inputs that `depth_from` reads."""
    return [
        io.Image.Input("depth", optional=True, tooltip=f"Depth of {of} from another node, in place of our own."),
        io.Combo.Input(
            "depth_kind",
            options=list(DEPTH_KINDS),
            optional=True,
            tooltip="What `depth` holds. Most depth nodes give a picture in which near is white. "
            "Auto takes values above 1 for distance, and any others for such a picture.",
            extra_dict=shown_when(depth=CONNECTED),
        ),
    ]


def depth_from(depth: Tensor | None, kind: str, say: Callable[[str], None]) -> Tensor | None:
    """float `[F,H,W]` distance along the camera's axis."""
    return None if depth is None else supplied_depth(depth, kind, say)


def normals_inputs(of: str = "the photo") -> list[io.Input]:
    """The inputs that `normals_from` reads."""
    return [
        io.Image.Input("normals", optional=True, tooltip=f"Normals of {of} from another node, in place of our own."),
        io.Combo.Input(
            "convention",
            options=list(CONVENTIONS),
            optional=True,
            tooltip="Where green points in this node's normals: up for OpenGL (Blender), down for DirectX (Unreal).",
            advanced=True,
        ),
    ]


def normals_from(normals: Tensor | None, convention: str) -> Tensor | None:
    """`[F,H,W,3]` as scene/maps.py has them."""
    return None if normals is None else supplied_normals(normals, convention)
