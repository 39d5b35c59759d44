"""SCAIL-2 with tiny random weights in a real ComfyUI: what reaches the network, and what is rendered again."""

import os
import shutil
import time

import pytest
import torch
from einops import rearrange
from safetensors.torch import load_file, save_file
from support.comfy import Comfy, NodeError
from support.scail import FILES, LOOKS, WALL, ScailGraph, boxes, filmed, write_models
from torch.nn.functional import avg_pool2d

from structvid_core.cast.files import load_cast
from structvid_core.media.encode import write_video
from structvid_core.media.video import open_clip

CHANNELS = [3, 1, 2, 5, 6, 4]  # blue, red, green, magenta, cyan and yellow among SCAIL-2's seven
PAIR = boxes([48, 144])
SHORT = boxes(*[[48, 144]] * 5)
LONG = boxes(*([48 + frame, 144] for frame in range(41)))


@pytest.fixture(scope="module")
def scail(comfy):
    write_models(comfy)
    return comfy


def middle(mask):
    return float((mask.sum(0) * torch.arange(0.5, mask.shape[1])).sum() / mask.sum() / mask.shape[1])


def performers(seen):
    """Each colour's mask `[h,w]` on the first frame of the pass that has it."""
    masks = rearrange(seen["driving"], "(F C) T h w -> C (T F) h w", F=4)[CHANNELS]
    return {colour: next(filter(torch.any, frames)) for colour, frames in enumerate(masks) if frames.any()}


def characters(seen):
    """Each colour's mask in the reference, which comes after any extra views."""
    masks = seen["masks"][CHANNELS, seen["references"].shape[1] - 1]
    return {colour: mask for colour, mask in enumerate(masks) if mask.any()}


def looks(seen, mask):
    """Which character the reference picture shows under a mask."""
    cells = avg_pool2d(rearrange(seen["picture"], "H W C -> C H W"), 8)
    colour = cells[:, mask == mask.max()].median(1).values * 255
    return int((LOOKS - colour).abs().sum(1).argmin()) + 1


def staged(seen, replace):
    """The characters of a pass from the left, once all its cues are shown to agree."""
    torch.testing.assert_close(seen["references"][:, -1:], seen["picture_latent"])  # CLIP vision saw the same
    in_clip, in_reference = performers(seen), characters(seen)
    order = sorted(in_clip, key=lambda colour: middle(in_clip[colour]))
    assert sorted(in_reference, key=lambda colour: middle(in_reference[colour])) == order
    for colour in order if replace else []:  # All are boxes of one shape, so heights go as the root of areas.
        assert (in_reference[colour].mean() / in_clip[colour].mean()).sqrt() == pytest.approx(1, abs=0.1)
        assert middle(in_reference[colour]) == pytest.approx(middle(in_clip[colour]), abs=0.03)
    return [looks(seen, in_reference[colour]) for colour in order]


@pytest.mark.parametrize("mode", ["animate", "replace"])
def test_every_pass_agrees_with_the_roles(scail, mode):
    """Roles are crossed. Then the pair change sides, a distant third enters, and after a cut one is gone."""
    frames = [[32, 160, None]] * 4 + [[32 + step, 160 - step, None] for step in range(0, 129, 32)]
    frames += [[160, 32, None]] * 16 + [[160, 32, (100, 32)]] * 8 + [[None, 144, 48]] * 5
    walls = [WALL] * 33 + [70] * 5
    graph = ScailGraph(scail, mode, boxes([32, 96, 160]), boxes(*frames), "1=2, 2=1, 3=3", walls, mode=mode)
    passes = graph.run()
    assert [staged(seen, mode == "replace") for seen in passes] == [[2, 1], [1, 2], [1, 3, 2], [3, 1]]
    assert [int(seen["pinned"].sum()) for seen in passes] == [0, 2, 2, 0]
    for seen in passes:
        assert all(looks(seen, mask) == colour + 1 for colour, mask in characters(seen).items())
    assert len(graph.frames()) == 38
    assert graph.said(graph.plan).splitlines()[0] == graph.said(graph.scail).splitlines()[0]
    assert "3 people share a pass of 1 step. Users report" in graph.said(graph.scail)


def test_eight_people_are_replaced_in_groups(scail):
    roles = ", ".join(f"{character}={9 - character}" for character in range(1, 9))
    driving = boxes(*[[10, 26, 58, 74, 112, 128, 166, 182]] * 5)
    graph = ScailGraph(scail, "eight", boxes(list(range(12, 192, 24))), driving, roles, mode="replace")
    with pytest.raises(NodeError, match=r"8 people with roles are in view.*Close Up"):
        graph.run()
    close_up = graph.add("StructVidCloseUp", **graph.given, short_side=96)
    graph.set(graph.plan, **{name: close_up[index] for index, name in enumerate(graph.given)}, width=0, height=96)
    graph.set(graph.kept, images=graph.add("StructVidPasteBack", plate=close_up[4], video=graph.scail[0])[1])
    assert sorted(staged(seen, replace=True) for seen in graph.run()) == [[2, 1], [4, 3], [6, 5], [8, 7]]
    assert graph.frames().shape == (5, 96, 192, 3)


def test_without_staging_the_photo_goes_as_it_is(scail):
    graph = ScailGraph(scail, "unstaged", PAIR, SHORT, "1=2, 2=1", staging=False)
    (seen,) = graph.run()
    assert (seen["picture"] * 255).round().equal(filmed(PAIR, LOOKS)[0])


def test_a_workflow_of_the_first_release_keeps_each_performers_colour_for_the_whole_clip(scail):
    """It has a `length` of 1, and one encoded picture for CLIP vision. The pair change sides in the second pass."""
    driving = boxes(*[[24, 168]] * 20, *[[72, 120], [120, 72]], *[[168, 24]] * 19)
    graph = ScailGraph(scail, "released", PAIR, driving, "1=2, 2=1", width=64)
    loader = graph[graph.scail.id]["inputs"].pop("clip_vision")
    encoded = graph.add("CLIPVisionEncode", clip_vision=loader, image=graph.plan[3], crop="none")
    graph.set(graph.scail, clip_vision_output=encoded[0])
    passes = graph.run()
    assert len(graph.frames()) == 41 and len(passes) == 3
    for start, seen in zip((0, 12, 24), passes, strict=True):
        masks = rearrange(seen["driving"], "(F C) T h w -> (T F) C h w", F=4)[3:, [CHANNELS[1], CHANNELS[0]]]
        cells = avg_pool2d(driving.unpacked(slice(start, start + 17)).float(), 48)
        torch.testing.assert_close(masks, cells, atol=0.13, rtol=0)  # Edges fall between half-size pixels.
    assert "Connect its loader to `clip_vision`" in graph.said(graph.scail)


def test_the_plan_is_shown_with_no_model(scail):
    graph = ScailGraph(scail, "plan", PAIR, boxes(*[[48, 144]] * 100), "1=2, 2=1")
    for node in [node for node in graph if int(node) > int(graph.plan.id)]:
        del graph[node]
    graph.run()
    assert "100 frames of 192x96. SCAIL-2 generates 106 frames, overlaps included, in 2" in graph.said(graph.plan)
    assert len(graph.shown[graph.plan.id]["images"]) == 2


def test_a_trial_gives_its_frames_and_their_cast(scail):
    graph = ScailGraph(scail, "trial", PAIR, LONG, trial="20-25", width=64, start=3, length=9)
    video = graph.add("SaveVideo", video=graph.scail[0], filename_prefix="trial", format="auto", codec="auto")
    graph.add("StructVidSaveCast", cast=graph.scail[2], filename_prefix="scail-trial")
    assert len(graph.run()) == 1
    clip = open_clip(scail.path(graph.shown[video.id]["images"][0]))
    cast = load_cast(next((scail.base / "output").glob("scail-trial*.cast")))
    assert (len(clip), clip.size, clip.fps) == (len(cast), cast.size, cast.fps) == (6, (64, 32), 8)
    assert list(cast.origin.frames) == list(range(20, 26))
    assert "For a short render, set `trial`" in graph.said(graph.plan)


def test_a_trimmed_cast_keeps_its_sound_in_step(scail, shared):
    driving = boxes(*[[48]] * 90, fps=30).at(range(24, 37))
    graph = ScailGraph(scail, "beep", boxes([48]), driving, width=64)
    beep = open_clip(shared / "faults/beep30.mp4")
    write_video(scail.base / "input/beep.mp4", filmed(boxes(*[[48]] * 90)), 30, beep.sound)
    video = graph.add("SaveVideo", video=graph.scail[0], filename_prefix="beep", format="auto", codec="auto")
    graph.run()
    sound = open_clip(scail.path(graph.shown[video.id]["images"][0])).sound
    onset = int((sound.samples(0.4)[0].abs() > 0.05).nonzero()[0]) / sound.rate
    assert onset == pytest.approx(6 / 30, abs=0.01)


def test_a_redo_is_one_pass_pinned_at_both_ends_and_leaves_the_rest(scail):
    graph = ScailGraph(scail, "redo", PAIR, LONG, width=64)
    graph.set(graph.scail, segment=21)
    graph.run()
    before = graph.frames()
    graph.set(graph.scail, redo="18-24")
    (seen,) = graph.run()
    assert seen["pinned"].tolist() == [1, 1, 0, 0, 1]
    assert [index for index, frame in enumerate(graph.frames()) if not frame.equal(before[index])] == [*range(18, 25)]
    assert "Redone: frames 18-24.\nSegments rendered: 1." in graph.said(graph.scail)
    graph.set(graph.scail, seed=7)
    graph.run()
    assert "No take is stored with this seed" in graph.said(graph.scail)


def test_no_change_reuses_a_stale_segment(scail):
    graph = ScailGraph(scail, "stale", PAIR, SHORT, width=64)
    models = scail.base / "models/diffusion_models"
    other = models / "other-scail.safetensors"
    shutil.copy(models / FILES["diffusion_models"], other)
    assert len(graph.run()) == 1

    def replace_weights():
        status = other.stat()
        save_file({name: -weights for name, weights in load_file(other).items()}, models / "new")
        os.utime(models / "new", ns=(status.st_atime_ns, status.st_mtime_ns))
        (models / "new").replace(other)
        graph.set(graph.scail, redo=" ")  # Stock loaders do not notice, so something else must run the node.

    changes = {
        "prompt": lambda: graph.set(graph.prompt, text="Two people prance"),
        "seed": lambda: graph.set(graph.scail, seed=1),
        "steps": lambda: graph.set(graph.scail, steps=2),
        "LoRA strength": lambda: graph.set(graph.lora, strength_model=0.9),
        "model file": lambda: graph.set(graph.model, unet_name=other.name),
        "weights under the same name, size and date": replace_weights,
        "roles": lambda: graph.set(graph.roles, roles="1=2, 2=1"),
        "clip": lambda: write_video(scail.base / "input/stale.mp4", filmed(SHORT, walls=WALL - 9), 8),
    }
    for name, change in changes.items():
        change()
        assert len(graph.run()) == 1, name
    graph.set(graph.scail, redo="")
    assert not graph.run()
    assert "Segments rendered: 0. Reused from structvid/segments: 1." in graph.said(graph.scail)


def test_bad_frames_are_refused_before_any_work(scail):
    graph = ScailGraph(scail, "refused", PAIR, SHORT)
    graph.set(graph.scail, redo="one to three")
    with pytest.raises(NodeError, match="Cannot read the frames") as refusal:
        graph.run()
    assert graph.plan.id not in refusal.value.executed


def test_a_killed_comfyui_resumes_with_the_frames_of_an_unbroken_run(comfy_source, tmp_path):
    comfy = Comfy(comfy_source, tmp_path)
    with comfy:
        write_models(comfy)
        graph = ScailGraph(comfy, "killed", PAIR, LONG, width=64)
        graph.watched.mkdir()
        (graph.watched / "2.wait").touch()
        comfy.queue(graph)
        deadline = time.monotonic() + 300
        while not (graph.watched / "002.safetensors").exists():
            assert time.monotonic() < deadline
            time.sleep(0.1)
    with comfy:  # Leaving the first block killed it, in the last of three passes.
        assert len(graph.run()) == 1
        resumed = graph.frames()
        shutil.rmtree(comfy.base / "output/structvid/segments")
        assert len(graph.run()) == 3
    assert graph.frames().equal(resumed) and resumed.shape == (41, 32, 64, 3)
