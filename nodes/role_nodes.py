"""Assign Roles."""

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.media.clip import Clip
from ..structvid_core.scene.cast import Cast
from ..structvid_core.scene.match import choose_roles, with_roles
from ..structvid_core.scene.sheet import role_sheet
from .host import ComfyHost
from .sockets import CAST, footage


class AssignRoles(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidAssignRoles",
            display_name="Assign Roles",
            category="StructVid/Cast",
            description="Says who in the photo plays whom in the clip.",
            is_output_node=True,
            inputs=[
                CAST.Input("reference", tooltip="The people in the photo."),
                CAST.Input("driving", tooltip="The people in the clip."),
                io.String.Input(
                    "roles",
                    default="",
                    tooltip="1=2, 2=1 means that reference person 1 plays driving person 2, and 2 plays 1. "
                    "Left empty, people are paired for you, and the node says how.",
                ),
                io.Boolean.Input(
                    "fit",
                    default=False,
                    tooltip="Reshape each dancer's poses and masks to their character's height and proportions.",
                ),
                io.Image.Input("reference_image", optional=True, tooltip="The photo, for the preview and thumbnails."),
                io.Video.Input("video", optional=True, tooltip="The clip, for the preview and thumbnails."),
                io.Image.Input("images", optional=True, tooltip="The clip's frames, in place of a video."),
            ],
            outputs=[
                CAST.Output("reference", tooltip="Everyone in the photo."),
                CAST.Output("driving", tooltip="The dancers who are played, numbered as their characters."),
                io.Image.Output("preview", tooltip="Who plays whom: one colour and number is one character."),
            ],
        )

    @classmethod
    def execute(
        cls,
        reference: Cast,
        driving: Cast,
        roles: str,
        fit: bool,
        reference_image: Tensor | None = None,
        video: Input.Video | None = None,
        images: Tensor | None = None,
    ) -> io.NodeOutput:
        host = ComfyHost()
        photo = None if reference_image is None else Clip.from_images(reference_image).frame
        clip = None if video is None and images is None else footage(video, images).frame
        reference, driving = with_roles(reference, driving, choose_roles(reference, driving, roles, host.say))
        sheet = role_sheet(reference, driving, photo, clip)[None] / 255
        return host.output(reference, driving, sheet, preview=sheet)


NODES = [AssignRoles]
