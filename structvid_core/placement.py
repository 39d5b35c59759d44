"""Which weights are on the device when there is no ComfyUI to decide it."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn


def weight_bytes(module: nn.Module) -> int:
    return sum(parameter.nbytes for parameter in module.parameters())


def fetched(weight: Tensor, like: Tensor) -> Tensor:
    """A weight, which a host may keep off the device, where `like` is and in its precision."""
    return weight.to(like.device, like.dtype, non_blocking=like.is_cuda)


class _Streamed:
    """Keeps a leaf layer's weights in main memory, and copies them to the device for each call."""

    def __init__(self, leaf: nn.Module, device: torch.device) -> None:
        self.device = device
        self.kept = [weight.data.cpu() for weight in leaf.parameters()]
        if device.type == "cuda":  # From pinned memory, the copy need not be waited for.
            self.kept = [weight.pin_memory() for weight in self.kept]
        self.drop(leaf)
        self.hooks = [
            leaf.register_forward_pre_hook(self.fetch),
            leaf.register_forward_hook(self.drop, always_call=True),
        ]

    def fetch(self, leaf: nn.Module, *_: object) -> None:
        for weight, kept in zip(leaf.parameters(), self.kept, strict=True):
            weight.data = kept.to(self.device, non_blocking=self.device.type == "cuda")

    def drop(self, leaf: nn.Module, *_: object) -> None:
        for weight, kept in zip(leaf.parameters(), self.kept, strict=True):
            weight.data = kept

    def stop(self) -> None:
        for hook in self.hooks:
            hook.remove()


class Placement:
    """Small helper models share the device. A diffusion model has it alone, and streams the layers that do not fit."""

    def __init__(self, device: torch.device, memory: int | None) -> None:
        self.device = device
        self.memory = memory
        self.placed: WeakKeyDictionary[nn.Module, bool] = WeakKeyDictionary()  # to whether it is streamable
        self.streamed: list[_Streamed] = []

    def load(self, models: Sequence[nn.Module], working_bytes: int, streamable: bool) -> bool:
        """Whether all of `models` is now on the device."""
        others = [model for model in self.placed if model not in models]
        in_the_way = [model for model in others if streamable or self.placed[model]]
        if not in_the_way and all(model in self.placed for model in models):
            return not self.streamed
        self._stop_streaming()  # With others gone, more of a streamed model may fit.
        for model in in_the_way:
            model.cpu()
            del self.placed[model]
        self.placed.update(dict.fromkeys(models, streamable))
        if streamable and self.memory and sum(map(weight_bytes, models)) + working_bytes > self.memory:
            self._stream(models, self.memory - working_bytes)
        else:
            for model in models:
                model.to(self.device)
        return not self.streamed

    def _stream(self, models: Sequence[nn.Module], room: int) -> None:
        """The smallest layers stay on the device, which leaves the fewest copies to make."""
        leaves = [layer for model in models for layer in model.modules() if list(layer.parameters(recurse=False))]
        staying = []
        for leaf in sorted(leaves, key=weight_bytes):
            room -= weight_bytes(leaf)
            if room >= 0:
                staying.append(leaf)
            else:
                self.streamed.append(_Streamed(leaf, self.device))
        for leaf in staying:  # only now, when the others have made room
            leaf.to(self.device)

    def _stop_streaming(self) -> None:
        while self.streamed:
            self.streamed.pop().stop()
