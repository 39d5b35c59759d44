"""The stage through the command line and through ComfyUI."""

import numpy as np
import pytest
import torch
from PIL import Image
from support.comfy import Graph, NodeError

from structvid_core.camera.formats import read_camera
from structvid_core.cast.files import load_cast
from structvid_core.cast.footage import match_footage
from structvid_core.cli import main
from structvid_core.media.image import read_image
from structvid_core.media.video import open_clip
from structvid_core.metrics.image import psnr
from structvid_core.scene.depth_file import read_depth
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

SMALL = ["--width", "192", "--height", "128"]


def test_the_folder_holds_the_scene(tmp_path):
    assert main(["stage", "--out", str(tmp_path), "--seed", "4", "--people", "3", "--frames", "11", *SMALL]) == 0
    scene = make_scene(4, people=3, frames=11, size=Size(192, 128))
    assert torch.equal(read_image(tmp_path / "reference.png"), scene.reference.pictures[0])
    assert torch.equal(read_depth(tmp_path / "reference_depth.npy"), scene.reference.depth[0])
    assert psnr(torch.stack(list(open_clip(tmp_path / "video.mp4").frames())), scene.clip.pictures) > 25
    for name, view in (("reference", scene.reference), ("video", scene.clip)):
        cast = load_cast(tmp_path / f"{name}.cast")
        assert cast.ids == (1, 2, 3) and torch.equal(cast.masks, view.cast.masks)
    assert match_footage(cast, open_clip(tmp_path / "video.mp4").at(range(3, 11))).cast.origin.frames[0] == 3
    assert torch.allclose(read_camera(tmp_path / "camera.tum").to_world, scene.camera.to_world, atol=1e-5)
    with Image.open(tmp_path / "masks/00010.png") as labels:
        assert labels.mode == "P"
        assert np.array_equal(np.array(labels) == np.arange(1, 4)[:, None, None], scene.clip.cast.unpacked(10))
    assert np.array_equal(np.load(tmp_path / "normals/00009.npy"), scene.clip.normals[9])


def test_a_move_is_followed_and_earlier_work_is_kept(tmp_path):
    for camera in ("static", "pan:20"):
        assert main(["stage", "--out", str(tmp_path / "a"), "--frames", "3", "--camera", camera, *SMALL]) == 0
    turns = [read_camera(tmp_path / name / "camera.tum").to_world[-1, 0, 2].asin().rad2deg() for name in ("a", "a-2")]
    assert turns == pytest.approx([0, 20], abs=0.01)


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--people 6", "1 to 5"), ("--width 99", "even sides"), ("--frames 9999", "at most 2000"), ("--seed -1", "seed")],
)
def test_bad_flags_leave_nothing(tmp_path, capsys, flags, message):
    assert main(["stage", "--out", str(tmp_path / "a"), *flags.split()]) == 2
    assert message in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_the_command_takes_the_nodes_camera(tmp_path):
    """Without a camera, the node leaves the choice to `make_scene`."""
    for seed in range(4):
        assert main(["stage", "--out", str(tmp_path / str(seed)), "--seed", str(seed), "--frames", "2", *SMALL]) == 0
        expected = make_scene(seed, frames=2, size=Size(192, 128)).camera.to_world
        assert torch.allclose(read_camera(tmp_path / f"{seed}/camera.tum").to_world, expected, atol=1e-5)


def test_the_node_gives_the_scene(comfy):
    graph, options = Graph(), {"seed": 2, "people": 3, "scene": "cross", "crossings": 1}
    stage = graph.add("StructVidStage", frames=10, width=96, height=64, **options)
    photo, clip = (graph.add("PreviewImage", images=stage[output]) for output in (0, 1))
    roles = graph.add("StructVidAssignRoles", reference=stage[2], driving=stage[3], roles="", fit=False)
    shown, scene = comfy.run(graph), make_scene(2, people=3, frames=10)
    for node, view in ((photo, scene.reference), (clip, scene.clip)):
        assert (
            psnr(torch.stack([read_image(comfy.path(file)) for file in shown[node.id]["images"]]), view.pictures) > 48
        )
    assert shown[roles.id]["images"]
    graph[stage.id]["inputs"] |= {"frames": 2000, "width": 2048, "height": 2048}
    with pytest.raises(NodeError, match="at most 128 frames"):
        comfy.run(graph)
