"""Fetching a published model whose file names hold training steps that we cannot know."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from torch import Tensor

from ..errors import InputError
from ..host import Download
from .files import SUFFIXES, read_tensors, training_step


def latest_files(
    repo: str, roles: Sequence[str], role_of: Callable[[Mapping[str, Tensor]], str | None]
) -> dict[str, Path]:
    """For each role, the file of the latest step whose keys confirm it."""
    names = sorted((name for name in _listing(repo) if name.endswith(SUFFIXES)), key=training_step, reverse=True)
    candidates = {role: [name for name in names if role in Path(name).name] for role in roles}
    found = {}
    for role in sorted(roles, key=lambda role: len(candidates[role])):  # A role with none fails before any download.
        paths = (Download(repo, (name,)).fetch() / name for name in candidates[role])
        if (path := next((path for path in paths if role_of(read_tensors(path)) == role), None)) is None:
            raise InputError(
                f"Found no {role} among the files of https://huggingface.co/{repo} ({', '.join(names[:12])}). "
                "Download the files into a folder yourself, and give that folder as the model."
            )
        found[role] = path
    return found


def _listing(repo: str) -> list[str]:
    """The repository's files or, without a network, those that were fetched before."""
    import huggingface_hub

    try:
        return huggingface_hub.list_repo_files(repo)
    except Exception as error:  # The hub client raises its HTTP library's errors as well as its own.
        try:
            folder = Path(huggingface_hub.snapshot_download(repo, local_files_only=True))
        except OSError:
            raise InputError(
                f"Could not reach https://huggingface.co/{repo} ({type(error).__name__}). "
                "Download its files into a folder, and give that folder as the model."
            ) from error
        return [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
