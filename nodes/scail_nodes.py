"""The SCAIL-2 Sampler: ComfyUI's own conditioning, sampler and decoder, run a segment at a time."""

from fractions import Fraction
from typing import Any

import comfy.samplers
from comfy_api.latest import Input, InputImpl, Types, io
from torch import Tensor

import nodes as stock

from ..structvid_core.errors import InputError
from ..structvid_core.pipeline.passes import stacked
from ..structvid_core.wan.scail import ANCHOR, SEGMENT, chained, segment_starts
from ..structvid_core.wan.shot import WanShot
from .host import ComfyHost
from .memory import check_memory
from .wan_nodes import CATEGORY, SCAIL_SHOT, scail_inputs


class ScailSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        sampling = comfy.samplers.KSampler
        return io.Schema(
            node_id="StructVidScailSampler",
            display_name="SCAIL-2 Sampler",
            category=CATEGORY,
            description="Runs SCAIL-2 over a clip of any length, with each dancer in one colour throughout.",
            inputs=[
                io.Model.Input("model", tooltip="A SCAIL-2 model."),
                io.Conditioning.Input("positive", tooltip="A description of the finished video."),
                io.Conditioning.Input("negative", tooltip="What to avoid. It has no effect at a cfg of 1."),
                io.Vae.Input("vae", tooltip="The Wan 2.1 VAE."),
                SCAIL_SHOT.Input("shot", tooltip="From Cast To Wan."),
                io.Int.Input(
                    "seed", default=0, min=0, max=2**64 - 1, control_after_generate=True, tooltip="Picks the noise."
                ),
                io.Int.Input("steps", default=40, min=1, max=200, tooltip="40, or 6 with the lightx2v LoRA."),
                io.Float.Input("cfg", default=5, min=1, max=20, step=0.1, tooltip="5, or 1 with the lightx2v LoRA."),
                io.Combo.Input("sampler_name", options=sampling.SAMPLERS, default="euler", tooltip="As in KSampler."),
                io.Combo.Input("scheduler", options=sampling.SCHEDULERS, default="simple", tooltip="As in KSampler."),
                io.Int.Input(
                    "segment",
                    default=SEGMENT,
                    min=9,
                    max=321,
                    step=4,
                    tooltip=f"Frames made at once, as 4n+1. It was trained on {SEGMENT}; fewer need less memory.",
                ),
                io.Float.Input("pose_strength", default=1, min=0, max=10, step=0.01, tooltip="Of the driving clip."),
                io.ClipVisionOutput.Input("clip_vision_output", optional=True, tooltip="The photo, not cropped."),
            ],
            outputs=[
                io.Video.Output("video", tooltip="As long as the driving clip, at its rate and with its sound."),
                io.Image.Output("frames", tooltip="The same frames."),
            ],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        shot: tuple[WanShot, Input.Audio | None],
        seed: int,
        steps: int,
        cfg: float,
        sampler_name: str,
        scheduler: str,
        segment: int,
        **conditioning: Any,
    ) -> io.NodeOutput:
        host, (scene, audio) = ComfyHost(), shot
        if not hasattr(model.get_model_object("diffusion_model"), "patch_embedding_mask"):
            raise InputError("This model is not SCAIL-2, so it would ignore who is who. Load a SCAIL-2 checkpoint.")
        count = len(scene.driving)
        host.say(f"{count} frames in {len(segment_starts(count, segment))} segments.")
        check_memory(count + 4 * min(segment, count), scene.size, 3, "Trim the clip, or use a smaller size.")

        def render(frames: list[int], anchor: Tensor | None) -> Tensor:
            positive, negative, latent, _ = (
                stock.NODE_CLASS_MAPPINGS["WanSCAILToVideo"]
                .execute(
                    **conditioning,
                    **scail_inputs(scene, frames, host),
                    batch_size=1,
                    pose_start=0.0,
                    pose_end=1.0,
                    video_frame_offset=0,
                    previous_frame_count=ANCHOR,
                    previous_frames=anchor,
                )
                .args
            )
            (made,) = stock.common_ksampler(
                model, seed, steps, cfg, sampler_name, scheduler, positive, negative, latent
            )
            return stock.VAEDecode().decode(conditioning["vae"], made)[0]

        frames = stacked(chained(count, render, segment), count)
        parts = Types.VideoComponents(frames, Fraction(scene.driving.fps).limit_denominator(10010), audio)
        return host.output(InputImpl.VideoFromComponents(parts), frames)


NODES = [ScailSampler]
