"""The checkpoint that a run resumes from. Random draws follow from the step, so none are stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..saving import atomic
from .config import Config

FORMAT = 1
# A run may go on with other values of these.
FREE = {"out", "steps", "micro_batch", "recompute", "log_every", "save_every", "sample_every", "data.workers"}


def state_path(config: Config) -> Path:
    return config.out / "state.pt"


def read_state(config: Config) -> dict[str, Any] | None:
    """What an earlier run of these settings left in `out`, if anything. Other work there is never overwritten."""
    path = state_path(config)
    if not path.is_file():
        if models := sorted(config.out.glob("*.safetensors")):
            raise InputError(f"{models[0]} is earlier work with no checkpoint to resume. Choose another `out`.")
        return None
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        newer = state["format"] > FORMAT
        earlier = config if newer else Config.model_validate_json(state["config"])
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"{path} is damaged, or is not a StructVid checkpoint. Choose another `out`.") from error
    if newer:
        raise InputError(f"{path} was saved by a newer StructVid. Update the pack.")
    ours, theirs = (dict(_flat(each.model_dump(mode="json"))) for each in (config, earlier))
    if changed := sorted(key for key in (ours | theirs).keys() - FREE if ours.get(key) != theirs.get(key)):
        raise InputError(f"{config.out} holds a run with another {', '.join(changed)}. Choose another `out`.")
    if state["step"] > config.steps:
        raise InputError(f"{config.out} is at step {state['step']}, past `steps`. Raise it, or choose another `out`.")
    return state


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


@dataclass(frozen=True)
class Learner:
    """All that changes while training."""

    weights: Mapping[str, Tensor]
    optimizer: torch.optim.Optimizer
    scaler: torch.amp.GradScaler

    def save(self, config: Config, step: int) -> None:
        state = {
            "format": FORMAT,
            "config": config.model_dump_json(),
            "step": step,
            "weights": {name: weight.detach() for name, weight in self.weights.items()},
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
        }
        with atomic(state_path(config)) as partial:
            torch.save(state, partial)

    @torch.no_grad()
    def restore(self, state: Mapping[str, Any]) -> int:
        """Returns the step to go on from."""
        for name, weight in self.weights.items():
            weight.copy_(state["weights"][name])
        self.optimizer.load_state_dict(state["optimizer"])
        self.scaler.load_state_dict(state["scaler"])
        return state["step"]
