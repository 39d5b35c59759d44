import runpy
from itertools import chain

import numpy as np
import pytest
from PIL import Image
from support.comfy import ROOT

from structvid_core.cast.files import load_cast
from structvid_core.cli import main
from structvid_core.errors import InputError
from structvid_core.export.mot import mot_text
from structvid_core.host import Download
from structvid_core.media.video import open_clip
from structvid_core.perceive.tracker.track import Tracking, track


def test_track_writes_a_cast_and_mot_boxes_and_overwrites_nothing(shared, tmp_path):
    (tmp_path / "x.cast").write_text("earlier work")
    flags = ["--out", str(tmp_path / "x.cast"), "--mot", str(tmp_path / "x.txt"), "--pose", "mediapipe", "--most", "2"]
    assert (
        main(["track", str(shared / "clips/lab-pair/video.mp4"), "--every", "34", "--track-size", "256", *flags]) == 0
    )
    cast = load_cast(tmp_path / "x-2.cast")
    assert (len(cast), cast.ids, cast.size) == (3, (1, 2), (484, 854))
    assert cast.keypoints[..., 2].amax(-1).all()
    rows = [line.split(",")[:2] for line in (tmp_path / "x.txt").read_text().splitlines()]
    assert rows == [[frame, person] for frame in "123" for person in "12"]
    assert (tmp_path / "x.cast").read_text() == "earlier work"


@pytest.mark.parametrize(("flags", "message"), [([], "DWPose"), (["--click", "0 1 50 50"], "fractions of the frame")])
def test_what_is_missing_or_wrong_is_said_before_tracking(shared, tmp_path, monkeypatch, capsys, flags, message):
    def offline(download):
        raise InputError(f"Could not download {download.repo}.")

    monkeypatch.setattr(Download, "fetch", offline)
    assert main(["track", str(shared / "clips/dancers/video.mp4"), "--out", str(tmp_path / "x.cast"), *flags]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--out", "--mot"])
def test_a_place_that_cannot_be_written_is_refused_before_tracking(shared, tmp_path, monkeypatch, capsys, flag):
    monkeypatch.setattr(Download, "fetch", lambda download: pytest.fail("Tracking began."))
    flags = {"--out": str(tmp_path / "x.cast"), flag: str(tmp_path)}
    assert main(["track", str(shared / "clips/dancers/video.mp4"), *chain(*flags.items())]) == 2
    assert "folder" in capsys.readouterr().err


def test_where_nobody_is_found_the_message_says_how_to_give_a_box(tmp_path, capsys):
    Image.new("RGB", (64, 64), "grey").save(tmp_path / "wall.png")
    assert main(["track", str(tmp_path / "wall.png"), "--pose", "none", "--out", str(tmp_path / "x.cast")]) == 2
    assert "put a box round them. Give it as --click '0 1 " in capsys.readouterr().err


def street_scores(shared, cast, every):
    scores = runpy.run_path(str(ROOT / "tools/benchmarks/track_scores.py"))["scores"]
    truth = np.loadtxt(shared / "clips/tud-stadtmitte/gt.txt", delimiter=",")
    found = np.loadtxt(mot_text(cast).splitlines(), delimiter=",")
    return scores(found, truth[truth[:, 0] <= cast.origin.count], every)


def test_the_first_seconds_of_a_street_meet_the_tracking_floor(shared, host):
    clip = open_clip(shared / "clips/tud-stadtmitte/video.mp4").at(range(49))
    result = street_scores(shared, track(clip, host, Tracking(512), every=6), every=6)
    assert result["HOTA"] >= 0.65 and result["IDF1"] >= 0.9 and result["switches"] == 0, result


@pytest.mark.slow
def test_a_street_with_late_entrants_meets_its_scores(shared, host):
    clip = open_clip(shared / "clips/tud-stadtmitte/video.mp4")
    result = street_scores(shared, track(clip, host, Tracking(512), every=6), every=6)
    assert result["HOTA"] >= 0.68 and result["IDF1"] >= 0.9
    assert len(set(result["track of each true id"].values()) - {None}) == 10
