"""Restore Frame Rate: ComfyUI's own interpolation, in a workflow that also runs without its model."""

from dataclasses import replace

import folder_paths
from comfy_api.latest import Input, io
from torch import Tensor

import nodes as stock

from ..structvid_core.cast.cast import Cast
from ..structvid_core.media.clip import Clip
from ..structvid_core.pipeline.full_rate import Interpolate, at_full_rate, thinning
from ..structvid_core.scene.result import laid_on
from .host import ComfyHost
from .sockets import CAST
from .video import ClipVideo, sound_from

FOLDER = "frame_interpolation"
ANY = "any installed"
SUGGESTED = (
    "https://huggingface.co/Comfy-Org/frame_interpolation/resolve/main/frame_interpolation/film_net_fp16.safetensors"
)


class RestoreFrameRate(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidRestoreFrameRate",
            display_name="Restore Frame Rate",
            category="StructVid/Passes",
            description="Makes the video, with the frames that the model skipped filled in by ComfyUI's interpolation.",
            search_aliases=["interpolate", "rife", "film"],
            inputs=[
                io.Image.Input("frames", tooltip="The result's frames."),
                CAST.Input("cast", tooltip="From the conditioner. It knows which frames of the clip were used."),
                io.Combo.Input(
                    "model",
                    options=[ANY, *folder_paths.get_filename_list(FOLDER)],
                    advanced=True,
                    tooltip=f"A FILM or RIFE model in models/{FOLDER}. With none, the video keeps the model's rate.",
                ),
                io.Audio.Input("audio", optional=True, tooltip="From the conditioner."),
            ],
            outputs=[io.Video.Output("video", tooltip="The result with its sound, as long as the clip.")],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: object) -> list[str]:
        """Installing a model has to run the node again."""
        return folder_paths.get_filename_list(FOLDER)

    @classmethod
    def execute(cls, frames: Tensor, cast: Cast, model: str, audio: Input.Audio | None = None) -> io.NodeOutput:
        host = ComfyHost()
        cast = laid_on(cast, Clip.from_images(frames), host.say, has_rate=False)
        clip = Clip.from_images(frames, cast.fps)
        files = folder_paths.get_filename_list(FOLDER) if model == ANY else [model]
        if thinning(cast) == 1:
            host.say(f"The result has the clip's {cast.fps:.3g} frames a second already.")
        elif files:
            clip = at_full_rate(frames, cast, _interpolator(files[0]), host)
            host.say(f"Brought from {cast.fps:.3g} to {clip.fps:.3g} frames a second with {files[0]}.")
        else:
            host.say(
                f"The video stays at {cast.fps:.3g} frames a second, of the clip's {cast.origin.fps:.3g}, because no "
                f"interpolation model is installed. Put {SUGGESTED} in models/{FOLDER}, and run again."
            )
        return host.output(ClipVideo(replace(clip, sound=sound_from(audio))))


def _interpolator(file: str) -> Interpolate:
    (model,) = stock.NODE_CLASS_MAPPINGS["FrameInterpolationModelLoader"].execute(file).args
    return lambda frames, factor: stock.NODE_CLASS_MAPPINGS["FrameInterpolate"].execute(model, frames, factor).args[0]


NODES = [RestoreFrameRate]
