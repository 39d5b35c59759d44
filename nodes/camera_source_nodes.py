"""Cameras from elsewhere, and back: clips, files, and ComfyUI's own 3D and depth nodes."""

from dataclasses import replace
from typing import Any

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.camera.formats import FORMATS, SUFFIXES, camera_sources, read_camera
from ..structvid_core.camera.formats.stock import from_da3, from_load3d
from ..structvid_core.camera.path import CameraPath
from ..structvid_core.cast.cast import Cast
from ..structvid_core.media.clip import STILL_FPS
from ..structvid_core.perceive.odometry.estimate import estimate_camera
from ..structvid_core.pipeline.camera_choice import save_camera, trusted
from .camera_nodes import CATEGORY, camera_outputs, easing_input, shown
from .host import ComfyHost
from .paths import file_problem, fingerprint, input_choices, input_file, output_name, output_path
from .sockets import CAMERA, CAST, footage, footage_inputs


class EstimateCamera(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidEstimateCamera",
            display_name="Estimate Camera",
            category=CATEGORY,
            description="Finds how the clip's camera moved, from its background.",
            is_output_node=True,
            inputs=[
                *footage_inputs(),
                CAST.Input("cast", optional=True, tooltip="The people in the clip, so that they are ignored."),
                io.Image.Input("metric_depth", optional=True, tooltip="The clip's depth in metres, to set the scale."),
                io.Boolean.Input(
                    "keep_unsure", default=False, optional=True, tooltip="Use an unsure estimate, not a static camera."
                ),
            ],
            outputs=[
                *camera_outputs(),
                io.Float.Output("confidence", tooltip="The share of frames that the background places, up to 1."),
            ],
        )

    @classmethod
    def execute(
        cls,
        video: Input.Video | None = None,
        images: Tensor | None = None,
        fps: float = STILL_FPS,
        cast: Cast | None = None,
        metric_depth: Tensor | None = None,
        keep_unsure: bool = False,
    ) -> io.NodeOutput:
        host, clip = ComfyHost(), footage(video, images, fps)
        estimate = estimate_camera(clip, cast, host, None if metric_depth is None else metric_depth[..., 0])
        return shown(host, trusted(estimate, host, keep_unsure), estimate.confidence, picture=clip.frame(0))


class LoadCamera(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidLoadCamera",
            display_name="Load Camera",
            category=CATEGORY,
            description="Loads TUM, HumanVid, RealEstate10K, COLMAP, NeRF and .chan cameras.",
            inputs=[
                io.Combo.Input(
                    "file",
                    options=input_choices(*SUFFIXES),
                    tooltip="In the input or output folder. For COLMAP, choose its images.txt.",
                ),
                io.Combo.Input(
                    "format", options=["auto", *FORMATS], tooltip="Auto refuses a file that it cannot tell."
                ),
                io.Float.Input(
                    "fps",
                    default=0,
                    min=0,
                    max=240,
                    step=0.001,
                    tooltip="The rate of a file that counts frames. At 0, such a file spans the clip.",
                ),
                io.Boolean.Input("stretch", default=False, tooltip="Span the clip, whatever the file's times say."),
                io.Float.Input(
                    "scale", default=1, min=1e-4, max=1e4, step=0.01, tooltip="Metres per unit of the file."
                ),
            ],
            outputs=camera_outputs(),
        )

    @classmethod
    def validate_inputs(cls, file: str) -> bool | str:
        return file_problem(file)

    @classmethod
    def fingerprint_inputs(cls, file: str, format: str, **_: Any) -> object:
        return [fingerprint(name) for name in _sources(file, format)]

    @classmethod
    def execute(cls, file: str, format: str, fps: float, stretch: bool, scale: float) -> io.NodeOutput:
        host = ComfyHost()
        for name in _sources(file, format):
            input_file(name)
        path = read_camera(input_file(file), format, host.say).scaled(scale)
        if stretch:
            path = path.spanning()
        elif fps and path.clock == "frames":
            path = replace(path, times=path.stamps / fps, clock="seconds")
        return shown(host, path)


def _sources(file: str, format: str) -> list[str]:
    """The names of all that is opened, since a COLMAP model's other file has to be inside the folder as well."""
    path = input_file(file)
    before, _, after = file.rpartition(path.name)
    return [file if source == path else before + source.name + after for source in camera_sources(path, format)]


class SaveCamera(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidSaveCamera",
            display_name="Save Camera",
            category=CATEGORY,
            description="Saves a camera path for later, or for another program.",
            is_output_node=True,
            inputs=[
                CAMERA.Input("camera", tooltip="The path to save."),
                io.String.Input("filename_prefix", default="structvid/camera", tooltip="A name in the output folder."),
                io.Combo.Input("format", options=list(FORMATS), tooltip="tum keeps everything. Nuke reads chan."),
                *footage_inputs(),
            ],
            outputs=[CAMERA.Output("camera", tooltip="The same path.")],
        )

    @classmethod
    def execute(
        cls,
        camera: CameraPath,
        filename_prefix: str,
        format: str,
        video: Input.Video | None = None,
        images: Tensor | None = None,
        fps: float = STILL_FPS,
    ) -> io.NodeOutput:
        host, clip = ComfyHost(), None if video is None and images is None else footage(video, images, fps)
        path = save_camera(output_path(filename_prefix, FORMATS[format]), camera, format, clip, host)
        host.say(f"Saved {output_name(path)} in the output folder.")
        return host.output(camera, saved=[f"{output_name(path)} [output]"])


class CameraFromLoad3D(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidCameraFromLoad3D",
            display_name="Camera From Load 3D",
            category=CATEGORY,
            description="A move between two views of ComfyUI's 3D viewer.",
            inputs=[
                io.Load3DCamera.Input("start", tooltip="The camera_info of Load 3D or Create Camera Info."),
                easing_input(),
                io.Load3DCamera.Input("end", optional=True, tooltip="Where the move ends. Without it, nothing moves."),
            ],
            outputs=camera_outputs(),
        )

    @classmethod
    def execute(cls, start: dict, easing: str, end: dict | None = None) -> io.NodeOutput:
        return shown(ComfyHost(), from_load3d(start, end, easing))


class CameraFromDA3(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidCameraFromDA3",
            display_name="Camera From Depth Anything 3",
            category=CATEGORY,
            description="The camera that Depth Anything 3 estimated in multiview mode.",
            inputs=[io.Custom("DA3_GEOMETRY").Input("da3_geometry", tooltip="Of the driving clip's frames.")],
            outputs=camera_outputs(),
        )

    @classmethod
    def execute(cls, da3_geometry: dict) -> io.NodeOutput:
        return shown(ComfyHost(), from_da3(da3_geometry))


NODES = [EstimateCamera, LoadCamera, SaveCamera, CameraFromLoad3D, CameraFromDA3]
