"""Our casts and cameras as ComfyUI's Wan nodes take them."""

from collections.abc import Iterable
from typing import Any

import torch
from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.camera.path import CameraPath
from ..structvid_core.camera.timing import for_clip
from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.footage import footage_of
from ..structvid_core.media.clip import Clip
from ..structvid_core.pipeline.passes import stacked
from ..structvid_core.size import Size
from ..structvid_core.wan import control as wan_control
from ..structvid_core.wan import scail
from ..structvid_core.wan.shot import STEP, WanShot, wan_camera, wan_length, wan_shot
from .host import ComfyHost
from .memory import check_memory
from .preview_footage import preview_inputs
from .sockets import CAMERA, CAST, footage, sound

CATEGORY = "StructVid/Wan"
SCAIL_SHOT = io.Custom("STRUCTVID_SCAIL_SHOT")  # a WanShot and its sound
_TRACKS = io.Custom("SAM3_TRACK_DATA")


def _shot_inputs() -> list[io.Input]:
    """The inputs that `_shot` reads."""
    side = {"default": 0, "min": 0, "max": 4096, "step": STEP}
    return [
        io.Image.Input("reference_image", tooltip="The photo."),
        CAST.Input("reference", tooltip="The people in the photo, from Assign Roles."),
        CAST.Input("driving", tooltip="The people in the clip, from Assign Roles."),
        io.Combo.Input(
            "mode",
            options=["animate", "replace"],
            tooltip="Animate the photo with its own background, or put its people into the clip's scene.",
        ),
        io.Int.Input("width", **side, tooltip=f"Rounded to a multiple of {STEP}. 0 follows the clip's shape."),
        io.Int.Input("height", **side, tooltip="With both at 0, the size has about the area of 896x512."),
        io.Int.Input("start", default=0, min=0, max=10**6, tooltip="The first frame to hand out, counted from 0."),
        io.Int.Input("length", default=0, min=0, max=10**6, tooltip="How many frames to hand out. 0 for all the rest."),
        *preview_inputs("which drives the motion"),
    ]


def _size_outputs() -> list[io.Output]:
    return [
        io.Int.Output("width", tooltip="For the Wan node's width."),
        io.Int.Output("height", tooltip="For its height."),
        io.Int.Output("length", tooltip="For its length: rounded up to 4n+1, so that no frame is lost."),
    ]


def _shot(
    host: ComfyHost,
    channels: int,
    reference_image: Tensor,
    reference: Cast,
    driving: Cast,
    mode: str,
    width: int,
    height: int,
    start: int,
    length: int,
    video: Input.Video | None = None,
    images: Tensor | None = None,
) -> tuple[WanShot, list[int]]:
    """The shot, and the frames of it to hand out as `channels` float planes."""
    photo, clip = Clip.from_images(reference_image).frame(0), footage_of(driving, footage(video, images))
    shot = wan_shot(photo, reference, driving, clip, Size(width, height), mode == "replace", host.say)
    frames = shot.span(start, length, host.say)
    check_memory(len(frames), shot.size, channels, "Hand out fewer at a time, with start and length.")
    return shot, frames


def batch(frames: Iterable[Tensor], count: int, host: ComfyHost) -> Tensor:
    """An IMAGE or a MASK from uint8, bool or float frames."""

    def floats() -> Iterable[Tensor]:
        for done, frame in enumerate(frames, 1):
            host.tick(done, count)
            yield frame / 255 if frame.dtype == torch.uint8 else frame.float()

    return stacked(floats(), count)


def scail_inputs(shot: WanShot, frames: list[int], host: ComfyHost) -> dict[str, Any]:
    """By the names of WanSCAILToVideo's inputs."""
    return {
        "pose_video": batch(shot.pictures(frames), len(frames), host),
        "pose_video_mask": batch(scail.driving_masks(shot, frames), len(frames), host),
        "reference_image": shot.picture[None] / 255,
        "reference_image_mask": scail.reference_mask(shot)[None],
        "width": shot.size.width,
        "height": shot.size.height,
        "length": len(frames),
        "replacement_mode": shot.replace,
    }


class CastToWan(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidCastToWan",
            display_name="Cast To Wan",
            category=CATEGORY,
            description="SCAIL-2's colour masks, with your roles kept from the first frame to the last.",
            search_aliases=["scail"],
            inputs=_shot_inputs(),
            outputs=[
                SCAIL_SHOT.Output(
                    "shot", tooltip="The whole clip, whatever start and length say: for SCAIL-2 Sampler."
                ),
                io.Image.Output("pose_video", tooltip="The clip's frames, for WanSCAILToVideo."),
                io.Image.Output("pose_video_mask", tooltip="Each dancer in their character's colour."),
                io.Image.Output("reference_image", tooltip="The photo, cropped or padded to the output's size."),
                io.Image.Output("reference_image_mask", tooltip="Each character in their colour."),
                *_size_outputs(),
                io.Boolean.Output("replacement_mode", tooltip="The mode, so that the Wan node agrees with the masks."),
                _TRACKS.Output("driving_tracks", tooltip="For SAM3's nodes. In Colored Mask, set sort_by to none."),
                _TRACKS.Output("reference_tracks", tooltip="The characters, in the order of the driving tracks."),
            ],
        )

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        host = ComfyHost()
        shot, frames = _shot(host, 6, **inputs)
        host.say(f"{len(shot.driving)} frames of {shot.size}: {scail.colour_key(shot.driving)}.")
        made = scail_inputs(shot, frames, host)
        audio = sound(inputs.get("video"), len(shot.driving) / shot.driving.fps)
        pairs = [(made["reference_image"], made["reference_image_mask"]), (made["pose_video"], made["pose_video_mask"])]
        preview = torch.cat([(picture[:1] + mask[:1]) / 2 for picture, mask in pairs], 2)
        tracks = scail.sam3_tracks(shot, frames), scail.sam3_tracks(shot, None)
        return host.output((shot, audio), *made.values(), *tracks, preview=preview)


class CastToWanControl(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidCastToWanControl",
            display_name="Cast To Wan Control",
            category=CATEGORY,
            description="Control video and masks for VACE and Wan Animate.",
            search_aliases=["vace", "wan animate"],
            inputs=[
                io.Combo.Input("model", options=["VACE", "Wan Animate"], tooltip="The Wan node that you connect."),
                *_shot_inputs(),
                io.Int.Input(
                    "face_of",
                    default=0,
                    min=0,
                    max=999,
                    optional=True,
                    tooltip="Wan Animate gives one face's expression to everyone. 0 sends one only for a lone dancer.",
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
    def execute(cls, model: str, face_of: int = 0, **inputs: Any) -> io.NodeOutput:
        host, vace = ComfyHost(), model == "VACE"
        shot, frames = _shot(host, 4 if vace else 9, **inputs)
        wan_control.check_poses(shot)
        ids, count, face, plates = shot.driving.ids, len(frames), None, None
        if len(ids) > 1:
            host.say(f"{model} is not told who is who, so people may swap. SCAIL-2 is, through Cast To Wan.")
        if not vace and (face_of or len(ids) == 1):
            face = batch(wan_control.faces(shot, frames, face_of or ids[0]), count, host)
        if not vace and shot.replace:
            plates = batch(wan_control.plates(shot, frames), count, host)
        control = batch((wan_control.vace_controls if vace else wan_control.skeletons)(shot, frames), count, host)
        masks = batch(wan_control.holes(shot, frames), count, host)
        return host.output(
            control, masks, shot.picture[None] / 255, face, plates, *shot.size, count, preview=control[:1]
        )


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
        host, size = ComfyHost(), Size(width, height).rounded_up(16)
        check_memory(length + 6, size, 6, "Use fewer frames or a smaller size.")
        if (size, wan_length(length)) != ((width, height), length):
            host.say(f"Rounded up to {size} and {wan_length(length)} frames, as Wan needs.")
        rays = wan_camera(for_clip(camera, length, fps, size, host.say), size, host.tick)
        return host.output(rays, *size, wan_length(length))


NODES = [CastToWan, CastToWanControl, CameraToWan]
