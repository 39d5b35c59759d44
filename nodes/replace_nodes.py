"""Close Up and Paste Back, between which any generator replaces people in a clip."""

import torch
from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast.cast import Cast
from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from ..structvid_core.media.limits import FRAMES as FRAME_LIMIT
from ..structvid_core.replace.close_up import LARGEST_GROUP, SHORT_SIDE, CloseUp, close_ups, parse_trial
from ..structvid_core.replace.paste import pasted_cast, pasted_clip
from ..structvid_core.replace.sheet import plan_sheets
from ..structvid_core.replace.steady import STEP
from .host import ComfyHost
from .photo import photo
from .plan import Planned, connected_outputs
from .sockets import CAST, footage
from .video import ClipVideo

CATEGORY = "StructVid/Replace"
PLATE = io.Custom("STRUCTVID_PLATE")  # replace.close_up.CloseUp
FRAMES, RESULT_CAST = 1, 2  # Paste Back's outputs that are made only if they are connected


class CloseUpVideo(ClipVideo):
    def __init__(self, close_up: CloseUp) -> None:
        super().__init__(close_up.clip)
        self.numbers = close_up.numbers  # so that a sampler can be told which frames of the result to redo


class CloseUpNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidCloseUp",
            display_name="Close Up",
            category=CATEGORY,
            description="Crops the clip round each group of performers, for any generator and Paste Back.",
            search_aliases=["replace people", "crop", "character swap"],
            is_output_node=True,
            inputs=[
                io.Image.Input("reference_image", tooltip="The photo."),
                CAST.Input("reference", tooltip="The characters in the photo, from Assign Roles."),
                CAST.Input("driving", tooltip="The performers in the clip, from Assign Roles."),
                io.Video.Input("video", tooltip="The clip. It is read from its file, so it may be long and large."),
                io.String.Input(
                    "trial",
                    default="",
                    optional=True,
                    placeholder="the whole clip",
                    tooltip="Make only these frames of the clip, as in 40-80, counted from 0. Empty for all of it.",
                ),
                io.Int.Input(
                    "largest_group",
                    default=LARGEST_GROUP,
                    min=1,
                    max=6,
                    optional=True,
                    advanced=True,
                    tooltip="The most performers in one close-up. A larger huddle is split, and generated in turns.",
                ),
                io.Int.Input(
                    "short_side",
                    default=SHORT_SIDE,
                    min=STEP,
                    max=1024,
                    step=STEP,
                    optional=True,
                    advanced=True,
                    tooltip="Of each close-up, in pixels. SCAIL-2 was trained at 512 and at 704.",
                ),
            ],
            outputs=[
                io.Image.Output(
                    "reference_image",
                    is_output_list=True,
                    tooltip="Each group's characters, stood in the clip's scene.",
                ),
                CAST.Output("reference", is_output_list=True, tooltip="The cast of that photo."),
                CAST.Output("driving", is_output_list=True, tooltip="Each group's performers, in their close-up."),
                io.Video.Output("video", is_output_list=True, tooltip="Each group's close-up of the clip."),
                PLATE.Output("plate", is_output_list=True, tooltip="The way back into the clip, for Paste Back."),
            ],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        parse_trial(node.value("trial") or "", FRAME_LIMIT)

    @classmethod
    def execute(
        cls,
        reference_image: Tensor,
        reference: Cast,
        driving: Cast,
        video: Input.Video,
        trial: str = "",
        largest_group: int = LARGEST_GROUP,
        short_side: int = SHORT_SIDE,
    ) -> io.NodeOutput:
        host = ComfyHost()
        photos = torch.stack([photo(view) for view in reference_image.split(1)])
        made = close_ups(photos, reference, driving, footage(video, None), host, trial, largest_group, short_side)
        return host.output(
            [close_up.photos / 255 for close_up in made],
            [close_up.reference for close_up in made],
            [close_up.driving for close_up in made],
            [CloseUpVideo(close_up) for close_up in made],
            made,
            preview=torch.stack(plan_sheets(made)),
        )


class PasteBack(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidPasteBack",
            display_name="Paste Back",
            category=CATEGORY,
            description="Pastes the generated close-ups into the clip, at its own size and rate and with its sound.",
            search_aliases=["replace people", "uncrop", "composite"],
            is_input_list=True,
            inputs=[
                PLATE.Input("plate", tooltip="From Close Up."),
                io.Video.Input("video", optional=True, tooltip="What the generator made of Close Up's outputs."),
                io.Image.Input("images", optional=True, tooltip="The same as frames, in place of a video."),
            ],
            outputs=[
                io.Video.Output("video", tooltip="The result. Save Video takes a frame at a time, so it may be long."),
                io.Image.Output("frames", tooltip="The same as frames. They are all held in memory, if connected."),
                CAST.Output("cast", tooltip="The characters' places in the result, for Save Passes and checks."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: object) -> list[int]:
        """Connecting another output has to run the node again."""
        return connected_outputs((FRAMES, RESULT_CAST))

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        if node.connected("video") == node.connected("images"):
            raise InputError("Connect the generator's result to Paste Back, either as a video or as images.")

    @classmethod
    def execute(
        cls, plate: list[CloseUp], video: list[Input.Video] | None = None, images: list[Tensor] | None = None
    ) -> io.NodeOutput:
        host = ComfyHost()
        clips = [footage(one, None) for one in video or []] + [footage(None, one) for one in images or []]
        result = ClipVideo(pasted_clip(plate, clips, has_rate=images is None))
        wanted = connected_outputs((FRAMES, RESULT_CAST))
        frames = result.get_components().images if FRAMES in wanted else None
        return host.output(result, frames, pasted_cast(plate) if RESULT_CAST in wanted else None)


NODES = [CloseUpNode, PasteBack]
