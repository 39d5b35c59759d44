"""Cameras from elsewhere, and back: clips, files, and ComfyUI's own 3D and depth nodes."""

from typing import Any

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.camera.formats import FORMATS, SUFFIXES, camera_sources, read_camera
from ..structvid_core.camera.formats.stock import from_da3, from_load3d
from ..structvid_core.camera.path import CameraPath
from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.footage import match_footage
from ..structvid_core.host import Host
from ..structvid_core.media.clip import STILL_FPS
from ..structvid_core.perceive.odometry.estimate import estimate_camera
from ..structvid_core.pipeline.camera_choice import save_camera, trusted
from ..structvid_core.scene.cast_camera import for_footage
from .camera_nodes import CATEGORY, camera_outputs, easing_input, shown
from .host import ComfyHost
from .modes import CONNECTED, shown_when
from .paths import (
    check_prefix,
    file_problem,
    fingerprint,
    input_choices,
    input_file,
    output_name,
    output_path,
    saved_fingerprint,
)
from .plan import Planned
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
                CAST.Input("cast", optional=True, tooltip="The clip's performers, so that they are ignored."),
                io.Image.Input("metric_depth", optional=True, tooltip="The clip's depth in metres, to set the scale."),
                io.Boolean.Input(
                    "keep_unsure",
                    default=False,
                    optional=True,
                    advanced=True,
                    tooltip="Use an unsure estimate as it is, where a plainer camera would take its place.",
                ),
            ],
            outputs=[
                *camera_outputs(),
                io.Float.Output("confidence", tooltip="How sure the estimate is, from 0 to 1. Under 0.9 is unsure."),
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
        host = ComfyHost()
        clip = footage(video, images, fps)
        depth = None if metric_depth is None else metric_depth[..., 0]
        if cast is not None:
            matched = match_footage(cast, clip, host.say, has_rate=video is not None)
            if depth is not None:  # It covers the whole clip, as the cast may not.
                depth = depth[[row * len(depth) // len(clip) for row in matched.rows]]
            cast, clip = matched.cast, matched.clip
        estimate = estimate_camera(clip, cast, host, depth)
        path = trusted(estimate, host, keep_unsure)
        if cast is not None:
            path = for_footage(path, cast)
        return shown(host, path, estimate.confidence, picture=clip.frame(0))


class LoadCamera(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidLoadCamera",
            display_name="Load Camera",
            category=CATEGORY,
            description="Loads TUM, HumanVid, RealEstate10K, COLMAP, NeRF and .chan cameras.",
            is_output_node=True,
            inputs=[
                io.Combo.Input(
                    "file",
                    options=input_choices(*SUFFIXES),
                    tooltip="In the input or output folder. For COLMAP, upload cameras.txt and images.txt together.",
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
                    tooltip="The rate of a file that counts frames. At 0, it is the rate that Save Camera noted in the "
                    "file, and any other such file spans the clip.",
                    extra_dict=shown_when(stretch=[False]),
                ),
                io.Boolean.Input("stretch", default=False, tooltip="Span the clip, whatever the file's times say."),
                io.Float.Input(
                    "scale",
                    default=1,
                    min=1e-4,
                    max=1e4,
                    step=0.01,
                    advanced=True,
                    tooltip="Metres per unit of the file.",
                ),
            ],
            outputs=camera_outputs(),
        )

    @classmethod
    def validate_inputs(cls, file: str) -> bool | str:
        return file_problem(file)

    @classmethod
    def fingerprint_inputs(cls, file: str, **_: Any) -> object:
        return [fingerprint(name) for name in _sources(file)]

    @classmethod
    def execute(cls, file: str, format: str, fps: float, stretch: bool, scale: float) -> io.NodeOutput:
        host = ComfyHost()
        chosen, *_ = [input_file(name) for name in _sources(file)]
        path = read_camera(chosen, format, host.say, fps).scaled(scale)
        return shown(host, path.spanning() if stretch else path)


def _sources(file: str) -> list[str]:
    """The names of all that may be opened, since a link beside the file must not lead out of the folder either."""
    path = input_file(file)
    before, _, after = file.rpartition(path.name)
    return [file if source == path else before + source.name + after for source in camera_sources(path)]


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
                io.Combo.Input(
                    "format",
                    options=list(FORMATS),
                    tooltip="Nuke reads chan, and Blender chan-xyz. Load Camera reads them all.",
                ),
                *footage_inputs(),
            ],
            outputs=[CAMERA.Output("camera", tooltip="The same path.")],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        check_prefix(node.value("filename_prefix"))

    @classmethod
    def fingerprint_inputs(cls, filename_prefix: str | None = None, **_: Any) -> int:
        return saved_fingerprint(filename_prefix)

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
        host = ComfyHost()
        clip = None if video is None and images is None else footage(video, images, fps)
        name = output_path(filename_prefix, FORMATS[format], size=clip.size if clip else None, what="camera")
        path = save_camera(name, camera, format, clip, host)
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
            is_output_node=True,
            inputs=[
                io.Load3DCamera.Input("start", tooltip="The camera_info of Load 3D or Create Camera Info."),
                easing_input(shown_when(end=CONNECTED)),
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
            is_output_node=True,
            inputs=[io.Custom("DA3_GEOMETRY").Input("da3_geometry", tooltip="Of the clip's frames.")],
            outputs=camera_outputs(),
        )

    @classmethod
    def execute(cls, da3_geometry: dict) -> io.NodeOutput:
        return shown(ComfyHost(), from_da3(da3_geometry))


NODES = [EstimateCamera, LoadCamera, SaveCamera, CameraFromLoad3D, CameraFromDA3]
