"""`structvid dataset` on stage clips, whose truth stands where the estimators' results would."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.staged import FLAGS, SIZE, lay_out

from structvid_core.camera.formats import read_camera, write_camera
from structvid_core.cast.cast import Cast
from structvid_core.cast.files import load_cast
from structvid_core.cast.footage import made_on
from structvid_core.cli import main
from structvid_core.dataset import store
from structvid_core.dataset.curate import UPPER_BODY, pieces
from structvid_core.dataset.settings import DatasetSettings
from structvid_core.media.clip import Clip
from structvid_core.media.encode import write_video
from structvid_core.media.image import write_image
from structvid_core.media.video import open_clip
from structvid_core.metrics.image import psnr
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene
from structvid_core.train.data.footage import Footage
from structvid_core.train.data.source import Request


def build(footage, out, *flags):
    return main(["dataset", str(footage), "--out", str(out), *FLAGS, *flags])


def verdicts(root):
    return {entry.video.removeprefix("videos/")[:-4]: entry.dropped for _, entry in store.entries(root)}


def complaints(root):
    return dict(json.loads(path.read_text()).values() for path in (root / "broken").glob("*.json"))


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(root): path.read_bytes() for path in files}


def test_a_clip_holds_its_own_frames_of_every_modality(tmp_path):
    scene = lay_out(tmp_path / "in", "deep/a", frames=16)
    assert build(tmp_path / "in", tmp_path / "out", "--fps=6", "--longest=4") == 0
    (_, first), (folder, entry) = store.entries(tmp_path / "out")
    rows, truth = [8, 10, 12, 14], scene.clip
    assert (first.first, entry.first, entry.step, entry.frames, entry.fps) == (0, 8, 2, 4, 6)
    assert entry.made_by["faces"] is None and entry.made_by["depth"] == "supplied"
    assert psnr(torch.stack(list(open_clip(folder / store.VIDEO).frames())), truth.pictures[rows]) > 25
    assert torch.equal(load_cast(folder / store.CAST).masks, truth.cast.masks[rows])
    expected = scene.camera.at(rows).relative_to(scene.camera.to_world[8])
    assert torch.allclose(read_camera(folder / store.CAMERA).to_world, expected.to_world, atol=1e-4)
    depth, normals = (torch.stack(list(store.read_maps(folder / n, range(4)))) for n in (store.DEPTH, store.NORMALS))
    assert torch.allclose(depth[..., 0], truth.depth[rows] / truth.depth[8].median(), rtol=2e-3)
    assert torch.allclose(normals, truth.normals[rows] * truth.cast.unpacked(rows).any(1)[..., None], atol=0.005)


def test_clips_on_either_side_of_each_filter(tmp_path):
    def sure(score):
        def change(cast):
            keypoints = cast.keypoints.clone()
            keypoints[:, :, UPPER_BODY, 2] = score
            return replace(cast, keypoints=keypoints)

        return change

    def boxed(width):
        """Everybody is cut to a box 48 pixels high: 36 wide is 0.0703 of the frame, and 35 is 0.0684."""

        def change(cast):
            masks = torch.zeros_like(cast.unpacked())
            masks[:, 0, 40:88, 20 : 20 + width], masks[:, 1, 40:60, 120:130] = True, True
            return sure(1)(Cast.from_masks(masks, cast.fps, cast.keypoints))

        return change

    def sixth(cast):
        masks = torch.cat([cast.unpacked(), torch.zeros(len(cast), 1, *SIZE[::-1], dtype=torch.bool)], 1)
        masks[-1, -1, :9, :9] = True
        return Cast.from_masks(masks, cast.fps, cast.keypoints[:, [0, 1, 2, 3, 4, 0]])

    cases = {
        "clear": ({"cast": sure(0.51)}, ""),
        "unclear": ({"cast": sure(0.5)}, "Unclear"),
        "large": ({"cast": boxed(36)}, ""),
        "small": ({"cast": boxed(35)}, "Too small"),
        "five": ({"people": 5, "kind": "dance"}, ""),
        "six": ({"people": 5, "kind": "dance", "cast": sixth}, "Too crowded"),
        "long": ({"frames": 4}, ""),
        "short": ({"frames": 3}, "Too short"),
        "empty": ({"cast": lambda cast: replace(cast, masks=cast.masks * 0)}, "Nobody was found."),
    }
    for name, (options, _) in cases.items():
        lay_out(tmp_path / "in", name, seed=1, **options)
    assert build(tmp_path / "in", tmp_path / "out", "--area=0.07") == 0
    found = {name: (reason or "").split(":")[0] for name, reason in verdicts(tmp_path / "out").items()}
    assert found == {name: reason for name, (_, reason) in cases.items()}
    page = (tmp_path / "out/index.html").read_text()
    assert "4 kept" in page and "5 dropped" in page and "Too crowded: 5.125 people" in page
    assert len(list((tmp_path / "out").rglob("*.mp4"))) == 4 and len(list((tmp_path / "out").rglob("*.jpg"))) == 9


def test_the_pairs_preset_keeps_only_pairs(tmp_path):
    for people in (1, 2, 3):
        lay_out(tmp_path / "in", str(people), people=people, kind="dance")
    assert build(tmp_path / "in", tmp_path / "out", "--preset=pairs") == 0
    assert [name for name, reason in verdicts(tmp_path / "out").items() if reason is None] == ["2"]


def test_no_clip_spans_a_cut(tmp_path):
    lay_out(tmp_path / "in", "a", frames=20)
    shots = [make_scene(seed, frames=40, only=range(count), size=SIZE) for seed, count in ((5, 12), (6, 8))]
    write_video(tmp_path / "in/videos/a.mp4", torch.cat([shot.clip.pictures for shot in shots]), 12)
    assert build(tmp_path / "in", tmp_path / "out") == 0
    assert [(entry.first, entry.frames) for _, entry in store.entries(tmp_path / "out")] == [(0, 12), (12, 8)]


def test_what_is_switched_off_is_absent_and_the_rest_is_estimated(tmp_path):
    scene = lay_out(tmp_path / "in", "a", seed=2, frames=10, size=Size(384, 256))
    for kind in ("camera", "normals"):
        shutil.rmtree(tmp_path / "in" / kind)
    assert build(tmp_path / "in", tmp_path / "on", "--camera=odometry", "--normals=depth", "--long-side=320") == 0
    ((folder, entry),) = store.entries(tmp_path / "on")
    assert (entry.width, entry.height, entry.made_by["camera"]) == (320, 214, "odometry")
    assert load_cast(folder / store.CAST).size == (320, 214)
    turns = read_camera(folder / store.CAMERA).to_world[:, :3, :3], scene.camera.to_world[:, :3, :3]
    assert torch.allclose(*turns, atol=0.03)
    assert next(store.read_maps(folder / store.NORMALS, [0]))[..., 2].max() > 0.9
    off = ("pose", "camera", "depth", "normals")
    assert build(tmp_path / "in", tmp_path / "off", *(f"--{name}=none" for name in off)) == 0
    ((folder, entry),) = store.entries(tmp_path / "off")
    assert [entry.made_by[name] for name in off] == [None] * 4 and "confidence" not in entry.measures
    assert {path.name for path in folder.iterdir()} == {store.ENTRY, store.THUMBNAIL, store.VIDEO, store.CAST}


def test_broken_videos_are_listed_and_tried_again(tmp_path):
    footage, out = tmp_path / "in", tmp_path / "out"
    for name in ("a<b> é", "junk", "longer", "wider"):
        lay_out(footage, name)
    (footage / "videos/junk.mp4").write_bytes(b"not a video")
    lay_out(tmp_path / "other", "longer", frames=9)
    shutil.copy(tmp_path / "other/camera/longer.txt", footage / "camera")
    np.save(footage / "depth/wider.npy", np.ones((8, 20, 90), np.float32))
    assert build(footage, out) == 0
    reasons = complaints(out)
    assert list(verdicts(out)) == ["a<b> é"] and len(reasons) == 3
    assert "has 9 frames of 192x128, but videos/longer.mp4 has 8" in reasons["videos/longer.mp4"]
    assert "8 frames of 90x20, but videos/wider.mp4 has 8 of 192x128" in reasons["videos/wider.mp4"]
    assert "a&lt;b&gt; é" in (out / "index.html").read_text(encoding="utf-8")
    lay_out(footage, "junk")
    assert build(footage, out) == 0
    assert "junk" in verdicts(out) and len(complaints(out)) == 2


def test_other_footage_under_an_old_name_is_added(tmp_path):
    for seed in (0, 1, 1):
        lay_out(tmp_path / "in", "a", seed=seed)
        assert build(tmp_path / "in", tmp_path / "in/dataset") == 0
    assert len(list(store.entries(tmp_path / "in/dataset"))) == 2 and not complaints(tmp_path / "in/dataset")


def test_humanvids_rendered_layout_is_read_without_its_skeleton_videos(tmp_path):
    footage = tmp_path / "in/set"
    scene = lay_out(footage, "a")
    shutil.copytree(footage / "videos", footage / "dwpose")
    (footage / "videos").rename(footage / "mp4")
    write_camera(footage / "camera/a.txt", scene.camera, "humanvid-rendered")
    assert build(tmp_path / "in", tmp_path / "out") == 0
    ((folder, _),) = store.entries(tmp_path / "out")
    assert torch.allclose(read_camera(folder / store.CAMERA).to_world, scene.camera.to_world, atol=1e-4)
    assert not complaints(tmp_path / "out")


def test_refusals_come_before_any_work(tmp_path, capsys):
    footage, out = tmp_path / "in", tmp_path / "out"
    lay_out(footage, "a")
    assert build(footage, out) == 0
    before = contents(tmp_path)
    for arguments, message in (
        ((footage, out, "--most=3"), "was begun with --most 5.0"),
        ((footage, footage), "holds other files"),
        ((footage / "cast", tmp_path / "new"), "holds no videos"),
        ((tmp_path / "typo", tmp_path / "new"), "does not exist"),
        ((footage, tmp_path / "new", "--area=7"), "share of the frame"),
        ((footage, tmp_path / "new", "--depth=none", "--normals=depth"), "needs a depth"),
    ):
        assert build(*arguments) == 2 and message in capsys.readouterr().err
    assert contents(tmp_path) == before
    assert build(footage, tmp_path / "new", "--fewest=3") == 2 and "nothing to train on" in capsys.readouterr().err


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Footage, the command that builds it, and the dataset of one unbroken process."""
    folder = tmp_path_factory.mktemp("whole")
    for seed in range(5):
        lay_out(folder / "in", str(seed), seed=seed, frames=16)
    (folder / "in/videos/bad.mp4").write_bytes(b"")
    command = ["dataset", str(folder / "in"), *FLAGS, "--longest=4", "--out"]
    assert main([*command, str(folder / "out")]) == 0
    return command, contents(folder / "out")


def test_a_killed_run_leaves_no_half_clip_and_resumes_to_the_same_dataset(whole, tmp_path):
    command, expected = whole
    with subprocess.Popen([sys.executable, "-m", "structvid_core", *command, tmp_path]) as process:
        while process.poll() is None and len(list(tmp_path.glob("clips/*/[0-9]*"))) < 6:
            time.sleep(0.005)
        process.kill()
    done = [folder for folder, _ in store.entries(tmp_path)]
    assert 6 <= len(done) < 20 and all(len(list(folder.iterdir())) == 7 for folder in done)
    stamps = [folder.stat().st_mtime_ns for folder in done]
    assert main([*command, str(tmp_path)]) == 0
    assert contents(tmp_path) == expected and stamps == [folder.stat().st_mtime_ns for folder in done]


def test_two_ranks_share_the_work(whole, tmp_path, monkeypatch):
    command, expected = whole
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank, clips in ((1, 8), (0, 20)):
        monkeypatch.setenv("RANK", str(rank))
        assert main([*command, str(tmp_path)]) == 0 and len(list(store.entries(tmp_path))) == clips
    assert contents(tmp_path) == expected


@pytest.mark.slow
def test_two_processes_under_accelerate_give_the_same_dataset(whole, tmp_path):
    command, expected = whole
    launch = [
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes",
        "2",
        "--main_process_port",
        "0",
        "-m",
        "structvid_core",
    ]
    run = subprocess.run(
        [sys.executable, "-m", *launch, *command, tmp_path],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0 and run.stderr.count("[3/3]") == 2, run.stderr
    assert contents(tmp_path) == expected


@pytest.mark.slow
def test_real_footage_with_the_real_tracker(shared, tmp_path):
    flags = [
        "--fps=2",
        "--shortest=2",
        "--track-size=512",
        "--pose=mediapipe",
        "--faces=none",
        "--depth=none",
        "--normals=none",
    ]
    write_video(tmp_path / "in/nobody.mp4", torch.full((20, 64, 64, 3), 90, dtype=torch.uint8), 10)
    shutil.copy(shared / "clips/lab-pair/video.mp4", tmp_path / "in/pair.mp4")
    assert main(["dataset", str(tmp_path / "in"), "--out", str(tmp_path / "out"), *flags]) == 0
    assert verdicts(tmp_path / "out") == {"nobody": "Nobody was found.", "pair": None}


@given(st.integers(1, 200), st.integers(2, 50), st.sampled_from([6, 12, 30]))
def test_pieces_cover_a_video_evenly(frames, longest, fps):
    still = Clip.from_images(torch.zeros(frames, 4, 4, 3), 24)
    found = pieces(still, DatasetSettings(fps=fps, shortest=2, longest=longest))
    lengths = [len(rows) for rows in found]
    assert [row for rows in found for row in rows] == list(range(0, frames, {6: 4, 12: 2, 30: 1}[fps]))
    assert max(lengths) <= min(longest, min(lengths) + 1)


def test_a_prop_is_neither_counted_nor_trained_on_as_a_person(tmp_path):
    lay_out(tmp_path / "in", "a", people=3, kind="dance", cast=lambda cast: cast.with_props({2: "ball"}))
    assert build(tmp_path / "in", tmp_path / "out", "--preset=pairs") == 0
    recording = Footage.open(tmp_path / "out").draw(np.random.default_rng(0), Request(SIZE, 1, 0))
    assert recording.cast.ids == (1, 3)


def test_a_cast_that_was_made_on_another_video_is_refused(tmp_path):
    other = Clip.from_images(make_scene(9, frames=8, size=SIZE).clip.pictures, 12)
    lay_out(tmp_path / "in", "a", cast=lambda cast: made_on(cast, other))
    assert build(tmp_path / "in", tmp_path / "out") == 2
    assert "other footage" in complaints(tmp_path / "out")["videos/a.mp4"]


def test_a_folder_of_pictures_is_a_video_at_the_rate_that_is_given(tmp_path):
    scene = lay_out(tmp_path / "in", "a")
    (tmp_path / "in/videos/a.mp4").unlink()
    for index, picture in enumerate(scene.clip.pictures):
        write_image(tmp_path / f"in/videos/a/{index}.png", picture)
    assert build(tmp_path / "in", tmp_path / "out", "--frames-fps=10") == 0
    assert [(entry.frames, entry.fps) for _, entry in store.entries(tmp_path / "out")] == [(8, 10)]


def test_a_full_disk_ends_the_run_and_no_video_is_blamed(tmp_path, monkeypatch, capsys):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    lay_out(tmp_path / "in", "a")
    monkeypatch.setattr(store, "write_depth", no_room)
    assert build(tmp_path / "in", tmp_path / "out") == 2
    assert "the disk is full" in capsys.readouterr().err and not complaints(tmp_path / "out")
