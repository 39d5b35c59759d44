"""A run that cannot reach its end does not start.

ComfyUI drops each output that fails its validation, and runs the others. Our trackers are outputs too, so they would
work for minutes toward a video that is never made. `refuse_whole` prevents that when Run is pressed. What is too slow
for that moment, such as fetching a helper model, goes in a node's class method `check_first(node, host)`, and
`start_node` calls all of those before the first of our nodes does any work.
"""

import asyncio
import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import execution
from comfy_execution.utils import get_executing_context

from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from .canvas import show_problem
from .paths import check_prefix
from .plan import Planned, nodes_of, running_job

_TARGETS = "partial_execution_targets"


def _ours_behind(outputs: list[Planned]) -> set[str]:
    return {node.id for output in outputs for node in output.upstream() if node.is_ours}


def refuse_whole(request: dict[str, Any]) -> dict[str, Any]:
    """Where our nodes would work toward an output that fails validation, ask only for that. ComfyUI then refuses."""
    prompt = request.get("prompt", {})
    outputs = [node for node in nodes_of(prompt) if getattr(node.definition, "OUTPUT_NODE", False)]
    if request.get(_TARGETS) is not None:
        outputs = [output for output in outputs if output.id in request[_TARGETS]]
    outputs = [output for output in outputs if _ours_behind([output])]
    if len(outputs) < 2:
        return request
    with ThreadPoolExecutor(1) as thread:  # This thread's event loop is busy with the request.
        validation = execution.validate_prompt("", copy.deepcopy(prompt), [output.id for output in outputs])
        _, _, valid, _ = thread.submit(asyncio.run, validation).result()
    passing = [output for output in outputs if output.id in valid]
    failing = [output for output in outputs if output.id not in valid]
    if _ours_behind(passing) & _ours_behind(failing):
        return request | {_TARGETS: [output.id for output in failing]}
    return request


def start_node(host: Host) -> None:
    """Note that the running node has begun. For the first of a job, call every node's `check_first`."""
    job = running_job()
    if job is None:
        return
    running = get_executing_context().node_id
    is_first = not job.started
    job.started.add(running)
    if not is_first:
        return
    for node in job.nodes():
        try:
            _check_first(node, host)
        except InputError as error:
            if node.id == running:
                raise
            show_problem(node.id, str(error))
            raise InputError(f"The run did not start, because of {node.title}: {error}") from error


def _check_first(node: Planned, host: Host) -> None:
    if node.is_ours and hasattr(node.definition, "check_first"):
        node.definition.check_first(node, host)
    elif node.kind == "SaveVideo" and _ours_behind([node]):
        check_prefix(node.value("filename_prefix"))
