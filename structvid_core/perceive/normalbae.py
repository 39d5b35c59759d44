"""Surface normals from NormalBAE (Bae et al. 2021), through controlnet-aux. No node needs it."""

import contextlib
import io
import warnings
from collections.abc import Iterator

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from ..errors import optional
from ..host import Download, Host
from ..media.clip import Clip
from ..size import Size
from .pretrained import network_input

NORMALBAE = Download("lllyasviel/Annotators", ("scannet.pt",))
SHORT_SIDE, STEP = 512, 64  # as controlnet-aux runs it


class NormalBae:
    def __init__(self, host: Host) -> None:
        # The package warns about detectors that we do not use, and narrates as it builds this one.
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            package = optional("controlnet_aux", feature="NormalBAE", install="controlnet-aux")
            self._model = package.NormalBaeDetector.from_pretrained(str(host.find(NORMALBAE))).model
        self._host = host

    @torch.no_grad()
    def __call__(self, clip: Clip) -> Iterator[Tensor]:
        """`[H,W,3]` for each frame, in OpenGL axes."""
        self._host.load(self._model, working_bytes=2**30)
        size = Size(*(STEP * round(side * SHORT_SIDE / min(clip.size) / STEP) for side in clip.size))
        for done, picture in enumerate(clip.frames(), 1):
            finest = self._model(network_input(picture, size, self._host.device))[0][-1][:, :3]
            planes = F.interpolate(finest, picture.shape[:2], mode="bilinear", antialias=True)
            normals = rearrange(planes, "1 C H W -> H W C").cpu()
            self._host.tick(done, len(clip))
            yield F.normalize(normals * torch.tensor([-1, 1, 1]), dim=-1)  # Its x points left.
