"""The checkpoint that a run resumes from. Random draws follow from the step, so none are stored."""

import json
from collections.abc import Mapping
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
        if state["format"] > FORMAT:
            raise InputError(f"{path} was saved by a newer StructVid. Update the pack.")
        earlier = Config.model_validate_json(state["config"])
    except InputError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"{path} is damaged, or is not a StructVid checkpoint. Choose another `out`.") from error
    _check_same_run(config, earlier)
    if state["step"] > config.steps:
        raise InputError(f"{config.out} is at step {state['step']}, past `steps`. Raise it, or choose another `out`.")
    return state


def _check_same_run(config: Config, earlier: Config) -> None:
    now = _by_dotted_key(config.model_dump(mode="json"))
    then = _by_dotted_key(earlier.model_dump(mode="json"))
    if changed := sorted(key for key in (now | then).keys() - FREE if now.get(key) != then.get(key)):
        settings = ", ".join(f"{key}={json.dumps(then[key])}" if key in then else f"no {key}" for key in changed)
        raise InputError(f"{config.out} holds a run with {settings}. Use the same to go on, or choose another `out`.")


def _by_dotted_key(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= _by_dotted_key(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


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
