"""StableAnimator's PoseNet, and DanceTogether's MaskPoseAdapter, which joins each person's pose to their masks."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import Vector, planar, sliced, zeroed

POSE_SHARE = 0.8  # the paper's lambda
MEAN_SHARE = 0.05  # of the plain mean over people, so that attention cannot erase anybody


class PoseNet(nn.Module):
    def __init__(self, widths: Sequence[int], width: int) -> None:
        """Each of `widths` but the last halves the size."""
        super().__init__()
        self.conv_layers = nn.Sequential()
        for index, (narrow, wide) in enumerate(zip((3, *widths), widths, strict=False)):
            kernel, stride = (3, 1) if index == len(widths) - 1 else (4, 2)
            for conv in (nn.Conv2d(narrow, narrow, 3, padding=1), nn.Conv2d(narrow, wide, kernel, stride, padding=1)):
                nn.init.kaiming_normal_(conv.weight)  # Under the stock start, thin lines fade out on the way.
                self.conv_layers.extend([conv, nn.SiLU()])
        self.final_proj = nn.Linear(widths[-1], width)
        self.scale = Vector(1, 2.0)

    def forward(self, skeletons: Tensor) -> Tensor:
        """`[B,F,H,W,3]` in 0..1 to `[B,F,h,w,C]`."""
        features = self.final_proj(sliced(lambda frames: planar(self.conv_layers, frames * 2 - 1), skeletons))
        return features * self.scale(features)


def _gate(width: int) -> nn.Module:
    hidden = max(8, width // 8)
    return nn.Sequential(nn.Linear(width, hidden), nn.SiLU(), zeroed(nn.Linear(hidden, 1)))


class MaskPoseAdapter(nn.Module):
    """At its initial values, one person's pose features pass through unchanged.

    Departure: the paper does not say what ties a person's face tokens to their stream. Here a zero-initialised
    projection of their face vector and slot is painted into their mask, and another into their place in the reference.
    """

    def __init__(self, slots: int, width: int, face: int, attends: bool = True) -> None:
        """Without `attends`, it is the plain sum of the paper's ablation."""
        super().__init__()
        self.attends = attends
        self.mask_net = nn.Sequential(nn.Conv2d(2, 8, 3, padding=1), nn.SiLU(), nn.Conv2d(8, 3, 3, padding=1))
        self.mask_proj = zeroed(nn.Linear(3, width))  # 3 channels cannot be added to the pose's
        self.who = zeroed(nn.Linear(face + slots, width))
        self.whence = zeroed(nn.Linear(face + slots, width))
        if attends:
            self.pose_gate, self.mask_gate = _gate(width), _gate(width)
            self.norm = nn.LayerNorm(width)
            self.logits = nn.Sequential(nn.Linear(slots * width, width), nn.SiLU(), zeroed(nn.Linear(width, slots)))
            self.log_temperature = Vector(1)
            self.out = zeroed(nn.Linear(width, width))
            nn.init.eye_(self.out.weight)

    def forward(self, poses: Tensor, masks: Tensor, origins: Tensor, faces: Tensor, seats: Tensor) -> Tensor:
        """The control features `[B,F,h,w,C]`.

        poses: `[B,F,N,h,w,C]` from PoseNet.
        masks: `[B,F,N,h,w,2]`, the coverage of each cell by body and face.
        origins: `[B,1,N,h,w]`, the coverage in the reference.
        faces: `[B,N,face]`.
        seats: `[B,F,N,slots]`, each person's slot as a one-hot row; zeros where they are absent. Every frame has one.
        """
        identities = torch.cat([faces, seats.amax(1)], -1)
        who = self.who(identities)[:, None, :, None, None]
        joined = sliced(partial(self.frames, who=who), poses, masks, seats)
        return joined + torch.einsum("bfnhw,bnc->bfhwc", origins, self.whence(identities))

    def frames(self, poses: Tensor, masks: Tensor, seats: Tensor, who: Tensor) -> Tensor:
        shapes = self.mask_proj(planar(self.mask_net, masks))
        named = masks[..., :1] * who
        present = seats.sum(-1)[..., None, None, None]
        if not self.attends:
            return ((poses + shapes + named) * present).sum(2)
        pose_gate, mask_gate = 2 * self.pose_gate(poses).sigmoid(), 2 * self.mask_gate(shapes + named).sigmoid()
        # The residual is the share of the pose that lambda takes away.
        people = (POSE_SHARE * pose_gate + 1 - POSE_SHARE) * poses + (1 - POSE_SHARE) * mask_gate * shapes + named
        seated = torch.einsum("bfnhwc,bfns->bfhwsc", self.norm(people), seats).flatten(-2)
        logits = self.logits(seated) * torch.exp(-self.log_temperature(seated))
        logits = torch.einsum("bfhws,bfns->bfnhw", logits, seats)[..., None]
        attention = functional.softmax(logits.masked_fill(present == 0, -torch.inf), 2)
        mean = (people * (present / present.sum(2, keepdim=True))).sum(2)
        return (1 - MEAN_SHARE) * self.out((attention * people).sum(2)) + MEAN_SHARE * mean
