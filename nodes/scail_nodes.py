"""The SCAIL-2 Sampler: a clip of any length, a segment at a time, kept on disk as it is made."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakSet

import comfy.samplers
import folder_paths
from comfy_api.latest import io
from comfy_execution.utils import get_executing_context
from server import PromptServer

from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from ..structvid_core.media.limits import FRAMES as MOST_FRAMES
from ..structvid_core.saving import check_output
from ..structvid_core.wan.plan import crowd_warning, summary
from ..structvid_core.wan.render import Rendering, Step, parse_redo, plan_steps
from ..structvid_core.wan.scail import ScailJob
from ..structvid_core.wan.segments import LENGTH, check_length
from ..structvid_core.wan.store import LIMIT, SegmentStore
from .host import ComfyHost
from .memory import check_memory
from .plan import Planned, connected_outputs
from .recipe import recipe_of
from .scail_generator import Sampling, StockGenerator
from .sockets import CAST
from .video import ClipVideo
from .wan_nodes import CATEGORY, SCAIL_SHOT, batch

VIDEO, FRAMES, RESULT_CAST = OUTPUTS = range(3)
STORE = "structvid/segments"  # in the output folder
_LIMIT_VARIABLE = "STRUCTVID_SEGMENTS_GB"
_WORKING_COPIES = 5  # of a segment, as floats


@dataclass
class _Progress:
    """Shows on the node how far a job is, which may take hours."""

    job: ScailJob
    plan: list[Step]
    redos: list[Step]  # the last of `plan`
    node_id: str
    host: ComfyHost
    rendered: int = 0

    def redone(self) -> str:
        frames = sorted({frame for step in self.redos for frame in step.segment.frames})
        if not frames:
            return f"Nothing is redone, since this covers only {self.job.named(range(len(self.job.numbers)))}."
        return f"Redone: {self.job.named(frames)}."

    def announce(self, index: int, is_stored: bool) -> None:
        step = self.plan[index]
        if not is_stored:
            if self.redos and step not in self.redos and not self.rendered:
                self.host.say("No take is stored with this seed and these settings, so it is rendered before the redo.")
            self.rendered += 1
        self.host.tick(index, len(self.plan))
        now = f"Segment {index + 1} of {len(self.plan)}: {self.job.named(step.segment.frames)}."
        PromptServer.instance.send_progress_text("\n".join([*self.host.said, now]), self.node_id)


class _Results:
    """The results that ComfyUI has cached. They are read from the store, which may lose them."""

    def __init__(self) -> None:
        self.cached: WeakSet[Rendering] = WeakSet()
        self._losses = 0

    def losses(self) -> int:
        for rendering in [rendering for rendering in self.cached if not rendering.is_whole()]:
            self.cached.discard(rendering)
            self._losses += 1
        return self._losses


_results = _Results()


@lru_cache(maxsize=1)
def _store_for(prompt_id: str) -> SegmentStore:
    """One for each press of Run, so that one group's segments never push out another's."""
    return SegmentStore(_store_folder(), _store_limit())


def _store_folder() -> Path:
    return Path(folder_paths.get_output_directory(), STORE)


def _store_limit() -> int:
    gigabytes = os.environ.get(_LIMIT_VARIABLE)
    try:
        return round(float(gigabytes) * 1e9) if gigabytes else LIMIT
    except (ValueError, OverflowError) as error:
        raise InputError(f"{_LIMIT_VARIABLE} is {gigabytes!r}. Set it to a number of gigabytes, such as 50.") from error


class ScailSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        sampling = comfy.samplers.KSampler
        return io.Schema(
            node_id="StructVidScailSampler",
            display_name="SCAIL-2 Sampler",
            category=CATEGORY,
            description="Runs SCAIL-2 over a clip of any length. It resumes after a crash, and redoes chosen frames.",
            inputs=[
                io.Model.Input("model", tooltip="A SCAIL-2 model."),
                io.Conditioning.Input("positive", tooltip="A long, detailed description of the finished video."),
                io.Conditioning.Input("negative", tooltip="What to avoid. It has no effect at a cfg of 1."),
                io.Vae.Input("vae", tooltip="The Wan 2.1 VAE."),
                SCAIL_SHOT.Input("shot", tooltip="From Cast To Wan."),
                io.Int.Input(
                    "seed",
                    default=0,
                    min=0,
                    max=2**64 - 1,
                    control_after_generate=io.ControlAfterGenerate.fixed,
                    tooltip="Picks the noise. Keep it fixed to resume or to redo frames: a new one renders all anew.",
                ),
                io.Int.Input("steps", default=40, min=1, max=200, tooltip="40, or 6 with the lightx2v LoRA."),
                io.Float.Input("cfg", default=5, min=1, max=20, step=0.1, tooltip="5, or 1 with the lightx2v LoRA."),
                io.Combo.Input(
                    "sampler_name", options=sampling.SAMPLERS, default="euler", advanced=True, tooltip="As in KSampler."
                ),
                io.Combo.Input(
                    "scheduler", options=sampling.SCHEDULERS, default="simple", advanced=True, tooltip="As in KSampler."
                ),
                io.Int.Input(
                    "segment",
                    default=LENGTH,
                    min=9,
                    max=321,
                    step=4,
                    advanced=True,
                    tooltip=f"Frames made at once, as 4n+1. It was trained on {LENGTH}; fewer need less memory.",
                ),
                io.Float.Input(
                    "pose_strength", default=1, min=0, max=10, step=0.01, advanced=True, tooltip="Of the clip's motion."
                ),
                io.ClipVisionOutput.Input(
                    "clip_vision_output",
                    optional=True,
                    tooltip="One encoded picture for all segments. Connect `clip_vision` in its place.",
                ),
                io.ClipVision.Input(
                    "clip_vision", optional=True, tooltip="CLIP vision H, which is shown each segment's own reference."
                ),
                io.String.Input(
                    "redo",
                    default="",
                    multiline=True,
                    optional=True,
                    placeholder="Frames to redo, as in 40-60",
                    tooltip="Frames to render again with another seed, as in 40-60, 75. The rest stays as it is. "
                    "Each line is one more try on top of the lines above it.",
                ),
                io.Boolean.Input(
                    "hold_colour",
                    default=True,
                    optional=True,
                    advanced=True,
                    tooltip="Undoes colour drift along the clip. Turn it off if your prompt changes the light.",
                ),
            ],
            outputs=[
                io.Video.Output("video", tooltip="As long as the clip, at its rate and with its sound."),
                io.Image.Output("frames", tooltip="The same frames, all in memory. They are made only if connected."),
                CAST.Output(
                    "cast", tooltip="The cast at the result's size and frames, for Check Identities and passes."
                ),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.dynprompt],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        parse_redo(node.value("redo") or "", MOST_FRAMES)
        check_length(int(node.value("segment") or LENGTH))
        check_output(_store_folder(), folder=True)
        _store_limit()

    @classmethod
    def fingerprint_inputs(cls, **_: object) -> tuple[list[int], int]:
        """The node runs again when another output is connected, or a result has left the store."""
        return connected_outputs(OUTPUTS), _results.losses()

    @classmethod
    def execute(
        cls,
        model: Any,
        positive: Any,
        negative: Any,
        vae: Any,
        shot: ScailJob,
        seed: int,
        steps: int,
        cfg: float,
        sampler_name: str,
        scheduler: str,
        segment: int,
        pose_strength: float,
        clip_vision_output: Any = None,
        clip_vision: Any = None,
        redo: str = "",
        hold_colour: bool = True,
    ) -> io.NodeOutput:
        host = ComfyHost()
        job = shot
        node_id = cls.hidden.unique_id
        wanted = connected_outputs(OUTPUTS)
        count = len(job.numbers)
        _check_model(model)
        plan = plan_steps(job, seed, segment, redo)
        check_memory(_WORKING_COPIES * min(segment, count), job.shot.size, 3, "Use a smaller size or segment.")
        if FRAMES in wanted:
            check_memory(count, job.shot.size, 3, "Use the `video` output in place of `frames`, or trim the clip.")

        segments = job.segments(segment)
        host.say(summary(job, segments))
        if warning := crowd_warning(segments, steps, cfg):
            host.say(warning)
        if clip_vision is not None:
            clip_vision_output = None
        if clip_vision_output is not None and job.staging and len(segments) > 1:
            host.say("CLIP vision sees one picture for all segments. Connect its loader to `clip_vision` instead.")

        sources = recipe_of(cls.hidden.dynprompt, node_id, ["model", "vae", "positive", "negative", "clip_vision"])
        sampling = Sampling(steps, cfg, sampler_name, scheduler)
        generator = StockGenerator(
            model, vae, positive, negative, clip_vision, clip_vision_output, pose_strength, sampling, sources
        )
        rendering = Rendering(job, _store_for(get_executing_context().prompt_id), hold_colour)
        progress = _Progress(job, plan, plan[len(segments) :], node_id, host)
        if redo.strip():
            host.say(progress.redone())
        rendering.run(plan, generator, progress.announce)
        _results.cached.add(rendering)
        host.say(f"Segments rendered: {progress.rendered}. Reused from {STORE}: {len(plan) - progress.rendered}.")

        clip = rendering.clip()
        frames = batch(clip.floats(), count, host) if FRAMES in wanted else None
        cast = job.shot.framing.cast(job.shot.driving) if RESULT_CAST in wanted else None
        return host.output(ClipVideo(clip), frames, cast)


def _check_model(model: Any) -> None:
    if not hasattr(model.get_model_object("diffusion_model"), "patch_embedding_mask"):
        raise InputError("This model is not SCAIL-2, so it would ignore who is who. Load a SCAIL-2 checkpoint.")


NODES = [ScailSampler]
