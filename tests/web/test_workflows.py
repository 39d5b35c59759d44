"""The shipped templates, opened in ComfyUI's own frontend and run with small stand-ins for the large weights.

Set STRUCTVID_TEST_SCREENSHOTS to a folder to keep a picture of each.
"""

import os

import pytest
from support.browser import RENDERERS, open_canvas
from support.comfy import ROOT, Graph
from support.templates import DRAWN, NAMES, SCREEN, choose, excerpt, misplaced, open_template, run, saved
from support.workflows import on_tiny_wan

from structvid_core.media.video import open_clip

STAGED = ("rehearsal", "human_object_stage")
ON_SCAIL = ("scail2_multi_person", "replace_people")
CLIPS = {"portrait": ("lab-pair", 10), "landscape": ("basketball", 5)}  # and how many frames


@pytest.fixture(scope="module")
def server(comfy, shared):
    """With a photo, three short clips and a tiny SCAIL-2."""
    comfy.put(shared / "clips/photos/footballers.jpg", "reference.png")
    for shape, (name, frames) in CLIPS.items():
        excerpt(shared / f"clips/{name}/video.mp4", comfy.base / f"input/{shape}.mp4", frames)
    excerpt(shared / "clips/lab-pair/video.mp4", comfy.base / "input/driving.mp4", 24)
    on_tiny_wan(comfy, saved("replace_people"), Graph())
    return comfy


@pytest.fixture(scope="module")
def canvas(server):
    with open_canvas(server) as canvas:
        canvas.page.set_viewport_size(SCREEN)
        yield canvas


def check_layout(canvas, picture):
    canvas.page.wait_for_timeout(600)  # for pictures to load, and nodes to grow round them
    if folder := os.environ.get("STRUCTVID_TEST_SCREENSHOTS"):
        canvas.page.wait_for_timeout(2500)
        canvas.page.screenshot(path=f"{folder}/{picture}.png")
        view = canvas.page.evaluate("[app.canvas.ds.scale, [...app.canvas.ds.offset]]")
        look = (
            "([scale, offset]) => { Object.assign(app.canvas.ds, { scale, offset }); app.canvas.setDirty(true, true) }"
        )
        if "opened" not in picture:
            canvas.page.evaluate(look, [0.33, [240, 330]])
            canvas.page.wait_for_timeout(1500)
            canvas.page.screenshot(path=f"{folder}/{picture}-whole.png")
            canvas.page.evaluate(look, view)
    assert not misplaced(canvas)


def rehearse(canvas, name, clip):
    """The fewest changes with which a template runs here: on a CPU, with no large file and no DWPose."""
    if name in STAGED:
        return
    choose(canvas, "Clip", file=f"{clip}.mp4")
    choose(canvas, "Track the performers", size=384)
    for title in ("Pose the characters", "Pose the performers"):
        choose(canvas, title, estimator="mediapipe")
    if name in ON_SCAIL:
        choose(canvas, "Segments and their references", height=64)
        choose(canvas, "SCAIL-2 Sampler", steps=1)
    else:
        choose(canvas, "Model", model="rehearsal")


def result(server, shown):
    return open_clip(server.path(shown["Result"]["images"][0]))


@pytest.mark.parametrize("renderer", RENDERERS)
def test_each_template_opens_whole_and_legible_on_what_must_be_touched(server, canvas, renderer):
    canvas.use(renderer)
    known = server.get("/object_info")
    for name in NAMES:
        open_template(canvas, name)
        workflow, prompt = saved(name), canvas.prompt()
        assert len(prompt) == len(workflow["nodes"]) - 1, "all but the note"
        links = sum(isinstance(value, list) for node in prompt.values() for value in node["inputs"].values())
        assert links == len(workflow["links"])
        for node in prompt.values():
            assert set(known[node["class_type"]]["input"]["required"]) <= set(node["inputs"])
        check_layout(canvas, f"{name}-{renderer}-opened")

        scale, (x, y) = canvas.page.evaluate("[app.canvas.ds.scale, [...app.canvas.ds.offset]]")
        assert scale > 0.7, name
        boxes = canvas.page.evaluate(DRAWN)
        for title in (
            "Read me",
            "Model",
            "Who plays whom",
            "Result",
            *(["Stage"] if name in STAGED else ["Photo", "Clip"]),
        ):
            left, top, right, bottom = boxes[title]
            assert min(left + x, top + y) > 0, (name, title)
            assert (right + x) * scale < SCREEN["width"] and (bottom + y) * scale < SCREEN["height"], (name, title)
        assert "structvid_opening" not in canvas.workflow()["extra"], "a saved workflow keeps the artist's own view"


@pytest.mark.parametrize("name", NAMES)
def test_it_is_listed_with_a_thumbnail_and_titles_that_differ(comfy, name):
    nodes = saved(name)["nodes"]
    assert name in comfy.get("/workflow_templates")["structvid"] and (ROOT / f"workflows/{name}.jpg").is_file()
    assert len({node["title"] for node in nodes}) == len(nodes) <= 26
    for node in nodes:
        assert ("Loader" in node["type"]) == ("models" in node["properties"]), "each loader links to its file"


def test_every_node_has_tooltips_and_a_help_page(comfy):
    ours = {name: node for name, node in comfy.get("/object_info").items() if name.startswith("StructVid")}
    assert set(ours) == {page.stem for page in (ROOT / "web/docs").glob("*.md")}
    for name, node in ours.items():
        inputs = node["input"]["required"] | node["input"].get("optional", {})
        assert all(options["tooltip"] for _, options in inputs.values()) and all(node["output_tooltips"]), name


@pytest.mark.one_frontend
@pytest.mark.parametrize("name", STAGED)
def test_a_rehearsal_runs_as_it_is_with_no_file(server, canvas, name):
    open_template(canvas, name)
    shown = run(canvas, server)
    for title in ("Result", "Depth", "Normals"):
        clip = open_clip(server.path(shown[title]["images"][0]))
        assert len(clip) == 16 and clip.frame(8).float().std() > 5


@pytest.mark.parametrize("renderer", RENDERERS)
def test_the_main_template_needs_one_change_of_model_and_gives_a_video_with_sound(server, canvas, renderer):
    canvas.use(renderer)
    open_template(canvas, "multi_person_dance")
    rehearse(canvas, "multi_person_dance", "driving")
    shown = run(canvas, server)
    clip = result(server, shown)
    assert (len(clip), clip.fps) == (3, 60 / 8), "the frames that CamAnimate would make, so that corrections hold"
    assert clip.frame(1).float().std() > 5
    assert abs(clip.sound.samples(0.15)).max() > 0.3
    check_layout(canvas, f"multi_person_dance-{renderer}-portrait")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model"),
    [("multi_person_dance", "rehearsal-together"), ("camera_move", "rehearsal"), ("passes", "rehearsal")],
)
def test_only_the_model_has_to_change(server, canvas, name, model):
    open_template(canvas, name)
    rehearse(canvas, name, "portrait")
    choose(canvas, "Model", model=model)
    shown = run(canvas, server)
    clip = result(server, shown)
    assert len(clip) >= 2 and clip.frame(1).float().std() > 5
    if name == "passes":
        assert len(list((server.base / "output" / shown["Save the passes"]["saved"][0]).glob("*.exr"))) == len(clip)


@pytest.mark.one_frontend
@pytest.mark.parametrize("name", ["replace_rehearsal", *ON_SCAIL])
def test_it_gives_every_frame_of_the_clip_with_its_sound(server, canvas, name):
    open_template(canvas, name)
    rehearse(canvas, name, "portrait")
    clip = result(server, run(canvas, server))
    assert (len(clip), clip.fps) == (10, 60) and abs(clip.sound.samples(0.15)).max() > 0.3
    assert clip.size == ((32, 64) if name == "scail2_multi_person" else (484, 854))


@pytest.mark.one_frontend
def test_a_trial_goes_through_the_whole_scail_template(server, canvas):
    open_template(canvas, "scail2_multi_person")
    rehearse(canvas, "scail2_multi_person", "portrait")
    choose(canvas, "Segments and their references", trial="4-8")
    shown = run(canvas, server)
    assert len(result(server, shown)) == 5 and "of 5 frames" in shown["Check identities"]["text"][0]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("clip", CLIPS)
def test_no_node_covers_another_after_a_run(server, canvas, name, clip):
    for renderer in RENDERERS:
        canvas.use(renderer)
        open_template(canvas, name)
        rehearse(canvas, name, clip)
        if name in STAGED and clip == "portrait":
            choose(canvas, "Stage", width=256, height=448)
        run(canvas, server)
        check_layout(canvas, f"{name}-{renderer}-{clip}")
