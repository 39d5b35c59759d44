"""A backbone's guided prediction for a whole clip, put together from its windows."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..scene.shot import Shot
from .interface import Backbone, Level, Run
from .windows import Window

CONTROL_BYTES = 6 * 2**30  # of main memory for control features; windows beyond it are encoded anew at each step


class Denoiser:
    """Holds all that is computed once: the reference's keys, and each window's control."""

    def __init__(
        self, backbone: Backbone, shots: Sequence[Shot], run: Run, windows: Sequence[Window], guidance: float
    ) -> None:
        self.backbone, self.shots, self.run, self.windows, self.guidance = backbone, shots, run, windows, guidance
        self.memory = backbone.remember(shots, run)
        self.blank = backbone.remember(shots, run, blank=True) if guidance != 1 else None
        self.controls: dict[Window, dict[str, Tensor]] = {}
        self.room = CONTROL_BYTES

    def control(self, window: Window) -> dict[str, Tensor]:
        if window in self.controls:
            return {name: value.to(self.run.device) for name, value in self.controls[window].items()}
        control = self.backbone.control(self.shots, window.frames, self.run)
        self.room -= sum(value.nbytes for value in control.values())
        if len(self.windows) == 1:
            self.controls[window] = control
        elif self.room >= 0:  # Off the card, so that its memory does not grow with the clip.
            self.controls[window] = {name: value.cpu() for name, value in control.items()}
        return control

    def velocity(self, z: Tensor, level: Level, after_window: Callable[[], None]) -> Tensor:
        """From and to float32 `[B,M,F,C,h,w]`."""
        total, weight = torch.zeros_like(z), z.new_zeros(z.shape[2], 1, 1, 1)
        for window in self.windows:
            frames = torch.tensor(window.frames, device=z.device)
            part, control = z[:, :, frames], self.control(window)
            # One pass after the other: a batch of both would double the memory and save no time.
            v = self.backbone.velocity(part, level, self.memory, control).float()
            if self.blank is not None:
                v = self.backbone.velocity(part, level, self.blank, control).float().lerp(v, self.guidance)
            weights = z.new_tensor(window.weights).view(-1, 1, 1, 1)
            total.index_add_(2, frames, v * weights)
            weight.index_add_(0, frames, weights)
            after_window()
        return total.div_(weight)
