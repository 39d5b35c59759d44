"""The same layers under `torch.compile`, where a compiler exists and the work repays its start."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, wraps
from importlib.util import find_spec
from pathlib import Path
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
    failure: str = ""


_process = _Process()


def has_compiler(device: torch.device) -> bool:
    return device.type == "cuda" and not torch.version.hip and find_spec("triton") is not None


def worth_compiling(device: torch.device, work: int) -> bool:
    """Whether to compile for this job. Earlier jobs count, in any process, since torch keeps its kernels on disk."""
    return has_compiler(device) and _add_to_tally(work) >= BREAK_EVEN


def _add_to_tally(work: int) -> int:
    """The work done so far. The count lies among torch's kernels, so it is cleared when they are."""
    from torch._inductor.runtime.runtime_utils import cache_dir

    with suppress(OSError):  # Where nothing can be kept, each job counts alone.
        tally = Path(cache_dir()) / f"structvid-work-{torch.__version__}"
        with suppress(FileNotFoundError, ValueError):
            work += int(tally.read_text())
        tally.write_text(str(work))
    return work


@contextmanager
def compiled_layers(on: bool, say: Callable[[str], None]) -> Iterator[None]:
    """Inside, `fusable` methods run compiled. Once one has failed, they all run eagerly for the rest of the process."""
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
    """Mark a method that is worth compiling. It must leave its arguments as they are, so that it can be tried again.

    Sizes stay symbolic, so that one kernel serves every job.
    """
    compiled = cache(lambda: torch.compile(method, dynamic=True))

    @wraps(method)
    def run(*args: Any) -> Any:
        if not _process.on or torch.compiler.is_compiling():
            return method(*args)
        try:
            return compiled()(*args)
        except Exception as error:  # The compiler, Triton and the driver each raise their own.
            failure = type(error).__name__
        _process.on = False
        result = method(*args)  # If this raises as well, as when memory runs out, compiling was not to blame.
        _process.failure = failure
        return result

    return cast(Method, run)
