"""The main template with the trained VAE and full-size CamAnimate files. It needs 9 GB of disk and 14 of memory."""

import re
import shutil

import pytest
import torch
from support import published, stock
from support.browser import open_canvas
from support.comfy import Comfy, Graph
from support.templates import excerpt, saved

from structvid_core.media.video import open_clip
from structvid_core.pipeline.encoders import VAE

CHANGES = {
    "StructVidIDMaskTracker": {"size": 512},
    "StructVidAddPoses": {"estimator": "mediapipe"},
    "StructVidMaskPoseConditioner": {"width": 64, "height": 96},
    "StructVidMultiModalSampler": {"steps": 2},
}


@pytest.fixture
def server(comfy_source, shared, tmp_path):
    comfy = Comfy(comfy_source, tmp_path)
    models = tmp_path / "models"
    try:
        for role, shapes in published.manifests(shared, "camanimate", "full").items():
            tensors = {key: published.fill(role, key, shape) for key, shape in shapes.items()}
            published.write_files(models / "structvid/camanimate", {role: tensors})
            del tensors
        stock.write_clip(models / "clip_vision/image-variations")
        (models / "vae").mkdir()
        shutil.copyfile(VAE.fetch() / VAE.files[-1], models / "vae/sd-vae-ft-mse.safetensors")
        with comfy:
            yield comfy
    finally:
        shutil.rmtree(models)


def only(graph, kind):
    (key,) = (key for key, node in graph.items() if node["class_type"] == kind)
    return key


def saved_frames(comfy, graph):
    shown = comfy.run(graph)[only(graph, "SaveVideo")]
    return torch.stack(list(open_clip(comfy.path(shown["images"][0])).frames()))


@pytest.mark.slow
def test_the_template_saves_the_same_video_whole_and_partly_loaded(server, shared):
    with open_canvas(server) as canvas:
        canvas.load(saved("multi_person_dance"))
        graph = Graph(canvas.prompt())
    for node in graph.values():
        node["inputs"] |= CHANGES.get(node["class_type"], {})
    graph[only(graph, "LoadImage")]["inputs"]["image"] = server.put(shared / "clips/photos/footballers.jpg")
    excerpt(shared / "clips/lab-pair/video.mp4", server.base / "input/clip.mp4", frames=20)
    graph[only(graph, "LoadVideo")]["inputs"]["file"] = "clip.mp4"

    whole = saved_frames(server, graph)
    assert len(whole) > 1 and whole.shape[1:] == (96, 64, 3) and whole.float().std() > 5
    assert "loaded partially" not in server.log.read_text()

    sampler = graph[only(graph, "StructVidMultiModalSampler")]["inputs"]
    graph["share"] = {"class_type": "TestShareOnDevice", "inputs": {"model": sampler["model"], "share": 0.25}}
    sampler["model"] = ["share", 0]
    partly = saved_frames(server, graph)
    offloaded = max(map(float, re.findall(r"([\d.]+) MB offloaded", server.log.read_text())))
    difference = float((partly.float() - whole.float()).abs().mean())
    print(f"{len(whole)} frames; {offloaded:.0f} MB off the device; mean difference {difference:.2f} of 255")
    assert offloaded > 3000 and difference < 2
