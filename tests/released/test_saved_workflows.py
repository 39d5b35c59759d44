"""The seven workflows of release 697b23f, opened in ComfyUI's own frontend and run. make.py says how they were kept."""

import json
from pathlib import Path

import pytest
from support.browser import open_canvas
from support.stock import CLIP, VAE
from support.workflows import ENCODER_LOADERS, adjusted, on_tiny_wan, videos

FILES = Path(__file__).parent / "files"
SENT_THEN = json.loads((FILES / "prompts.json").read_text())


def saved(name):
    return json.loads((FILES / f"workflows/{name}.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def sent_now(comfy):
    """What pressing Run sends for each workflow."""
    prompts = {}
    with open_canvas(comfy) as canvas:
        for name in SENT_THEN:
            canvas.load(saved(name))
            prompts[name] = canvas.prompt()
    return prompts


@pytest.fixture(scope="module")
def with_footage(comfy, shared):
    comfy.put(shared / "clips/photos/footballers.jpg", "reference.png")
    comfy.put(shared / "clips/lab-pair/video.mp4", "driving.mp4")
    return comfy


@pytest.mark.parametrize("name", SENT_THEN)
def test_every_widget_keeps_its_value_and_every_link_its_socket(comfy, sent_now, name):
    schemas = comfy.get("/object_info")
    assert sent_now[name].keys() == SENT_THEN[name].keys()
    for key, then in SENT_THEN[name].items():
        kind = then["class_type"]
        inputs = sent_now[name][key]["inputs"]
        declared = schemas[kind]["input"]["required"] | schemas[kind]["input"].get("optional", {})
        assert {each: inputs.get(each) for each in then["inputs"]} == then["inputs"], kind
        assert schemas[kind]["input"]["required"].keys() <= inputs.keys(), kind
        for added in inputs.keys() & declared.keys() - then["inputs"].keys():
            assert inputs[added] == declared[added][1].get("default", inputs[added]), f"{kind}: {added} is new"
    for node in saved(name)["nodes"]:
        if node["type"].startswith("StructVid"):
            outputs = [(output["name"], output["type"]) for output in node["outputs"]]
            schema = schemas[node["type"]]
            assert list(zip(schema["output_name"], schema["output"], strict=True))[: len(outputs)] == outputs


@pytest.mark.parametrize(("name", "count"), [("rehearsal", 3), ("human_object", 2)])
def test_a_rehearsal_runs_as_it_is(comfy, sent_now, name, count):
    made = videos(comfy, sent_now[name])
    assert len(made) == count and all(len(clip) == 16 and clip.frame(8).float().std() > 5 for clip in made)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("multi_person_dance", "rehearsal"),
        ("dance_together", "rehearsal-together"),
        ("camera_move", "rehearsal"),
        ("passes", "rehearsal"),
    ],
)
def test_a_workflow_for_footage_runs_on_a_rehearsal_model(with_footage, sent_now, name, model):
    changes = {"StructVidLoadModel": {"model": model}, "StructVidSavePasses": {"filename_prefix": "released/passes"}}
    (clip,) = videos(with_footage, adjusted(sent_now[name], changes, ENCODER_LOADERS))
    assert len(clip) == 2 and clip.frame(1).float().std() > 5
    if name == "passes":
        assert len(list(with_footage.base.glob("output/released/passes*/*.exr"))) == 2


def test_the_scail_workflow_runs_on_a_tiny_wan(with_footage, sent_now):
    graph = adjusted(sent_now["scail2_multi_person"], {"StructVidCastToWan": {"width": 32, "height": 64}})
    (clip,) = videos(with_footage, on_tiny_wan(with_footage, saved("scail2_multi_person"), graph))
    assert (len(clip), clip.size) == (2, (32, 64))


@pytest.mark.slow
def test_the_main_workflow_runs_with_its_own_loaders(equipped, with_footage, sent_now):
    changes = {
        "VAELoader": {"vae_name": VAE},
        "CLIPVisionLoader": {"clip_name": CLIP},
        "StructVidMaskPoseConditioner": {"height": 64},
        "StructVidMultiModalSampler": {"steps": 1},
    }
    (clip,) = videos(equipped, adjusted(sent_now["multi_person_dance"], changes))
    assert (len(clip), clip.fps) == (2, pytest.approx(60 / 50))
