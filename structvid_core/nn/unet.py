"""The UNet skeleton that the reference net, the denoiser and SVD share. They differ only in their layers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ..diffusion.interface import Tags
from .layers import TimeEmbedding, Vector, planar, sinusoid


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
    """All that one pass tells its layers."""

    time: Tensor  # [B, T]
    remembered: Mapping[nn.Module, Any]  # by attention layer
    tags: Sequence[Tags] = ()  # for each level, or none
    bank: dict[nn.Module, Tensor] | None = None  # where the reference net leaves its tokens
    recompute: bool = False  # gradient checkpointing


class Block(nn.Module):
    """One level's layers, under the names that the published checkpoints use."""

    def __init__(self, plan: Plan, level: int, inputs: Sequence[int], kind: str) -> None:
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

    def layer(self, index: int, x: Tensor, context: Context) -> Tensor:
        if context.recompute and context.bank is None:
            return checkpoint(self._layer, index, x, context, use_reentrant=False)
        return self._layer(index, x, context)

    def _layer(self, index: int, x: Tensor, context: Context) -> Tensor:
        x = self.resnets[index](x, context.time)
        if index < len(self.attentions):
            attention: Any = self.attentions[index]
            if context.bank is not None:
                context.bank[attention] = attention.bank(x)
            if attention in context.remembered:  # The reference net's last one has nothing left to do.
                x = attention(x, context.remembered[attention], context.tags[self.level] if context.tags else None)
        if index < len(self.motion_modules):
            x = self.motion_modules[index](x)
        return x

    def through(self, x: Tensor, context: Context, skips: list[Tensor]) -> Tensor:
        for index in range(len(self.resnets)):
            x = self.layer(index, x, context)
            skips.append(x)
        return planar(self.downsampler, x) if hasattr(self, "downsampler") else x

    def up(self, x: Tensor, context: Context, skips: list[Tensor]) -> Tensor:
        for index in range(len(self.resnets)):
            x = self.layer(index, torch.cat([x, skips.pop()], -1), context)
        return x

    def enlarge(self, x: Tensor, size: Sequence[int]) -> Tensor:
        return planar(lambda planes: self.upsampler(functional.interpolate(planes, size)), x)


def _down_block(plan: Plan, level: int) -> Block:
    inputs = [plan.widths[max(level - 1, 0)]] + [plan.widths[level]] * (plan.layers - 1)
    return Block(plan, level, inputs, "down")


def _up_block(plan: Plan, level: int) -> Block:
    widths = plan.widths
    below = [widths[min(level + 1, len(widths) - 1)]] + [widths[level]] * plan.layers
    skips = [widths[level]] * plan.layers + [widths[max(level - 1, 0)]]
    return Block(plan, level, [a + b for a, b in zip(below, skips, strict=True)], "up")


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

    def enter(self, z: Tensor, control: Tensor | None, context: Context, skips: list[Tensor]) -> Tensor:
        x = planar(self.conv_in, z)
        skips.append(x if control is None else x + control)
        return self.down.through(skips[0], context, skips)

    def leave(self, x: Tensor, context: Context, skips: list[Tensor]) -> Tensor:
        x = self.up.up(x, context, skips)
        return planar(self.conv_out, functional.silu(planar(self.conv_norm_out, x)))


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

    def attentions(self) -> list[tuple[str, int, Any]]:
        """The name, level and layer of each attention."""
        blocks = [(name, block) for name, block in self.named_modules() if isinstance(block, Block)]
        return [
            (f"{name}.{index}", block.level, layer)
            for name, block in blocks
            for index, layer in enumerate(block.attentions)
        ]

    def embed_time(self, time: Tensor, like: Tensor, extra: Tensor | float = 0) -> Tensor:
        return functional.silu(self.time_embedding(sinusoid(time.to(like.device), self.width).to(like.dtype)) + extra)

    def trunk(self, z: Tensor, control: Tensor | None, context: Context) -> tuple[Tensor, list[list[Tensor]]]:
        """What the last up blocks start from, and each pathway's skips. `z` and `control` are `[B,M,F,h,w,C]`."""
        own: list[list[Tensor]] = [[] for _ in self.pathways]
        rgb, *others = (
            pathway.enter(z[:, index], None if control is None else control[:, index], context, own[index])
            for index, pathway in enumerate(self.pathways.values())
        )
        x = rgb
        for gate, other in zip(self.gates.values(), others, strict=True):
            x = x + gate(rgb) * (other - rgb)
        skips: list[Tensor] = []
        for block in self.down_blocks.values():
            skips.append(x)
            x = block.through(x, context, skips)
        x = self.mid_block.through(x, context, [])
        for block in self.up_blocks.values():
            x = block.up(x, context, skips)
            x = block.enlarge(x, (skips or own[0])[-1].shape[2:4])
        return x, own

    def forward(self, z: Tensor, control: Tensor | None, context: Context) -> Tensor:
        x, own = self.trunk(z, control, context)
        pathways = zip(self.pathways.values(), own, strict=True)
        return torch.stack([pathway.leave(x, context, skips) for pathway, skips in pathways], 1)
