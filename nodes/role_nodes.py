"""Assign Roles, and Compose Reference."""

from typing import Any

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.retarget.fit import retarget, say_scale
from ..structvid_core.cast.roles import choose_roles, with_roles
from ..structvid_core.draw.editor_pages import cards
from ..structvid_core.draw.preview import overlay
from ..structvid_core.draw.role_sheet import role_sheet, thumbnails
from ..structvid_core.errors import InputError
from ..structvid_core.media.clip import Clip
from ..structvid_core.scene.compose import compose, parse_heights
from ..structvid_core.size import Size
from .host import ComfyHost
from .preview_footage import preview_footage, preview_inputs
from .sockets import CAST

PHOTOS = range(1, 7)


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
                    optional=True,
                    tooltip="Reshape each dancer's poses and masks to their character's height and proportions.",
                ),
                io.Image.Input("reference_image", optional=True, tooltip="The photo, for the preview and thumbnails."),
                *preview_inputs("for the preview and thumbnails"),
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
        fit: bool = False,
        reference_image: Tensor | None = None,
        video: Input.Video | None = None,
        images: Tensor | None = None,
    ) -> io.NodeOutput:
        host = ComfyHost()
        pairs = choose_roles(reference, driving, roles, host.say)
        reference, played = with_roles(reference, driving, pairs)
        if fit:
            played = retarget(reference, played, host.say, host.tick)
        else:
            say_scale(reference, played, host.say)
        still = None if reference_image is None else reference_image[:1]
        shown = preview_footage(reference, None, still, host), preview_footage(driving, video, images, host)
        photo, clip = (footage.frame if footage else None for footage in shown)
        sheet = role_sheet(reference, played, photo, clip)[None] / 255
        casting = {
            "reference": cards(thumbnails(reference, photo)),
            "driving": cards(thumbnails(driving, clip)),
            "pairs": list(pairs.items()),
            "roles": roles,
        }
        return host.output(reference, played, sheet, preview=sheet, casting=[casting])


class ComposeReference(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        pairs = [
            [
                io.Image.Input(f"photo_{n}", optional=n > 1, tooltip=f"A photo of character {n}, head to feet."),
                CAST.Input(
                    f"cast_{n}", optional=n > 1, tooltip=f"Photo {n} through the ID Mask Tracker and Add Poses."
                ),
            ]
            for n in PHOTOS
        ]
        return io.Schema(
            node_id="StructVidComposeReference",
            display_name="Compose Reference",
            category="StructVid/Cast",
            description="Cuts a person out of each photo and stands them side by side, as one reference.",
            is_output_node=True,
            inputs=[
                *(socket for pair in pairs for socket in pair),
                io.Image.Input("background", optional=True, tooltip="What they stand in front of. Grey without it."),
                io.Int.Input("width", default=1024, min=64, max=4096, tooltip="Of the result. Use the clip's shape."),
                io.Int.Input("height", default=1024, min=64, max=4096, tooltip="Of the result. Use the clip's shape."),
                io.String.Input(
                    "heights",
                    default="",
                    tooltip="How tall each is, in any unit, as in 1.8, 1.2. Left empty, they are equally tall.",
                ),
            ],
            outputs=[
                io.Image.Output("image", tooltip="The reference picture."),
                CAST.Output("cast", tooltip="Its people, numbered from the left in the order of the photos."),
            ],
        )

    @classmethod
    def execute(
        cls, width: int, height: int, heights: str, background: Tensor | None = None, **sockets: Any
    ) -> io.NodeOutput:
        host, photos = ComfyHost(), []
        for n in PHOTOS:
            photo, cast = sockets.get(f"photo_{n}"), sockets.get(f"cast_{n}")
            if (photo is None) != (cast is None):
                raise InputError(f"Connect both photo_{n} and cast_{n}, or neither.")
            if photo is not None and cast is not None:
                photos.append((Clip.from_images(photo).frame(0), cast))
        scenery = None if background is None else Clip.from_images(background).frame(0)
        picture, cast = compose(photos, parse_heights(heights, len(photos)), Size(width, height), scenery, host.say)
        return host.output(picture[None] / 255, cast, preview=overlay(picture, cast, 0)[None])


NODES = [AssignRoles, ComposeReference]
