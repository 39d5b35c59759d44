"""File names from a workflow, kept inside ComfyUI's own folders. A shared workflow is not trusted."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import folder_paths
from comfy_execution.progress import NodeState, get_progress_state

from ..structvid_core.errors import InputError
from ..structvid_core.saving import check_output, unused
from ..structvid_core.size import Size
from .plan import Planned, running_job, this_node


@dataclass
class _Saved:
    """What one kind of saver has saved under one prefix, since ComfyUI started."""

    paths: set[Path] = field(default_factory=set)
    deleted: int = 0  # how many more there were


_saved: defaultdict[str, defaultdict[str, _Saved]] = defaultdict(lambda: defaultdict(_Saved))  # by kind and prefix


def input_choices(*suffixes: str) -> list[str]:
    """What a loader offers: matching files of the input folder, then of the output folder as `name [output]`."""
    choices = []
    for folder, mark in ((folder_paths.get_input_directory(), ""), (folder_paths.get_output_directory(), " [output]")):
        names, _ = folder_paths.recursive_search(folder)
        choices += sorted(Path(name).as_posix() + mark for name in names if name.lower().endswith(suffixes))
    return choices


def input_file(name: str) -> Path:
    """The existing file that one of `input_choices` stands for."""
    bare, folder = folder_paths.annotated_filepath(name)
    path = _inside(folder or folder_paths.get_input_directory(), bare)
    if not path.is_file():
        raise InputError(f"There is no file {name!r}. Copy it into ComfyUI's input folder, press R, and choose it.")
    return path


def file_problem(name: str) -> bool | str:
    """For a loader's `validate_inputs`: True, or why the file cannot be used."""
    try:
        input_file(name)
    except InputError as error:
        return str(error)
    return True


def fingerprint(name: str) -> tuple[int, int]:
    """For a loader's `fingerprint_inputs`: changes when the file does."""
    status = input_file(name).stat()
    return status.st_mtime_ns, status.st_size


def output_path(prefix: str, suffix: str = "", size: Size | None = None, what: str = "passes") -> Path:
    """A new `prefix_00001.suffix` in the output folder, named as Save Video would. With no suffix, for a folder.

    `size` stands for %width% and %height%. Where a Save Video of this run has the same prefix, the name is
    `prefix_00001-what.suffix`: it has the video's number, in a form that Save Video does not count.
    """
    root = folder_paths.get_output_directory()
    _inside(root, f"{prefix}_")
    named = prefix if prefix.strip("./\\ ") else "StructVid"
    folder, name, number, *_ = folder_paths.get_save_image_path(named, root, *(size or ()))
    stem = Path(folder, name)
    if videos := _video_savers(prefix):
        if any(map(_has_run, videos)) or not _is_new_work():
            number = max(1, number - 1)  # The video has been saved already.
        path = unused(_inside(root, f"{stem}_{number:05}-{what}{suffix}"))
    else:
        while (path := _inside(root, f"{stem}_{number:05}{suffix}")).exists():
            number += 1
    _saved_by_this_kind()[prefix].paths.add(path)
    return path


def _video_savers(prefix: str) -> list[Planned]:
    job = running_job()
    planned = job.nodes() if job else []
    return [node for node in planned if node.kind == "SaveVideo" and node.value("filename_prefix") == prefix]


def _has_run(node: Planned) -> bool:
    """Also true of an output node that was taken from the cache, once ComfyUI has come to it."""
    progress = get_progress_state().nodes.get(node.id)
    return progress is not None and progress["state"] == NodeState.Finished


def _is_new_work() -> bool:
    """Whether anything before the running saver has run in this job. If not, it saves an earlier job's work again."""
    job = running_job()
    saver = this_node()
    if job is None or saver is None:
        return True
    return any(node.id in job.started if node.is_ours else _has_run(node) for node in saver.upstream()[1:])


def _saved_by_this_kind() -> defaultdict[str, _Saved]:
    saver = this_node()
    return _saved[saver.kind if saver else ""]


def saved_fingerprint(prefix: str | None) -> int:
    """For a saver's `fingerprint_inputs`: changes once something that it saved is gone, so that it saves again."""
    by_prefix = _saved_by_this_kind()
    records = list(by_prefix.values()) if prefix is None else [by_prefix[prefix]]  # None if another node supplies it
    for record in records:
        gone = {path for path in record.paths if not path.exists()}
        record.paths -= gone
        record.deleted += len(gone)
    return sum(record.deleted for record in records)


def check_prefix(prefix: str | None) -> None:
    """For a saver's `check_first`. `prefix` is None where another node supplies it."""
    root = folder_paths.get_output_directory()
    check_output(_inside(root, f"{prefix or ''}_"))


def output_name(path: Path) -> str:
    """How the artist knows a file that `output_path` named."""
    return path.relative_to(Path(folder_paths.get_output_directory()).resolve()).as_posix()


def _inside(folder: str, name: str) -> Path:
    root = Path(folder).resolve()
    path = root if "\0" in name else (root / name).resolve()
    if root not in path.parents:
        raise InputError(f"{name!r} is not inside ComfyUI's {root.name} folder. Use a plain name such as takes/first.")
    return path
