"""The seam between the sampler or trainer and a model's networks.

Shapes: `B` batch, `M` modalities, `F` frames, `N` people, `C` channels, `H W` pixels, `h w` latent cells.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from ..scene.shot import Shot
from ..size import Size

Modality = Literal["rgb", "depth", "normal"]

DECODED_PIXELS = 2**20  # per call of the VAE: two frames of 512x896
SVD_FRAMES = 4  # per call of its temporal decoder, whose result depends on the frames it sees together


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
    skeleton: str = "camanimate"  # a key of draw.skeleton.STYLES
    depth_map: Literal["grey"] = "grey"  # see scene/maps.py
    base: Literal["sd", "svd"] = "sd"  # whose VAE and image encoder it takes, and how the reference is prepared
    faces: bool = False  # whether it reads an ArcFace vector for each person

    @property
    def reference_scale(self) -> float:
        """`latent_scale` for the reference, which SVD takes just as the codec gives it."""
        return 1.0 if self.base == "svd" else self.latent_scale

    def frames_per_decode(self, size: Size) -> int:
        """How many frames its VAE is given at once."""
        return SVD_FRAMES if self.base == "svd" else max(1, DECODED_PIXELS // (size.width * size.height))


@dataclass(frozen=True)
class Level:
    """A noise level per batch item, each `[B]`: `z = alpha * x + sigma * noise`, with `alpha² + sigma² = 1`."""

    alpha: Tensor
    sigma: Tensor
    time: Tensor  # what the network is told

    def times(self, batch: int, passes: int) -> Tensor:
        """`time` for each item of a batch that holds several passes, one after the other."""
        return self.time.expand(batch).repeat(passes)

    def weights(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """`alpha` and `sigma` on the device of `like`, `[B,...]`, and shaped to multiply it."""
        shape = (-1,) + (1,) * (like.ndim - 1)
        return self.alpha.to(like.device).view(shape), self.sigma.to(like.device).view(shape)


@dataclass(frozen=True)
class Binding:
    """How people are kept from reading each other. docs/measurements.md has the evidence for the defaults."""

    strength: float = 12.0  # 0 turns it off
    grow: int = 1  # latent cells by which masks spread into the background
    faces: bool = True  # bind face tokens, in a model that has them
    moved: bool = True  # redraw StableAnimator's reference latent with people where they now stand


UNBOUND = Binding(strength=0.0)


class Tags(NamedTuple):
    """The channels that binding appends to each token's query and key, each `[B,F,L,N]`. See nn/binding.py."""

    query: Tensor
    key: Tensor


@dataclass(frozen=True)
class Run:
    """Where and how to compute. Weights cannot tell, because a host may keep them elsewhere."""

    device: torch.device
    dtype: torch.dtype = torch.float32
    binding: Binding = UNBOUND
    recompute: bool = False  # gradient checkpointing
    window: int | None = None  # the most frames that a pass is given, if that is fewer than the shot has


@dataclass(frozen=True, eq=False)
class Control:
    """What a backbone is told about the frames of one window."""

    features: Tensor  # [B, M or 1, F, h, w, C], added to the UNet's first activations
    tags: tuple[Tags, ...] = ()  # for each level of the UNet; none if nobody is kept apart
    reference: Tensor | None = None  # [B, F, C, h, w], where each frame has a reference of its own

    @property
    def nbytes(self) -> int:
        tensors = [self.features, self.reference, *chain.from_iterable(self.tags)]
        return sum(tensor.nbytes for tensor in tensors if tensor is not None)

    def to(self, device: torch.device | str) -> "Control":
        tags = tuple(Tags(query.to(device), key.to(device)) for query, key in self.tags)
        reference = None if self.reference is None else self.reference.to(device)
        return Control(self.features.to(device), tags, reference)


class Backbone(nn.Module, ABC):
    """One paper's networks. Shots of a batch share a size and a frame count.

    `blank` asks for the unconditional pass, for guidance and for training's dropout; each backbone decides what that
    drops. What `remember` returns is read only by `velocities`.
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
    def control(self, shots: Sequence[Shot], frames: Sequence[int], run: Run) -> Control:
        """What stays the same over all steps of one window, for both guidance passes."""

    @abstractmethod
    def velocities(self, z: Tensor, level: Level, memories: Sequence[Any], control: Control) -> list[Tensor]:
        """`v = alpha * noise - sigma * x`, from and as `[B,M,F,C,h,w]`: a pass for each memory, all in one batch."""

    def velocity(self, z: Tensor, level: Level, memory: Any, control: Control) -> Tensor:
        """A single pass."""
        return self.velocities(z, level, [memory], control)[0]
