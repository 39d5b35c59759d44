import shutil

import OpenEXR
import pytest
import torch
from support.comfy import Graph, NodeError
from support.depth import narrow_depth_anything
from support.footage import kept

from structvid_core.scene.maps import picture_normals
from structvid_core.stage.scene import make_scene

OUTPUTS = ("frames", "depth", "normals", "preview")
TRUTH = make_scene(0, frames=2).clip


@pytest.fixture
def depth_model(comfy):
    folder = comfy.base / "models/structvid/Depth-Anything-V2-Small-hf"
    yield narrow_depth_anything(folder)
    shutil.rmtree(folder)


def decoder(graph, modalities, frames=2, **inputs):
    take = graph.add("TestPerfectTake", modalities=modalities, frames=frames)
    return graph.add("StructVidDepthNormalDecoder", take=take[0], **inputs)


def run(comfy, graph, node, names=OUTPUTS):
    for name in names:
        graph.add("TestKeep", images=node[OUTPUTS.index(name)], name=name)
    return comfy.run(graph)[node.id]["text"][0], {name: kept(comfy, name) for name in names}


def test_generated_maps_come_out_as_floats_and_unit_normals(comfy):
    graph = Graph()
    node = decoder(graph, "rgb depth normal", convention="DirectX")
    exr = {"format": "exr", "format.bit_depth": "32-bit float", "format.input_color_space": "linear"}
    saver = graph.add("SaveImageAdvanced", images=node[1], filename_prefix="decoded", **exr)
    for name in OUTPUTS:
        graph.add("TestKeep", images=node[OUTPUTS.index(name)], name=name)
    shown = comfy.run(graph)
    frames, depth, normals, preview = (kept(comfy, name) for name in OUTPUTS)
    assert frames.equal(TRUTH.pictures / 255) and "estimated" not in shown[node.id]["text"][0]
    assert torch.allclose(depth, TRUTH.depth[..., None] / 4, rtol=1e-4) and depth.max() > 1
    assert torch.allclose((normals * 2 - 1).norm(dim=-1), torch.tensor(1.0), atol=1e-5)
    cosine = (picture_normals(normals) * torch.tensor([1, -1, 1]) * TRUTH.normals).sum(-1)
    people = TRUTH.cast.unpacked().any(1)
    assert cosine[people].min() > 0.999 and cosine[~people].median() > 0.99
    assert (preview.min(), preview.max()) == (0, 1)
    for frame, saved in zip(depth, shown[saver.id]["images"], strict=True):
        file = OpenEXR.File(str(comfy.path(saved)), separate_channels=True)
        assert torch.from_numpy(file.channels()["R"].pixels).equal(frame[..., 0])


def test_depth_is_estimated_only_once_it_is_connected(comfy, depth_model):
    graph = Graph()
    node = decoder(graph, "rgb")
    assert run(comfy, graph, node, ["frames"])[0] == ""
    said, made = run(comfy, graph, node, ["depth", "normals"])
    assert "estimated" in said and "derived" in said
    assert made["depth"].shape == made["normals"].shape == TRUTH.pictures.shape


def test_maps_from_other_nodes_replace_ours(comfy):
    graph = Graph()
    source = decoder(graph, "rgb depth normal")
    scaled = graph.add("ImageScaleBy", image=source[1], upscale_method="nearest-exact", scale_by=2)
    said, made = run(comfy, graph, decoder(graph, "rgb", depth=scaled[0], normals=source[2]), ["depth", "normals"])
    assert said.startswith("The depth was read as 'distance'") and "estimated" not in said and "derived" not in said
    assert (made["depth"][..., 0] * 4 / TRUTH.depth).median() == pytest.approx(1, abs=0.01)
    graph = Graph()
    one = graph.add("EmptyImage", width=96, height=64, batch_size=1, color=0x808080)
    with pytest.raises(NodeError, match="96x64 and 1 long, but the video is 96x64 and 2 long"):
        run(comfy, graph, decoder(graph, "rgb", depth=one[0]), ["depth"])


def test_a_clip_too_large_for_memory_is_refused_at_once(comfy):
    graph = Graph()
    with pytest.raises(NodeError, match=r"need 73728\.0 GB.*structvid animate"):
        run(comfy, graph, decoder(graph, "rgb", frames=10**9), ["frames"])
