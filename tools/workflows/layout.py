"""Placing a template's nodes: a front row to work in, lanes for the wires, and a row of all the rest."""

from typing import Any

from template import Columns, Template
from wires import GUTTER, LANE, route_wires

Json = dict[str, Any]

TITLE = 30  # the height of a node's title bar, which lies above its position
GAP = 24
GROUP_TITLE = 44
FRONT_HEIGHT = 1040
WIDTH = 320
# The width, and the room beyond its inputs, that a node needs for what it shows after a run.
ROOM = {
    "MarkdownNote": (400, 340),
    "LoadImage": (300, 270),
    "LoadVideo": (300, 570),
    "SaveVideo": (460, 830),
    "CLIPTextEncode": (400, 200),
    "StructVidLoadModel": (400, 440),
    "StructVidStage": (340, 100),
    "StructVidIDMaskTracker": (420, 620),
    "StructVidEditCast": (520, 900),
    "StructVidAddPoses": (420, 620),
    "StructVidAssignRoles": (460, 820),
    "StructVidPluckerCamera": (400, 420),
    "StructVidCloseUp": (440, 700),
    "StructVidCastToWan": (440, 620),
    "StructVidMaskPoseConditioner": (380, 560),
    "StructVidMultiModalSampler": (340, 460),
    "StructVidScailSampler": (360, 460),
    "StructVidDepthNormalDecoder": (320, 180),
    "StructVidRestoreFrameRate": (320, 200),
    "StructVidPasteBack": (320, 240),
    "StructVidSavePasses": (340, 240),
}


def lay_out(workflow: Json, template: Template) -> None:
    """Set positions, sizes, groups and wires in a saved workflow whose nodes have their smallest sizes."""
    nodes = {node["title"]: node for node in workflow["nodes"]}
    for node in nodes.values():
        width, room = ROOM.get(node["type"], (WIDTH, 40))
        node["size"] = [max(width, round(node["size"][0])), round(node["size"][1]) + room]

    front = _group("Your shot", template.front, nodes, 0, 0, FRONT_HEIGHT)
    lanes_top = front["bounding"][3] + GAP
    outputs_in_use = {(source, slot) for _, source, slot, *_ in workflow["links"]}
    top = lanes_top + len(outputs_in_use) * LANE + GAP
    workflow["groups"] = [front]
    left = 0
    for title, columns in template.behind.items():
        workflow["groups"].append(_group(title, columns, nodes, left, top))
        left += workflow["groups"][-1]["bounding"][2] + GAP
    for number, group in enumerate(workflow["groups"], 1):
        group["id"] = number
    workflow["extra"] = route_wires(workflow, lanes_top) | {"structvid_opening": front["bounding"]}


def _group(title: str, columns: Columns, nodes: dict[str, Json], left: int, top: int, height: int = 0) -> Json:
    x = left + GUTTER // 2
    for column in columns:
        width = max(nodes[name]["size"][0] for name in column)
        y = top + GROUP_TITLE + TITLE
        for name in column:
            nodes[name]["pos"] = [x, y]
            nodes[name]["size"][0] = width
            y += nodes[name]["size"][1] + GAP + TITLE
        x += width + GUTTER
        height = max(height, y - TITLE - top)
    bounding = [left, top, x - GUTTER // 2 - left, height]
    return {"title": title, "bounding": bounding, "color": "#3f789e", "flags": {}}
