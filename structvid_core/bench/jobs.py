"""The jobs, and the random networks and shots that stand in for real ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import torch
from torch import nn

from ..backbones.structural import Structural, StructuralConfig
from ..backbones.together import Together, TogetherConfig
from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.keypoints import JOINTS
from ..diffusion.denoiser import Denoiser
from ..diffusion.interface import Backbone, Run
from ..diffusion.sample import Sampling
from ..scene.shot import Shot
from ..size import Size

Network = TypeVar("Network", bound=nn.Module)

NARROW = (32, 32, 64, 64)


@dataclass(frozen=True)
class Job:
    model: str
    size: Size
    frames: int
    steps: int
    narrow: bool = False  # small networks, to try the benchmark itself

    @property
    def name(self) -> str:
        return f"{self.model} {self.size}x{self.frames}"

    @property
    def sampling(self) -> Sampling:
        """The original's windows, steps and guidance, with binding on."""
        return Sampling(steps=self.steps, loop=self.model == "camanimate")

    def backbone(self) -> Backbone:
        """On `meta`: shapes with no weights."""
        with torch.device("meta"):
            if self.model == "camanimate":
                return Structural(StructuralConfig(widths=NARROW, layers=1) if self.narrow else StructuralConfig())
            narrow = TogetherConfig(widths=NARROW, heads=(1, 1, 2, 2), layers=1, embedding=64, face_layers=1)
            return Together(narrow if self.narrow else TogetherConfig())

    def shot(self, backbone: Backbone) -> Shot:
        """Two people side by side."""
        width, height = self.size
        halves = torch.arange(width) * 2 // width == torch.arange(2)[:, None, None]
        joints = (torch.rand(1, 2, JOINTS, 3) * 0.2 + 0.4) * torch.tensor([width, height, 1])
        still = Cast.from_masks(halves.expand(1, 2, height, width), 8, joints)
        latents = torch.randn(1, 4, height // 8, width // 8)
        embedding = torch.randn(backbone.config.embedding)
        return Shot(latents, embedding, still, still.at([0] * self.frames), CameraPath.static(self.frames, self.size))

    def window(self, backbone: Backbone) -> int:
        return min(self.frames, backbone.spec.window)

    def prepared_step(
        self, backbone: Backbone, shot: Shot, device: torch.device, dtype: torch.dtype
    ) -> Callable[[], object]:
        """One guided step on the first window, with all that is computed once already done."""
        spec = backbone.spec
        window = self.sampling.windows(self.frames, spec)[0]
        level = self.sampling.schedule(spec)[0].level
        z = torch.randn(1, 1, self.frames, *shot.latents.shape[1:], device=device)
        run = Run(device, dtype, self.sampling.binding, window=len(window.frames))
        denoiser = Denoiser(backbone, [shot], run, spec.guidance)
        denoiser.control(window, only_one=True)
        return partial(denoiser.velocity, z, level, [window])


FULL = (
    Job("camanimate", Size(512, 896), 24, 30),
    Job("camanimate", Size(512, 896), 48, 30),
    Job("camanimate", Size(512, 896), 240, 2),
    Job("stableanimator", Size(512, 512), 48, 25),
    Job("stableanimator", Size(576, 1024), 16, 25),
)
SMALL = (Job("camanimate", Size(128, 192), 8, 1), Job("stableanimator", Size(128, 192), 8, 1))
JOBS = {
    "full": FULL,
    "small": SMALL,
    "tiny": tuple(replace(j, size=Size(64, 64), frames=2, narrow=True) for j in SMALL),
}


def randomised(network: Network, dtype: torch.dtype) -> Network:
    """Weights on the CPU for a network on `meta`, small enough that nothing overflows."""
    network = network.to(dtype).to_empty(device="cpu").requires_grad_(False).eval()
    pool = torch.randn(max(tensor.numel() for tensor in network.state_dict().values())).to(dtype)
    for tensor in (*network.parameters(), *network.buffers()):
        if tensor.is_floating_point():
            torch.mul(pool[: tensor.numel()].view_as(tensor), 0.5 * tensor[0].numel() ** -0.5, out=tensor)
        else:
            tensor.zero_()
    return network
