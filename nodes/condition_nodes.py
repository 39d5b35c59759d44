"""The MaskPoseAdapter Conditioner."""

from typing import Any

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.camera.path import CameraPath
from ..structvid_core.cast.cast import Cast
from ..structvid_core.media.clip import Clip
from ..structvid_core.pipeline.condition import SIDES, Layout, condition
from ..structvid_core.pipeline.reference import Reference
from ..structvid_core.weights.model import Model
from .encoders import stock_encoders
from .host import ComfyHost
from .sockets import CAMERA, CAST, MODEL, SHOT, depth_from, depth_inputs, footage, normals_from, normals_inputs, sound


def _side(name: str) -> io.Input:
    tooltip = f"The output's {name}. 0 follows the clip's shape, at the size that the model was trained on."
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
                io.Image.Input("image", tooltip="The reference photo."),
                CAST.Input("reference", tooltip="The people in the photo, from Assign Roles."),
                CAST.Input("driving", tooltip="The people in the clip, with poses, from Assign Roles."),
                _side("width"),
                _side("height"),
                io.Int.Input(
                    "every",
                    default=0,
                    min=0,
                    max=1000,
                    tooltip="Use every Nth frame of the driving cast; the duration is kept. "
                    "0 thins it toward the rate that the model was trained at.",
                ),
                io.Combo.Input(
                    "framing",
                    options=["crop or pad", "stretch"],
                    tooltip="How a photo of another shape meets the output. It is cropped where that loses nobody, and "
                    "padded otherwise. Stretch distorts it, as the original pipelines do.",
                ),
                io.Vae.Input("vae", optional=True, tooltip="The model's VAE. A rehearsal model needs none."),
                io.ClipVision.Input("clip_vision", optional=True, tooltip="Its image encoder. A rehearsal needs none."),
                CAMERA.Input("camera", optional=True, tooltip="A camera path, in place of the clip's own camera."),
                io.Video.Input("video", optional=True, tooltip="The driving clip, for its sound and its own camera."),
                *depth_inputs(),
                *normals_inputs(),
            ],
            outputs=[
                SHOT.Output("shot", tooltip="For the sampler."),
                io.Image.Output("image", tooltip="The photo as the model sees it."),
                io.Float.Output("fps", tooltip="The frame rate of the result."),
                io.Audio.Output("audio", tooltip="The clip's sound, as long as the result."),
                CAST.Output("cast", tooltip="The driving people at the size and rate of the result: its mattes."),
                CAMERA.Output("camera", tooltip="The camera of the result."),
            ],
        )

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
        maps = depth_from(depth, depth_kind, host.say), normals_from(normals, convention)
        photo = Reference(Clip.from_images(image).frame(0), reference, *(m if m is None else m[0] for m in maps))
        layout = Layout(width, height, every, framing == "stretch")
        clip = None if video is None else footage(video, None)
        encoders = stock_encoders(model, vae, clip_vision, host)
        setup = condition(model, encoders, photo, driving, host, layout, camera, clip)
        picture, audio = setup.picture[None] / 255, sound(video, len(setup.cast) / setup.fps)
        return host.output(setup, picture, setup.fps, audio, setup.cast, setup.camera, preview=picture)


NODES = [Conditioner]
