"""The shipped templates on a 1920x1080 canvas."""

import json
from itertools import combinations

import torch

from structvid_core.media.encode import write_video
from structvid_core.media.sound import Sound
from structvid_core.media.video import open_clip

from .comfy import ROOT
from .workflows import WAN_STAND_INS

NAMES = sorted(path.stem for path in (ROOT / "workflows").glob("*.json"))
SCREEN = {"width": 1920, "height": 1080}
# Each node's left, top, right and bottom edges as drawn, in the graph's units.
DRAWN = """() => Object.fromEntries(app.graph.nodes.map((node) => {
    const element = LiteGraph.vueNodesMode && document.querySelector(`.lg-node[data-node-id="${node.id}"]`);
    const [width, height] = element
        ? [element.offsetWidth, element.offsetHeight]
        : [node.size[0], node.size[1] + LiteGraph.NODE_TITLE_HEIGHT];
    const [left, top] = [node.pos[0], node.pos[1] - LiteGraph.NODE_TITLE_HEIGHT];
    return [node.title, [left, top, left + width, top + height]];
}))"""


def saved(name):
    return json.loads((ROOT / f"workflows/{name}.json").read_text(encoding="utf-8"))


def excerpt(source, path, frames):
    """The first frames of a clip, with a tone for its sound."""
    clip = open_clip(source)
    tone = torch.sin(torch.arange(48_000) / 10)[None] / 2
    write_video(path, clip.frames(range(frames)), clip.fps, sound=Sound.from_samples(tone, 48_000))


def open_template(canvas, name):
    """As the Templates browser does."""
    script = """async ([workflow, name]) => {
        await app.loadGraphData(workflow, true, true, name, { openSource: "template" });
    }"""
    canvas.page.evaluate(script, [saved(name), name])


def choose(canvas, title, **values):
    """Set widgets of the node with this title, as the artist would."""
    canvas.page.evaluate(
        """([title, values]) => {
            const node = app.graph.nodes.find((node) => node.title === title);
            for (const [name, value] of Object.entries(values)) {
                const widget = node.widgets.find((widget) => widget.name === name);
                widget.value = value;
                widget.callback?.(value);
            }
        }""",
        [title, values],
    )


def run(canvas, comfy):
    """Press Run, with stand-ins for Wan's two encoders. Returns what each node showed, by title."""
    prompt = canvas.prompt()
    job = canvas.page.evaluate(
        """async (standIns) => {
            const send = app.api.queuePrompt;
            let reply;
            app.api.queuePrompt = (number, prompt, ...rest) => {
                for (const node of Object.values(prompt.output)) {
                    const standIn = standIns[node.class_type];
                    if (standIn) Object.assign(node, { class_type: standIn, inputs: {} });
                }
                return (reply = send.call(app.api, number, prompt, ...rest));
            };
            await app.queuePrompt(0, 1);
            app.api.queuePrompt = send;
            return (await reply).prompt_id;
        }""",
        WAN_STAND_INS,
    )
    shown = comfy.result(job)
    return {prompt[node]["_meta"]["title"]: output for node, output in shown.items()}


def misplaced(canvas):
    """Nodes that cover each other, or that spill out of their group."""
    boxes = canvas.page.evaluate(DRAWN)
    groups = canvas.page.evaluate("app.graph.groups.map((group) => [...group.boundingRect])")
    found = [f"{a} covers {b}" for a, b in combinations(boxes, 2) if _overlap(boxes[a], boxes[b])]
    for title, (left, top, right, bottom) in boxes.items():
        if not any(
            x <= left and y <= top and right <= x + width and bottom <= y + height for x, y, width, height in groups
        ):
            found.append(f"{title} is outside its group")
    return found


def _overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
