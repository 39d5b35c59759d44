"""The workflow that is running, as far as it can be read before its nodes run."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from comfy_execution.graph_utils import is_link
from comfy_execution.utils import get_executing_context
from server import PromptServer

import nodes  # ComfyUI's own

Prompt = dict[str, dict[str, Any]]  # a workflow in API format


@dataclass(frozen=True, eq=False)
class Planned:
    """A node of a workflow."""

    id: str
    prompt: Prompt

    @property
    def kind(self) -> str:
        """Such as `SaveVideo`."""
        return self.prompt[self.id].get("class_type", "")

    @property
    def is_ours(self) -> bool:
        return self.kind.startswith("StructVid")

    @property
    def definition(self) -> Any:
        """The node's class, or None if it is not installed."""
        return nodes.NODE_CLASS_MAPPINGS.get(self.kind)

    @property
    def title(self) -> str:
        given = self.prompt[self.id].get("_meta", {}).get("title")
        return given or nodes.NODE_DISPLAY_NAME_MAPPINGS.get(self.kind, self.kind)

    @property
    def _inputs(self) -> dict[str, Any]:
        return self.prompt[self.id].get("inputs", {})

    def value(self, name: str, default: Any = None) -> Any:
        """What a widget is set to, or `default` if the workflow leaves it out. None if another node supplies it."""
        return None if self.connected(name) else self._inputs.get(name, default)

    def connected(self, name: str) -> bool:
        return is_link(self._inputs.get(name))

    def source(self, name: str) -> "Planned | None":
        """The node that an input is connected to."""
        if self.connected(name) and self._inputs[name][0] in self.prompt:
            return Planned(self._inputs[name][0], self.prompt)
        return None

    def uses_output(self, index: int) -> bool:
        """Whether any node is connected to this output."""
        return any([self.id, index] in other._inputs.values() for other in nodes_of(self.prompt))

    def upstream(self) -> list["Planned"]:
        """This node and all that it depends on, nearest first."""
        found = [self]
        seen = {self.id}
        for node in found:  # It grows as it is read.
            for source in filter(None, map(node.source, node._inputs)):
                if source.id not in seen:
                    seen.add(source.id)
                    found.append(source)
        return found


def nodes_of(prompt: Prompt) -> list[Planned]:
    return [Planned(node, prompt) for node in prompt]


@dataclass(frozen=True)
class Job:
    """One press of Run."""

    prompt: Prompt
    outputs: list[str]  # the output nodes that ComfyUI is working toward
    started: set[str] = field(default_factory=set)  # our nodes that have begun to run, as cached ones never do

    def nodes(self) -> list[Planned]:
        """Those that this job runs, or takes from the cache."""
        needed = {node.id for output in self.outputs for node in Planned(output, self.prompt).upstream()}
        return [node for node in nodes_of(self.prompt) if node.id in needed]


_latest_job = Job({}, [])


def running_job() -> Job | None:
    """ComfyUI shows a node neither the outputs nor, in a fingerprint, the prompt, so this asks its queue."""
    global _latest_job
    context = get_executing_context()
    running, _ = PromptServer.instance.prompt_queue.get_current_queue_volatile()
    for _, prompt_id, prompt, _, outputs, *_ in running:
        if context and prompt_id == context.prompt_id:
            if prompt is not _latest_job.prompt:
                _latest_job = Job(prompt, outputs)
            return _latest_job
    return None


def this_node() -> Planned | None:
    """The node whose `execute` or `fingerprint_inputs` is running. None for one that a loop made while running."""
    job = running_job()
    if job is None:
        return None
    node = get_executing_context().node_id
    return Planned(node, job.prompt) if node in job.prompt else None


def connected_outputs(outputs: Iterable[int]) -> list[int]:
    """Those of the running node's `outputs` that are read, so that it need not make the others.

    Return it from `fingerprint_inputs` too, so that connecting another output runs the node again.
    """
    node = this_node()
    return [output for output in outputs if node is None or node.uses_output(output)]
