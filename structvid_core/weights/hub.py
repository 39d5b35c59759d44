"""Downloading the large files of a published model, so that a download that was stopped goes on where it was."""

import hashlib
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..errors import InputError
from ..saving import check_output, disk_full, ran_out_of_room

HUB = "https://huggingface.co"
Progress = Callable[[Path, int, int], None]  # the file, its bytes so far and in all; it may raise to stop

_PLAIN_NAME = re.compile(r"\w[\w .-]*(/\w[\w .-]*)*")  # one that stays inside the folder that it is saved in
_SHA256 = re.compile(r"[0-9a-f]{64}")  # the hub's tag for a large file is its hash


def listing(repo: str) -> list[str]:
    from huggingface_hub import list_repo_files

    with _reaching(f"{HUB}/{repo}"):
        return list(filter(_PLAIN_NAME.fullmatch, list_repo_files(repo)))


def download(repo: str, name: str, target: Path, progress: Progress | None = None, sha256: str | None = None) -> Path:
    """Save a repository's file as `target`, unless that exists. Always named by our code, never by a workflow.

    The hub client's own download starts again from nothing after an interruption, so this keeps the part itself.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers

    check_output(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    link = f"{HUB}/{repo}/resolve/main/{name}"
    with FileLock(target.with_name(f".{target.name}.lock")):
        if target.exists():
            return target
        with _reaching(link):
            published = get_hf_file_metadata(hf_hub_url(repo, name))
        size = published.size or 0
        with _Part(target, size, progress) as part:
            check_output(target, size=size - part.tell())
            with _reaching(link, target):
                url = hf_hub_url(repo, name, revision=published.commit_hash)
                http_get(url, part, resume_size=part.tell(), expected_size=published.size, headers=build_hf_headers())
        expected = sha256 or published.etag or ""
        if _SHA256.fullmatch(expected) and _sha256(part.path) != expected:
            part.path.unlink()
            raise InputError(f"What came from {link} is not the published file: its SHA-256 differs. Try again.")
        return part.path.replace(target)


class _Part(io.BufferedWriter):
    """As much of `target` as has arrived, open for the rest."""

    def __init__(self, target: Path, size: int, progress: Progress | None) -> None:
        self.path = target.with_name(f".{target.name}.{size}.part")
        super().__init__(io.FileIO(self.path, "a"))
        self.target = target
        self.size = size
        self.progress = progress

    def write(self, data: Any) -> int:
        written = super().write(data)
        self.flush()
        if self.progress:
            self.progress(self.target, self.tell(), self.size)
        return written


@contextmanager
def _reaching(link: str, target: Path | None = None) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The hub client raises its HTTP library's errors as well as its own.
        if target and ran_out_of_room(error, target):
            raise disk_full(target) from error
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403):
            advice = "If its page asks you to accept a licence, do so, and sign in with `hf auth login`."
        else:
            advice = "Check the connection and try again: what has arrived is kept."
        raise InputError(f"Could not download {link} ({type(error).__name__}). {advice}") from error


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**24):
            digest.update(block)
    return digest.hexdigest()


def download_folders(repo: str) -> list[Path]:
    """Where the command line keeps a repository's files, and then where the hub client may have put them."""
    from huggingface_hub import constants

    ours = Path(constants.HF_ASSETS_CACHE, "structvid", repo)
    return [ours, Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "snapshots")]
