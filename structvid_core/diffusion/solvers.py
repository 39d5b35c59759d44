"""Ways to walk from noise to a clip. Each sees only `predict(z, level)`, which gives v."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .interface import Level
from .schedule import Step, at_ratios

Predict = Callable[[Tensor, Level], Tensor]
# A sampler of k-diffusion's kind, as ComfyUI's are: it takes `denoise(x, sigma)`, `x` and the sigmas.
Foreign = Callable[[Callable[[Tensor, Tensor], Tensor], Tensor, Tensor], Tensor]

PURE_NOISE = 4500.0  # stands in for the infinite sigma of a timestep that has no signal


def mix(clean: Tensor, noise: Tensor, level: Level) -> Tensor:
    return level.alpha.item() * clean + level.sigma.item() * noise


def ddim(predict: Predict, z: Tensor, steps: Sequence[Step], *, multistep: bool = False) -> Tensor:
    """Deterministic DDIM, which is also SVD's Euler step. With `multistep` it is DPM-Solver++(2M)."""
    before = None
    for level, landing in steps:
        v = predict(z, level)
        clean, noise = mix(z, -v, level), mix(v, z, level)
        z = mix(clean, noise, landing)
        if multistep and before is not None and landing.sigma > 0:
            now, earlier = _log_snr(level), _log_snr(before[1])
            reach = (_log_snr(landing) - now) / (2 * (now - earlier))
            weight = reach * (landing.alpha - level.alpha * landing.sigma / level.sigma)
            z += weight.item() * (clean - before[0])
        before = clean, level
    return z


def _log_snr(level: Level) -> Tensor:
    return (level.alpha / level.sigma).log()


def foreign(sampler: Foreign, predict: Predict, z: Tensor, steps: Sequence[Step], kind: str) -> Tensor:
    """Such samplers work on `x = clean + sigma * noise`, which is `z / alpha`."""
    levels = [*(step.level for step in steps), steps[-1].landing]
    ratios = torch.cat([level.sigma / level.alpha for level in levels]).nan_to_num(posinf=PURE_NOISE).to(z.device)
    ratios[-1] *= ratios[-1] > 0.05  # DDIM's last landing may keep a trace of noise; these samplers end on none.

    def denoise(x: Tensor, ratio: Tensor) -> Tensor:
        level = at_ratios(kind, ratio.flatten()[:1])
        z = x * level.alpha.item()
        return mix(z, -predict(z, level), level)

    return sampler(denoise, z * (1 + ratios[0] ** 2).sqrt(), ratios)
