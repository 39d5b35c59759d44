"""The UNet skeleton that the reference net, the denoiser and SVD share. They differ only in their layers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ..diffusion.interface import Tags
from .folded import enlarged_conv, norm_silu
from .layers import TimeEmbedding, Vector, in_one_batch, planar, sinusoid


@dataclass(frozen=True)
class Plan:
    """The shape of a UNet, and how to make its layers. Each maker is also told its level."""

    widths: Sequence[int]
    attends: Sequence[bool]  # per level; the middle block always does
    layers: int  # resnets per level on the way down
    groups: int
    inputs: int
    outputs: int  # 0 for a net with no exit
    resnet: Callable[[int, int, bool], nn.Module]  # inputs, level, whether on the way up
    attention: Callable[[int], nn.Module]
    motion: Callable[[int], nn.Module] | None = None
    branches: Sequence[str] = ()  # modalities besides RGB


@dataclass(frozen=True)
class Context:
    """All that the layers are told. The batch holds one pass after another, and only attention tells them apart."""

    time: Tensor  # [B, T]
    remembered: Sequence[Mapping[nn.Module, Any]]  # for each pass, by attention layer
    tags: Sequence[Tags] = ()  # for each level, or none
    positions: Sequence[Tensor] = ()  # for each level's motion modules, `[F,1,C]`
    bank: dict[nn.Module, Tensor] | None = None  # where the reference net leaves its tokens
    recompute: bool = False  # gradient checkpointing

    def call(self, layer: nn.Module, *inputs: Any) -> Tensor:
        return checkpoint(layer, *inputs, use_reentrant=False) if self.recompute else layer(*inputs)


class Block(nn.Module):
    """One level's layers, under the names that the published checkpoints use."""

    def __init__(self, plan: Plan, level: int, inputs: Sequence[int], kind: Literal["down", "mid", "up"]) -> None:
        super().__init__()
        self.level = level
        width = plan.widths[level]
        count = 1 if kind == "mid" else len(inputs)
        attends = kind == "mid" or plan.attends[level]
        self.resnets = nn.ModuleList(plan.resnet(channels, level, kind == "up") for channels in inputs)
        self.attentions = nn.ModuleList(plan.attention(level) for _ in range(count if attends else 0))
        self.motion_modules = nn.ModuleList([plan.motion(level) for _ in range(count)] if plan.motion else [])
        if kind == "down" and level < len(plan.widths) - 1:
            self.downsampler = nn.Conv2d(width, width, 3, stride=2, padding=1)
        if kind == "up" and level > 0:
            self.upsampler = nn.Conv2d(width, width, 3, padding=1)

    def descend(self, x: Tensor, context: Context, skips: list[Tensor]) -> Tensor:
        """Appends each layer's result to `skips`."""
        for index, resnet in enumerate(self.resnets):
            x = context.call(resnet, x, context.time)
            x = self._attend(index, x, context)
            x = self._move(index, x, context)
            skips.append(x)
        return planar(self.downsampler, x) if hasattr(self, "downsampler") else x

    def ascend(self, x: Tensor, context: Context, skips: list[Tensor]) -> Tensor:
        """Takes each layer's skip from the end of `skips`."""
        for index, resnet in enumerate(self.resnets):
            x = torch.cat([x, skips.pop()], -1)
            x = context.call(resnet, x, context.time)
            x = self._attend(index, x, context)
            x = self._move(index, x, context)
        return x

    def _attend(self, index: int, x: Tensor, context: Context) -> Tensor:
        if index >= len(self.attentions):
            return x
        attention: Any = self.attentions[index]
        if context.bank is not None:
            context.bank[attention] = attention.bank(x)
        if attention not in context.remembered[0]:  # The reference net's last one has nothing left to do.
            return x
        tags = context.tags[self.level] if context.tags else None
        passes = zip(x.chunk(len(context.remembered)), context.remembered, strict=True)
        return in_one_batch([context.call(attention, part, remembered[attention], tags) for part, remembered in passes])

    def _move(self, index: int, x: Tensor, context: Context) -> Tensor:
        if index >= len(self.motion_modules):
            return x
        return context.call(self.motion_modules[index], x, context.positions[self.level])


def _down_block(plan: Plan, level: int) -> Block:
    inputs = [plan.widths[max(level - 1, 0)]] + [plan.widths[level]] * (plan.layers - 1)
    return Block(plan, level, inputs, "down")


def _up_block(plan: Plan, level: int) -> Block:
    width = plan.widths[level]
    deeper = plan.widths[min(level + 1, len(plan.widths) - 1)]
    shallower = plan.widths[max(level - 1, 0)]
    mains = [deeper] + [width] * plan.layers
    skips = [width] * plan.layers + [shallower]
    return Block(plan, level, [main + skip for main, skip in zip(mains, skips, strict=True)], "up")


class Pathway(nn.Module):
    """One modality's way in and out: the first down block and the last up block."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.conv_in = nn.Conv2d(plan.inputs, plan.widths[0], 3, padding=1)
        self.down = _down_block(plan, 0)
        self.up = _up_block(plan, 0)
        if plan.outputs:
            self.conv_norm_out = nn.GroupNorm(plan.groups, plan.widths[0])
            self.conv_out = nn.Conv2d(plan.widths[0], plan.outputs, 3, padding=1)

    def enter(self, z: Tensor, control: Tensor, context: Context, skips: list[Tensor]) -> Tensor:
        x = planar(self.conv_in, z) + control
        skips.append(x)
        return self.down.descend(x, context, skips)

    def leave(self, x: Tensor, context: Context, skips: list[Tensor]) -> Tensor:
        x = self.up.ascend(x, context, skips)
        return planar(self.conv_out, norm_silu(self.conv_norm_out, x))


class Attention(NamedTuple):
    name: str
    level: int
    layer: Any


class UNet(nn.Module):
    """Pathways around a shared trunk. `down_blocks` and `up_blocks` are keyed by level, from 1."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.width = plan.widths[0]
        levels = range(1, len(plan.widths))
        self.time_embedding = TimeEmbedding(self.width, 4 * self.width, 4 * self.width)
        self.pathways: Any = nn.ModuleDict({name: Pathway(plan) for name in ("rgb", *plan.branches)})
        # Departure: the paper names no merge. Gates that start at zero leave RGB as it was.
        self.gates = nn.ModuleDict({name: Vector(self.width) for name in plan.branches})
        self.down_blocks: Any = nn.ModuleDict({str(level): _down_block(plan, level) for level in levels})
        self.mid_block = Block(plan, levels[-1], [plan.widths[-1]] * 2, "mid")
        self.up_blocks: Any = nn.ModuleDict({str(level): _up_block(plan, level) for level in reversed(levels)})

    def attentions(self) -> list[Attention]:
        blocks = [(name, block) for name, block in self.named_modules() if isinstance(block, Block)]
        return [
            Attention(f"{name}.{index}", block.level, layer)
            for name, block in blocks
            for index, layer in enumerate(block.attentions)
        ]

    def embed_time(self, time: Tensor, like: Tensor, extra: Tensor | float = 0) -> Tensor:
        waves = sinusoid(time.to(like.device), self.width).to(like.dtype)
        return functional.silu(self.time_embedding(waves) + extra)

    def trunk(self, z: Tensor, control: Tensor, context: Context) -> tuple[Tensor, list[list[Tensor]]]:
        """What the last up blocks start from, and each pathway's skips. `z` and `control` are `[B,M,F,h,w,C]`."""
        own: list[list[Tensor]] = [[] for _ in self.pathways]
        x = self._enter(z, control, context, own)
        skips: list[Tensor] = []
        for block in self.down_blocks.values():
            skips.append(x)
            x = block.descend(x, context, skips)
        x = self.mid_block.descend(x, context, [])
        for block in self.up_blocks.values():
            x = block.ascend(x, context, skips)
            next_skip = skips[-1] if skips else own[0][-1]
            x = enlarged_conv(block.upsampler, x, *next_skip.shape[2:4])
        return x, own

    def _enter(self, z: Tensor, control: Tensor, context: Context, skips: list[list[Tensor]]) -> Tensor:
        """Each modality through its own pathway, and merged."""
        rgb, *others = (
            pathway.enter(z[:, index], control[:, index], context, skips[index])
            for index, pathway in enumerate(self.pathways.values())
        )
        x = rgb
        for gate, other in zip(self.gates.values(), others, strict=True):
            x = x + gate(rgb) * (other - rgb)
        return x

    def forward(self, z: Tensor, control: Tensor, context: Context) -> Tensor:
        x, own = self.trunk(z, control, context)
        pathways = zip(self.pathways.values(), own, strict=True)
        return torch.stack([pathway.leave(x, context, skips) for pathway, skips in pathways], 1)
