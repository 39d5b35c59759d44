"""DWPose, the whole-body estimator that the published video models were trained with, as TorchScript."""

from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...host import Download, Host
from ..pretrained import network_input
from .crops import CROP

# TorchScript is code, so only this file of this repository is ever loaded.
DWPOSE = Download("hr16/DWPose-TorchScript-BatchSize5", ("dw-ll_ucoco_384_bs5.torchscript.pt",))
BATCH = 5  # the export takes exactly this many
BINS_PER_PIXEL = 2


class DWPose:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.model = _network(host.find(DWPOSE) / DWPOSE.files[0])

    def __call__(self, crops: list[Tensor]) -> Tensor:
        pixels = torch.cat([network_input(crop, CROP, self.host.device) for crop in crops]).contiguous()
        padding = pixels.new_zeros(BATCH - len(crops), *pixels.shape[1:])
        across, down = self.model(torch.cat([pixels, padding]))  # a score for each bin of each joint
        x_score, x = across.float().cpu().max(-1)
        y_score, y = down.float().cpu().max(-1)
        score = x_score.minimum(y_score).clamp(0, 1)
        return torch.stack([x / BINS_PER_PIXEL, y / BINS_PER_PIXEL, score], -1)[: len(crops)]

    def load(self) -> None:
        self.host.load(self.model, working_bytes=2**29)


@lru_cache(maxsize=1)
def _network(path: Path) -> nn.Module:
    try:
        with path.open("rb") as file:  # torch cannot open every Windows path by name.
            return torch.jit.load(file, map_location="cpu").float().eval()
    except RuntimeError as error:
        raise InputError(
            f"{path} is damaged or is not DWPose. Download it again from {DWPOSE.link(path.name)}"
        ) from error
