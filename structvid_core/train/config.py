"""A training run's settings, read from TOML. The defaults are the Structural paper's first phase."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    create_model,
)

from ..errors import InputError, optional
from ..nn.codec import CodecConfig
from .data.staged import Staged

RECIPES = Path(__file__).parent / "recipes"
Share = Annotated[float, Field(ge=0, le=1)]
Value = TypeVar("Value")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Pretrained(Section):
    """The files that the Structural paper starts from."""

    unet: Path  # Stable Diffusion 1.5
    controlnet: Path  # ControlNet, OpenPose
    camera: Path  # CameraCtrl


class ModelSettings(Section):
    name: str = "trained"
    about: str = ""
    start: str = ""  # a model's name or path; without it or `pretrained`, weights start at random
    pretrained: Pretrained | None = None
    motion: Path | None = None  # AnimateDiff's motion modules
    kind: str = "structural"  # a key of weights.checkpoint.KINDS, for a random start
    network: dict[str, Any] = Field(default_factory=dict)  # changes to the backbone's config
    codec: CodecConfig | str | None = None  # one to fit, or the model to take it from, for a random start
    codec_steps: NonNegativeInt = 3000
    vae: Path | None = None  # folders in diffusers' layout, for a model without a codec; downloaded by default
    clip: Path | None = None
    train: tuple[str, ...] = ("*",)  # patterns of the weights' names
    lora: NonNegativeInt = 0  # rank on the attention layers that `train` leaves out; the result is then an adapter


class DataSettings(Section):
    footage: Path | None = None  # a folder made by `structvid dataset`; without it, the stage
    cache_latents: bool = True  # in the footage's folder
    stage: Staged = Staged()
    sizes: Annotated[tuple[tuple[PositiveInt, PositiveInt], ...], Field(min_length=1)] = ((896, 512), (512, 896))
    frames: PositiveInt = 1
    stride: NonNegativeInt = 0  # see data.source.Request
    workers: NonNegativeInt = 0


class LossSettings(Section):
    body: NonNegativeFloat = 0.0  # see diffusion.loss.region_weights
    face: NonNegativeFloat = 0.0
    hands: NonNegativeFloat = 0.0  # added around the hands; see data/loss_weights.py
    blank: Share = 0.1  # of the steps, which train the unconditional pass
    drop_maps: Share = 0.0  # of the examples, which go without the reference's depth and normals
    noisier: PositiveFloat = 1.0  # above 1, high noise levels come up more often


class OptimizerSettings(Section):
    kind: Literal["adamw", "muon"] = "adamw"
    rate: PositiveFloat = 1e-5
    weight_decay: NonNegativeFloat = 0.01
    warmup: NonNegativeInt = 0  # steps
    cooldown: Share = 0.0  # the last part of the run, in which the rate falls to zero
    clip: PositiveFloat = 1.0  # on the gradient's norm


class Config(Section):
    out: Path
    steps: PositiveInt = 40_000
    batch: PositiveInt = 8  # examples per step, over all processes
    micro_batch: PositiveInt | None = None  # the most that one process holds at once
    seed: NonNegativeInt = 0
    precision: Literal["no", "bf16", "fp16"] = "bf16"
    recompute: bool = False  # gradient checkpointing
    log_every: PositiveInt = 50
    save_every: PositiveInt = 1000
    sample_every: NonNegativeInt = 1000
    model: ModelSettings = ModelSettings()
    data: DataSettings = DataSettings()
    loss: LossSettings = LossSettings()
    optimizer: OptimizerSettings = OptimizerSettings()


def read_config(recipe: str | Path, changes: Sequence[str] = ()) -> Config:
    """From a file or a ready recipe's name, with `changes` such as `optimizer.rate=1e-4`."""
    table = _read(recipe, Path())
    for change in changes:
        table = merged(table, _change(change))
    return validated(Config, table)


def validated(kind: type[Value], table: Mapping[str, Any], where: Sequence[str] = ()) -> Value:
    """A section or dataclass from its table. Unknown keys are refused at every depth."""
    holder: Any = create_model("Holder", __base__=Section, value=(kind, ...))
    try:
        return holder(value=table).value
    except ValidationError as error:
        faults = " ".join(_sentence(fault, where) for fault in error.errors())
        raise InputError(f"{faults} docs/training.md lists the settings.") from None


def _sentence(fault: Mapping[str, Any], where: Sequence[str]) -> str:
    _holder, *names = fault["loc"]
    key = ".".join([*where, *map(str, names)])
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"There is no setting called {key}."
    if fault["type"] == "missing":
        return f"The setting {key} is missing."
    return f"{key}: {fault['msg']}."


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    out = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(out.get(key), Mapping)
        out[key] = merged(out[key], value) if both_tables else value
    return out


def _read(recipe: str | Path, folder: Path, seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A file's table, laid over that of the file it `extends`."""
    path = next((path for path in (folder / recipe, RECIPES / f"{recipe}.toml") if path.is_file()), None)
    if path is None:
        ready = ", ".join(sorted(path.stem for path in RECIPES.glob("*.toml")))
        raise InputError(f"There is no file or recipe called {recipe}. The ready recipes are {ready}.")
    if path.resolve() in seen:
        raise InputError(f"{path.name} extends itself. Remove one of the `extends` lines.")
    try:
        table = _parse(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path.name} is not TOML in UTF-8: {error}") from error
    if "extends" not in table:
        return table
    base = _read(str(table.pop("extends")), path.parent, (*seen, path.resolve()))
    return merged(base, table)


def _change(text: str) -> dict[str, Any]:
    """A value that is not TOML is taken as text, so that paths need no quotes."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"A change is written KEY=VALUE, such as optimizer.rate=1e-4; got {text!r}.")
    try:
        table = _parse(f"value = {value}")["value"]
    except ValueError:
        table = value
    for name in reversed(key.strip().split(".")):
        table = {name: table}
    return table


def _parse(text: str) -> dict[str, Any]:
    name = "tomllib" if sys.version_info >= (3, 11) else "tomli"
    return optional(name, feature="Training", install="tomli").loads(text)
