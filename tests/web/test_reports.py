"""What our nodes show on the canvas is current or marked as old, and their errors are shown on them."""

import datetime

import pytest
from support.browser import RENDERERS, open_canvas
from support.staged_graph import staged_video

STAGE, ROLES, MODEL, CONDITIONER, SAMPLER = "12345"
PLACES = {STAGE: (80, 140), ROLES: (420, 140), MODEL: (80, 700), CONDITIONER: (900, 140), SAMPLER: (1200, 140)}


@pytest.fixture(scope="module")
def browser(comfy):
    with open_canvas(comfy) as canvas:
        yield canvas


@pytest.fixture(params=RENDERERS)
def canvas(browser, request):
    browser.use(request.param)
    return browser


def open_staged(canvas, name):
    graph, _ = staged_video("rehearsal", seed=sum(name.encode()))
    canvas.load_prompt(graph, name)
    canvas.arrange(PLACES)
    return graph


def change(canvas, node, name, value):
    canvas.page.evaluate(
        """([id, name, value]) => {
            const widget = app.graph.getNodeById(id).widgets.find((widget) => widget.name === name);
            app.canvas.emitBeforeChange();
            widget.value = value;
            widget.callback(value);
            app.canvas.emitAfterChange();
        }""",
        [node, name, value],
    )


def run(canvas):
    canvas.page.evaluate(
        """async () => {
            const ends = ["execution_success", "execution_error"];
            const ended = new Promise((done) => ends.forEach((end) => app.api.addEventListener(end, done)));
            if (await app.queuePrompt(0, 1)) await ended;
        }"""
    )


def shown(canvas, node, selector):
    """The texts that can be seen in one node's panels."""
    return canvas.page.evaluate(
        """async ([id, selector]) => {
            for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
            const panels = app.graph.getNodeById(id).widgets.filter(({ type }) => type === "structvid");
            const parts = panels.flatMap(({ element }) => [...element.querySelectorAll(selector)]);
            return parts.filter((part) => part.checkVisibility()).map((part) => part.textContent);
        }""",
        [node, selector],
    )


def test_a_node_shows_its_result_or_says_that_it_is_old_or_why_it_failed(canvas, request):
    open_staged(canvas, request.node.name)
    change(canvas, STAGE, "control_after_generate", "fixed")
    canvas.page.evaluate("app.api.addEventListener('structvid.progress', () => (window.sawProgress = true))")
    run(canvas)
    [said] = shown(canvas, CONDITIONER, ".structvid-report")
    assert "2 frames of 64x96" in said
    assert canvas.page.evaluate("window.sawProgress && !Object.keys(app.nodePreviewImages).length")
    for node in PLACES:
        assert shown(canvas, node, ".structvid-progress, .structvid-notice") == []

    change(canvas, STAGE, "crossings", 2)
    assert len(shown(canvas, CONDITIONER, ".structvid-notice")) == 1
    assert shown(canvas, ROLES, ".structvid-old > .structvid-roles")
    assert shown(canvas, MODEL, ".structvid-notice") == []
    change(canvas, STAGE, "crossings", 1)
    assert shown(canvas, CONDITIONER, ".structvid-notice") == []

    change(canvas, ROLES, "roles", "1=9")
    run(canvas)
    [problem] = shown(canvas, ROLES, ".structvid-report")
    assert "9" in problem and shown(canvas, ROLES, ".structvid-problem") == [problem]

    change(canvas, ROLES, "roles", "")
    change(canvas, CONDITIONER, "width", 8)
    run(canvas)
    assert shown(canvas, CONDITIONER, ".structvid-report") == [
        "The width is 8. Use 16 to 2048, or 0 to follow the clip."
    ]

    change(canvas, CONDITIONER, "width", 64)
    change(canvas, MODEL, "model", "absent.safetensors")
    run(canvas)
    assert all(text.startswith("There is no model file") for text in shown(canvas, MODEL, ".structvid-report"))
    assert shown(canvas, MODEL, ".structvid-problem")
    assert shown(canvas, CONDITIONER, ".structvid-report") == [said]


def test_an_input_that_does_nothing_is_hidden_and_keeps_its_value(canvas, request):
    open_staged(canvas, request.node.name)

    def visible():
        return canvas.page.evaluate(
            """async (id) => {
                for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
                const node = app.graph.getNodeById(id);
                const drawn = document.querySelector(`[data-node-id="${id}"]`);
                if (LiteGraph.vueNodesMode) return drawn.innerText.includes("depth_kind");
                return node.isWidgetVisible(node.widgets.find(({ name }) => name === "depth_kind"));
            }""",
            CONDITIONER,
        )

    assert not visible()
    assert canvas.prompt()[CONDITIONER]["inputs"]["depth_kind"] == "auto"
    canvas.page.evaluate(
        "([a, b]) => { app.graph.getNodeById(a).connect(0, app.graph.getNodeById(b), 'depth') }", [STAGE, CONDITIONER]
    )
    assert visible()
    canvas.page.evaluate("(id) => { app.graph.getNodeById(id).disconnectInput('depth') }", CONDITIONER)
    assert not visible()


def test_a_change_inside_a_subgraph_marks_what_follows(browser):
    browser.use("classic")
    open_staged(browser, "folded")
    browser.page.evaluate(
        "(id) => { window.folded = app.graph.convertToSubgraph(new Set([app.graph.getNodeById(id)])).subgraph }", STAGE
    )
    run(browser)
    assert shown(browser, CONDITIONER, ".structvid-report") and not shown(browser, CONDITIONER, ".structvid-notice")
    browser.page.evaluate(
        """() => {
            const people = folded.nodes[0].widgets.find(({ name }) => name === "people");
            people.value = 3;
            people.callback(3);
        }"""
    )
    assert shown(browser, CONDITIONER, ".structvid-notice")


def test_a_date_in_a_prefix_is_filled_in_as_for_save_video(browser):
    browser.load_prompt({"1": {"class_type": "StructVidSaveCast", "inputs": {"filename_prefix": "%date:yyyy%/cast"}}})
    assert browser.prompt()["1"]["inputs"]["filename_prefix"] == f"{datetime.date.today().year}/cast"
