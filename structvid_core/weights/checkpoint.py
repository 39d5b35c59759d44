"""Our one model format: safetensors, with everything needed to build the networks in its metadata."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from torch import Tensor

from ..backbones.structural import Structural, StructuralConfig
from ..backbones.together import Together, TogetherConfig
from ..diffusion.interface import Backbone
from ..errors import InputError
from ..nn.codec import Codec, CodecConfig
from ..saving import check_output
from .files import read_metadata, read_tensors, write_tensors
from .model import Model, assemble

FORMAT = 1
KEY = "structvid"
CODEC = "codec."  # before the names of a rehearsal model's own codec
KINDS: dict[str, tuple[type[Backbone], type]] = {
    "structural": (Structural, StructuralConfig),
    "together": (Together, TogetherConfig),
}


def save_model(path: Path, model: Model, dtype: torch.dtype = torch.float16) -> None:
    header = {
        "format": FORMAT,
        "kind": next(name for name, (kind, _) in KINDS.items() if isinstance(model.backbone, kind)),
        "name": model.name,
        "about": model.about,
        "config": asdict(model.backbone.config),
        "codec": asdict(model.codec.config) if model.codec else None,
    }
    state = model.backbone.state_dict()
    if model.codec:
        state |= model.codec.state_dict(prefix=CODEC)
    check_output(path, size=sum(tensor.numel() for tensor in state.values()) * dtype.itemsize)
    tensors = {key: tensor.to("cpu", dtype, copy=True).contiguous() for key, tensor in state.items()}
    write_tensors(path, tensors, {KEY: json.dumps(header)})


def is_checkpoint(path: Path) -> bool:
    return KEY in read_metadata(path)


def read_checkpoint(path: Path, dtype: torch.dtype = torch.float32, device: str = "cpu") -> Model:
    with incomplete_as(f"{path.name} is not a whole StructVid model. Download or convert it again."):
        header = read_header(path, KEY, FORMAT)
        kind, config_type = KINDS[header["kind"]]
        config: Any = TypeAdapter(config_type).validate_python(header["config"])
        codec_config = TypeAdapter(CodecConfig | None).validate_python(header["codec"])
    tensors = read_tensors(path, device)
    codec = None
    if codec_config:
        codec_tensors = {key.removeprefix(CODEC): tensors.pop(key) for key in list(tensors) if key.startswith(CODEC)}
        codec = assemble(Codec, codec_config, codec_tensors, torch.float32, path.name)
    return Model(assemble(kind, config, tensors, dtype, path.name), header["name"], codec, header["about"])


def read_header(path: Path, key: str, newest: int) -> dict[str, Any]:
    header = json.loads(read_metadata(path)[key])
    if header["format"] > newest:
        raise InputError(f"{path.name} was saved by a newer StructVid (format {header['format']}). Update the pack.")
    return header


@contextmanager
def incomplete_as(message: str) -> Iterator[None]:
    """For reading a file whose entries may be absent, or of another kind or shape."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(message) from error


def rgb_twin(key: str) -> str:
    """The weight of RGB's pathway that the same one of another modality starts from."""
    return re.sub(r"\.pathways\.\w+\.", ".pathways.rgb.", key)


def grow(backbone: Backbone, config: Any) -> Backbone:
    """The networks of `config`, starting from `backbone`'s weights wherever it has them.

    New parts add nothing at first, and a new modality's pathway starts as a copy of RGB's.
    """
    grown = type(backbone)(config)
    old: Mapping[str, Tensor] = backbone.state_dict()
    for key, fresh in grown.state_dict().items():
        known = old.get(key, old.get(rgb_twin(key), fresh))
        if known.shape != fresh.shape:
            raise InputError(f"The new settings change the shape of {key}, so its trained weights do not fit.")
        fresh.copy_(known)
    return grown
