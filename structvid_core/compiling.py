"""The tuned path: the same layers under `torch.compile`, where a compiler exists and the job repays its start."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, wraps
from importlib.util import find_spec
from typing import Any, TypeVar, cast

import torch

Method = TypeVar("Method", bound=Callable[..., Any])

# Compiling takes about a minute and saves about a quarter, so it pays after four minutes of eager work. On an H100 that
# is 1,100 passes of CamAnimate over a 24-frame window of 512x896. Work is counted as cells times squared width.
BREAK_EVEN = 1100 * 24 * 64 * 112 * 320**2


@dataclass
class _Process:
    """Compiled code belongs to the process, so what we know about it does too."""

    on: bool = False
    work: int = 0
    failure: str = ""


_process = _Process()


def has_compiler(device: torch.device) -> bool:
    return device.type == "cuda" and not torch.version.hip and find_spec("triton") is not None


def pays(device: torch.device, work: int) -> bool:
    """Whether to compile for this job. Earlier jobs count, since an artist runs many in one ComfyUI."""
    if not has_compiler(device):
        return False
    _process.work += work
    return _process.work >= BREAK_EVEN


@contextmanager
def tuning(on: bool, say: Callable[[str], None]) -> Iterator[None]:
    """Inside, `fusable` methods run compiled. If compiling fails they run eagerly from then on."""
    if not on or _process.failure:
        yield
        return
    _process.on = True
    try:
        with torch._dynamo.config.patch(cache_size_limit=128):  # one version for each width of each layer
            yield
    finally:
        _process.on = False
    if _process.failure:
        say(f"Compiling failed ({_process.failure}), so sampling runs uncompiled, with the same result.")


def fusable(method: Method) -> Method:
    """Mark a method that is worth compiling. Sizes stay symbolic, and torch keeps the kernels on disk between runs."""
    compiled = cache(lambda: torch.compile(method, dynamic=True))

    @wraps(method)
    def run(*args: Any) -> Any:
        if _process.on and not torch.compiler.is_compiling():
            try:
                return compiled()(*args)
            except torch._dynamo.exc.TorchDynamoException as error:
                _process.on, _process.failure = False, type(error).__name__
        return method(*args)

    return cast(Method, run)
