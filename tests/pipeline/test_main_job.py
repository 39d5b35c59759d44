"""A real photo and clip through real detection, SAM 2.1 and pose. The diffusion weights are synthetic."""

import av
import pytest
import torch
from support.comfy import Graph, NodeError
from support.stock import CLIP, VAE

from structvid_core.cli import main
from structvid_core.media.encode import write_video
from structvid_core.media.image import write_image
from structvid_core.media.video import open_clip

PHOTO, CLIP_FILE = "clips/photos/footballers.jpg", "clips/lab-pair/video.mp4"
FRAMES, EVERY = 12, 6
RESULT = (FRAMES // EVERY, pytest.approx(FRAMES / 60), (36, 64))


def length_of(path):
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        frames = len(list(container.decode(stream)))
        return frames, frames / stream.average_rate, (stream.width, stream.height)


def main_job(photo, clip, roles="1=2, 2=1", model="camanimate"):
    graph = Graph()
    image, video = graph.add("LoadImage", image=photo)[0], graph.add("LoadVideo", file=clip)[0]
    casts = []
    for footage, every in (({"images": image}, 1), ({"video": video}, EVERY)):
        tracked = graph.add("StructVidIDMaskTracker", **footage, size=512, every=every)
        casts.append(graph.add("StructVidAddPoses", cast=tracked[0], **footage, estimator="mediapipe")[0])
    cast = graph.add(
        "StructVidAssignRoles", reference=casts[0], driving=casts[1], roles=roles, fit=False, reference_image=image,
        video=video,
    )  # fmt: skip
    loaded = graph.add("StructVidLoadModel", model=model)[0]
    shot = graph.add(
        "StructVidMaskPoseConditioner", model=loaded, image=image, reference=cast[0], driving=cast[1], video=video,
        vae=graph.add("VAELoader", vae_name=VAE)[0], clip_vision=graph.add("CLIPVisionLoader", clip_name=CLIP)[0],
        width=36, height=64, every=0, framing="crop or pad",
    )  # fmt: skip
    take = graph.sampler(loaded, shot[0])
    frames = graph.add("StructVidDepthNormalDecoder", take=take[0])
    made = graph.add("CreateVideo", images=frames[0], fps=shot[2], audio=shot[3])
    return graph, cast, graph.add("SaveVideo", video=made[0], filename_prefix="main", format="mp4", codec="h264")


@pytest.fixture(scope="module")
def cut(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("cut") / "lab-pair-cut.mp4"
    clip = open_clip(shared / CLIP_FILE)
    write_video(path, clip.frames(range(FRAMES)), clip.fps)
    return path


@pytest.fixture(scope="module")
def inputs(equipped, shared, cut):
    return equipped.put(shared / PHOTO), equipped.put(cut)


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """A photo and a clip of a bare wall."""
    folder, wall = tmp_path_factory.mktemp("empty"), torch.full((96, 96, 3), 140, dtype=torch.uint8)
    write_image(folder / "wall.png", wall)
    write_video(folder / "wall.mp4", [wall] * FRAMES, 8)
    return folder


def test_through_comfyui(equipped, inputs):
    graph, cast, saved = main_job(*inputs)
    shown = equipped.run(graph)
    assert "character 1 plays performer 2" in shown[cast.id]["text"][0] and shown[cast.id]["images"]
    assert length_of(equipped.path(shown[saved.id]["images"][0])) == RESULT


@pytest.mark.parametrize(
    ("change", "node", "message"),
    [
        ({"roles": "7=1"}, "StructVidAssignRoles", "names person 7 of the photo"),
        ({"photo": "wall.png"}, "StructVidIDMaskTracker", "Nobody was found in the picture"),
        ({"clip": "wall.mp4"}, "StructVidIDMaskTracker", "Nobody was found in the clip"),
        ({"model": "stableanimator"}, None, r"needs files that are not here.* goes in .*structvid.*huggingface.co/"),
        ({"model": "../../secret.safetensors"}, None, "There is no model file"),
    ],
)
def test_comfyui_says_what_to_do_before_sampling(equipped, inputs, empty, change, node, message):
    for name in ("wall.png", "wall.mp4"):
        equipped.put(empty / name)
    with pytest.raises(NodeError, match=message) as raised:
        equipped.run(main_job(**{"photo": inputs[0], "clip": inputs[1]} | change)[0])
    assert raised.value.node == node


def animate(shared, cut, models, out, *flags):
    files = ["--reference", shared / PHOTO, "--driving", cut, "--out", out]
    weights = ["--model", models / "structvid", "--vae", (models / "vae" / VAE).parent]
    weights += ["--clip", models / "small-clip"]
    quick = ["--track-size=512", "--pose=mediapipe", f"--every={EVERY}", "--steps=1", "--width=36", "--height=64"]
    return main(["animate", *map(str, [*files, *weights, *quick, *flags])])


def test_through_the_command_line(shared, cut, models, tmp_path):
    (tmp_path / "out.mp4").write_text("earlier work")
    assert (
        animate(shared, cut, models, tmp_path / "out.mp4", "--roles", "1=2,2=1", "--preview", tmp_path / "roles.png")
        == 0
    )
    assert length_of(tmp_path / "out-2.mp4") == RESULT
    assert (tmp_path / "out.mp4").read_text() == "earlier work" and (tmp_path / "roles.png").is_file()


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--reference", "wall.png", "Nobody was found in the picture"),
        ("--model", "absent", "There is no model"),
        ("--camera", "sideways", "neither a camera file nor a move"),
        ("--overlap", "24", "The overlap is 24"),
    ],
)
def test_the_command_line_says_what_to_do(shared, cut, models, empty, monkeypatch, capsys, flag, value, message):
    monkeypatch.chdir(empty)
    assert animate(shared, cut, models, "out.mp4", "--window=8", flag, value) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (empty / "out.mp4").exists()
