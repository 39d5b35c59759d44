"""ComfyUI behind the core's `Host` seam."""

import time
from pathlib import Path

import comfy.model_management
import comfy.model_patcher
import comfy.ops
import comfy.utils
import folder_paths
import torch
from comfy_api.latest import io, ui
from torch import Tensor, nn

from ..structvid_core.errors import InputError
from ..structvid_core.host import Download
from .canvas import show_progress
from .preflight import start_node

PREVIEW_SECONDS = 0.25  # between progress pictures, at least
MODELS = "structvid"
folder_paths.add_model_folder_path(MODELS, str(Path(folder_paths.models_dir) / MODELS))

_LEAVES = ("Linear", "Conv2d", "Conv3d", "GroupNorm", "LayerNorm", "Embedding")
_STREAMED = {getattr(nn, name): getattr(comfy.ops.disable_weight_init, name) for name in _LEAVES}


def model_folders() -> list[Path]:
    return [Path(folder) for folder in folder_paths.get_folder_paths(MODELS)]


class _Patcher(comfy.model_patcher.ModelPatcher):
    def pin_weight_to_device(self, key: str) -> None:
        """Called for each weight that is streamed. ComfyUI pins only contiguous ones, and ours are channels last."""
        weight = comfy.utils.get_attr(self.model, key)
        weight.data = weight.data.contiguous()
        super().pin_weight_to_device(key)


def patcher_for(model: nn.Module, device: torch.device, streamable: bool) -> comfy.model_patcher.ModelPatcher:
    """The handle by which ComfyUI loads and unloads a model. It lives as long as the model does."""
    if "patcher" not in vars(model):
        if streamable:
            for layer in model.modules():
                # The host's layers subclass torch's, and add only the fetching of their weights.
                layer.__class__ = _STREAMED.get(type(layer), type(layer))
        # The patcher sets `device` on what it is given, which is read-only on transformers' models.
        holder = nn.ModuleList([model])
        offload = comfy.model_management.unet_offload_device()
        vars(model)["patcher"] = _Patcher(holder, device, offload)
    return vars(model)["patcher"]


def _compute_dtype(device: torch.device) -> torch.dtype:
    """ComfyUI's flags name a precision to store weights in, which may be one that nothing computes in, such as fp8."""
    supported = [torch.float16, torch.float32]
    stored = comfy.model_management.unet_dtype(device, supported_dtypes=supported)
    computed = comfy.model_management.unet_manual_cast(stored, device, supported) or stored
    return torch.float32 if computed == torch.float64 else computed


class ComfyHost:
    """The host for one run of one node. The first of a job checks the whole job."""

    shows_previews = True

    def __init__(self) -> None:
        self.device = comfy.model_management.get_torch_device()
        self.dtype = _compute_dtype(self.device)
        self.said: list[str] = []
        self._bar = comfy.utils.ProgressBar(1)
        self._next_preview = 0.0
        start_node(self)
        self.said.clear()  # Each node says its own when it runs.

    def load(self, *models: nn.Module, working_bytes: int = 0, streamable: bool = False) -> bool:
        patchers = [patcher_for(model, self.device, streamable) for model in models]
        comfy.model_management.load_models_gpu(patchers, memory_required=working_bytes, force_full_load=not streamable)
        for patcher in patchers:
            # With --novram, ComfyUI loads no layer and expects each to fetch its own weights, which these cannot.
            if not streamable and patcher.loaded_size() < patcher.model_size():
                patcher.load(self.device, full_load=True)
        return not any(patcher.model.model_lowvram for patcher in patchers)

    def tick(self, done: int, total: int, preview: Tensor | None = None) -> None:
        comfy.model_management.throw_exception_if_processing_interrupted()
        self._bar.update_absolute(done, total)
        if preview is not None and time.monotonic() >= self._next_preview:
            self._next_preview = time.monotonic() + PREVIEW_SECONDS
            show_progress(preview)

    def say(self, message: str) -> None:
        self.said.append(message)

    def find(self, download: Download) -> Path:
        name = download.repo.split("/")[-1]
        for folder in model_folders():
            for place in (folder / name, folder):
                if all((place / file).is_file() for file in download.files):
                    return place
        try:
            return download.fetch()
        except InputError as error:
            raise InputError(f"{error} Put {', '.join(download.files)} in {model_folders()[0] / name}.") from error

    def output(self, *values: object, preview: Tensor | None = None, **shown: list[object]) -> io.NodeOutput:
        """A node's result, showing all that was said and the uint8 or float pictures `[F,H,W,3]` of `preview`."""
        if preview is not None:
            shown |= ui.PreviewImage(preview if preview.is_floating_point() else preview / 255).as_dict()
        return io.NodeOutput(*values, ui={"text": ["\n".join(self.said)], **shown})
