"""Operations, traffic and memory of a full-size job, counted on `meta` tensors, so that any machine can tell them."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from ..diffusion.sample import working_bytes
from ..placement import weight_bytes
from .jobs import Job
from .stock import stock_step, stock_unet
from .traffic import Traffic, counting_traffic

META = torch.device("meta")
GIB = 2**30


class Cost(NamedTuple):
    flops: int
    traffic: Traffic

    def figures(self, prefix: str) -> dict[str, float]:
        return {
            f"{prefix}_tflop": self.flops / 1e12,
            f"{prefix}_gb": self.traffic.bytes.total() / 1e9,
            f"{prefix}_kernels": self.traffic.kernels.total(),
        }


class _Memory(TorchDispatchMode):
    """The most bytes held at once by tensors made inside."""

    def __init__(self) -> None:
        super().__init__()
        self.live: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()
        self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        out = func(*args, **kwargs or {})
        given = {leaf.untyped_storage() for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)}
        for made in tree_leaves(out):
            if isinstance(made, Tensor) and made.is_meta and made.untyped_storage() not in given:
                self.live[made.untyped_storage()] = made.untyped_storage().nbytes()
                self.peak = max(self.peak, sum(self.live.values()))
        return out


def _product_flops(added: torch.Size, left: torch.Size, right: torch.Size, **_: object) -> int:
    return 2 * left.numel() * right[-1]


def cost_of(work: Callable[[], object]) -> Cost:
    aten = torch.ops.aten
    # torch's counter does not know these.
    more = dict.fromkeys([aten.addmm_, aten.baddbmm_, aten._addmm_activation], _product_flops)
    with FlopCounterMode(display=False, custom_mapping=more) as products, counting_traffic() as traffic:
        work()
    return Cost(products.get_total_flops() + traffic.attention_flops, traffic)


@torch.no_grad()
def count_ours(job: Job) -> dict[str, float]:
    """For one guided step on one window, in half precision. Memory leaves out the libraries' own workspace."""
    backbone = job.backbone().half().requires_grad_(False)
    shot = job.shot(backbone)
    with _Memory() as memory:
        with counting_traffic():  # for its fused attention
            step = job.prepared_step(backbone, shot, META, torch.float16)
        cost = cost_of(step)
    return {
        "windows": len(job.sampling.windows(job.frames, backbone.spec)),
        **cost.figures("step"),
        "weights_gib": sum(map(weight_bytes, backbone.stepping())) / GIB,
        "working_gib": memory.peak / GIB,
        "estimate_gib": working_bytes(backbone, [shot], job.window(backbone), torch.float16) / GIB,
    }


@torch.no_grad()
def count_stock(job: Job) -> dict[str, float]:
    """The same for diffusers' UNet."""
    ours = job.backbone()
    unet = stock_unet(job, ours).half().requires_grad_(False)
    with _Memory() as memory:
        cost = cost_of(lambda: stock_step(job, unet, job.window(ours), META, torch.float16))
    return {**cost.figures("stock_step"), "stock_working_gib": memory.peak / GIB}
