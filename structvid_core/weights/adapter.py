"""Adapters: new parts and low-rank changes, in a small file that is stacked on the model it was trained from."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import torch
from pydantic import TypeAdapter
from safetensors.torch import save_file
from torch import Tensor

from ..errors import InputError
from ..saving import atomic
from .checkpoint import grow
from .files import read_metadata, read_tensors
from .model import Model, assemble

FORMAT = 1
KEY = "structvid_adapter"
UP, DOWN = ".lora_up", ".lora_down"  # after a weight's name; the weight gains `up @ down`
PROBE = "base_probe"


def probe(model: Model) -> Tensor:
    """A few numbers from every weight, which tell one base model from another at any precision."""
    state = model.backbone.state_dict()
    return torch.stack([state[key][(0,) * state[key].ndim].float().cpu() for key in sorted(state)])


def save_adapter(path: Path, model: Model, tensors: Mapping[str, Tensor], base: str, base_probe: Tensor) -> None:
    """`tensors` are whole weights of `model`, and pairs of UP and DOWN."""
    config = asdict(model.backbone.config)
    header = {"format": FORMAT, "name": model.name, "about": model.about, "base": base, "config": config}
    halves = {key: tensor.detach().to("cpu", torch.float16).contiguous() for key, tensor in tensors.items()}
    with atomic(path) as partial:
        save_file(halves | {PROBE: base_probe}, partial, {KEY: json.dumps(header)})


def is_adapter(path: Path) -> bool:
    return KEY in read_metadata(path)


def stack_adapter(base: Model, path: Path) -> Model:
    """`base` with the adapter merged in, so that it runs as fast as before. `base` itself stays as it is."""
    kind, tensors = type(base.backbone), read_tensors(path)
    try:
        header = json.loads(read_metadata(path)[KEY])
        newer, theirs, name, about = header["format"] > FORMAT, tensors.pop(PROBE), header["name"], header["about"]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path.name} is not a StructVid adapter. Choose a file that `train` wrote.") from error
    if newer:
        raise InputError(f"{path.name} was saved by a newer StructVid (format {header['format']}). Update the pack.")
    ours = probe(base)
    if ours.shape != theirs.shape or not torch.allclose(ours, theirs.float(), rtol=0.02, atol=1e-4):
        raise InputError(f"{path.name} was trained on {header.get('base')}, but {base.name} has other weights.")
    try:
        config = TypeAdapter(type(base.backbone.config)).validate_python(header["config"])
        state = _merged(grow(base.backbone, config).state_dict(), tensors)
    except (KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path.name} is not a whole adapter for {base.name}. Download it again.") from error
    backbone = assemble(kind, config, state, next(base.backbone.parameters()).dtype, path.name)
    return replace(base, backbone=backbone, name=f"{base.name} + {name}", about=about or base.about)


def _merged(state: Mapping[str, Tensor], adapter: Mapping[str, Tensor]) -> dict[str, Tensor]:
    out = dict(state) | {key: tensor for key, tensor in adapter.items() if not key.endswith((UP, DOWN))}
    for key in (key.removesuffix(UP) for key in adapter if key.endswith(UP)):
        out[key] = torch.addmm(state[key].float(), adapter[key + UP].float(), adapter[key + DOWN].float())
    return out
