"""Leading wires round nodes with ComfyUI's reroute points: a wire that passes behind a node seems to end on it."""

from collections import Counter
from typing import Any

Json = dict[str, Any]
Point = tuple[float, float]

GUTTER = 90  # between two columns of nodes
LANE = 12  # between two wires
SLOT = 20  # the height of a socket's row
TRACKS = 4  # wires side by side, on each side of a gutter


def route_wires(workflow: Json, lanes_top: int) -> Json:
    """The workflow's `extra`. A wire runs down a gutter to its output's lane, along it, and up another to its input."""
    nodes = {node["id"]: node for node in workflow["nodes"]}
    points: dict[tuple[int | None, Point], Json] = {}  # by the point before, so that wires of one output share them
    lanes: dict[tuple[int, int], int] = {}
    leaving: dict[tuple[int, int], float] = {}
    in_gutter: Counter[float] = Counter()
    ends = []

    def track(edge: float) -> float:
        in_gutter[edge] += 1
        return 16 + 7 * (in_gutter[edge] % TRACKS)

    for link, source, output, target, socket, _ in workflow["links"]:
        start = _output_point(nodes[source], output)
        end = _input_point(nodes[target], socket)
        if 0 < end[0] - start[0] < 1.5 * GUTTER and abs(end[1] - start[1]) < 3 * GUTTER:
            continue  # neighbours
        if (source, output) not in lanes:
            lanes[source, output] = lanes_top + LANE * len(lanes)
            leaving[source, output] = start[0] + track(start[0])
        lane = lanes[source, output]
        down = leaving[source, output]
        up = end[0] - track(end[0])
        shares_a_gutter = 0 < end[0] - start[0] < 1.5 * GUTTER
        way = [(down, start[1]), *([] if shares_a_gutter else [(down, lane), (up, lane)]), (up, end[1])]
        before = None
        for place in way:
            point = points.setdefault((before, place), {"id": len(points) + 1, "pos": list(place), "linkIds": []})
            point["linkIds"].append(link)
            if before is not None:
                point["parentId"] = before
            before = point["id"]
        ends.append({"id": link, "parentId": before})
    return {"reroutes": list(points.values()), "linkExtensions": ends}


def _output_point(node: Json, output: int) -> Point:
    return node["pos"][0] + node["size"][0], node["pos"][1] + SLOT * (output + 0.7)


def _input_point(node: Json, socket: int) -> Point:
    """An input that is also a widget lies below the sockets."""
    sockets = [entry for entry in node["inputs"] if "widget" not in entry]
    entry = node["inputs"][socket]
    row = sockets.index(entry) if entry in sockets else max(len(sockets), len(node["outputs"]))
    return node["pos"][0], node["pos"][1] + SLOT * (row + 0.7)
