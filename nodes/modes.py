"""Inputs that show on the canvas only in the modes in which they do something. web/modes.js hides the others."""

from collections.abc import Sequence
from typing import Any

CONNECTED = "connected"
UNCONNECTED = "unconnected"

Condition = Sequence[str | bool | float] | str


def shown_when(*alternatives: dict[str, Condition], **conditions: Condition) -> dict[str, Any]:
    """An input's `extra_dict`: it shows while all `conditions` hold, or all of one of the `alternatives`.

    A condition names another input, and gives CONNECTED, UNCONNECTED or the values that its widget may have.
    A hidden input keeps its value, and is still sent to the node.
    """
    return {"structvid_shown_when": [each for each in (conditions, *alternatives) if each]}
