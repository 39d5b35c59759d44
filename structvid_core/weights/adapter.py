"""Adapters: new parts and low-rank changes, in a small file that is stacked on the model it was trained from."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from torch import Tensor

from ..diffusion.interface import Backbone
from ..errors import InputError
from .checkpoint import incomplete_as, read_header, rgb_twin
from .files import read_metadata, read_tensors, write_tensors
from .model import Model, assemble

FORMAT = 1
KEY = "structvid_adapter"
UP = ".lora_up"  # after a weight's name; the weight gains `up @ down`
DOWN = ".lora_down"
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
    write_tensors(path, halves | {PROBE: base_probe}, {KEY: json.dumps(header)})


def is_adapter(path: Path) -> bool:
    return KEY in read_metadata(path)


def stack_adapter(base: Model, path: Path) -> Model:
    """`base` with the adapter merged in, so that it runs as fast as before.

    `base` stays as it is, and the two share every weight that the adapter does not change.
    """
    tensors = read_tensors(path)
    with incomplete_as(f"{path.name} is not a StructVid adapter. Choose a file that `train` wrote."):
        header = read_header(path, KEY, FORMAT)
        name = f"{base.name} + {header['name']}"
        about = header["about"] or base.about
        trained_on = tensors.pop(PROBE).float()
    found = probe(base)
    if found.shape != trained_on.shape or not torch.allclose(found, trained_on, rtol=0.02, atol=1e-4):
        raise InputError(f"{path.name} was trained on {header.get('base')}, but {base.name} has other weights.")
    dtype = next(base.backbone.parameters()).dtype
    with incomplete_as(f"{path.name} is not a whole adapter for {base.name}. Download it again."):
        config = TypeAdapter(type(base.backbone.config)).validate_python(header["config"])
        state = _merged(_inherited(base.backbone, config, dtype), tensors)
    backbone = assemble(type(base.backbone), config, state, dtype, path.name)
    return replace(base, backbone=backbone, name=name, about=about)


def _inherited(base: Backbone, config: Any, dtype: torch.dtype) -> dict[str, Tensor]:
    """What training started from, as `grow` has it, but with no network built. A new part of zeros adds nothing."""
    with torch.device("meta"):
        wanted = type(base)(config).state_dict()
    known = base.state_dict()
    state = {}
    for key, outline in wanted.items():
        if key in known:
            state[key] = known[key].cpu()
        elif rgb_twin(key) in known:
            state[key] = known[rgb_twin(key)].to("cpu", copy=True)
        else:
            state[key] = torch.zeros(outline.shape, dtype=dtype)
    return state


def _merged(state: Mapping[str, Tensor], adapter: Mapping[str, Tensor]) -> dict[str, Tensor]:
    merged = dict(state) | {key: tensor for key, tensor in adapter.items() if not key.endswith((UP, DOWN))}
    for key in (key.removesuffix(UP) for key in adapter if key.endswith(UP)):
        changed = torch.addmm(state[key].float(), adapter[key + UP].float(), adapter[key + DOWN].float())
        merged[key] = changed.to(state[key].dtype)
    return merged
