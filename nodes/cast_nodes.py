"""Between a cast and the stock types: Render Cast and Cast From Masks."""

from collections.abc import Mapping
from typing import Any

import torch
from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.imports import cast_from_masks, cast_from_tracks
from ..structvid_core.cast.openpose import to_openpose
from ..structvid_core.cast.roles import summary
from ..structvid_core.draw import render
from ..structvid_core.errors import InputError
from ..structvid_core.media.clip import STILL_FPS, Clip
from .host import ComfyHost
from .memory import check_memory
from .preview_footage import preview_footage, preview_inputs
from .sockets import CAST, footage


class RenderCast(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidRenderCast",
            display_name="Render Cast",
            category="StructVid/Cast",
            description="Turns a cast into images, masks and keypoints for any other node.",
            inputs=[
                CAST.Input("cast", tooltip="The people to draw."),
                *preview_inputs("to show behind the overlay"),
                io.String.Input("people", default="", tooltip="Whom to draw, as in 1, 3. Left empty, everyone."),
                io.Combo.Input(
                    "style",
                    options=list(render.STYLES),
                    tooltip="overlay: numbered masks and poses. colours: a flat colour for each person. "
                    "The others: skeletons as that model was trained on them.",
                ),
                io.Int.Input("start", default=0, min=0, max=10**6, tooltip="The first frame, counted from 0."),
                io.Int.Input("count", default=0, min=0, max=10**6, tooltip="How many frames. 0 goes to the end."),
            ],
            outputs=[
                io.Image.Output("images", tooltip="A picture per frame, in the chosen style."),
                io.Mask.Output("masks", tooltip="White where any of the chosen people is."),
                io.Custom("POSE_KEYPOINT").Output("keypoints", tooltip="Their poses in pixels, each with its `id`."),
            ],
        )

    @classmethod
    def execute(
        cls,
        cast: Cast,
        people: str,
        style: str,
        start: int,
        count: int,
        video: Input.Video | None = None,
        images: Tensor | None = None,
    ) -> io.NodeOutput:
        host = ComfyHost()
        cast, clip = _with_backdrop(cast, video, images, host)
        cast, frames = render.excerpt(cast, people, start, count)
        check_memory(len(cast), cast.size, 4, "Use start and count to render fewer frames at a time.")
        pictures = torch.empty(len(cast), cast.size.height, cast.size.width, 3)
        masks = torch.empty(pictures.shape[:3])
        for frame, picture in enumerate(render.pictures(cast, style, clip.frames(frames) if clip else None)):
            torch.div(picture, 255, out=pictures[frame])
            masks[frame] = render.union(cast, frame)
            host.tick(frame + 1, len(cast))
        if not cast.keypoints.any():
            host.say("This cast has no poses, so there are no skeletons or keypoints. Add Poses gives it some.")
        posed = cast.only(cast.people)
        poses = [to_openpose(joints, cast.size, list(posed.ids)) for joints in posed.keypoints]
        return host.output(pictures, masks, poses)


def _with_backdrop(
    cast: Cast, video: Input.Video | None, images: Tensor | None, host: ComfyHost
) -> tuple[Cast, Clip | None]:
    """Any footage of the cast's own length and size will do behind it, such as a result that was made from it."""
    if video is not None or images is not None:
        clip = footage(video, images)
        if (len(clip), clip.size) == (len(cast), cast.size):
            return cast, clip
    found = preview_footage(cast, video, images, host)
    return (cast, None) if found is None else (found.cast, found.clip)


class CastFromMasks(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        person = io.Mask.Input("person", optional=True, tooltip="One person's masks, white on black.")
        return io.Schema(
            node_id="StructVidCastFromMasks",
            display_name="Cast From Masks",
            category="StructVid/Cast",
            description="Makes a cast from masks or SAM3 tracks that other nodes made.",
            inputs=[
                io.Custom("SAM3_TRACK_DATA").Input("tracks", optional=True, tooltip="From SAM3 Video Track."),
                io.Autogrow.Input(
                    "masks",
                    io.Autogrow.TemplateNames(person, [f"person_{n}" for n in range(1, 33)], min=0),
                    optional=True,
                    tooltip="A batch for each person, in place of tracks.",
                ),
                io.Combo.Input(
                    "batch",
                    options=["frames", "people"],
                    tooltip="frames: a batch is one person over time. people: a batch is several people in one photo.",
                ),
                io.Float.Input("fps", default=STILL_FPS, min=0.1, max=240, tooltip="The rate of the masked frames."),
            ],
            outputs=[CAST.Output("cast", tooltip="The people, with no poses yet.")],
        )

    @classmethod
    def execute(
        cls, batch: str, fps: float, masks: Mapping[str, Tensor] | None = None, tracks: Mapping[str, Any] | None = None
    ) -> io.NodeOutput:
        host = ComfyHost()
        people = {int(name.removeprefix("person_")): mask for name, mask in (masks or {}).items() if mask is not None}
        if bool(people) == (tracks is not None):
            raise InputError("Connect either masks or tracks to this node, and not both.")
        if batch == "people":
            singles = [mask for masks in people.values() for mask in masks.reshape(-1, *masks.shape[-2:])]
            people = dict(enumerate(singles, 1))
        cast = cast_from_masks(people, fps) if tracks is None else cast_from_tracks(tracks, fps)
        host.say(summary(cast))
        return host.output(cast)


NODES = [RenderCast, CastFromMasks]
