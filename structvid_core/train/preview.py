"""A video of what a model makes of one recording, in the middle of its training."""

from typing import Any

import torch
from einops import rearrange
from torch import Tensor, nn

from ..diffusion.interface import UNBOUND, Run
from ..diffusion.sample import Sampling, sample
from ..host import TorchHost
from ..media.clip import to_bytes
from .data.examples import ExampleMaker, target_pictures
from .data.source import Recording


class _ResidentHost(TorchHost):
    """For a backbone that the trainer has placed. A host that managed it would evict it to make room for the VAE."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.device)
        self.dtype = run.dtype

    def load(self, *models: nn.Module, **_: Any) -> bool:
        return True


def mixed_precision(run: Run) -> torch.autocast:
    """Set here, not on the accelerator, so that a launcher's own setting cannot overrule the config's."""
    return torch.autocast(run.device.type, run.dtype, enabled=run.dtype != torch.float32)


def preview(recording: Recording, maker: ExampleMaker, run: Run) -> Tensor:
    """uint8 `[F,H,W,3]`: reference, truth and result side by side, with a row for each modality."""
    spec = maker.model.spec
    shot = maker.shot(recording)
    with mixed_precision(run):
        latents = sample(maker.model.backbone, [shot], _ResidentHost(run), Sampling(binding=UNBOUND, compiled=False))[0]
    rows = []
    for name, truth in target_pictures(recording, spec.modalities).items():
        modality = spec.modalities.index(name)
        reference = maker.encoders.decode(shot.latents[modality, None] / spec.reference_scale)
        made = torch.cat([maker.encoders.decode(latent[None] / spec.latent_scale) for latent in latents[modality]])
        rows.append(torch.stack([reference.expand_as(made), truth, made]))
    return to_bytes(rearrange(rows, "row column F H W C -> F (row H) (column W) C"))
