"""Close Up and Paste Back in a real ComfyUI, which runs the generator between them once for each group."""

import pytest
import torch
from support.comfy import Graph, NodeError
from support.footage import click, film, heard, kept
from support.replacing import far_from

from structvid_core.cast.files import save_cast
from structvid_core.media.image import write_image
from structvid_core.media.video import open_clip
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

FRAMES = 12


@pytest.fixture(scope="module")
def scene(comfy, tmp_path_factory):
    """Two who dance apart, at 30 fps with a click at 0.2 s."""
    folder = tmp_path_factory.mktemp("replace")
    scene = make_scene(3, kind="dance", frames=FRAMES, size=Size(320, 180), camera="static")
    film(folder / "apart.mp4", list(scene.clip.pictures.numpy()), sound=("aac", 48000, "mono", click(0.2, 1), 0))
    write_image(folder / "apart.png", scene.reference.pictures[0])
    save_cast(folder / "apart-photo.cast", scene.reference.cast)
    save_cast(folder / "apart.cast", scene.clip.cast)
    for file in folder.iterdir():
        comfy.put(file)
    return scene


def close_up(graph, **options):
    return graph.add(
        "StructVidCloseUp",
        reference_image=graph.add("LoadImage", image="apart.png")[0],
        reference=graph.add("StructVidLoadCast", file="apart-photo.cast")[0],
        driving=graph.add("StructVidLoadCast", file="apart.cast")[0],
        video=graph.add("LoadVideo", file="apart.mp4")[0],
        **options,
    )


def save(graph, video):
    return graph.add("SaveVideo", video=video, filename_prefix="replaced", format="auto", codec="auto")


def test_close_up_alone_shows_the_plan(comfy, scene):
    graph = Graph()
    node = close_up(graph)
    shown = comfy.run(graph)[node.id]
    assert len(shown["images"]) == 2
    assert "12 frames of 512x512" in shown["text"][0] and "24 frames to generate" in shown["text"][0]


def test_the_rehearsal_replaces_both_and_keeps_size_rate_and_sound(comfy, scene):
    graph = Graph()
    near = close_up(graph)
    model = graph.add("StructVidLoadModel", model="rehearsal")[0]
    shot = graph.add(
        "StructVidMaskPoseConditioner", model=model, image=near[0], reference=near[1], driving=near[2], video=near[3],
        width=0, height=0, every=3, framing="crop or pad",
    )  # fmt: skip
    frames = graph.add("StructVidDepthNormalDecoder", take=graph.sampler(model, shot[0])[0])
    back = graph.add("StructVidPasteBack", plate=near[4], images=frames[0])
    saved = save(graph, back[0])
    graph.add("TestKeep", images=back[1], name="replaced")
    path = comfy.path(comfy.run(graph)[saved.id]["images"][0])

    result = open_clip(path)
    assert (len(result), result.fps, result.size) == (FRAMES, 30, (320, 180))
    assert heard(path)[0] == pytest.approx(0.2, abs=0.002)
    source = torch.stack(list(open_clip(comfy.base / "input/apart.mp4").frames()))
    changed = ((kept(comfy, "replaced") * 255).round() != source).any(-1)
    masks = scene.clip.cast.unpacked()
    assert all(changed[masks[:, person]].float().mean() > 0.95 for person in (0, 1))
    assert not changed[far_from(masks.any(1), 50)].any()


def test_a_trial_gives_those_frames_with_their_sound(comfy, scene):
    graph = Graph()
    near = close_up(graph, trial="3-8", short_side=256)
    parts = graph.add("GetVideoComponents", video=near[3])
    made = graph.add("CreateVideo", images=parts[0], fps=parts[2])
    back = graph.add("StructVidPasteBack", plate=near[4], video=made[0])
    saved = save(graph, back[0])
    path = comfy.path(comfy.run(graph)[saved.id]["images"][0])
    result = torch.stack(list(open_clip(path).frames()))
    assert (result.float() - scene.clip.pictures[3:9]).abs().mean() < 4
    assert heard(path)[0] == pytest.approx(0.1, abs=0.002)


@pytest.mark.parametrize(("trial", "result", "message"), [("4-2", True, "backwards"), ("", False, "either as a video")])
def test_what_cannot_work_is_refused_before_close_up_has_run(comfy, scene, trial, result, message):
    graph = Graph()
    near = close_up(graph, trial=trial)
    save(graph, graph.add("StructVidPasteBack", plate=near[4], **{"video": near[3]} if result else {})[0])
    with pytest.raises(NodeError, match=message) as raised:
        comfy.run(graph)
    assert raised.value.node == "StructVidCloseUp"
