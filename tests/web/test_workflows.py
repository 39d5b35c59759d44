"""The shipped workflows, opened in ComfyUI's own frontend and run with small stand-ins for the large weights."""

import json
import os

import pytest
from support.browser import open_canvas
from support.comfy import ROOT, Graph
from support.standin_dwpose import save_standin
from support.stock import CLIP, VAE

from structvid_core.media.video import open_clip
from structvid_core.perceive.pose.dwpose import DWPOSE

NAMES = sorted(path.stem for path in (ROOT / "workflows").glob("*.json"))
ENCODERS = ("VAELoader", "CLIPVisionLoader", "ImageOnlyCheckpointLoader")


def saved(name):
    return json.loads((ROOT / f"workflows/{name}.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def prompts(comfy):
    """What pressing Run would send, for each workflow."""
    found = {}
    with open_canvas(comfy) as canvas:
        for name in NAMES:
            canvas.load(saved(name))
            found[name] = canvas.prompt()
            if folder := os.environ.get("STRUCTVID_TEST_SCREENSHOTS"):
                canvas.page.keyboard.press("Escape")
                canvas.page.evaluate("app.extensionManager.command.execute('Comfy.Canvas.FitView')")
                canvas.page.wait_for_timeout(1500)
                canvas.page.screenshot(path=f"{folder}/{name}.png")
    return found


@pytest.fixture(scope="module")
def footage(equipped, shared):
    equipped.put(shared / "clips/photos/footballers.jpg", "reference.png")
    equipped.put(shared / "clips/lab-pair/video.mp4", "driving.mp4")
    save_standin(equipped.base / "models/structvid")
    yield equipped
    (equipped.base / "models/structvid" / DWPOSE.files[0]).unlink()


def adjusted(prompt, changes, without=()):
    """With inputs changed by node class, and the nodes of some classes deleted."""
    kept = {key: node for key, node in prompt.items() if node["class_type"] not in without}
    quick = {"StructVidIDMaskTracker": {"size": 512, "every": 50}}
    return Graph(
        {
            key: {
                "class_type": node["class_type"],
                "inputs": {k: v for k, v in node["inputs"].items() if not isinstance(v, list) or v[0] in kept}
                | (quick | changes).get(node["class_type"], {}),
            }
            for key, node in kept.items()
        }
    )


def videos(comfy, graph):
    shown = comfy.run(graph)
    savers = [key for key, node in graph.items() if node["class_type"] == "SaveVideo"]
    return [open_clip(comfy.path(shown[key]["images"][0])) for key in savers]


@pytest.mark.parametrize("name", NAMES)
def test_it_is_a_template_that_opens_whole(comfy, prompts, name):
    workflow, known = saved(name), comfy.get("/object_info")
    assert name in comfy.get("/workflow_templates")["structvid"] and (ROOT / f"workflows/{name}.jpg").is_file()
    nodes = [node for node in workflow["nodes"] if node["type"] != "MarkdownNote"]
    assert len(nodes) == len(workflow["nodes"]) - 1 <= 24 and len(workflow["groups"]) >= 3
    assert {str(node["id"]) for node in nodes} == set(prompts[name])
    links = sum(isinstance(value, list) for node in prompts[name].values() for value in node["inputs"].values())
    assert links == len(workflow["links"])
    for node in prompts[name].values():
        assert set(known[node["class_type"]]["input"]["required"]) <= set(node["inputs"])
    for node in nodes:
        assert ("Loader" in node["type"]) == ("models" in node["properties"]), "each loader links to its file"


def test_every_node_has_tooltips_and_a_help_page(comfy):
    ours = {name: node for name, node in comfy.get("/object_info").items() if name.startswith("StructVid")}
    assert set(ours) == {page.stem for page in (ROOT / "web/docs").glob("*.md")}
    for name, node in ours.items():
        inputs = node["input"]["required"] | node["input"].get("optional", {})
        assert all(options["tooltip"] for _, options in inputs.values()) and all(node["output_tooltips"]), name


@pytest.mark.parametrize("name", ["rehearsal", "human_object"])
def test_a_rehearsal_runs_as_it_is_with_no_file(comfy, prompts, name):
    made = videos(comfy, prompts[name])
    assert len(made) >= 2 and all(len(clip) == 16 and clip.frame(8).float().std() > 5 for clip in made)


def test_the_main_workflow_runs_on_camanimate(footage, prompts):
    changes = {
        "VAELoader": {"vae_name": VAE},
        "CLIPVisionLoader": {"clip_name": CLIP},
        "StructVidMaskPoseConditioner": {"height": 64},
        "StructVidMultiModalSampler": {"steps": 1},
    }
    (clip,) = videos(footage, adjusted(prompts["multi_person_dance"], changes))
    assert (len(clip), clip.fps) == (2, pytest.approx(60 / 50))


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("dance_together", "rehearsal-together"),
        ("dance_together", "rehearsal"),
        ("camera_move", "rehearsal"),
        ("passes", "rehearsal"),
    ],
)
def test_only_the_model_has_to_change(footage, prompts, name, model):
    (clip,) = videos(footage, adjusted(prompts[name], {"StructVidLoadModel": {"model": model}}, ENCODERS))
    assert len(clip) == 2 and clip.frame(1).float().std() > 5
    if name == "passes":
        assert len(list((footage.base / "output/structvid").glob("passes_*/*.exr"))) == 2


def test_the_scail_workflow_runs(footage, prompts):
    files = Graph()
    for node in saved("scail2_multi_person")["nodes"]:
        for file in node["properties"].get("models", []):
            if file["directory"] in ("diffusion_models", "vae", "loras"):
                files.add("TestTinyWan", folder=file["directory"], name=file["name"])
    footage.run(files)
    graph = adjusted(prompts["scail2_multi_person"], {"StructVidCastToWan": {"width": 32, "height": 64}})
    for node in graph.values():
        if stand_in := {"CLIPLoader": "TestWanText", "CLIPVisionLoader": "TestWanVision"}.get(node["class_type"]):
            node.update(class_type=stand_in, inputs={})
    (clip,) = videos(footage, graph)
    assert (len(clip), clip.size) == (2, (32, 64))
