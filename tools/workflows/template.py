"""`Template`: a workflow in API format, and how it is to be shown."""

from dataclasses import dataclass, field
from typing import Any

Link = list[Any]  # a node's id and one of its outputs
Columns = list[list[str]]  # of node titles
NOTE = "Read me"


@dataclass(frozen=True)
class Node:
    id: str

    def __getitem__(self, output: int) -> Link:
        return [self.id, output]


@dataclass
class Template:
    title: str
    summary: str  # a line for the thumbnail
    note: str
    front: Columns  # what the template opens on
    prompt: dict[str, dict[str, Any]] = field(default_factory=dict)
    behind: dict[str, Columns] = field(default_factory=dict)  # the rest, by the title of its group
    _group: str = ""

    def group(self, title: str) -> None:
        """Nodes that are added from now on, and are not in front, stand in this group."""
        self._group = title

    def add(self, title: str, kind: str, *, under_last: bool = False, **inputs: Any) -> Node:
        """Inputs that are left out keep their defaults. Only nodes that never grow may stand `under_last`."""
        node = Node(str(len(self.prompt) + 1))
        self.prompt[node.id] = {"class_type": kind, "inputs": inputs, "_meta": {"title": title}}
        if not any(title in column for column in self.front):
            columns = self.behind.setdefault(self._group, [])
            if under_last:
                columns[-1].append(title)
            else:
                columns.append([title])
        return node
