"""Noise levels. Both papers' models predict v, so one kind of level and one step serve both."""

import math
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from .interface import Level

TIMESTEPS = 1000
KARRAS = (700.0, 0.002)  # SVD's highest and lowest ratio of noise to signal


class Step(NamedTuple):
    """Predict at `level`, then move to the mix of signal and noise in `landing`. Both have a batch of one."""

    level: Level
    landing: Level


@cache
def signal_power(kind: str) -> Tensor:
    """Alpha-bar `[1000]` of Stable Diffusion's betas, rescaled so that the last timestep is pure noise."""
    power = 2 if kind == "scaled_linear" else 1
    betas = torch.linspace(0.00085 ** (1 / power), 0.012 ** (1 / power), TIMESTEPS, dtype=torch.float64) ** power
    alpha = (1 - betas).cumprod(0).sqrt()
    return ((alpha - alpha[-1]) * alpha[0] / (alpha[0] - alpha[-1])) ** 2


def at_timesteps(kind: str, timesteps: Tensor) -> Level:
    """A timestep below 0 is free of noise."""
    power = torch.where(timesteps < 0, 1.0, signal_power(kind)[timesteps.clamp(min=0)])
    return Level(power.sqrt().float(), (1 - power).sqrt().float(), timesteps.float())


def at_ratios(kind: str, ratios: Tensor) -> Level:
    """The levels whose `sigma / alpha` are `ratios`, which k-diffusion and ComfyUI call sigmas."""
    ratios = ratios.cpu().double()  # in this order, since MPS has no float64
    alpha = (1 + ratios**2).rsqrt()
    time = ratios.log() / 4 if kind == "karras" else _nearest_timesteps(kind, alpha**2)
    return Level(alpha.float(), (ratios * alpha).float(), time.float())


def _nearest_timesteps(kind: str, powers: Tensor) -> Tensor:
    return (signal_power(kind) - powers[:, None]).abs().argmin(-1)


def sampling_steps(kind: str, count: int) -> list[Step]:
    if kind == "karras":
        highest, lowest = KARRAS
        ratios = torch.linspace(highest ** (1 / 7), lowest ** (1 / 7), count, dtype=torch.float64) ** 7
        return steps_through(kind, torch.cat([ratios, ratios.new_zeros(1)]))
    passed = torch.arange(count, dtype=torch.float64) * TIMESTEPS / count
    times = (TIMESTEPS - passed).round().long() - 1
    # As in diffusers' DDIM, a step lands a fixed stride lower, which is not always the next listed timestep.
    stride = TIMESTEPS // count
    return [Step(at_timesteps(kind, time), at_timesteps(kind, time - stride)) for time in times.split(1)]


def steps_through(kind: str, ratios: Tensor) -> list[Step]:
    levels = [at_ratios(kind, ratio) for ratio in ratios.split(1)]
    return [Step(level, landing) for level, landing in pairwise(levels)]


def training_levels(kind: str, quantiles: Tensor) -> Level:
    """The levels at `quantiles` `[B]`, in 0..1, of those that a model trains on. Higher is noisier."""
    if kind == "karras":  # SVD's log-normal
        normal = math.sqrt(2) * torch.erfinv(2 * quantiles.double().clamp(1e-6, 1 - 1e-6) - 1)
        return at_ratios(kind, (0.7 + 1.6 * normal).exp())
    return at_timesteps(kind, (quantiles * TIMESTEPS).long().clamp(max=TIMESTEPS - 1))
