"""The MaskPoseAdapter Conditioner."""

from typing import Any

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.camera.path import CameraPath
from ..structvid_core.cast.cast import Cast
from ..structvid_core.host import Host
from ..structvid_core.media.video import open_clip
from ..structvid_core.pipeline.condition import SIDES, Layout, check_conditioning, condition
from ..structvid_core.pipeline.reference import Reference
from ..structvid_core.size import Size
from ..structvid_core.weights.model import Model
from .encoders import stock_encoders
from .host import ComfyHost
from .model_files import planned_model
from .paths import input_file
from .photo import photo
from .plan import Planned
from .sockets import CAMERA, CAST, MODEL, SHOT, depth_from, depth_inputs, normals_from, normals_inputs
from .video import audio_of, clip_of

_FOUND = "in place of the one that Load Model finds. A rehearsal model needs none."


def _planned_clip_size(node: Planned) -> Size:
    """A square where the clip is not yet known: any side that is allowed then gives another that is."""
    source = node.source("video")
    sides_are_known = not node.connected("width") and not node.connected("height")
    if sides_are_known and source and source.kind == "LoadVideo" and source.value("file"):
        return open_clip(input_file(source.value("file"))).size
    return Size(512, 512)


def _side(name: str) -> io.Input:
    tooltip = f"The result's {name}. 0 follows the clip's shape, at the size that the model was trained on."
    return io.Int.Input(name, default=0, min=0, max=SIDES[-1], step=2, tooltip=tooltip)


class Conditioner(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidMaskPoseConditioner",
            display_name="MaskPoseAdapter Conditioner",
            category="StructVid/Generate",
            description="Frames the photo and both casts alike, and prepares them for the sampler.",
            inputs=[
                MODEL.Input("model", tooltip="The same model as the sampler's."),
                io.Image.Input("image", tooltip="The photo."),
                CAST.Input("reference", tooltip="The photo's characters, from Assign Roles."),
                CAST.Input("driving", tooltip="The clip's performers, with poses, from Assign Roles."),
                _side("width"),
                _side("height"),
                io.Int.Input(
                    "every",
                    default=0,
                    min=0,
                    max=1000,
                    tooltip="Use every Nth frame of the clip's cast; the duration is kept. "
                    "0 thins it toward the rate that the model was trained at.",
                ),
                io.Combo.Input(
                    "framing",
                    options=["crop or pad", "stretch"],
                    advanced=True,
                    tooltip="How a photo of another shape meets the result. It is cropped where that loses nobody, and "
                    "padded otherwise. Stretch distorts it, as the original pipelines do.",
                ),
                io.Vae.Input("vae", optional=True, tooltip=f"A VAE, {_FOUND}"),
                io.ClipVision.Input("clip_vision", optional=True, tooltip=f"A CLIP vision model, {_FOUND}"),
                CAMERA.Input("camera", optional=True, tooltip="A camera path, in place of the clip's own camera."),
                io.Video.Input("video", optional=True, tooltip="The clip, for its sound and its own camera."),
                *depth_inputs(),
                *normals_inputs(),
            ],
            outputs=[
                SHOT.Output("shot", tooltip="For the sampler."),
                io.Image.Output("image", tooltip="The photo as the model sees it."),
                io.Float.Output("fps", tooltip="The frame rate of the result."),
                io.Audio.Output("audio", tooltip="The clip's sound, as long as the result."),
                CAST.Output("cast", tooltip="The performers at the size and rate of the result: its mattes."),
                CAMERA.Output("camera", tooltip="The camera of the result."),
            ],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        layout = Layout(node.value("width") or 0, node.value("height") or 0)
        if model := planned_model(node):
            check_conditioning(model, layout, _planned_clip_size(node), host, has_depth=node.connected("depth"))

    @classmethod
    def execute(
        cls,
        model: Model,
        image: Tensor,
        reference: Cast,
        driving: Cast,
        width: int,
        height: int,
        every: int,
        framing: str,
        vae: Any = None,
        clip_vision: Any = None,
        camera: CameraPath | None = None,
        video: Input.Video | None = None,
        depth: Tensor | None = None,
        depth_kind: str = "auto",
        normals: Tensor | None = None,
        convention: str = "OpenGL",
    ) -> io.NodeOutput:
        host = ComfyHost()
        layout = Layout(width, height, every, stretch=framing == "stretch")
        depths = depth_from(depth, depth_kind, host.say)
        normal_maps = normals_from(normals, convention)
        characters = Reference(
            photo(image),
            reference,
            depth=None if depths is None else depths[0],
            normals=None if normal_maps is None else normal_maps[0],
        )
        clip = None if video is None else clip_of(video)
        encoders = stock_encoders(model, vae, clip_vision, host)
        setup = condition(model, encoders, characters, driving, host, layout, camera, clip)
        picture = setup.picture[None] / 255
        audio = audio_of(setup.clip)
        return host.output(setup, picture, setup.fps, audio, setup.cast, setup.camera, preview=picture)


NODES = [Conditioner]
