"""File names from a workflow, kept inside ComfyUI's own folders. A shared workflow is not trusted."""

from pathlib import Path

import folder_paths

from ..structvid_core.errors import InputError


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


def output_path(prefix: str, suffix: str = "") -> Path:
    """A new `prefix_00001.suffix` in the output folder, numbered like ComfyUI's own. With no suffix, for a folder."""
    root = folder_paths.get_output_directory()
    _inside(root, f"{prefix}_")
    folder, name, number, *_ = folder_paths.get_save_image_path(prefix if prefix.strip("./\\ ") else "StructVid", root)
    while (path := _inside(root, f"{Path(folder, name)}_{number:05}{suffix}")).exists():
        number += 1
    return path


def output_name(path: Path) -> str:
    """How the artist knows a file that `output_path` named."""
    return path.relative_to(Path(folder_paths.get_output_directory()).resolve()).as_posix()


def _inside(folder: str, name: str) -> Path:
    root = Path(folder).resolve()
    path = root if "\0" in name else (root / name).resolve()
    if root not in path.parents:
        raise InputError(f"{name!r} is not inside ComfyUI's {root.name} folder. Use a plain name such as takes/first.")
    return path
