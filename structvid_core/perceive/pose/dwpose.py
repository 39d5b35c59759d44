"""DWPose, the whole-body estimator that the published video models were trained with, as TorchScript."""

from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...host import Download, Host
from ...size import Size
from ..pretrained import network_input

# TorchScript is code, so only this file of this repository is ever loaded.
DWPOSE = Download("hr16/DWPose-TorchScript-BatchSize5", ("dw-ll_ucoco_384_bs5.torchscript.pt",))
CROP = Size(288, 384)
BATCH = 5  # the export takes exactly this many
BINS_PER_PIXEL = 2


class DWPose:
    def __init__(self, host: Host) -> None:
        self.host, self.model = host, _network(host.find(DWPOSE) / DWPOSE.files[0])

    def __call__(self, crops: list[Tensor]) -> Tensor:
        pixels = torch.cat([network_input(crop, CROP, self.host.device) for crop in crops]).contiguous()
        pixels = torch.cat([pixels, pixels.new_zeros(BATCH - len(crops), *pixels.shape[1:])])
        (x_score, x), (y_score, y) = (bins[: len(crops)].float().max(-1) for bins in self.model(pixels))
        return torch.stack([x / BINS_PER_PIXEL, y / BINS_PER_PIXEL, x_score.minimum(y_score).clamp(0, 1)], -1).cpu()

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
