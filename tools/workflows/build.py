"""Writes workflows/*.json with ComfyUI's own frontend: `PYTHONPATH=tests python tools/workflows/build.py`."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from graphs import TEMPLATES
from layout import Json, lay_out
from scail2 import MODELS
from support.browser import open_canvas
from support.comfy import ROOT, Comfy
from template import NOTE, Template

# Adds the note, shrinks each node to its smallest size, and returns what Save would write.
SAVE = """([title, text]) => {
    const note = LiteGraph.createNode("MarkdownNote");
    app.graph.add(note);
    note.title = title;
    note.widgets[0].value = text;
    for (const node of app.graph.nodes) {
        node.setSize(node.computeSize());
        // A new seed on each run would redo the sampling whenever anything else is tried.
        for (const widget of node.widgets ?? []) if (widget.name === "control_after_generate") widget.value = "fixed";
    }
    const saved = JSON.parse(JSON.stringify(app.graph.serialize()));
    for (const node of saved.nodes) node.title = app.graph.getNodeById(node.id).title;
    return saved;
}"""


def main() -> None:
    source = Path(os.environ.get("STRUCTVID_TEST_COMFYUI", ROOT / ".cache/host/ComfyUI"))
    with TemporaryDirectory() as base, Comfy(source, Path(base)) as comfy, open_canvas(comfy) as canvas:
        for make in TEMPLATES:
            template = make()
            canvas.load_prompt(template.prompt, make.__name__)
            workflow = canvas.page.evaluate(SAVE, [NOTE, _markdown(template)])
            del workflow["id"]
            lay_out(workflow, template)
            _link_models(workflow)
            text = json.dumps(workflow, ensure_ascii=False).replace('}, {"id"', '},\n{"id"')
            (ROOT / f"workflows/{make.__name__}.json").write_text(text + "\n", encoding="utf-8")


def _markdown(template: Template) -> str:
    """A note's body text is too small to read at the opening zoom, so each line is a small heading."""
    return "\n".join([f"# {template.title}", *(f"### {line}" for line in template.note.splitlines() if line)])


def _link_models(workflow: Json) -> None:
    """So that ComfyUI offers to download what a stock loader names."""
    for node in workflow["nodes"]:
        names = [value for value in node.get("widgets_values", []) if isinstance(value, str) and value in MODELS]
        if names:
            node["properties"]["models"] = [
                {"name": name, "url": MODELS[name][0], "directory": MODELS[name][1]} for name in names
            ]


if __name__ == "__main__":
    main()
