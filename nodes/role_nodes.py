"""Assign Roles, and Compose Reference."""

from typing import Any

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.remember.carry import CastChangedError, carried_roles
from ..structvid_core.cast.remember.lineup import Lineup
from ..structvid_core.cast.retarget.fit import retarget, say_scale
from ..structvid_core.cast.roles import choose_roles, parse_roles, with_roles
from ..structvid_core.draw.editor_pages import cards
from ..structvid_core.draw.preview import overlay
from ..structvid_core.draw.role_sheet import role_sheet, thumbnails
from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from ..structvid_core.scene.compose import compose, parse_heights
from ..structvid_core.size import Size
from .editor_files import show_before_stopping
from .host import ComfyHost
from .photo import photo
from .plan import Planned
from .preview_footage import memo_input, preview_footage, preview_inputs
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
                    tooltip="1=2, 2=1 means that character 1 of the photo plays performer 2 of the clip, and so on. "
                    "Left empty, people are paired for you, and the node says how.",
                ),
                io.Boolean.Input(
                    "fit",
                    default=False,
                    optional=True,
                    tooltip="Reshape each performer's poses and masks to their character's height and proportions.",
                ),
                io.Image.Input("reference_image", optional=True, tooltip="The photo, for the preview and thumbnails."),
                *preview_inputs("for the preview and thumbnails"),
                memo_input("roles"),
            ],
            outputs=[
                CAST.Output("reference", tooltip="Everyone in the photo."),
                CAST.Output(
                    "driving", tooltip="The performers who are played, numbered as their characters, and props."
                ),
                io.Image.Output("preview", tooltip="Who plays whom: one colour and number is one character."),
            ],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        parse_roles(node.value("roles") or "")

    @classmethod
    def execute(
        cls,
        reference: Cast,
        driving: Cast,
        roles: str,
        fit: bool = False,
        memo: str = "",
        reference_image: Tensor | None = None,
        video: Input.Video | None = None,
        images: Tensor | None = None,
    ) -> io.NodeOutput:
        host = ComfyHost()
        first = reference.at([0])
        on_photo = preview_footage(first, None, None if reference_image is None else reference_image[:1], host)
        on_clip = preview_footage(driving, video, images, host)
        tracked = driving if on_clip is None else on_clip.cast
        still = None if on_photo is None else on_photo.clip.frame
        frames = None if on_clip is None else on_clip.clip.frame
        casting: dict[str, object] = {
            "reference": cards(thumbnails(first.only(first.people), still)),
            "driving": cards(thumbnails(tracked.only(tracked.people), frames)),
            "lineups": {"reference": Lineup.of(first).encoded(), "driving": Lineup.of(driving).encoded()},
        }
        try:
            used = carried_roles(first, driving, roles, memo, host.say)
            pairs = choose_roles(reference, tracked, used, host.say)
        except InputError as error:
            stop = "changed" if isinstance(error, CastChangedError) else "error"
            uncast = role_sheet(*with_roles(first, tracked, {}), still, frames, tracked)[None]
            show_before_stopping(host.output(preview=uncast, casting=[casting | {"pairs": [], "stop": stop}]))
            raise
        reference, played = with_roles(reference, tracked, pairs)
        if fit:
            played = retarget(reference, played, host.say, host.tick)
        else:
            say_scale(reference, played, host.say)
        sheet = role_sheet(reference, played, still, frames, tracked)[None] / 255
        casting |= {"pairs": list(pairs.items()), "given": {"roles": roles}, "used": {"roles": used}}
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
            description="Cuts a person out of each photo and stands them side by side, as one photo.",
            is_output_node=True,
            inputs=[
                *(socket for pair in pairs for socket in pair),
                io.Image.Input("background", optional=True, tooltip="What they stand in front of. Grey without it."),
                io.Int.Input(
                    "width", default=1024, min=64, max=4096, tooltip="Of the new photo. Use the clip's shape."
                ),
                io.Int.Input(
                    "height", default=1024, min=64, max=4096, tooltip="Of the new photo. Use the clip's shape."
                ),
                io.String.Input(
                    "heights",
                    default="",
                    tooltip="How tall each is, in any unit, as in 1.8, 1.2. Left empty, they are equally tall.",
                ),
            ],
            outputs=[
                io.Image.Output("image", tooltip="The new photo."),
                CAST.Output("cast", tooltip="Its people, numbered from the left in the order of the photos."),
            ],
        )

    @classmethod
    def execute(
        cls, width: int, height: int, heights: str, background: Tensor | None = None, **sockets: Any
    ) -> io.NodeOutput:
        host = ComfyHost()
        photos = []
        for n in PHOTOS:
            image = sockets.get(f"photo_{n}")
            cast = sockets.get(f"cast_{n}")
            if (image is None) != (cast is None):
                raise InputError(f"Connect both photo_{n} and cast_{n}, or neither.")
            if image is not None and cast is not None:
                photos.append((photo(image), cast))
        scenery = None if background is None else photo(background)
        picture, cast = compose(photos, parse_heights(heights, len(photos)), Size(width, height), scenery, host.say)
        return host.output(picture[None] / 255, cast, preview=overlay(picture, cast, 0)[None])


NODES = [AssignRoles, ComposeReference]
