"""Output paths are checked before the work, and a save is whole or absent."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from structvid_core.errors import InputError
from structvid_core.saving import atomic, check_output, unused
from structvid_core.weights.checkpoint import save_model
from structvid_core.weights.load import load_model

WRITER = """
import sys, pathlib
from structvid_core.saving import atomic
with atomic(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("whole")
    print(flush=True)
    input()
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def leave_free(monkeypatch, free):
    usage = shutil.disk_usage(".")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


def test_a_check_leaves_nothing_behind(tmp_path):
    check_output(tmp_path / "new/deeper/out.mp4")
    check_output(tmp_path, folder=True)
    assert names(tmp_path) == []


@pytest.mark.parametrize(
    ("name", "folder", "message"),
    [
        ("folder", False, "is a folder"),
        (".", False, "is a folder"),
        ("file", True, "is a file"),
        ("file/below/out.mp4", False, "file is a file"),
        ("n" * 300, False, "too long"),
    ],
)
def test_a_place_of_the_wrong_kind_is_refused(tmp_path, monkeypatch, name, folder, message):
    monkeypatch.chdir(tmp_path)
    Path("folder").mkdir()
    Path("file").touch()
    with pytest.raises(InputError, match=message):
        check_output(Path(name), folder=folder)


def test_a_read_only_disk_is_refused(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(os, "mkdir", refuse)  # Permissions would not stop root.
    with pytest.raises(InputError, match="Read-only file system"):
        check_output(tmp_path / "out.cast")


def test_too_little_room_is_refused(tmp_path, monkeypatch):
    leave_free(monkeypatch, 10**9)
    with pytest.raises(InputError, match=r"needs 4\.4 GB, and its disk has 1\.0 GB free"):
        check_output(tmp_path / "model.safetensors", size=44 * 10**8)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_one_message_whichever_library_meets_it(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="disk is full"), atomic(tmp_path / "a.json"):
        Path("/dev/full").write_text("text")
    leave_free(monkeypatch, 0)
    with pytest.raises(InputError, match="disk is full"), atomic(tmp_path / "state.pt"):
        torch.save(torch.zeros(10**5), "/dev/full")
    assert names(tmp_path) == []


def test_the_current_folder_is_filled_if_empty_and_otherwise_refused(tmp_path, monkeypatch):
    replace = os.replace

    def as_on_windows(source, target):
        if Path(target).is_dir():
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    monkeypatch.chdir(tmp_path)
    with atomic(unused(Path())) as partial:
        partial.mkdir()
        (partial / "frame.exr").touch()
    assert names(Path()) == ["frame.exr"]
    with pytest.raises(InputError, match="is not empty"):
        unused(Path())
    assert unused(tmp_path).name == f"{tmp_path.name}-2"


def test_what_a_killed_process_left_is_swept_and_a_live_ones_is_not(tmp_path):
    def writer(name):
        command = [sys.executable, "-c", WRITER, tmp_path / name]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        process.stdout.readline()
        return process

    with writer("alive") as alive, writer("killed") as killed:
        killed.kill()
        killed.wait()
        assert len(names(tmp_path)) == 2
        with atomic(tmp_path / "ours") as partial:
            partial.touch()
        alive.communicate("\n")
    assert names(tmp_path) == ["alive", "ours"]
    assert (tmp_path / "alive").read_text() == "whole"


def test_a_saved_model_can_be_read_by_whoever_can_read_other_new_files(tmp_path):
    save_model(tmp_path / "model.safetensors", load_model("rehearsal-together"))
    (tmp_path / "other").touch()
    assert (tmp_path / "model.safetensors").stat().st_mode == (tmp_path / "other").stat().st_mode
