"""Our one model format: safetensors, with everything needed to build the networks in its metadata."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from safetensors.torch import save_file
from torch import Tensor

from ..backbones.structural import Structural, StructuralConfig
from ..backbones.together import Together, TogetherConfig
from ..diffusion.interface import Backbone
from ..errors import InputError
from ..nn.codec import Codec, CodecConfig
from ..saving import atomic
from .files import read_metadata, read_tensors
from .model import Model, assemble

FORMAT = 1
KEY = "structvid"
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
        "codec": model.codec and asdict(model.codec.config),
    }
    state = model.backbone.state_dict() | (model.codec.state_dict(prefix="codec.") if model.codec else {})
    tensors = {key: tensor.to("cpu", dtype, copy=True).contiguous() for key, tensor in state.items()}
    with atomic(path) as partial:
        save_file(tensors, partial, {KEY: json.dumps(header)})


def is_checkpoint(path: Path) -> bool:
    return KEY in read_metadata(path)


def read_checkpoint(path: Path, dtype: torch.dtype = torch.float32, device: str = "cpu") -> Model:
    try:
        header = json.loads(read_metadata(path)[KEY])
        newer = header["format"] > FORMAT
        if not newer:
            kind, config_type = KINDS[header["kind"]]
            config: Any = TypeAdapter(config_type).validate_python(header["config"])
            codec_config = TypeAdapter(CodecConfig | None).validate_python(header["codec"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path.name} is not a whole StructVid model. Download or convert it again.") from error
    if newer:
        raise InputError(f"{path.name} was saved by a newer StructVid (format {header['format']}). Update the pack.")
    tensors = read_tensors(path, device)
    codec = None
    if codec_config:
        own = {key.removeprefix("codec."): tensors.pop(key) for key in list(tensors) if key.startswith("codec.")}
        codec = assemble(Codec, codec_config, own, torch.float32, path.name)
    return Model(assemble(kind, config, tensors, dtype, path.name), header["name"], codec, header["about"])


def grow(backbone: Backbone, config: Any) -> Backbone:
    """The networks of `config`, starting from `backbone`'s weights wherever it has them.

    New parts add nothing at first, and a new modality's pathway starts as a copy of RGB's.
    """
    grown = type(backbone)(config)
    old: Mapping[str, Tensor] = backbone.state_dict()
    state = grown.state_dict()
    for key, fresh in state.items():
        known = old.get(key, old.get(re.sub(r"\.pathways\.\w+\.", ".pathways.rgb.", key), fresh))
        if known.shape != fresh.shape:
            raise InputError(f"The new settings change the shape of {key}, so its trained weights do not fit.")
        fresh.copy_(known)
    return grown
