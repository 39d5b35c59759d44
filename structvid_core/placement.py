"""Which weights are on the device when there is no ComfyUI to decide it."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import torch
from torch import nn


def weight_bytes(module: nn.Module) -> int:
    return sum(parameter.nbytes for parameter in module.parameters())


class Placement:
    """Small helper models share the device. A diffusion model has it alone, and streams the layers that do not fit."""

    def __init__(self, device: torch.device, memory: int | None) -> None:
        self.device, self.memory = device, memory
        self.placed: WeakKeyDictionary[nn.Module, bool] = WeakKeyDictionary()  # to whether it is streamable
        self.streaming = False

    def load(self, models: Sequence[nn.Module], working_bytes: int, streamable: bool) -> bool:
        crowd = [m for m, large in self.placed.items() if m not in models and (large or streamable)]
        if not crowd and all(model in self.placed for model in models):
            return not self.streaming
        # With others gone, more of a streamed model may fit.
        for model in list(self.placed) if self.streaming else crowd:
            self._unload(model)
        self.streaming = False
        self.placed.update(dict.fromkeys(models, streamable))
        if streamable and self.memory and sum(map(weight_bytes, models)) > self.memory - working_bytes:
            self._stream(models, self.memory - working_bytes)
        else:
            for model in models:
                model.to(self.device)
        return not self.streaming

    def _stream(self, models: Sequence[nn.Module], room: int) -> None:
        from accelerate import cpu_offload

        self.streaming = True
        leaves = [layer for model in models for layer in model.modules() if list(layer.parameters(recurse=False))]
        # The small layers stay: they work on the largest activations, so they run once for every slice.
        for leaf in sorted(leaves, key=weight_bytes):
            room -= weight_bytes(leaf)
            if room >= 0:
                leaf.to(self.device)
            else:
                cpu_offload(leaf.cpu(), self.device)

    def _unload(self, model: nn.Module) -> None:
        if self.streaming:
            from accelerate.hooks import remove_hook_from_module

            remove_hook_from_module(model, recurse=True)
        model.cpu()
        del self.placed[model]
