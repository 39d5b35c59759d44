"""The Depth/Normal Decoder."""

from dataclasses import replace

from comfy_api.latest import io
from torch import Tensor

from ..structvid_core.pipeline.passes import passes_for, stacked
from ..structvid_core.pipeline.take import Take
from ..structvid_core.scene.maps import depth_previews, in_convention, normal_picture
from .connected import connected_outputs
from .host import ComfyHost
from .memory import check_memory
from .sockets import TAKE, depth_from, depth_inputs, normals_from, normals_inputs

FRAMES, DEPTH, NORMALS, PREVIEW = OUTPUTS = range(4)


class DepthNormalDecoder(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidDepthNormalDecoder",
            display_name="Depth/Normal Decoder",
            category="StructVid/Passes",
            description="Turns a take into frames, depth and normals. Only the outputs that are connected are made.",
            inputs=[
                TAKE.Input("take", tooltip="From the Multi-Modal Sampler."),
                *depth_inputs("the generated frames"),
                *normals_inputs("the generated frames"),
            ],
            outputs=[
                io.Image.Output("frames", tooltip="The video's frames."),
                io.Image.Output("depth", tooltip="Distance along the camera's axis, as floats. Save it as EXR."),
                io.Image.Output("normals", tooltip="Unit normals in the camera's axes, as n * 0.5 + 0.5."),
                io.Image.Output(
                    "depth_preview", tooltip="Depth to look at: near is white, with one range for the clip."
                ),
                io.Float.Output("fps", tooltip="The rate at which the frames last as long as the driving clip."),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: object) -> list[int]:
        """Connecting another output has to run the node again."""
        return connected_outputs(cls.hidden.unique_id, OUTPUTS)

    @classmethod
    def execute(
        cls,
        take: Take,
        depth: Tensor | None = None,
        depth_kind: str = "auto",
        normals: Tensor | None = None,
        convention: str = "OpenGL",
    ) -> io.NodeOutput:
        host, wanted = ComfyHost(), connected_outputs(cls.hidden.unique_id, OUTPUTS)
        remedy = "Connect fewer outputs, shorten the clip, or use `structvid animate`, which streams to its file."
        check_memory(len(take.setup.shot), take.setup.size, 3 * len(wanted), remedy)
        passes = passes_for(take, host, depth_from(depth, depth_kind, host.say), normals_from(normals, convention))
        made, count = dict.fromkeys(OUTPUTS), len(passes)
        if FRAMES in wanted:
            made[FRAMES] = stacked(take.pictures("rgb", host), count)
            passes = replace(passes, given_frames=made[FRAMES])
        if DEPTH in wanted:
            made[DEPTH] = passes.depth[..., None].repeat(1, 1, 1, 3)
        if NORMALS in wanted:
            made[NORMALS] = stacked((normal_picture(in_convention(n, convention)) for n in passes.normals), count)
        if PREVIEW in wanted:
            made[PREVIEW] = stacked(depth_previews(passes.depth), count)
        return host.output(*made.values(), take.setup.fps)


NODES = [DepthNormalDecoder]
