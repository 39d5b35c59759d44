import runpy

import numpy as np
import pytest
from support.comfy import ROOT

from structvid_core.cast.files import load_cast
from structvid_core.cli import main
from structvid_core.errors import InputError
from structvid_core.host import Download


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


@pytest.mark.slow
def test_a_street_with_late_entrants_meets_its_scores(shared, tmp_path):
    scores = runpy.run_path(str(ROOT / "tools/benchmarks/track_scores.py"))["scores"]
    street, mot = shared / "clips/tud-stadtmitte", tmp_path / "x.txt"
    flags = ["--every", "6", "--track-size", "512", "--pose", "none", "--out", str(tmp_path / "x.cast")]
    assert main(["track", str(street / "video.mp4"), "--mot", str(mot), *flags]) == 0
    result = scores(*(np.loadtxt(path, delimiter=",") for path in (mot, street / "gt.txt")), every=6)
    assert result["HOTA"] >= 0.68 and result["IDF1"] >= 0.9
    assert len(set(result["track of each true id"].values()) - {None}) == 10
