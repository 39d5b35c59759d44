"""Save Passes and Restore Frame Rate in a real ComfyUI."""

import shutil

import pytest
import torch
from support.comfy import Graph, NodeError
from support.depth import narrow_depth_anything
from support.exr import channels, numbers

from structvid_core.camera.formats import read_camera
from structvid_core.cast.files import save_cast
from structvid_core.media.encode import write_video
from structvid_core.media.video import open_clip
from structvid_core.stage.scene import make_scene

SCENE = make_scene(0, frames=7)


@pytest.mark.parametrize("convention", ["OpenGL", "DirectX"])
def test_the_node_saves_what_the_decoder_gives(comfy, convention):
    graph, view = Graph(), make_scene(0, frames=2).clip
    take = graph.add("TestPerfectTake", modalities="rgb depth normal", frames=2)
    made = graph.add("StructVidDepthNormalDecoder", take=take[0], convention=convention)
    passes = {"frames": made[0], "depth": made[1], "normals": made[2], "convention": convention}
    node = graph.add("StructVidSavePasses", filename_prefix="passes/a", fps=made[4], **passes)
    found = channels(comfy.base / "output" / comfy.run(graph)[node.id]["saved"][0] / "frame.0002.exr")
    people = view.cast.unpacked(1).any(0)
    torch.testing.assert_close(found["N.Y"].float()[people], view.normals[1, ..., 1][people], atol=0.01, rtol=0)
    ratio = found["Z"] / view.depth[1]
    assert ratio.max() / ratio.min() < 1.01


@pytest.fixture
def thinned(comfy):
    """A graph with a result of every third frame of a 12 fps clip, as a video, and the whole clip's cast."""
    write_video(comfy.base / "input/thinned.mp4", SCENE.clip.pictures[::3], 4)
    save_cast(comfy.base / "input/whole.cast", SCENE.clip.cast)
    save_cast(comfy.base / "input/thinned.cast", SCENE.clip.cast.every(3))
    graph = Graph()
    return graph, graph.add("LoadVideo", file="thinned.mp4")[0]


def saved(comfy, graph, node):
    return comfy.base / "output" / comfy.run(graph)[node.id]["saved"][0]


def test_the_rate_comes_from_the_cast_and_deleted_passes_are_saved_again(comfy, thinned):
    graph, video = thinned
    inputs = {
        "frames": graph.add("GetVideoComponents", video=video)[0],
        "cast": graph.add("StructVidLoadCast", file="thinned.cast")[0],
        "camera": graph.add("TestTimedOrbit", degrees=30, frames=3, fps=4.0)[0],
        "mattes": "of the cast",
    }
    node = graph.add("StructVidSavePasses", filename_prefix="passes/%width%x%height%", fps=24, **inputs)
    folder = saved(comfy, graph, node)
    assert numbers(folder) == [1, 4, 7] and folder.name.startswith("96x64_")
    turned = read_camera(folder / "camera.tum").to_world[-1, 0, 0].acos().rad2deg()
    assert turned == pytest.approx(30, abs=0.1)
    shutil.rmtree(folder)
    assert numbers(saved(comfy, graph, node)) == [1, 4, 7]


def test_any_models_video_gets_depth_normals_and_mattes(comfy, thinned):
    graph, video = thinned
    made = graph.add("StructVidDepthNormalDecoder", video=video)
    inputs = {"video": video, "depth": made[1], "normals": made[2]}
    cast = graph.add("StructVidLoadCast", file="whole.cast")[0]
    node = graph.add("StructVidSavePasses", filename_prefix="passes/video", fps=24, cast=cast, **inputs)
    model = narrow_depth_anything(comfy.base / "models/structvid/Depth-Anything-V2-Small-hf")
    try:
        found = channels(saved(comfy, graph, node) / "frame.0007.exr")
    finally:
        shutil.rmtree(model)
    assert set(found) == {*"RGBZ", "N.X", "N.Y", "N.Z", "person1.A", "person2.A"}
    truth = SCENE.clip.cast.unpacked(6)[0]
    assert found["person1.A"][truth].mean() > 0.8 and found["person1.A"][~truth].mean() < 0.02


def test_save_passes_with_no_result_is_refused(comfy):
    graph = Graph()
    graph.add("StructVidSavePasses", filename_prefix="passes/none", fps=24)
    with pytest.raises(NodeError, match="either as frames or as a video"):
        comfy.run(graph)


def test_the_clips_rate_is_restored_once_comfyui_has_a_model(comfy, thinned):
    graph, video = thinned
    inputs = {
        "frames": graph.add("GetVideoComponents", video=video)[0],
        "cast": graph.add("StructVidLoadCast", file="thinned.cast")[0],
    }
    node = graph.add("StructVidRestoreFrameRate", model="any installed", **inputs)
    saver = graph.add("SaveVideo", video=node[0], filename_prefix="rate", format="auto", codec="auto")

    def run():
        shown = comfy.run(graph)
        return shown[node.id]["text"][0], open_clip(comfy.path(shown[saver.id]["images"][0]))

    said, choppy = run()
    assert (len(choppy), choppy.fps) == (3, 4) and "no interpolation model is installed" in said
    install = Graph()
    install.add("TestTinyRife", name="rife.safetensors")
    comfy.run(install)
    try:
        said, smooth = run()
    finally:
        (comfy.base / "models/frame_interpolation/rife.safetensors").unlink()
    assert (len(smooth), smooth.fps) == (7, 12) and "rife.safetensors" in said

    def distance(a, b):
        return (a.float() - b.float()).abs().mean()

    assert distance(smooth.frame(3), choppy.frame(1)) < 5
    between = (choppy.frame(0).float() + choppy.frame(1).float()) / 2
    assert distance(smooth.frame(1), between) < distance(smooth.frame(0), between)
