"""The Depth/Normal Decoder."""

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from ..structvid_core.perceive.depth import DEPTH_ANYTHING
from ..structvid_core.pipeline.passes import Passes, passes_for
from ..structvid_core.pipeline.take import Take
from ..structvid_core.scene.maps import depth_previews, in_convention, normal_picture
from ..structvid_core.spool import stacked
from .host import ComfyHost
from .memory import check_memory
from .model_files import planned_model
from .plan import Planned, connected_outputs
from .sockets import TAKE, depth_from, depth_inputs, footage, normals_from, normals_inputs

FRAMES, DEPTH, NORMALS, PREVIEW = OUTPUTS = range(4)
REMEDY = "Connect fewer outputs, shorten the clip, or use `structvid animate` or `structvid passes`, which stream."


class DepthNormalDecoder(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidDepthNormalDecoder",
            display_name="Depth/Normal Decoder",
            category="StructVid/Passes",
            description="Gives the frames, depth and normals of a take, or of any model's video. "
            "Only the outputs that are connected are made.",
            inputs=[
                TAKE.Input("take", optional=True, tooltip="From the Multi-Modal Sampler."),
                *depth_inputs("the result"),
                *normals_inputs("the result"),
                io.Video.Input("video", optional=True, tooltip="Another model's result, in place of a take."),
            ],
            outputs=[
                io.Image.Output("frames", tooltip="The result's frames."),
                io.Image.Output("depth", tooltip="Distance along the camera's axis, as floats. Save it as EXR."),
                io.Image.Output("normals", tooltip="Unit normals in the camera's axes, as n * 0.5 + 0.5."),
                io.Image.Output(
                    "depth_preview", tooltip="Depth to look at: near is white, with one range for the clip."
                ),
                io.Float.Output("fps", tooltip="The rate at which the frames last as long as the clip."),
            ],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        if node.connected("take") == node.connected("video"):
            raise InputError("Connect either a take or a video to the decoder.")
        derives_normals = node.uses_output(NORMALS) and not node.connected("normals")
        if (node.uses_output(DEPTH) or node.uses_output(PREVIEW) or derives_normals) and not node.connected("depth"):
            model = planned_model(node)
            if node.connected("video") or (model and "depth" not in model.spec.modalities):
                host.find(DEPTH_ANYTHING)

    @classmethod
    def fingerprint_inputs(cls, **_: object) -> list[int]:
        """Connecting another output has to run the node again."""
        return connected_outputs(OUTPUTS)

    @classmethod
    def execute(
        cls,
        take: Take | None = None,
        depth: Tensor | None = None,
        depth_kind: str = "auto",
        normals: Tensor | None = None,
        convention: str = "OpenGL",
        video: Input.Video | None = None,
    ) -> io.NodeOutput:
        host = ComfyHost()
        wanted = connected_outputs(OUTPUTS)
        passes = Passes(footage(video, None), host) if take is None else passes_for(take, host)
        count = len(passes)
        check_memory(count, passes.clip.size, 3 * len(wanted), REMEDY)
        passes = passes.supplied(depth_from(depth, depth_kind, host.say), normals_from(normals, convention))
        streams = {
            FRAMES: lambda: passes.colour,
            DEPTH: lambda: (frame[..., None].expand(-1, -1, 3) for frame in passes.depth),
            NORMALS: lambda: (normal_picture(in_convention(frame, convention)) for frame in passes.normals),
            PREVIEW: lambda: depth_previews(passes.depth),
        }
        made = [stacked(streams[output](), count) if output in wanted else None for output in OUTPUTS]
        return host.output(*made, passes.clip.fps)


NODES = [DepthNormalDecoder]
