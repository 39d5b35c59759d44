import pytest
from support.depth import narrow_depth_anything
from support.exr import channels, numbers

from structvid_core.cast.files import save_cast
from structvid_core.cli import main
from structvid_core.errors import InputError
from structvid_core.host import Download
from structvid_core.media.encode import write_video
from structvid_core.perceive.depth import DEPTH_ANYTHING
from structvid_core.stage.scene import make_scene


@pytest.fixture
def command(tmp_path):
    view = make_scene(0, frames=6).clip
    write_video(tmp_path / "result.mp4", view.pictures[2:4], 12)
    save_cast(tmp_path / "driving.cast", view.cast.at([2, 3]))
    return [
        "passes",
        str(tmp_path / "result.mp4"),
        "--cast",
        str(tmp_path / "driving.cast"),
        "--out",
        str(tmp_path / "p"),
    ]


def with_depth_from(monkeypatch, source):
    fetch = Download.fetch
    monkeypatch.setattr(Download, "fetch", lambda self: source() if self == DEPTH_ANYTHING else fetch(self))


def test_a_video_gets_all_passes_under_its_sources_numbers(command, tmp_path, monkeypatch):
    with_depth_from(monkeypatch, lambda: narrow_depth_anything(tmp_path / "model"))
    assert main(command) == 0
    assert numbers(tmp_path / "p") == [3, 4]
    assert set(channels(tmp_path / "p/frame.0004.exr")) == {*"RGBZ", "N.X", "N.Y", "N.Z", "person1.A", "person2.A"}


def test_a_missing_depth_model_is_reported_first_and_can_be_done_without(command, tmp_path, monkeypatch, capsys):
    def offline():
        raise InputError("Could not download Depth Anything.")

    with_depth_from(monkeypatch, offline)
    assert main(command) == 2 and "--depth none" in capsys.readouterr().err and not (tmp_path / "p").exists()
    assert main([*command, "--depth", "none", "--track-size", "256"]) == 0
    assert set(channels(tmp_path / "p/frame.0003.exr")) == {*"RGB", "person1.A", "person2.A"}
