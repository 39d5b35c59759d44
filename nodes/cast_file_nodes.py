"""Save Cast, Load Cast and Load Keypoints."""

from typing import Any

from comfy_api.latest import io

from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.files import SUFFIX, load_cast, save_cast
from ..structvid_core.cast.openpose import read_keypoints
from ..structvid_core.cast.roles import summary
from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from ..structvid_core.size import Size
from .host import ComfyHost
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
from .sockets import CAST


class SaveCast(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidSaveCast",
            display_name="Save Cast",
            category="StructVid/Cast",
            description="Saves masks and poses in one file, so that the clip need not be tracked again.",
            is_output_node=True,
            inputs=[
                CAST.Input("cast", tooltip="The people to save."),
                io.String.Input(
                    "filename_prefix",
                    default="structvid/cast",
                    tooltip="A name in the output folder. A number is added, so nothing is overwritten.",
                ),
            ],
            outputs=[CAST.Output("cast", tooltip="The same cast.")],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        check_prefix(node.value("filename_prefix"))

    @classmethod
    def fingerprint_inputs(cls, filename_prefix: str | None = None, **_: Any) -> object:
        return saved_fingerprint(filename_prefix)

    @classmethod
    def execute(cls, cast: Cast, filename_prefix: str) -> io.NodeOutput:
        host = ComfyHost()
        path = output_path(filename_prefix, SUFFIX, cast.size, what="cast")
        save_cast(path, cast)
        host.say(f"Saved {output_name(path)} in the output folder.")
        return host.output(cast, saved=[f"{output_name(path)} [output]"])


class _Loader(io.ComfyNode):
    @classmethod
    def validate_inputs(cls, file: str) -> bool | str:
        return file_problem(file)

    @classmethod
    def fingerprint_inputs(cls, file: str, **_: Any) -> object:
        return fingerprint(file)


class LoadCast(_Loader):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidLoadCast",
            display_name="Load Cast",
            category="StructVid/Cast",
            description="Loads a cast that Save Cast or `structvid track` wrote.",
            inputs=[
                io.Combo.Input("file", options=input_choices(SUFFIX), tooltip="A .cast in the input or output folder.")
            ],
            outputs=[CAST.Output("cast", tooltip="The people, as they were saved.")],
        )

    @classmethod
    def execute(cls, file: str) -> io.NodeOutput:
        host = ComfyHost()
        cast = load_cast(input_file(file))
        host.say(summary(cast))
        return host.output(cast)


class LoadKeypoints(_Loader):
    @classmethod
    def define_schema(cls) -> io.Schema:
        sides = "of the picture that the poses belong to. 0 takes the file's own."
        return io.Schema(
            node_id="StructVidLoadKeypoints",
            display_name="Load Keypoints",
            category="StructVid/Cast",
            description="Loads poses saved by OpenPose, DWPose or a pose editor.",
            inputs=[
                io.Combo.Input(
                    "file", options=input_choices(".json"), tooltip="A .json in the input or output folder."
                ),
                io.Int.Input("width", default=0, min=0, max=16384, tooltip=f"The width {sides}"),
                io.Int.Input("height", default=0, min=0, max=16384, tooltip=f"The height {sides}"),
                io.String.Input(
                    "pose",
                    default="",
                    tooltip="In a collection of named poses, the one to load. Left empty, each becomes a frame.",
                ),
            ],
            outputs=[io.Custom("POSE_KEYPOINT").Output("keypoints", tooltip="Whole-body poses in pixels.")],
        )

    @classmethod
    def execute(cls, file: str, width: int, height: int, pose: str) -> io.NodeOutput:
        if bool(width) != bool(height):
            raise InputError("Set both the width and the height, or leave both at 0 for the file's own.")
        host = ComfyHost()
        frames = read_keypoints(input_file(file), Size(width, height) if width else None, pose, host.say)
        host.say(f"Frames: {len(frames)}. Most people in one: {max(len(frame['people']) for frame in frames)}.")
        return host.output(frames)


NODES = [SaveCast, LoadCast, LoadKeypoints]
