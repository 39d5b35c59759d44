"""Finding the largest float tensor that some code makes."""

import torch
from torch.overrides import TorchFunctionMode


class Largest(TorchFunctionMode):
    floats = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        out = func(*args, **kwargs or {})
        if isinstance(out, torch.Tensor) and out.is_floating_point():
            self.floats = max(self.floats, out.numel())
        return out
