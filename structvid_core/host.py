"""The seam between the core and whoever runs it: ComfyUI, the command line or a test."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn
from tqdm import tqdm

from .errors import InputError
from .placement import Placement


@dataclass(frozen=True)
class Download:
    """Files of a Hugging Face repository. Always named by our code, never by a workflow."""

    repo: str
    files: tuple[str, ...]

    def fetch(self) -> Path:
        """The folder that holds the files. A filled cache needs no network."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        for name in self.files:
            path = try_to_load_from_cache(self.repo, name)
            if not isinstance(path, str):
                try:
                    path = hf_hub_download(self.repo, name)
                except Exception as error:  # The hub client raises its HTTP library's errors as well as its own.
                    raise InputError(f"Could not download {self.link(name)} ({type(error).__name__}).") from error
        return Path(str(path)).parents[name.count("/")]

    def link(self, name: str) -> str:
        return f"https://huggingface.co/{self.repo}/resolve/main/{name}"


class Host(Protocol):
    device: torch.device
    dtype: torch.dtype  # what diffusion networks compute in
    shows_previews: bool  # whether anyone sees the pictures that `tick` is given

    def load(self, *models: nn.Module, working_bytes: int = 0, streamable: bool = False) -> bool:
        """Make models ready to run on `device`. Call it before each use.

        `streamable` models keep each parameter in a stock leaf layer, and read it only by calling that layer or through
        `placement.fetched`. So the host may leave layers off the device. The result says whether all of them are on it.
        """

    def tick(self, done: int, total: int, preview: Tensor | None = None) -> None:
        """Report progress, with an optional uint8 `[H,W,3]` picture. Raises when the artist cancels."""

    def say(self, message: str) -> None:
        """Tell the artist about something that was decided for them."""

    def find(self, download: Download) -> Path:
        """The folder that holds a helper model's files."""


def say_on_cpu(step: str, host: Host) -> None:
    """For a step that cannot use the host's GPU."""
    if host.device.type != "cpu":
        host.say(f"{step} cannot use the GPU, so it runs on the CPU.")


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _claim_cuda(device: torch.device, limit: int | None) -> int:
    """Make `device` the one that kernels start on, hold torch to `limit`, and give the bytes that we may use."""
    if device.index is not None:
        torch.cuda.set_device(device)
    free, total = torch.cuda.mem_get_info(device)
    if not limit:
        return free
    torch.cuda.set_per_process_memory_fraction(min(1.0, limit / total), device.index)
    return min(free, limit)


class TorchHost:
    """The host of the command line and the tests. `memory` limits the bytes that it may use on the device."""

    shows_previews = False

    def __init__(
        self, device: str | torch.device | None = None, memory: int | None = None, *, full_precision: bool = False
    ) -> None:
        self.device = torch.device(device or _best_device())
        self.dtype = torch.float32 if full_precision or self.device.type == "cpu" else torch.float16
        if self.device.type == "cuda":
            memory = _claim_cuda(self.device, memory)
        self._placement = Placement(self.device, memory)
        self.said: list[str] = []
        self._bar: tqdm | None = None

    def load(self, *models: nn.Module, working_bytes: int = 0, streamable: bool = False) -> bool:
        return self._placement.load(models, working_bytes, streamable)

    def tick(self, done: int, total: int, preview: Tensor | None = None) -> None:
        if self._bar is None:
            self._bar = tqdm(total=total, leave=False, disable=None)
        self._bar.total = total
        self._bar.update(done - self._bar.n)
        if done >= total:
            self._bar.close()
            self._bar = None

    def say(self, message: str) -> None:
        self.said.append(message)
        tqdm.write(message, file=sys.stderr)

    def find(self, download: Download) -> Path:
        return download.fetch()
