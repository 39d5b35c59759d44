"""The shipped model, on a few of the scenes that tools/benchmarks/identity.py scores."""

import av
import pytest
from benchmarks.trial import Trial, copies, scenes, scores

from structvid_core.cli import main
from structvid_core.diffusion.interface import UNBOUND, Binding
from structvid_core.diffusion.sample import Sampling
from structvid_core.weights.load import SHIPPED, load_model


@pytest.fixture(scope="module")
def model():
    return load_model("rehearsal")


def test_it_is_small_whole_and_called_a_rehearsal(model):
    assert SHIPPED["rehearsal"].stat().st_size <= 12_000_000
    assert (model.spec.modalities, model.spec.slots) == (("rgb", "depth", "normal"), 8)
    assert model.backbone.config.motion
    assert "not photoreal" in model.describe()


@pytest.mark.parametrize("binding", [UNBOUND, Binding()], ids=["unbound", "bound"])
def test_people_keep_their_looks_and_exchanging_roles_exchanges_them(model, binding):
    mixed, exchanged = scenes(8, [2, 3, 4, 5]), scenes(4, [2], looks=(2, 1))
    assert scores(Trial(Sampling(binding=binding)).run(model, mixed), mixed)["looks"] >= 95
    assert scores(Trial(Sampling(binding=binding), exchanged=True).run(model, exchanged), exchanged)["looks"] == 100
    assert scores(Trial(Sampling(binding=binding)).run(model, exchanged), exchanged)["looks"] == 0


def test_it_beats_a_copy_of_the_reference_and_a_static_camera(model):
    played = scenes(8, [1, 2], kind="object", camera="moving")
    trials = Trial(Sampling(), maps=True), Trial(Sampling(), maps=True, static=True)
    (ours, static), copy = (
        (scores(trial.run(model, played), played) for trial in trials),
        scores(copies(played), played),
    )
    assert ours["frame"] > max(copy["frame"], static["frame"]) + 1
    assert ours["object"] > copy["object"] + 1
    assert ours["depth"] < copy["depth"] and ours["normals"] < copy["normals"] / 2


def test_the_demo_writes_its_videos_beside_earlier_work(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("structvid_core.cli.demo.FRAMES", 9)
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo" / "video.mp4").write_text("earlier")
    assert main(["demo", "--out", str(tmp_path / "demo")]) == 0
    assert "2 of 2 wear their own looks with identity control, and 0 without" in capsys.readouterr().err
    assert (tmp_path / "demo" / "video.mp4").read_text() == "earlier"
    for name in ("video", "depth", "normals", "side_by_side"):
        with av.open(tmp_path / "demo-2" / f"{name}.mp4") as video:
            assert video.streams.video[0].frames == 9
