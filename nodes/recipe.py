"""What made the models that reach a node, as a digest that stays the same when ComfyUI restarts."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import comfyui_version
import folder_paths
from comfy_execution.graph import DynamicPrompt
from comfy_execution.graph_utils import is_link

from ..structvid_core.wan.digest import digest

_SAMPLES = 64  # places at which a file is read, since reading all of a model would take minutes
_SAMPLE_BYTES = 2**14
_PROCESS = uuid4().hex
_first_stamps: dict[Path, str] = {}


def recipe_of(prompt: DynamicPrompt, node_id: str, inputs: Sequence[str]) -> str:
    """Covers every node behind these inputs, its settings and the model files that they name, but no id or title."""

    @cache
    def of_node(source_id: str) -> str:
        node = prompt.get_node(source_id)
        inputs = {name: of_input(value) for name, value in node["inputs"].items()}
        return digest([node["class_type"], inputs, node.get("is_changed")])

    def of_input(value: Any) -> Any:
        if is_link(value) and prompt.has_node(value[0]):
            source_id, output = value
            return of_node(source_id), output
        return value, [_stamp(path) for path in _model_files(value)]

    given = prompt.get_node(node_id)["inputs"]
    return digest([comfyui_version.__version__, [of_input(given.get(name)) for name in inputs]])


def _model_files(value: Any) -> Iterator[Path]:
    """Every model file that a widget's value could mean. Nodes that stack LoRAs nest their names."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _model_files(item)
    elif isinstance(value, str) and value:
        found = (folder_paths.get_full_path(kind, value) for kind in folder_paths.folder_names_and_paths)
        yield from sorted({Path(path) for path in found if path})


def _stamp(path: Path) -> str:
    status = path.stat()
    with path.open("rb") as file:
        samples = []
        for index in range(_SAMPLES):
            file.seek(status.st_size * index // _SAMPLES)
            samples.append(file.read(_SAMPLE_BYTES))
    stamp = digest([status.st_size, status.st_mtime_ns, samples])
    # ComfyUI may go on using the weights that it loaded before a file changed. No later process may trust that work.
    return stamp if _first_stamps.setdefault(path, stamp) == stamp else stamp + _PROCESS
