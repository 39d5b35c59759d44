"""The seam between the sampler or trainer and a model's networks.

Shapes: `B` batch, `M` modalities, `F` frames, `N` people, `C` channels, `H W` pixels, `h w` latent cells.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from ..scene.shot import Shot

Modality = Literal["rgb", "depth", "normal"]


@dataclass(frozen=True)
class Spec:
    """What a model was trained on and how it is sampled. The defaults are CamAnimate's."""

    modalities: tuple[Modality, ...] = ("rgb",)
    slots: int = 0  # how many people its trained identity parts tell apart; 0 without them
    camera: bool = True  # whether it follows a camera path
    cell: int = 8  # pixels along a latent cell
    pixels: int = 512 * 896  # the frame area it was trained at
    fps: float | None = 8.0  # the rate it was trained at, if it has one
    window: int = 24
    overlap: int = 4
    tiling: Literal["even", "anchored"] = "even"  # see diffusion/windows.py
    steps: int = 30
    guidance: float = 3.5
    train_levels: Literal["scaled_linear", "linear", "karras"] = "scaled_linear"
    sample_levels: Literal["scaled_linear", "linear", "karras"] = "linear"
    latent_scale: float = 0.18215  # generated latents are the codec's times this
    skeleton: str = "camanimate"  # a key of scene.skeleton.STYLES
    depth_map: Literal["grey"] = "grey"  # see scene/maps.py
    base: Literal["sd", "svd"] = "sd"  # whose VAE and image encoder it takes, and how the reference is prepared
    faces: bool = False  # whether it reads an ArcFace vector for each person

    @property
    def reference_scale(self) -> float:
        """`latent_scale` for the reference, which SVD takes just as the codec gives it."""
        return 1.0 if self.base == "svd" else self.latent_scale


@dataclass(frozen=True)
class Level:
    """A noise level per batch item, each `[B]`: `z = alpha * x + sigma * noise`, with `alpha² + sigma² = 1`."""

    alpha: Tensor
    sigma: Tensor
    time: Tensor  # what the network is told


@dataclass(frozen=True)
class Binding:
    """Where people are kept from reading each other. A strength of 0 turns it off."""

    strength: float = 12.0
    frame: bool = True  # a frame's own keys, besides the reference's
    temporal: bool = False  # attention across frames
    reference: bool = False  # inside the reference UNet
    grow: int = 1  # latent cells by which masks spread into the background; docs/rehearsal.md has the evidence
    faces: bool = True  # face tokens, in a model that has them
    moved: bool = True  # StableAnimator's reference latent is redrawn with people where they now stand


UNBOUND = Binding(strength=0.0)


@dataclass(frozen=True)
class Run:
    """Where and how to compute. Weights cannot tell, because a host may keep them elsewhere."""

    device: torch.device
    dtype: torch.dtype = torch.float32
    binding: Binding = UNBOUND
    recompute: bool = False  # gradient checkpointing


class Backbone(nn.Module, ABC):
    """One paper's networks. Shots of a batch share a size and a frame count.

    `blank` asks for the unconditional pass, for guidance and for training's dropout; each backbone decides what that
    drops. What `remember` and `control` return is read only by `velocity`.
    """

    once: tuple[str, ...] = ()  # the child networks that only `remember` runs
    spec: Spec
    config: Any  # a frozen dataclass with a `spec` field: `type(self)(self.config)` builds these networks anew

    def stepping(self) -> list[nn.Module]:
        """The networks that have to stay loaded while sampling."""
        return [part for name, part in self.named_children() if name not in self.once]

    @abstractmethod
    def remember(self, shots: Sequence[Shot], run: Run, *, blank: bool = False) -> Any:
        """What stays the same over all windows and steps."""

    @abstractmethod
    def control(self, shots: Sequence[Shot], frames: Sequence[int], run: Run) -> dict[str, Tensor]:
        """What stays the same over all steps of one window, for both guidance passes."""

    @abstractmethod
    def velocity(self, z: Tensor, level: Level, memory: Any, control: dict[str, Tensor]) -> Tensor:
        """`v = alpha * noise - sigma * x`, from and as `[B,M,F,C,h,w]`."""
