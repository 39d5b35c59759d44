"""URL lists, against a server of our own on the loopback address."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.staged import FLAGS, lay_out

from structvid_core.cli import main
from structvid_core.dataset import store
from structvid_core.dataset.sources import Video, list_videos
from structvid_core.errors import InputError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The server's address, and the paths that it was asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    lay_out(tmp_path, "123")
    body, asked = (tmp_path / "videos/123.mp4").read_bytes(), []
    shutil.rmtree(tmp_path / "videos")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if "gone" in self.path:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:100] if "cut" in self.path else body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_url_list_is_fetched_once_and_paired_with_its_cameras(tmp_path, served):
    url, asked = served
    good = f"{url}/files/123-hd_1920_1080_25fps.mp4"
    lines = ["# a comment", f"{good}?key=secret", "", f" {good}?key=secret ", f"{url}/gone.mp4", f"{url}/cut.mp4"]
    (tmp_path / "urls.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    for _ in range(2):
        assert main(["dataset", str(tmp_path / "urls.txt"), "--out", str(tmp_path / "out"), *FLAGS]) == 0
    ((_, entry),) = store.entries(tmp_path / "out")
    assert (entry.video, entry.dropped, entry.made_by["camera"]) == (good, None, "supplied")
    assert sum("123" in path for path in asked) == 1 and asked.count("/gone.mp4") == 2
    reasons = dict(json.loads(path.read_text()).values() for path in (tmp_path / "out/broken").iterdir())
    assert "404" in reasons[f"{url}/gone.mp4"] and "stopped after 100 of" in reasons[f"{url}/cut.mp4"]
    assert not list((tmp_path / "out").rglob(".partial-*"))


@pytest.mark.parametrize(
    ("text", "message"),
    [(b"#\nclips/a.mp4", "Line 2 of urls.txt is not a URL"), (b"", "no videos")],
)
def test_a_bad_list_is_refused_whole(tmp_path, text, message):
    (tmp_path / "urls.txt").write_bytes(text)
    with pytest.raises(InputError, match=message):
        list_videos(tmp_path / "urls.txt", tmp_path / "out", print)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_list_from_a_spreadsheet_loses_only_its_heading(tmp_path, encoding):
    (tmp_path / "urls.csv").write_text('Vid\xe9o;\r\n"http://127.0.0.1/a.mp4";\r\n;\r\n', encoding)
    said = []
    assert [video.place for video in list_videos(tmp_path / "urls.csv", tmp_path, said.append)] == [
        "http://127.0.0.1/a.mp4"
    ]
    assert len(said) == 1 and "Line 1" in said[0]


@pytest.mark.parametrize(
    ("video", "depth"),
    [
        ("videos/day1/take3.mp4", "depth/day1/take3.npy"),
        ("day1/take3.mp4", "depth/day1/take3.npy"),
        ("day1/take3.mp4", "day1/depth/take3.npy"),
    ],
)
def test_a_video_finds_its_files_with_or_without_a_videos_folder(tmp_path, video, depth):
    for name in (video, depth):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (found,) = list_videos(tmp_path, tmp_path / "out", print)
    assert found.companions == {"depth": tmp_path / depth}


def test_broadcast_files_are_footage_and_folders_of_frames_are_when_asked_for(tmp_path):
    for name in ("a.ts", "b.M2TS", "take/1.png", "take/2.png", "depth/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"content")
    assert [video.name for video in list_videos(tmp_path, tmp_path / "out", print)] == ["a.ts", "b.M2TS"]
    *_, take = list_videos(tmp_path, tmp_path / "out", print, frame_folders=True)
    key = take.key()
    (tmp_path / "take/3.png").write_bytes(b"content")
    assert take.name == "take" and take.key() != key


@given(st.lists(st.text("aA .é/<_", max_size=60), min_size=2, max_size=2, unique=True))
def test_labels_are_plain_and_differ(tmp_path_factory, names):
    labels = {Video(f"x{name}.mp4", tmp_path_factory.getbasetemp(), {}).label() for name in names}
    assert len(labels) == 2 and all(label.replace("-", "").isalnum() and label.islower() for label in labels)
