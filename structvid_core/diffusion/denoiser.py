"""A backbone's guided prediction for a whole clip, put together from its windows."""

from collections.abc import Callable, Sequence

import psutil
import torch
from einops import rearrange
from torch import Tensor

from ..scene.shot import Shot
from .interface import Backbone, Control, Level, Run, Spec
from .windows import Window

# Controls are kept for this many windows, within this share of free main memory. Others are encoded at each step.
KEPT_WINDOWS = 16
MEMORY_SHARE = 0.25


class Denoiser:
    """Holds all that is computed once: the reference's keys, and each window's control."""

    def __init__(self, backbone: Backbone, shots: Sequence[Shot], run: Run, guidance: float) -> None:
        self.backbone = backbone
        self.shots = shots
        self.run = run
        self.guidance = guidance
        self.memory = backbone.remember(shots, run)
        self.blank = backbone.remember(shots, run, blank=True) if guidance != 1 else None
        self.controls: dict[Window, Control] = {}
        self.room = MEMORY_SHARE * psutil.virtual_memory().available

    def control(self, window: Window, *, only_one: bool) -> Control:
        """With several windows, controls wait off the device, so that its memory does not grow with the clip."""
        if window in self.controls:
            return self.controls[window].to(self.run.device)
        control = self.backbone.control(self.shots, window.frames, self.run)
        if only_one:
            self.controls[window] = control
        elif len(self.controls) < KEPT_WINDOWS and control.nbytes <= self.room:
            self.room -= control.nbytes
            self.controls[window] = control.to("cpu")
        return control

    def velocity(
        self, z: Tensor, level: Level, windows: Sequence[Window], after_window: Callable[[], None] = lambda: None
    ) -> Tensor:
        """From and to float32 `[B,M,F,C,h,w]`. It is zero on frames that are in no window."""
        total = torch.zeros_like(z)
        weight = z.new_zeros(z.shape[2], 1, 1, 1)
        for window in windows:
            frames = torch.tensor(window.frames, device=z.device)
            weights = rearrange(z.new_tensor(window.weights), "f -> f 1 1 1")
            v = self._guided(z[:, :, frames], level, self.control(window, only_one=len(windows) == 1))
            total.index_add_(2, frames, v * weights)
            weight.index_add_(0, frames, weights)
            after_window()
        return total.div_(weight.clamp_(min=1e-6))

    def _guided(self, z: Tensor, level: Level, control: Control) -> Tensor:
        if self.blank is None:
            return self.backbone.velocity(z, level, self.memory, control).float()
        if passes_at_once(self.backbone.spec, self.shots, window=z.shape[2]) == 2:
            v, blank = self.backbone.velocities(z, level, [self.memory, self.blank], control)
        else:
            v = self.backbone.velocity(z, level, self.memory, control)
            blank = self.backbone.velocity(z, level, self.blank, control)
        return blank.float().lerp(v.float(), self.guidance)


def passes_at_once(spec: Spec, shots: Sequence[Shot], window: int) -> int:
    """How many of the two guidance passes share a batch.

    A batch launches fewer kernels and reads most weights once, but doubles the memory. So it is for windows of at most
    half the model's own, which are also those whose kernels are too short to keep a card busy.
    """
    height, width = shots[0].latents.shape[-2:]
    pixels = len(shots) * window * height * width * spec.cell**2
    return 2 if 2 * pixels <= spec.window * spec.pixels else 1
