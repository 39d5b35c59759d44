"""Ways to walk from noise to a clip. Each sees only `predict(z, level)`, which gives v."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .interface import Level
from .schedule import Step, at_ratios

Predict = Callable[[Tensor, Level], Tensor]
# A sampler of k-diffusion's kind, as ComfyUI's are: it takes `denoise(x, sigma)`, `x` and the sigmas.
Foreign = Callable[[Callable[[Tensor, Tensor], Tensor], Tensor, Tensor], Tensor]

PURE_NOISE = 4500.0  # stands in for the infinite sigma of a timestep that has no signal
TRACE = 0.05  # a last sigma up to this counts as no noise


def noised(clean: Tensor, noise: Tensor, level: Level) -> Tensor:
    return level.alpha.item() * clean + level.sigma.item() * noise


def clean_from(z: Tensor, v: Tensor, level: Level) -> Tensor:
    return level.alpha.item() * z - level.sigma.item() * v


def noise_from(z: Tensor, v: Tensor, level: Level) -> Tensor:
    return level.alpha.item() * v + level.sigma.item() * z


def velocity_to(clean: Tensor, z: Tensor, level: Level) -> Tensor:
    """The v for which `clean_from` gives `clean`."""
    alpha, sigma = level.weights(z)
    return (alpha * z - clean) / sigma


class _Estimate(NamedTuple):
    clean: Tensor
    level: Level  # at which it was made


def ddim(predict: Predict, z: Tensor, steps: Sequence[Step], *, multistep: bool = False) -> Tensor:
    """Deterministic DDIM, which is also SVD's Euler step. With `multistep` it is DPM-Solver++(2M)."""
    previous = None
    for step in steps:
        v = predict(z, step.level)
        clean = clean_from(z, v, step.level)
        z = noised(clean, noise_from(z, v, step.level), step.landing)
        if previous is not None and step.landing.sigma > 0:
            z += _second_order_weight(previous.level, step) * (clean - previous.clean)
        previous = _Estimate(clean, step.level) if multistep else None
    return z


def _second_order_weight(previous: Level, step: Step) -> float:
    """How far a step follows the trend of the last two estimates."""
    level, landing = step
    behind = _log_snr(level) - _log_snr(previous)
    ahead = _log_snr(landing) - _log_snr(level)
    first_order = landing.alpha - level.alpha * landing.sigma / level.sigma
    return (ahead / (2 * behind) * first_order).item()


def _log_snr(level: Level) -> Tensor:
    return (level.alpha / level.sigma).log()


def foreign(sampler: Foreign, predict: Predict, z: Tensor, steps: Sequence[Step], kind: str) -> Tensor:
    """Such samplers work on `x = clean + sigma * noise`, which is `z / alpha`."""
    levels = [*(step.level for step in steps), steps[-1].landing]
    ratios = torch.cat([level.sigma / level.alpha for level in levels]).nan_to_num(posinf=PURE_NOISE)
    if ratios[-1] <= TRACE:  # DDIM's last landing may keep a trace of noise; these samplers end on none.
        ratios[-1] = 0
    ratios = ratios.to(z.device)

    def denoise(x: Tensor, ratio: Tensor) -> Tensor:
        level = at_ratios(kind, ratio.flatten()[:1])
        z = x * level.alpha.item()
        return clean_from(z, predict(z, level), level)

    return sampler(denoise, z * (1 + ratios[0] ** 2).sqrt(), ratios)
