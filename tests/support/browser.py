"""ComfyUI's own frontend in headless Chromium, talking to the test server and to nothing else."""

import os
import shutil
from contextlib import contextmanager

import pytest

RENDERERS = ("classic", "nodes2")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH")
    with sync_playwright() as playwright:
        # No name resolves, so neither the browser nor the frontend can reach beyond the server.
        flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@contextmanager
def open_canvas(comfy, renderer="classic"):
    """A `Canvas` in a browser of its own. It fails at the end if one of our scripts threw."""
    with chromium() as browser:
        canvas = Canvas(browser.new_page(viewport={"width": 1500, "height": 1150}), comfy, renderer)
        yield canvas
        assert not canvas.errors, canvas.errors


class Canvas:
    """The graph editor. `page` is Playwright's; nodes are named by their id."""

    def __init__(self, page, comfy, renderer):
        self.page = page
        self.errors = []
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: self._note(error.stack or error.message))
        page.on("console", lambda line: line.type == "error" and self._note(line.text))
        settings = {"Comfy.TutorialCompleted": True, "Comfy.Minimap.Visible": False, "Comfy.Workflow.Persist": False}
        comfy.post("/api/settings", settings | {"Comfy.VueNodes.Enabled": renderer == "nodes2"})
        page.goto(comfy.url)
        page.wait_for_function(
            "window.app?.extensionManager?.workflow?.activeWorkflow"
            " && !!LiteGraph.registered_node_types.StructVidEditCast",
            polling=500,
        )

    def _note(self, text):
        if "structvid" in text.lower():
            self.errors.append(text)

    def use(self, renderer):
        """Change the renderer, as the menu does."""
        self.page.evaluate("on => app.extensionManager.setting.set('Comfy.VueNodes.Enabled', on)", renderer == "nodes2")
        self.page.wait_for_function("on => !!LiteGraph.vueNodesMode === on", arg=renderer == "nodes2")

    def load_prompt(self, graph, name="test"):
        """Open a graph in API format. Each name has a tab, which remembers what its nodes showed."""
        # An input that is left out would take its value from the node with that id in the graph before.
        self.page.evaluate(
            """([graph, name]) => {
                for (const { class_type, inputs } of Object.values(graph)) {
                    const optional = LiteGraph.registered_node_types[class_type]?.nodeData.input.optional ?? {};
                    for (const [input, [, options]] of Object.entries(optional)) {
                        if (options?.default !== undefined) inputs[input] ??= options.default;
                    }
                }
                return app.loadApiJson(graph, name);
            }""",
            [graph, name],
        )

    def load(self, workflow):
        self.page.evaluate("async workflow => { await app.loadGraphData(workflow) }", workflow)

    def workflow(self):
        """What Save would write."""
        return self.page.evaluate("JSON.parse(JSON.stringify(app.graph.serialize()))")

    def prompt(self):
        """What Run would send."""
        return self.page.evaluate("async () => (await app.graphToPrompt()).output")

    def texts(self, node):
        """The inputs that Run would send for a node."""
        return self.prompt()[node]["inputs"]

    def choose(self, node, widget, value):
        """Set a widget, as the artist would."""
        self.page.evaluate(
            """([id, name, value]) => {
                const widget = app.graph.getNodeById(id).widgets.find((widget) => widget.name === name);
                widget.value = value;
                widget.callback?.(value);
                app.extensionManager.workflow.activeWorkflow.changeTracker.checkState();
            }""",
            [node, widget, value],
        )

    def run(self):
        """Press Run."""
        self.page.evaluate("async () => { await app.queuePrompt(0, 1) }")

    def arrange(self, places, scale=1):
        """Put nodes at `{id: (x, y)}` on the screen, and all others out of sight."""
        self.page.evaluate(
            """([places, scale]) => {
                for (const node of app.graph.nodes) node.pos = places[node.id] ?? [-2000, 0];
                Object.assign(app.canvas.ds, { scale, offset: [0, 0] });
                app.canvas.setDirty(true, true);
            }""",
            [places, scale],
        )
