"""The models that Load Model offers, among ComfyUI's model folders."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import folder_paths
import torch

from ..structvid_core.errors import InputError
from ..structvid_core.weights.adapter import stack_adapter
from ..structvid_core.weights.files import SUFFIXES
from ..structvid_core.weights.load import FAMILIES, SHIPPED, build, load_model, locate
from ..structvid_core.weights.model import Model
from .host import MODELS, model_folders
from .plan import Planned

LOAD_MODEL = "StructVidLoadModel"
NONE = "none"


def model_files() -> dict[str, Path]:
    """The weight files of our model folders. Names use forward slashes, so that workflows travel between systems."""
    names = [name for name in folder_paths.get_filename_list(MODELS) if name.lower().endswith(SUFFIXES)]
    return {Path(name).as_posix(): Path(folder_paths.get_full_path(MODELS, name)) for name in names}


def model_file(name: str) -> Path:
    files = model_files()
    if name not in files:
        raise InputError(
            f"There is no model file {name!r}. Put it in {model_folders()[0]} and press R, or choose another."
        )
    return files[name]


def loader(name: str) -> Callable[..., Model]:
    """Finds a model's files without loading them. Nothing is downloaded."""
    if name in FAMILIES:
        return partial(build, FAMILIES[name], locate(FAMILIES[name], list(model_files().values()), model_folders()[0]))
    return partial(load_model, SHIPPED.get(name) or model_file(name))


def load_choice(name: str, adapter: str, dtype: torch.dtype, device: str = "cpu") -> Model:
    model = loader(name)(dtype, device)
    return model if adapter == NONE else stack_adapter(model, model_file(adapter))


def fingerprint_of(name: str | None, adapter: str | None) -> tuple[int, ...]:
    used = [path for file, path in model_files().items() if name in FAMILIES or file in (name, adapter)]
    return tuple(path.stat().st_mtime_ns for path in used)


def planned_model(node: Planned) -> Model | None:
    """For a `check_first`: the model that will reach `node`, without its weights. None if that is not yet known."""
    source = next((other for other in node.upstream() if other.kind == LOAD_MODEL), None)
    if source is None or source.connected("model") or source.connected("adapter"):
        return None
    name = source.value("model")
    adapter = source.value("adapter", NONE)
    return _without_weights(name, adapter, fingerprint_of(name, adapter))


@lru_cache(maxsize=4)
def _without_weights(name: str, adapter: str, fingerprint: tuple[int, ...]) -> Model:
    # Only the weights tell whether an adapter was trained on them.
    model = load_choice(name, adapter, torch.float16, "meta" if adapter == NONE else "cpu")
    model.backbone.to("meta")
    return model
