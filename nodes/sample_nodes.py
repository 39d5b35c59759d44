"""The Multi-Modal Sampler."""

from typing import Any, get_args

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from einops import rearrange
from torch import Tensor

from ..structvid_core.cast.frame_lists import parse_frames
from ..structvid_core.diffusion.interface import UNBOUND, Binding, Modality
from ..structvid_core.diffusion.sample import Sampling
from ..structvid_core.host import Host
from ..structvid_core.pipeline.condition import ShotSetup
from ..structvid_core.pipeline.take import Take, shoot
from ..structvid_core.weights.model import Model
from .encoders import stock_sampler
from .host import ComfyHost
from .modes import CONNECTED, UNCONNECTED, shown_when
from .plan import Planned, this_node
from .sockets import MODEL, SHOT, TAKE

OWN = " 0 follows the model's own recipe; the node shows the value after a run."
COMPILED = {"auto": None, "on": True, "off": False}
ANY_LENGTH = 10**6  # frames, for checking inputs before the clip is known


def _latent(take: Take, modality: Modality) -> object:
    """A stock LATENT. One that the model does not make is an error only for the node that uses it."""
    if modality in take.setup.spec.modalities:
        return {"samples": take.codes(modality)}
    return ExecutionBlocker(
        f"This model generates no {modality} latent. The Depth/Normal Decoder can estimate the map."
    )


def _noise_mask(latent: dict[str, Tensor] | None) -> Tensor | None:
    """`[F,H,W]`, as Set Latent Noise Mask left it."""
    if latent is None or "noise_mask" not in latent:
        return None
    return rearrange(latent["noise_mask"], "... h w -> (...) h w")


def _frames_to_redo(text: str, count: int, host: Host) -> list[int] | None:
    """An empty field sets no limit. Empty text from another node, such as Check Identities, found nothing to redo."""
    if frames := parse_frames(text, count):
        return frames
    node = this_node()
    if node is None or not node.connected("redo"):
        return None
    host.say("No frames were named to redo, so all are kept.")
    return []


class Sampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidMultiModalSampler",
            display_name="Multi-Modal Sampler",
            category="StructVid/Generate",
            description="Generates the video, and its depth and normals where the model has them, at any length.",
            inputs=[
                MODEL.Input("model", tooltip="The same model as the conditioner's."),
                SHOT.Input("shot", tooltip="From the conditioner."),
                io.Int.Input(
                    "seed", default=0, min=0, max=2**64 - 1, control_after_generate=True, tooltip="Picks the noise."
                ),
                io.Int.Input(
                    "steps",
                    default=0,
                    min=0,
                    max=1000,
                    tooltip="Denoising steps." + OWN,
                    extra_dict=shown_when(sigmas=UNCONNECTED),
                ),
                io.Float.Input(
                    "cfg", default=0, min=0, max=100, step=0.1, tooltip="How firmly it holds to the photo." + OWN
                ),
                io.Boolean.Input(
                    "binding", default=True, tooltip="Keep each character from borrowing another's looks."
                ),
                io.Int.Input(
                    "window",
                    default=0,
                    min=0,
                    max=128,
                    tooltip="Frames that the model sees at once." + OWN,
                    advanced=True,
                ),
                io.Int.Input(
                    "overlap",
                    default=-1,
                    min=-1,
                    max=127,
                    tooltip="Frames that windows share. -1 follows the model.",
                    advanced=True,
                ),
                io.Boolean.Input(
                    "loop", default=False, tooltip="Let windows wrap from the clip's end to its start.", advanced=True
                ),
                io.Float.Input(
                    "denoise",
                    default=1,
                    min=0.01,
                    max=1,
                    step=0.01,
                    tooltip="How far a connected latent is changed.",
                    extra_dict=shown_when(latent=CONNECTED),
                ),
                io.Combo.Input(
                    "speed",
                    options=["exact", "fast"],
                    optional=True,
                    tooltip="Exact is the model's own recipe. Fast approximates it at about a third of the cost.",
                ),
                io.Latent.Input(
                    "latent",
                    optional=True,
                    tooltip="Frames to start from. Where its noise mask is black, they are kept.",
                ),
                io.Sampler.Input("sampler", optional=True, tooltip="One of ComfyUI's samplers, in place of DDIM."),
                io.Sigmas.Input("sigmas", optional=True, tooltip="A noise schedule, in place of the model's own."),
                io.String.Input(
                    "redo",
                    default="",
                    optional=True,
                    tooltip="Frames of the latent to make anew, as in 40-60, counting from 0. The rest are kept.",
                    extra_dict=shown_when(latent=CONNECTED),
                ),
                io.Combo.Input(
                    "compile",
                    options=list(COMPILED),
                    optional=True,
                    advanced=True,
                    tooltip="Compiling takes a minute, and needs an NVIDIA card and Triton. Auto does it once it pays.",
                ),
            ],
            outputs=[
                TAKE.Output("take", tooltip="For the Depth/Normal Decoder, which gives frames with any model."),
                io.Latent.Output("video", tooltip="For VAE Decode, or to redo a part in another sampler."),
                io.Latent.Output("depth", tooltip="From a model with a depth branch."),
                io.Latent.Output("normals", tooltip="From a model with a normal branch."),
            ],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        if node.connected("latent"):
            parse_frames(node.value("redo", "") or "", ANY_LENGTH)

    @classmethod
    def execute(
        cls,
        model: Model,
        shot: ShotSetup,
        seed: int,
        steps: int,
        cfg: float,
        binding: bool,
        window: int,
        overlap: int,
        loop: bool,
        denoise: float,
        speed: str = "exact",
        latent: dict[str, Tensor] | None = None,
        sampler: Any = None,
        sigmas: Tensor | None = None,
        redo: str = "",
        compile: str = "auto",
    ) -> io.NodeOutput:
        host = ComfyHost()
        sampling = Sampling(
            seed=seed,
            steps=steps or None,
            guidance=cfg or None,
            window=window or None,
            overlap=None if overlap < 0 else overlap,
            loop=loop,
            binding=Binding() if binding else UNBOUND,
            denoise=denoise,
            sigmas=None if sigmas is None else tuple(sigmas.tolist()),
            sampler=sampler and stock_sampler(sampler, seed),
            compiled=COMPILED[compile],
        )
        if speed == "fast":
            sampling = sampling.fast(model.spec)
        start = None if latent is None else latent["samples"]
        frames = None if latent is None else _frames_to_redo(redo, len(shot.shot), host)
        take = shoot(model, shot, host, sampling, start, _noise_mask(latent), frames)
        return host.output(take, *(_latent(take, modality) for modality in get_args(Modality)))


NODES = [Sampler]
