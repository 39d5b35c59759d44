"""`structvid animate` on saved casts and the rehearsal model. beep30 has 90 frames at 30 fps, and a beep at 1 s."""

from dataclasses import replace

import pytest
import torch
from support.depth import narrow_depth_anything
from support.exr import channels, numbers
from support.replacing import far_from

from structvid_core.cast.files import load_cast, save_cast
from structvid_core.cast.footage import made_on
from structvid_core.cli import animate as command
from structvid_core.cli import main
from structvid_core.errors import InputError
from structvid_core.host import Download
from structvid_core.media.encode import write_video
from structvid_core.media.image import read_image, write_image
from structvid_core.media.video import open_clip
from structvid_core.perceive.depth import DEPTH_ANYTHING


@pytest.fixture
def faults(shared):
    return shared / "faults"


@pytest.fixture
def animate(faults, tmp_path, monkeypatch):
    """Runs the command in an empty folder. A keyword replaces a flag, and None leaves it out."""
    monkeypatch.chdir(tmp_path)

    def run(*flags, **changes):
        values = {
            "reference": faults / "reference.png",
            "reference_cast": faults / "reference.cast",
            "driving": faults / "beep30.mp4",
            "driving_cast": faults / "beep30.cast",
            "out": "out.mp4",
            "model": "rehearsal",
            "steps": 1,
            "cfg": 1,
        } | changes
        given = [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value is not None]
        return main(["animate", *given, *flags])

    return run


@pytest.fixture
def short_cast(faults, tmp_path):
    """Frames 24 to 35, in a cast that knows so."""
    cast = made_on(load_cast(faults / "beep30.cast"), open_clip(faults / "beep30.mp4"))
    save_cast(tmp_path / "short.cast", cast.at(range(24, 36)))
    return tmp_path / "short.cast"


@pytest.fixture
def written(monkeypatch):
    """The frames of each video that is saved, before they are compressed."""
    videos = []

    def watched(path, frames, *args, **options):
        videos.append(torch.stack(list(frames)))
        write_video(path, videos[-1], *args, **options)

    monkeypatch.setattr(command, "write_video", watched)
    return videos


@pytest.fixture
def tracked(faults, monkeypatch):
    """Stands in for the tracker, and records what it was asked."""
    calls = []

    def cast_for(clip, args, host, clicks, every=1, **options):
        calls.append({"clicks": clicks, **options})
        return load_cast(faults / ("reference.cast" if len(clip) == 1 else "beep30.cast")).every(every)

    monkeypatch.setattr(command, "cast_for", cast_for)
    return calls


def beep_in(path):
    """When the beep begins, and how long the video lasts."""
    clip = open_clip(path)
    loudness = clip.sound.samples(clip.seconds)[0].abs()
    return int((loudness > loudness.max() / 2).nonzero()[0]) / clip.sound.rate, clip.seconds


def frames_of(path, rows=None):
    return torch.stack(list(open_clip(path).frames(rows)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pose": "none"}, "--pose none needs a --driving-cast"),
        ({"out": "."}, "is a folder"),
        ({"out": "full"}, "is a folder"),
        ({"out": "out.gif"}, "End its name with"),
        ({"passes": "."}, "is not empty"),
        ({"preview": "roles.jpg"}, "must end in .png"),
        ({"reference_click": "0 1 2"}, "click"),
        ({"frames": "4-6"}, "--frames names what --retake redoes"),
        ({"retake": "earlier.mp4"}, "--retake needs the frames"),
        ({"retake": "earlier.mp4", "frames": "4-6"}, "no frame 6"),
        ({"retake": "earlier.mp4", "frames": "1"}, "The earlier result is 64x48"),
        ({"width": 2048, "height": 4000}, "The height is 4000"),
    ],
)
def test_what_cannot_work_is_refused_before_tracking(animate, tracked, tmp_path, capsys, changes, message):
    (tmp_path / "full").mkdir()
    write_video(tmp_path / "earlier.mp4", torch.zeros(3, 48, 64, 3, dtype=torch.uint8), 30)
    assert animate(**{"reference_cast": None, "driving_cast": None, "pose": "mediapipe"} | changes) == 2
    assert message in capsys.readouterr().err.splitlines()[-1] and not tracked


@pytest.mark.parametrize(
    ("flags", "message"), [(["--camera=orbit:30"], "own camera"), (["--frames=80-95"], "frame 95")]
)
def test_what_cannot_be_replaced_is_refused_before_tracking(animate, tracked, capsys, flags, message):
    assert animate("--replace", *flags, driving_cast=None) == 2
    assert message in capsys.readouterr().err and not tracked


@pytest.mark.parametrize(("missing", "flags"), [("DWPose", []), ("Depth-Anything", ["--replace", "--passes=passes"])])
def test_a_helper_model_that_cannot_be_had_is_reported_first(animate, tracked, monkeypatch, capsys, missing, flags):
    def fetch(download, *_, **__):
        if missing.lower() in download.repo.lower():
            raise InputError(f"Could not download {download.repo}.")

    monkeypatch.setattr(Download, "fetch", fetch)
    assert animate(*flags, driving_cast=None, pose="dwpose" if missing == "DWPose" else "mediapipe") == 2
    assert "Could not download" in capsys.readouterr().err and not tracked


def test_a_role_for_an_unknown_character_is_refused_before_the_clip_is_tracked(animate, tracked, capsys):
    assert animate(roles="7=1", reference_cast=None, driving_cast=None, pose="mediapipe") == 2
    assert "no person 7" in capsys.readouterr().err and len(tracked) == 1


def test_boxes_reach_the_photo_and_a_rehearsal_is_tracked_small_unless_its_passes_are_kept(animate, tracked):
    flags = {"reference_cast": None, "driving_cast": None, "pose": "mediapipe", "every": 45, "track_size": 256}
    assert animate("--reference-click=0 1 0.1 0.2 0.5 0.9", **flags) == 0
    assert animate("--passes=passes", **flags) == 0
    assert animate("--replace", "--frames=0", **flags) == 0
    photo, rough, _, fine, _, pasted = tracked
    assert len(photo["clicks"]) == 1 and not rough["clicks"]
    assert (rough["size"], pasted["size"], fine["size"]) == (256, 512, 1024)


@pytest.mark.parametrize(
    ("cast", "every", "count", "fps"),
    [("beep30_as24", 9, 10, 30 / 9), ("beep30_every3", 3, 30, 10), ("beep30_every3", 9, 10, 30 / 9)],
)
def test_a_saved_cast_follows_the_clips_rate_and_sound(animate, faults, tmp_path, cast, every, count, fps):
    assert animate(driving_cast=faults / f"{cast}.cast", every=every, camera="orbit:30") == 0
    result = open_clip(tmp_path / "out.mp4")
    assert (len(result), result.fps) == (count, pytest.approx(fps))
    assert beep_in(tmp_path / "out.mp4") == pytest.approx((1, 3), abs=0.005)


def test_a_trimmed_cast_has_the_sound_of_its_own_frames(animate, short_cast, tmp_path):
    assert animate(driving_cast=short_cast, camera="orbit:30") == 0
    assert beep_in(tmp_path / "out.mp4") == pytest.approx((0.2, 0.4), abs=0.005)


@pytest.mark.parametrize(
    ("cast", "every", "message"),
    [("beep30_trim15to59", None, "does not record where it starts"), ("beep30_every3", 1, "one frame in 3")],
)
def test_a_cast_that_cannot_be_put_in_step_is_refused(animate, faults, capsys, cast, every, message):
    assert animate(driving_cast=faults / f"{cast}.cast", every=every, camera="orbit:30") == 2
    assert message in capsys.readouterr().err


def test_another_clips_cast_is_refused(animate, faults, short_cast, tmp_path, capsys):
    write_video(tmp_path / "other.mp4", frames_of(faults / "beep30.mp4").flip(1), 30)
    assert animate(driving="other.mp4", driving_cast=short_cast, camera="orbit:30") == 2
    assert "other footage" in capsys.readouterr().err


@pytest.mark.parametrize(("fps", "expected"), [(None, 30), (15, 15)])
def test_a_folder_of_frames_plays_at_its_casts_rate_or_the_one_given(animate, faults, tmp_path, fps, expected):
    for number, frame in enumerate(frames_of(faults / "beep30.mp4", range(4))):
        write_image(tmp_path / f"frames/{number}.png", frame)
    save_cast(tmp_path / "four.cast", load_cast(faults / "beep30.cast").at(range(4)))
    assert animate(driving="frames", driving_cast="four.cast", fps=fps) == 0
    assert open_clip(tmp_path / "out.mp4").fps == expected


def test_the_preview_shows_the_models_own_input_and_both_numbers(animate, short_cast, tmp_path, monkeypatch):
    drawn, setups = [], []
    role_sheet, condition = command.role_sheet, command.condition
    monkeypatch.setattr(command, "role_sheet", lambda *args: drawn.append(args) or role_sheet(*args))
    monkeypatch.setattr(command, "condition", lambda *args: setups.append(condition(*args)) or setups[-1])
    assert animate(driving_cast=short_cast, every=6, roles="1=2", width=64, height=128, preview="roles.png") == 0
    ((_, played, photo, _, everyone),) = drawn
    assert photo(0).equal(setups[0].picture) and read_image(tmp_path / "roles.png").any()
    assert (played.roles, everyone.ids) == ({1: 2}, (1, 2))


@pytest.mark.parametrize("flags", [[], ["--replace", "--roles=1=2"]])
def test_a_retake_changes_only_its_frames(animate, short_cast, written, tmp_path, flags):
    assert animate(*flags, driving_cast=short_cast) == 0
    assert animate(*flags, driving_cast=short_cast, retake="out.mp4", frames="4-6") == 0
    changed = (written[1] != frames_of(tmp_path / "out.mp4")).flatten(1).any(1)
    assert changed.nonzero().flatten().tolist() == [4, 5, 6]
    assert (written[1].float() - written[0]).abs().mean() < 10
    assert beep_in(tmp_path / "out-2.mp4") == pytest.approx((0.2, 0.4), abs=0.005)


@pytest.mark.parametrize("flags", [["--replace", "--roles=1=2"], ["--retake=out.mp4", "--frames=0-1"]])
def test_a_replacement_and_a_retake_have_passes(animate, short_cast, tmp_path, monkeypatch, flags):
    fetch = Download.fetch
    narrow = narrow_depth_anything(tmp_path / "depth")
    monkeypatch.setattr(Download, "fetch", lambda self: narrow if self == DEPTH_ANYTHING else fetch(self))
    monkeypatch.setattr("structvid_core.perceive.depth.SHORT_SIDE", 70)
    save_cast(short_cast, load_cast(short_cast).at(range(3)))
    assert animate(driving_cast=short_cast) == 0
    assert animate(*flags, driving_cast=short_cast, passes="passes", track_size=256) == 0
    assert numbers(tmp_path / "passes") == [25, 26, 27]
    assert channels(tmp_path / "passes/frame.0026.exr")["person1.A"].max() == 1


def test_a_close_up_of_someone_with_no_pose_does_not_stop_a_replacement(animate, short_cast, capsys):
    cast = load_cast(short_cast).at(range(2))
    keypoints = cast.keypoints.clone()
    keypoints[:, cast.index(2)] = 0
    save_cast(short_cast, replace(cast, keypoints=keypoints))
    assert animate("--replace", driving_cast=short_cast, roles="1=2") == 0
    assert "No pose was found for person 1" in capsys.readouterr().err


def test_replacing_keeps_the_clips_size_rate_sound_and_whoever_is_in_front(animate, faults, written, tmp_path):
    assert animate("--replace", roles="2=1", frames="24-35", every=3, preview="plan.png") == 0
    result = open_clip(tmp_path / "out.mp4")
    assert (len(result), result.fps, result.size) == (12, 30, (320, 192))
    assert beep_in(tmp_path / "out.mp4") == pytest.approx((0.2, 0.4), abs=0.005)
    assert read_image(tmp_path / "plan.png").shape[0] > 800

    changed = (written[0] != frames_of(faults / "beep30.mp4", range(24, 36))).any(-1)
    performer, bystander = load_cast(faults / "beep30.cast").unpacked(range(24, 36)).unbind(1)
    assert changed[performer].float().mean() > 0.9 and not changed[far_from(performer, 60)].any()
    assert not changed[::3][bystander[::3]].any()
