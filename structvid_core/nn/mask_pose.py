"""StableAnimator's PoseNet, and DanceTogether's MaskPoseAdapter, which joins each person's pose to their masks."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from einops import einsum, rearrange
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
        for index, (narrow, wide) in enumerate(pairwise((3, *widths))):
            kernel, stride = (3, 1) if index == len(widths) - 1 else (4, 2)
            for conv in (nn.Conv2d(narrow, narrow, 3, padding=1), nn.Conv2d(narrow, wide, kernel, stride, padding=1)):
                nn.init.kaiming_normal_(conv.weight)  # Under the stock start, thin lines fade out on the way.
                self.conv_layers.extend([conv, nn.SiLU()])
        self.final_proj = nn.Linear(widths[-1], width)
        self.scale = Vector(1, 2.0)

    def forward(self, skeletons: Tensor) -> Tensor:
        """`[B,F,H,W,3]` in 0..1 to `[B,F,h,w,C]`."""
        features = sliced(lambda frames: planar(self.conv_layers, frames * 2 - 1), skeletons)
        features = self.final_proj(features)
        return features * self.scale(features)


def _gate(width: int) -> nn.Module:
    hidden = max(8, width // 8)
    return nn.Sequential(nn.Linear(width, hidden), nn.SiLU(), zeroed(nn.Linear(hidden, 1)))


class SumAdapter(nn.Module):
    """The plain sum of everyone's pose and mask features, as in the paper's ablation.

    Departure, the "painted identity": the paper does not say what ties a person's face tokens to their stream. Here
    zero-initialised projections of their slot and their face vector are painted into their mask (`who`), and into
    their place in the reference (`whence`). A face can thus reach the picture without passing the MultiFace tokens.
    """

    def __init__(self, slots: int, width: int, face: int) -> None:
        super().__init__()
        self.mask_net = nn.Sequential(nn.Conv2d(2, 8, 3, padding=1), nn.SiLU(), nn.Conv2d(8, 3, 3, padding=1))
        self.mask_proj = zeroed(nn.Linear(3, width))  # 3 channels cannot be added to the pose's
        self.who = zeroed(nn.Linear(face + slots, width))
        self.whence = zeroed(nn.Linear(face + slots, width))

    def forward(self, poses: Tensor, masks: Tensor, origins: Tensor, faces: Tensor, slots: Tensor) -> Tensor:
        """The control features `[B,F,h,w,C]`.

        poses: `[B,F,N,h,w,C]` from PoseNet.
        masks: `[B,F,N,h,w,2]`, the coverage of each cell by body and face.
        origins: `[B,1,N,h,w]`, the coverage in the reference.
        faces: `[B,N,face]`.
        slots: `[B,F,N,S]`, each person's slot as a one-hot row; zeros where they are absent. Every frame has one.
        """
        identities = torch.cat([faces, slots.amax(1)], -1)
        colours = rearrange(self.who(identities), "b n c -> b 1 n 1 1 c")
        fused = sliced(partial(self._frames, colours=colours), poses, masks, slots)
        return fused + einsum(origins, self.whence(identities), "b f n h w, b n c -> b f h w c")

    def _frames(self, poses: Tensor, masks: Tensor, slots: Tensor, colours: Tensor) -> Tensor:
        shapes = self.mask_proj(planar(self.mask_net, masks))
        bodies = masks[..., :1]
        return self.fuse(poses, shapes, bodies * colours, slots)

    def fuse(self, poses: Tensor, shapes: Tensor, painted: Tensor, slots: Tensor) -> Tensor:
        """Three kinds of features of each person, `[B,F,N,h,w,C]`, to `[B,F,h,w,C]`."""
        return ((poses + shapes + painted) * _presence(slots)).sum(2)


class MaskPoseAdapter(SumAdapter):
    """Gates, then attention across people. At its initial values, one person's pose features pass through unchanged."""

    def __init__(self, slots: int, width: int, face: int) -> None:
        super().__init__(slots, width, face)
        self.pose_gate = _gate(width)
        self.mask_gate = _gate(width)
        self.norm = nn.LayerNorm(width)
        self.logits = nn.Sequential(nn.Linear(slots * width, width), nn.SiLU(), zeroed(nn.Linear(width, slots)))
        self.log_temperature = Vector(1)
        self.out = zeroed(nn.Linear(width, width))
        nn.init.eye_(self.out.weight)

    def fuse(self, poses: Tensor, shapes: Tensor, painted: Tensor, slots: Tensor) -> Tensor:
        pose_gate = 2 * self.pose_gate(poses).sigmoid()
        mask_gate = 2 * self.mask_gate(shapes + painted).sigmoid()
        # The paper's residual is the share of the pose that lambda takes away.
        pose_weight = POSE_SHARE * pose_gate + 1 - POSE_SHARE
        people = pose_weight * poses + (1 - POSE_SHARE) * mask_gate * shapes + painted

        present = _presence(slots)
        attention = functional.softmax(self._logits(people, slots).masked_fill(present == 0, -torch.inf), 2)
        attended = self.out((attention * people).sum(2))
        mean = (people * (present / present.sum(2, keepdim=True))).sum(2)
        return (1 - MEAN_SHARE) * attended + MEAN_SHARE * mean

    def _logits(self, people: Tensor, slots: Tensor) -> Tensor:
        """`[B,F,N,h,w,1]`, from a network that sees all slots side by side."""
        by_slot = einsum(self.norm(people), slots, "b f n h w c, b f n s -> b f h w s c")
        side_by_side = rearrange(by_slot, "b f h w s c -> b f h w (s c)")
        logits = self.logits(side_by_side) * torch.exp(-self.log_temperature(people))
        return einsum(logits, slots, "b f h w s, b f n s -> b f n h w")[..., None]


def _presence(slots: Tensor) -> Tensor:
    return rearrange(slots.sum(-1), "b f n -> b f n 1 1 1")
