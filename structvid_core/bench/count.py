"""Operations and memory of a full-size job, counted on `meta` tensors, so that any machine can tell them."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from ..diffusion.denoiser import Denoiser
from ..diffusion.interface import Run
from ..diffusion.sample import working_bytes
from ..placement import weight_bytes
from .jobs import Job
from .stock import stock_step, stock_unet

META, GIB = torch.device("meta"), 2**30


class _FusedAttention(TorchFunctionMode):
    """Counts attention as a fused kernel does it: all of the operations, and no memory for the scores."""

    flops = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not scaled_dot_product_attention:
            return func(*args, **kwargs or {})
        query, key = args[:2]
        self.flops += 4 * query.numel() * key.shape[-2]
        return torch.empty_like(query.transpose(1, 2), memory_format=torch.contiguous_format).transpose(1, 2)


class _Memory(TorchDispatchMode):
    """The most bytes held at once by tensors made inside."""

    def __init__(self) -> None:
        super().__init__()
        self.live: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()
        self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        out = func(*args, **kwargs or {})
        given = {t.untyped_storage() for t in tree_leaves((args, kwargs)) if isinstance(t, Tensor)}
        for tensor in tree_leaves(out):
            if isinstance(tensor, Tensor) and tensor.is_meta and (storage := tensor.untyped_storage()) not in given:
                self.live[storage] = storage.nbytes()
                self.peak = max(self.peak, sum(self.live.values()))
        return out


def _operations(step: Callable[[], object]) -> float:
    with _FusedAttention() as attention, FlopCounterMode(display=False) as rest:
        step()
    return (attention.flops + rest.get_total_flops()) / 1e12


@torch.no_grad()
def count(job: Job) -> dict[str, float]:
    """For one guided step on one window, in half precision. Memory leaves out the libraries' own workspace."""
    backbone = job.backbone().half().requires_grad_(False)
    shots, sampling, spec = [job.shot(backbone)], job.sampling, backbone.spec
    cuts, level = sampling.windows(job.frames, spec), sampling.schedule(spec)[0].level
    length = len(cuts[0].frames)
    with _FusedAttention(), _Memory() as ours:
        z = torch.empty(1, 1, job.frames, *shots[0].latents.shape[1:], device=META)
        denoiser = Denoiser(backbone, shots, Run(META, torch.float16, sampling.binding), cuts[:1], spec.guidance)
        denoiser.control(cuts[0])
        tflop = _operations(lambda: denoiser.velocity(z, level, lambda: None))
    unet = stock_unet(job, backbone).half().requires_grad_(False)
    with _Memory() as theirs:
        stock_tflop = _operations(lambda: stock_step(job, unet, length, META, torch.float16))
    return {
        "windows": len(cuts),
        "step_tflop": tflop,
        "weights_gib": sum(map(weight_bytes, backbone.stepping())) / GIB,
        "working_gib": ours.peak / GIB,
        "estimate_gib": working_bytes(backbone, shots, length, torch.float16) / GIB,
        "stock_step_tflop": stock_tflop,
        "stock_working_gib": theirs.peak / GIB,
    }
