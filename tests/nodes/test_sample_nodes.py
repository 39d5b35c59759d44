"""The Multi-Modal Sampler redoes a part of an earlier sampler's video, through stock nodes."""

import pytest
from safetensors.torch import load_file
from support.comfy import Graph, NodeError


@pytest.fixture
def first():
    """A graph with one sampler of four frames, and a function that adds a second."""
    graph = Graph()
    stage = graph.add("StructVidStage", seed=1, people=2, scene="cross", frames=4, width=96, height=64, crossings=1)
    model = graph.add("StructVidLoadModel", model="rehearsal-together")[0]
    shot = graph.add(
        "StructVidMaskPoseConditioner", model=model, image=stage[0], reference=stage[2], driving=stage[3],
        width=96, height=64, every=1, framing="crop or pad",
    )[0]  # fmt: skip
    return graph, graph.sampler(model, shot, steps=0), lambda **inputs: graph.sampler(model, shot, seed=1, **inputs)


def changed_cells(comfy, graph, *samplers):
    saved = [graph.add("SaveLatent", samples=sampler[1], filename_prefix="redo") for sampler in samplers]
    shown = comfy.run(graph)
    before, after = (load_file(comfy.path(shown[node.id]["latents"][0]))["latent_tensor"] for node in saved)
    return (before - after).abs().amax(1) > 1e-5, shown


def test_named_frames_are_redone_and_the_node_says_its_values(comfy, first):
    graph, earlier, again = first
    changed, shown = changed_cells(comfy, graph, earlier, again(latent=earlier[1], redo="1-2", compile="off"))
    assert changed.flatten(1).any(1).tolist() == [False, True, True, False]
    assert shown[earlier.id]["text"] == ["Sampling with seed 0, steps 2, cfg 1, window 4, binding on."]


def test_when_another_node_finds_nothing_to_redo_the_take_is_kept(comfy, first):
    graph, earlier, again = first
    nothing = graph.add("PrimitiveString", value="")[0]
    changed, _ = changed_cells(comfy, graph, earlier, again(latent=earlier[1], redo=nothing))
    assert not changed.any()


def test_a_stock_noise_mask_is_honoured(comfy, first):
    graph, earlier, again = first
    black = graph.add("SolidMask", value=0, width=192, height=128)[0]
    white = graph.add("SolidMask", value=1, width=96, height=128)[0]
    left = graph.add("MaskComposite", destination=black, source=white, x=0, y=0, operation="add")[0]
    masked = graph.add("SetLatentNoiseMask", samples=earlier[1], mask=left)[0]
    changed, _ = changed_cells(comfy, graph, earlier, again(latent=masked))
    assert changed[..., :12].all() and not changed[..., 12:].any()


def test_frames_that_cannot_be_read_are_refused(comfy, first):
    graph, earlier, again = first
    graph.add("SaveLatent", samples=again(latent=earlier[1], redo="1..2")[1], filename_prefix="redo")
    with pytest.raises(NodeError, match="Cannot read the frames"):
        comfy.run(graph)
