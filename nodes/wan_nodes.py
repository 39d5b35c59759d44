"""Our casts and cameras as ComfyUI's Wan nodes take them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.camera.path import CameraPath
from ..structvid_core.camera.timing import for_clip
from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.frame_lists import parse_frames
from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from ..structvid_core.media.clip import Clip
from ..structvid_core.media.limits import FRAMES
from ..structvid_core.size import Size
from ..structvid_core.spool import stacked
from ..structvid_core.wan import control, plan
from ..structvid_core.wan.scail import ScailJob, extra_views, framed_background, scail_job
from ..structvid_core.wan.segments import LENGTH as SEGMENT
from ..structvid_core.wan.segments import MOST_PEOPLE
from ..structvid_core.wan.shot import STEP, WanShot, wan_camera, wan_length, wan_shot
from .host import ComfyHost
from .memory import check_memory
from .modes import shown_when
from .photo import photo
from .plan import Planned, connected_outputs, nodes_of, this_node
from .preview_footage import cast_footage, preview_inputs
from .sockets import CAMERA, CAST

CATEGORY = "StructVid/Wan"
SCAIL_SHOT = io.Custom("STRUCTVID_SCAIL_SHOT")  # wan.scail.ScailJob
_TRACKS = io.Custom("SAM3_TRACK_DATA")
_FEWER = "Hand out fewer at a time, with the inputs for their start and length."

# Cast To Wan's outputs
SHOT, POSE_VIDEO, POSE_MASK, REFERENCE, REFERENCE_MASK, WIDTH, HEIGHT, LENGTH, MODE, TRACKS, REFERENCE_TRACKS = range(
    11
)
_BY_FRAME = (POSE_VIDEO, POSE_MASK, LENGTH, TRACKS)  # those that hand frames to the stock nodes


def _shot_inputs() -> list[io.Input]:
    side = {"default": 0, "min": 0, "max": 4096, "step": STEP}
    return [
        io.Image.Input("reference_image", tooltip="The photo."),
        CAST.Input("reference", tooltip="The characters in the photo, from Assign Roles."),
        CAST.Input("driving", tooltip="The performers in the clip, from Assign Roles."),
        io.Combo.Input(
            "mode",
            options=["animate", "replace"],
            tooltip="Animate the photo with its own background, or put its characters into the clip's scene.",
        ),
        io.Int.Input("width", **side, tooltip=f"Rounded to a multiple of {STEP}. 0 follows the clip's shape."),
        io.Int.Input(
            "height", **side, tooltip="With both at 0, a close-up keeps its size, and other clips get 896x512's area."
        ),
    ]


def _size_outputs() -> list[io.Output]:
    return [
        io.Int.Output("width", tooltip="For the Wan node's width."),
        io.Int.Output("height", tooltip="For its height."),
        io.Int.Output("length", tooltip="For its length: rounded up to 4n+1, so that no frame is lost."),
    ]


def _shot(
    host: ComfyHost,
    reference_image: Tensor,
    reference: Cast,
    driving: Cast,
    mode: str,
    width: int,
    height: int,
    video: Input.Video | None = None,
    images: Tensor | None = None,
) -> WanShot:
    footage = cast_footage(driving, video, images, host)
    size = Size(width, height)
    return wan_shot(photo(reference_image), reference, footage.cast, footage.clip, size, mode == "replace", host.say)


def batch(frames: Iterable[Tensor], count: int, host: ComfyHost) -> Tensor:
    """An IMAGE or a MASK from uint8, bool or float frames."""

    def floats() -> Iterable[Tensor]:
        for done, frame in enumerate(frames, 1):
            host.tick(done, count)
            yield frame / 255 if frame.dtype == torch.uint8 else frame.float()

    return stacked(floats(), count)


class CastToWan(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        span = {"default": 0, "min": 0, "max": 10**6, "advanced": True}
        only_stock = "The sampler ignores it: use `trial` to render part of the clip."
        return io.Schema(
            node_id="StructVidCastToWan",
            display_name="Cast To Wan",
            category=CATEGORY,
            description="Plans a SCAIL-2 render: its segments, and for each a reference that agrees with your roles.",
            search_aliases=["scail"],
            is_output_node=True,  # so that the plan can be seen without rendering it
            inputs=[
                *_shot_inputs(),
                io.Int.Input(
                    "start",
                    display_name="pose_video start",
                    **span,
                    tooltip=f"The first frame that goes to the stock nodes, counted from 0. {only_stock}",
                ),
                io.Int.Input(
                    "length",
                    display_name="pose_video length",
                    **span,
                    tooltip=f"How many frames go to the stock nodes, or 0 for all the rest. {only_stock}",
                ),
                *preview_inputs("which gives the motion"),
                io.String.Input(
                    "trial",
                    default="",
                    optional=True,
                    tooltip="Render only these frames, as in 40-80, counted from 0. Leave it empty for the whole clip.",
                ),
                io.Boolean.Input(
                    "staging",
                    default=True,
                    optional=True,
                    advanced=True,
                    tooltip="Remake the photo for each segment, so that who is where in it agrees with the roles.",
                ),
                io.Image.Input(
                    "background",
                    optional=True,
                    tooltip="The photo's scene with nobody in it, to fill in where characters were moved or taken out.",
                ),
            ],
            outputs=[
                SCAIL_SHOT.Output("shot", tooltip="The plan, for SCAIL-2 Sampler. It needs no other output."),
                io.Image.Output("pose_video", tooltip="The clip's frames, for WanSCAILToVideo."),
                io.Image.Output("pose_video_mask", tooltip="Each performer in their character's colour."),
                io.Image.Output("reference_image", tooltip="The photo, staged for those frames, then any extra views."),
                io.Image.Output("reference_image_mask", tooltip="Each character in their colour."),
                *_size_outputs(),
                io.Boolean.Output("replacement_mode", tooltip="The mode, so that the Wan node agrees with the masks."),
                _TRACKS.Output("driving_tracks", tooltip="For SAM3's nodes. In Colored Mask, set sort_by to none."),
                _TRACKS.Output("reference_tracks", tooltip="The characters, in the order of the performers' tracks."),
            ],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        parse_frames(node.value("trial") or "", FRAMES)

    @classmethod
    def fingerprint_inputs(cls, **_: object) -> tuple[list[int], int]:
        """The node runs again when another output is connected, or the sampler would follow another plan."""
        return connected_outputs(_BY_FRAME), _segment_length()

    @classmethod
    def execute(
        cls,
        reference_image: Tensor,
        reference: Cast,
        driving: Cast,
        start: int,
        length: int,
        trial: str = "",
        staging: bool = True,
        background: Tensor | None = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        host = ComfyHost()
        # SCAIL-2 watches the clip itself, so its masks must lie on the performers, not on a fitted copy of them.
        shot = _shot(host, reference_image, reference, driving.where_filmed(), **inputs)
        job = replace(
            scail_job(shot, host, trial, getattr(inputs.get("video"), "numbers", None)),
            views=extra_views(Clip.from_images(reference_image), reference, shot, host),
            staging=staging,
            background=None if background is None else framed_background(photo(background), shot),
        )
        segments = job.segments(_segment_length())
        for line in plan.describe(job, segments):
            host.say(line)
        outputs = _stock_outputs(job, start, length, connected_outputs(_BY_FRAME), host)
        return host.output(job, *outputs, preview=plan.pictures(job, segments))


def _segment_length() -> int:
    """That of the sampler which this node feeds, so that the plan on show is the one that is followed."""
    node = this_node()
    if node is None:
        return SEGMENT
    for other in nodes_of(node.prompt):
        source = other.source("shot")
        if source and source.id == node.id:
            return int(other.value("segment") or SEGMENT)
    return SEGMENT


def _stock_outputs(job: ScailJob, start: int, length: int, wanted: list[int], host: ComfyHost) -> list[Any]:
    """Cast To Wan's outputs after `shot`. Those that hold frames are made only if they are `wanted`."""
    if wanted:
        frames = job.shot.span(start, length, host.say)
        seen = frames
    else:  # The reference alone may go to CLIP vision, so it is the first segment's.
        if start or length > 1:
            host.say("The start and length of `pose_video` are for the stock nodes. For a short render, set `trial`.")
        frames = []
        seen = job.segments(_segment_length())[0].rows
    people = job.in_view(seen)
    if len(people) > MOST_PEOPLE:
        raise InputError(f"{len(people)} people are in these frames, but SCAIL-2 tells {MOST_PEOPLE} apart. {_FEWER}")
    check_memory(len(frames), job.shot.size, 3 * len({POSE_VIDEO, POSE_MASK}.intersection(wanted)), _FEWER)
    references = job.references(seen, people)
    return [
        batch(job.shot.pictures(frames), len(frames), host) if POSE_VIDEO in wanted else None,
        batch(job.driving_masks(frames, people), len(frames), host) if POSE_MASK in wanted else None,
        torch.stack([reference.picture for reference in references]) / 255,
        torch.stack([job.reference_mask(reference, people) for reference in references]) / 255,
        *job.shot.size,
        len(frames),
        job.shot.replace,
        job.driving_tracks(frames, people) if TRACKS in wanted else None,
        job.reference_tracks(references, people),
    ]


class CastToWanControl(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        span = {"default": 0, "min": 0, "max": 10**6}
        return io.Schema(
            node_id="StructVidCastToWanControl",
            display_name="Cast To Wan Control",
            category=CATEGORY,
            description="Control video and masks for VACE and Wan Animate.",
            search_aliases=["vace", "wan animate"],
            inputs=[
                io.Combo.Input("model", options=["VACE", "Wan Animate"], tooltip="The Wan node that you connect."),
                *_shot_inputs(),
                io.Int.Input("start", **span, tooltip="The first frame to hand out, counted from 0."),
                io.Int.Input("length", **span, tooltip="How many frames to hand out. 0 for all the rest."),
                *preview_inputs("which gives the motion"),
                io.Int.Input(
                    "face_of",
                    default=0,
                    min=0,
                    max=999,
                    optional=True,
                    extra_dict=shown_when(model=["Wan Animate"]),
                    tooltip="The character whose performer gives everyone their expression. "
                    "0 sends a face only for a lone performer.",
                ),
            ],
            outputs=[
                io.Image.Output("control_video", tooltip="For VACE's control_video, or Wan Animate's pose_video."),
                io.Mask.Output("masks", tooltip="For control_masks or character_mask: 1 where the model generates."),
                io.Image.Output("reference_image", tooltip="The photo, cropped or padded to the output's size."),
                io.Image.Output("face_video", tooltip="Wan Animate only."),
                io.Image.Output("background_video", tooltip="Wan Animate only, when people are replaced."),
                *_size_outputs(),
            ],
        )

    @classmethod
    def execute(cls, model: str, start: int, length: int, face_of: int = 0, **inputs: Any) -> io.NodeOutput:
        host = ComfyHost()
        shot = _shot(host, **inputs)
        control.check_poses(shot)
        frames = shot.span(start, length, host.say)
        count = len(frames)
        check_memory(count, shot.size, 4 if model == "VACE" else 9, _FEWER)
        people = shot.driving.people
        if len(people) > 1:
            host.say(f"{model} is not told who is who, so people may swap. SCAIL-2 is, through Cast To Wan.")
        faces = plates = None
        if model == "VACE":
            controls = batch(control.vace_controls(shot, frames), count, host)
        else:
            if face_of or len(people) == 1:
                faces = batch(control.faces(shot, frames, face_of or people[0]), count, host)
            if shot.replace:
                plates = batch(control.plates(shot, frames), count, host)
            controls = batch(control.animate_controls(shot, frames), count, host)
        masks = batch(control.holes(shot, frames), count, host)
        reference = shot.framed_photo.picture[None] / 255
        return host.output(controls, masks, reference, faces, plates, *shot.size, count, preview=controls[:1])


class CameraToWan(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        side = {"min": 16, "max": 4096, "step": 16}
        return io.Schema(
            node_id="StructVidCameraToWan",
            display_name="Camera To Wan",
            category=CATEGORY,
            description="Any camera path for the Wan Fun-Camera models, in place of WanCameraEmbedding's presets.",
            inputs=[
                CAMERA.Input("camera", tooltip="The path."),
                io.Int.Input("width", default=832, **side, tooltip="Of the video."),
                io.Int.Input("height", default=480, **side, tooltip="Of the video."),
                io.Int.Input("length", default=81, min=1, max=10000, tooltip="Frames. A move spans them all."),
                io.Float.Input("fps", default=16, min=1, max=240, tooltip="For paths with times, and for handheld."),
            ],
            outputs=[
                io.WanCameraEmbedding.Output("camera_embedding", tooltip="For WanCameraImageToVideo."),
                *_size_outputs(),
            ],
        )

    @classmethod
    def execute(cls, camera: CameraPath, width: int, height: int, length: int, fps: float) -> io.NodeOutput:
        host = ComfyHost()
        size = Size(width, height).rounded_up(16)
        check_memory(length + 6, size, 6, "Use fewer frames or a smaller size.")
        if (size, wan_length(length)) != ((width, height), length):
            host.say(f"Rounded up to {size} and {wan_length(length)} frames, as Wan needs.")
        rays = wan_camera(for_clip(camera, length, fps, size, host.say), size, host.tick)
        return host.output(rays, *size, wan_length(length))


NODES = [CastToWan, CastToWanControl, CameraToWan]
