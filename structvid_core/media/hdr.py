"""HDR video, as phones record it, brought to the standard range (ITU-R BT.2100, BT.2087 and BT.2408).

FFmpeg's scaler can do this too, but takes two seconds to start each time a clip is read.
"""

import torch
from torch import Tensor

from .clip import to_bytes

PQ, HLG = 16, 18  # ITU-T H.273's numbers for the two curves
WHITE = 203.0  # the nits at which HDR shows a white sheet of paper
KNEE = 0.75  # of white: brighter light is rolled off, not clipped

_LUMA = (0.2627, 0.6780, 0.0593)
_TO_BT709 = ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187))


def standard_range(signal: Tensor, curve: int) -> Tensor:
    """BT.2020 `[H,W,3]` in 0..1 to uint8 BT.709."""
    nits = _pq_nits(signal) if curve == PQ else _hlg_nits(signal)
    light = (nits @ (torch.tensor(_TO_BT709).T / WHITE)).clamp_(min=0)
    excess = (light - KNEE).clamp_(min=0).div_(1 - KNEE).tanh_().mul_(1 - KNEE)
    return to_bytes(light.clamp_(max=KNEE).add_(excess).pow_(1 / 2.4))


def _pq_nits(signal: Tensor) -> Tensor:
    root = signal ** (1 / 78.84375)
    return 10_000 * ((root - 0.8359375).clamp_(min=0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)


def _hlg_nits(signal: Tensor) -> Tensor:
    """On the reference display, of 1,000 nits."""
    bright = (((signal - 0.55991073) / 0.17883277).exp_() + 0.28466892) / 12
    scene = torch.where(signal > 0.5, bright, signal.square() / 3)
    return scene.mul_(1000 * (scene @ torch.tensor(_LUMA))[..., None] ** 0.2)
