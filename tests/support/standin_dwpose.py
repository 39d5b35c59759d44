"""A TorchScript file with DWPose's interface, which puts every joint on the reddest pixel of its crop."""

import warnings

import torch
from torch import nn

from structvid_core.perceive.pose.dwpose import DWPOSE


class StandIn(nn.Module):
    def __init__(self):
        super().__init__()
        self.redness = nn.Conv2d(3, 1, 1)
        # Red minus green, once the normalisation that DWPose expects is undone.
        self.redness.weight.data = torch.tensor([58.395, -57.12, 0]).view(1, 3, 1, 1)
        self.redness.bias.data = torch.tensor([123.675 - 116.28])

    def forward(self, crops):
        assert list(crops.shape) == [5, 3, 384, 288]
        red = self.redness(crops)
        x, y = red.amax(2), red.amax(3)
        x, y = (x == x.amax(2, True)) * 0.6, (y == y.amax(2, True)) * 0.8
        return x.repeat_interleave(2, 2).expand(5, 133, 576), y.repeat_interleave(2, 2).expand(5, 133, 768)


def save_standin(folder):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated, but it is the form that DWPose comes in.
        torch.jit.script(StandIn()).save(str(folder / DWPOSE.files[0]))
