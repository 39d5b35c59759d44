"""Large downloads, from a mock hub."""

import random

import pytest
from support.hub import mock_hub, point_at

from structvid_core.errors import InputError
from structvid_core.weights.hub import download

CONTENT = random.Random(0).randbytes(25 * 2**20)  # The hub client hands on 10 MiB at a time.


@pytest.fixture
def hub(tmp_path, monkeypatch):
    (tmp_path / "served/owner/model").mkdir(parents=True)
    (tmp_path / "served/owner/model/large.pth").write_bytes(CONTENT)
    with mock_hub(tmp_path / "served") as server:
        point_at(server, monkeypatch, tmp_path / "cache")
        yield server


def test_a_stopped_download_goes_on_where_it_was(hub, tmp_path):
    target = tmp_path / "models/saved.pth"
    reports = []

    def stop(file, done, total):
        reports.append((file, done, total))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download("owner/model", "large.pth", target, stop)
    [(file, arrived, total)] = reports
    assert (file, total) == (target, len(CONTENT))
    assert 0 < arrived < total and not target.exists()

    for _ in range(2):
        assert download("owner/model", "large.pth", target).read_bytes() == CONTENT
    assert hub.fetched == [("large.pth", 0), ("large.pth", arrived)]
    assert not list(target.parent.glob("*.part"))


def test_a_file_that_is_spoilt_on_the_way_is_not_kept(hub, tmp_path):
    hub.spoil = lambda content: content[::-1]
    with pytest.raises(InputError, match="SHA-256 differs"):
        download("owner/model", "large.pth", tmp_path / "models/saved.pth")
    assert not [path for path in (tmp_path / "models").iterdir() if path.stat().st_size > 1000]


def test_a_file_that_is_not_there_is_one_message_with_its_link(hub, tmp_path):
    with pytest.raises(InputError, match=r"Could not download https://huggingface\.co/owner/model/resolve/main/no"):
        download("owner/model", "no.pth", tmp_path / "saved.pth")
