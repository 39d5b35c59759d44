"""The model that a run starts from. It is the same in every process, and again on resuming."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..dataset import store
from ..errors import InputError
from ..nn.codec import Codec, CodecConfig
from ..size import Size
from ..weights.adapter import probe
from ..weights.checkpoint import KINDS, grow
from ..weights.load import load_model
from ..weights.model import Model
from ..weights.pretrained import add_motion, from_pretrained
from .config import Config, ModelSettings, merged, validated
from .data.source import Request, Source
from .rehearsal.fit_codec import fit_codec
from .rehearsal.initial_weights import initialise


@dataclass(frozen=True, eq=False)
class Start:
    model: Model
    base_name: str = ""  # what an adapter is stacked on
    base_probe: Tensor | None = None


def starting_point(config: Config, source: Source) -> Start:
    settings = config.model
    _check_start(settings)
    torch.manual_seed(config.seed)
    if settings.start:
        base = load_model(settings.start)
    elif settings.pretrained:
        base = Model(from_pretrained(**dict(settings.pretrained)), "Stable Diffusion 1.5")
    else:
        return Start(_from_scratch(config, source))
    backbone = grow(base.backbone, network_config(config, base.backbone.config))
    if settings.motion:
        add_motion(backbone, settings.motion)
    return Start(Model(backbone, settings.name, base.codec, settings.about), base.name, probe(base))


def _check_start(settings: ModelSettings) -> None:
    if settings.start and settings.pretrained:
        raise InputError('Both model.start and model.pretrained are set. Keep one, or set model.start = "".')
    if settings.lora and (settings.motion or not settings.start):
        raise InputError("An adapter is stacked on one whole model: with model.lora, set model.start and no motion.")
    for path in filter(None, [settings.motion, *dict(settings.pretrained or {}).values()]):
        if not path.is_file():
            raise InputError(f"There is no file {path}, which the run starts from. docs/training.md says what it is.")


def network_config(config: Config, old: Any) -> Any:
    """The backbone's config `old`, with the run's changes."""
    network = validated(type(old), merged(asdict(old), config.model.network), ("model", "network"))
    if network.spec.modalities[:1] != ("rgb",):
        raise InputError(f"model.network.spec.modalities must start with rgb, got {network.spec.modalities}.")
    for size in config.data.sizes:
        if any(side % network.spec.cell for side in size):
            raise InputError(f"data.sizes has {Size(*size)}. This model needs multiples of {network.spec.cell}.")
    if config.data.footage:
        _check_maps(config.data.footage, set(network.spec.modalities) - set(old.spec.modalities))
    return network


def _check_maps(footage: Path, branches: set[str]) -> None:
    """A new branch that never sees its map would still be offered as trained."""
    for name, file in (("depth", store.DEPTH), ("normal", store.NORMALS)):
        if name in branches and not any((folder / file).exists() for folder, _ in store.entries(footage)):
            raise InputError(
                f"No clip in {footage} has {name} maps, so a {name} branch cannot learn. Build the dataset with them, "
                "or take it out of model.network.spec.modalities."
            )


def _from_scratch(config: Config, source: Source) -> Model:
    settings = config.model
    if settings.kind not in KINDS:
        raise InputError(f"model.kind is {settings.kind!r}. Choose one of {', '.join(KINDS)}.")
    kind, config_type = KINDS[settings.kind]
    network = network_config(config, config_type())
    backbone = kind(network)
    initialise(backbone)
    codec = _codec(config, source)
    if codec:
        _check_codec(codec.config, network)
    return Model(backbone, settings.name, codec, settings.about)


def _check_codec(codec: CodecConfig, network: Any) -> None:
    found = (codec.cell, codec.channels, codec.embedding)
    needed = (network.spec.cell, network.channels, network.embedding)
    if found != needed:
        raise InputError(f"The codec's cell, channels and embedding are {found}, but model.network has {needed}.")


def _codec(config: Config, source: Source) -> Codec | None:
    choice = config.model.codec
    if isinstance(choice, CodecConfig):
        request = Request(Size(*config.data.sizes[0]), 1, 0, ("rgb", "depth", "normal"))
        return fit_codec(choice, source, request, config.model.codec_steps, config.seed)
    if not choice:
        return None
    codec = load_model(choice).codec
    if codec is None:
        raise InputError(f"model.codec names {choice}, which carries no codec. Name a rehearsal model.")
    return codec
