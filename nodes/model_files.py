"""The models that Load Model offers, and the files that a choice still lacks."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import folder_paths
import torch

from ..structvid_core.errors import InputError
from ..structvid_core.saving import in_units
from ..structvid_core.weights import hub
from ..structvid_core.weights.adapter import is_adapter, stack_adapter
from ..structvid_core.weights.checkpoint import is_checkpoint
from ..structvid_core.weights.files import SUFFIXES, damaged
from ..structvid_core.weights.load import SHIPPED, load_model
from ..structvid_core.weights.model import Model
from ..structvid_core.weights.published import FAMILIES, Published, contents_of
from .encoder_files import ENCODER_FILES, EncoderFile
from .host import MODELS, model_folders
from .plan import Planned

LOAD_MODEL = "StructVidLoadModel"
NONE = "none"


def _files() -> dict[str, Path]:
    """The weight files of our model folders. Names use forward slashes, so that workflows travel between systems."""
    names = [name for name in folder_paths.get_filename_list(MODELS) if name.lower().endswith(SUFFIXES)]
    paths = {Path(name).as_posix(): folder_paths.get_full_path(MODELS, name) for name in names}
    return {name: Path(path) for name, path in paths.items() if path}  # A broken link has none.


def _file(name: str) -> Path:
    files = _files()
    if name not in files:
        raise InputError(
            f"There is no model file {name!r}. Put it in {model_folders()[0]} and press R, or choose another."
        )
    return files[name]


def model_choices() -> list[str]:
    """Helper models share the folder, and are left out. A damaged file is offered, so that it can be called so."""

    def is_offered(path: Path) -> bool:
        contents = contents_of(path)
        return contents.is_damaged or contents.family is not None or is_checkpoint(path)

    return [*FAMILIES, *SHIPPED, *(name for name, path in _files().items() if is_offered(path))]


def adapter_choices() -> list[str]:
    return [NONE, *(name for name, path in _files().items() if contents_of(path).is_damaged or is_adapter(path))]


@dataclass(frozen=True)
class MissingFile:
    name: str
    size: int
    folder: Path
    link: str

    def __str__(self) -> str:
        return f"{self.name} ({in_units(self.size)}) goes in {self.folder}, from {self.link}"


@dataclass(frozen=True)
class Choice:
    """What Load Model is set to. `connected` names the encoders that come from other nodes, and need no file."""

    model: str
    adapter: str = NONE
    connected: Collection[str] = ()

    @property
    def fingerprint(self) -> tuple[tuple[str, int], ...]:
        files = _files()
        used = files if self.model in FAMILIES else {self.model, self.adapter} & files.keys()
        return tuple(sorted((name, files[name].stat().st_mtime_ns) for name in used))

    def load(self, dtype: torch.dtype, device: str = "cpu") -> Model:
        """Nothing is downloaded."""
        if self.model in FAMILIES:
            published = self._published()
            published.check_whole(self._folder)
            model = published.load(dtype, device)
        else:
            model = load_model(SHIPPED.get(self.model) or _file(self.model), dtype, device)
        return model if self.adapter == NONE else stack_adapter(model, _file(self.adapter))

    def without_weights(self) -> Model:
        return _without_weights(self.model, self.adapter, self.fingerprint)

    def missing(self) -> list[MissingFile]:
        files = []
        for role in self._missing_roles():
            family = FAMILIES[self.model]
            files.append(MissingFile(role, family.SIZES[role], self._folder, f"{hub.HUB}/{family.REPO}"))
        for encoder in self._missing_encoders():
            link = encoder.source.link(encoder.source.files[-1])
            files.append(MissingFile(encoder.name, encoder.size, encoder.target.parent, link))
        return files

    def check_files(self) -> None:
        """All that the choice needs."""
        if missing := self.missing():
            lines = [
                f"{self.model} needs files that are not here. Press Download on Load Model, or fetch them by hand."
            ]
            lines += [f"- {file}" for file in missing]
            if self._missing_roles():
                lines += [str(damaged(path)) for path in self._published().damaged]
            raise InputError("\n".join(lines))

    def check_own_files(self) -> None:
        """Only those that no other node can stand in for."""
        if self.adapter != NONE:
            _file(self.adapter)
        if self.model not in (*FAMILIES, *SHIPPED):
            _file(self.model)
        if self._missing_roles():
            self.check_files()

    def download(self, progress: hub.Progress) -> None:
        if roles := self._missing_roles():
            FAMILIES[self.model].download(roles, self._folder, progress)
        for encoder in self._missing_encoders():
            hub.download(encoder.source.repo, encoder.source.files[-1], encoder.target, progress)

    @property
    def _folder(self) -> Path:
        return model_folders()[0] / self.model

    def _published(self) -> Published:
        return Published.among(FAMILIES[self.model], _files().values())

    def _missing_roles(self) -> list[str]:
        return self._published().missing if self.model in FAMILIES else []

    def _missing_encoders(self) -> list[EncoderFile]:
        if self.model in FAMILIES:
            spec = FAMILIES[self.model].SPEC
        elif (model := self.without_weights()).is_rehearsal:
            return []
        else:
            spec = model.spec
        return [file for file in ENCODER_FILES[spec.base] if file.kind not in self.connected and not file.find()]


@lru_cache(maxsize=4)
def _without_weights(name: str, adapter: str, fingerprint: object) -> Model:
    # Only the weights tell whether an adapter was trained on them.
    model = Choice(name, adapter).load(torch.float16, "meta" if adapter == NONE else "cpu")
    model.backbone.to("meta")
    return model


def planned_choice(node: Planned) -> Choice | None:
    """The setting of the Load Model that `node` is, or depends on. None if that is not yet known."""
    source = next((other for other in node.upstream() if other.kind == LOAD_MODEL), None)
    if source is None or source.connected("model") or source.connected("adapter"):
        return None
    return Choice(source.value("model"), source.value("adapter", NONE))


def planned_model(node: Planned) -> Model | None:
    """For a `check_first`: the model that will reach `node`, without its weights. None if that is not yet known."""
    choice = planned_choice(node)
    return choice.without_weights() if choice else None
