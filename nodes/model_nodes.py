"""Load Model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import folder_paths
import torch
from comfy_api.latest import io

from ..structvid_core.errors import InputError
from ..structvid_core.weights.adapter import stack_adapter
from ..structvid_core.weights.files import SUFFIXES
from ..structvid_core.weights.load import FAMILIES, SHIPPED, build, load_model, locate
from ..structvid_core.weights.model import Model
from .host import MODELS, ComfyHost, model_folders
from .sockets import MODEL

NONE = "none"


def _files() -> dict[str, Path]:
    """The weight files of our model folders. Names use forward slashes, so that workflows travel between systems."""
    names = [name for name in folder_paths.get_filename_list(MODELS) if name.lower().endswith(SUFFIXES)]
    return {Path(name).as_posix(): Path(folder_paths.get_full_path(MODELS, name)) for name in names}


def _file(name: str) -> Path:
    files = _files()
    if name not in files:
        raise InputError(
            f"There is no model file {name!r}. Put it in {model_folders()[0]} and press R, or choose another."
        )
    return files[name]


def _loader(name: str) -> Callable[[torch.dtype], Model]:
    """Finds a model's files without loading them. Nothing is downloaded."""
    if name in FAMILIES:
        return partial(build, FAMILIES[name], locate(FAMILIES[name], list(_files().values()), model_folders()[0]))
    return partial(load_model, SHIPPED.get(name) or _file(name))


class LoadModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidLoadModel",
            display_name="Load Model",
            category="StructVid/Generate",
            description="Loads a model, and says what it was trained to do.",
            inputs=[
                io.Combo.Input(
                    "model",
                    options=[*FAMILIES, *SHIPPED, *_files()],
                    tooltip="A published model, whose files are found in models/structvid whatever their names; "
                    "a rehearsal model, which needs no download; or a file of your own.",
                ),
                io.Combo.Input(
                    "adapter",
                    options=[NONE, *_files()],
                    optional=True,
                    tooltip="A small file from `structvid train`, to stack on the model that it was trained from.",
                ),
            ],
            outputs=[
                MODEL.Output("model", tooltip="For the conditioner and the sampler."),
                io.String.Output("about", tooltip="What the model was trained to do."),
            ],
        )

    @classmethod
    def validate_inputs(cls, model: str | None, adapter: str | None = NONE) -> bool | str:
        """Checked when the workflow is queued, so that a missing model does not wait for the tracker."""
        try:
            if model is not None:  # None where it comes over a link
                _loader(model)
            if adapter and adapter != NONE:
                _file(adapter)
        except InputError as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, model: str | None, adapter: str | None = NONE) -> list[int]:
        used = [path for name, path in _files().items() if model in FAMILIES or name in (model, adapter)]
        return [path.stat().st_mtime_ns for path in used]

    @classmethod
    def execute(cls, model: str, adapter: str = NONE) -> io.NodeOutput:
        host = ComfyHost()
        loaded = _loader(model)(host.dtype)
        if adapter != NONE:
            loaded = stack_adapter(loaded, _file(adapter))
        host.say(loaded.describe())
        return host.output(loaded, loaded.describe())


NODES = [LoadModel]
