"""Check Identities."""

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast.cast import Cast
from ..structvid_core.media.clip import STILL_FPS
from ..structvid_core.metrics.identity import check_identities
from ..structvid_core.metrics.verdict import doubtful_frames, report, strip
from .host import ComfyHost
from .photo import photo
from .sockets import CAST, footage, footage_inputs


class CheckIdentities(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidCheckIdentities",
            display_name="Check Identities",
            category="StructVid/Cast",
            description="Finds the frames of any model's video on which somebody has another person's looks.",
            is_output_node=True,
            inputs=[
                io.Image.Input("reference_image", tooltip="The photo."),
                CAST.Input("reference", tooltip="The characters in the photo, from Assign Roles."),
                CAST.Input("driving", tooltip="Where each of them should be, from Assign Roles."),
                *footage_inputs(),
            ],
            outputs=[
                io.String.Output("report", tooltip="A score for each person, and their doubtful frames."),
                io.Image.Output("strip", tooltip="The doubtful frames side by side, with who looks like whom."),
                io.Float.Output("score", tooltip="The lowest share of frames on which a person is themselves, 0 to 1."),
                io.String.Output("redo", tooltip="The doubtful frames, such as 40-60, as a sampler takes them."),
            ],
        )

    @classmethod
    def execute(
        cls,
        reference_image: Tensor,
        reference: Cast,
        driving: Cast,
        video: Input.Video | None = None,
        images: Tensor | None = None,
        fps: float = STILL_FPS,
    ) -> io.NodeOutput:
        host = ComfyHost()
        clip = footage(video, images, fps)
        verdict = check_identities(clip, photo(reference_image), reference, driving, host, has_rate=video is not None)
        text = report(verdict)
        picture = strip(verdict, clip)[None] / 255
        host.say(text)
        return host.output(text, picture, verdict.lowest, doubtful_frames(verdict), preview=picture)


NODES = [CheckIdentities]
