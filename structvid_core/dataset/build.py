"""Building a dataset: one process's share of the videos, resuming wherever an earlier run stopped."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from ..camera.formats import write_camera
from ..cast.cast import Cast
from ..cast.files import save_cast
from ..draw.preview import overlay, resized
from ..errors import DiskFullError, InputError
from ..host import TorchHost
from ..media.clip import STILL_FPS, Clip
from ..media.encode import write_video
from ..media.image import write_image
from ..media.video import open_clip
from ..saving import SCRATCH, atomic, check_output
from ..scene.framing import Framing
from . import store
from .annotate import Annotator, Piece
from .curate import measure, objection, pieces
from .page import Counts, write_page
from .settings import ESTIMATORS, NONE, DatasetSettings
from .sources import Video
from .store import Entry
from .supplied import Supplied

DONE = "video.json"
LOCK = ".lock"
THUMBNAIL_SIDE = 256


class NotingHost(TorchHost):
    """What the estimators say goes into a clip's entry, not onto the screen."""

    def say(self, message: str) -> None:
        self.said.append(message)


def build(videos: Sequence[Video], root: Path, settings: DatasetSettings, host: TorchHost) -> Counts:
    """Add `videos` to the dataset at `root`, and count all that it then holds."""
    check_output(root, folder=True)
    _check_folder(root, settings)
    notes = NotingHost(host.device)
    annotator = Annotator(settings, notes)
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / LOCK):
        _check_folder(root, settings)
        store.write_header(root, asdict(settings))
    for number, video in enumerate(videos, 1):
        complaint = root / store.BROKEN / f"{video.label()}.json"
        try:
            outcome = _add_video(video, root / store.CLIPS / video.key(), annotator, notes.said)
            complaint.unlink(missing_ok=True)
        except DiskFullError:  # It is not the video's fault, and the next one would meet it too.
            raise
        except (ValueError, RuntimeError) as error:
            outcome = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            with FileLock(root / LOCK):
                store.write_json(complaint, {"video": video.name, "reason": outcome})
        host.say(f"[{number}/{len(videos)}] {video.name}: {outcome}")
    with FileLock(root / LOCK):
        return write_page(root)


def _check_folder(root: Path, settings: DatasetSettings) -> None:
    if all(path.name.startswith(".") for path in root.glob("*")):
        return
    if not (root / store.HEADER).exists():
        raise InputError(f"{root} holds other files. Give --out a new folder, or a dataset to add to.")
    before = asdict(DatasetSettings()) | store.read_settings(root)  # An older dataset lacks newer settings.
    if changed := [name for name, value in asdict(settings).items() if before[name] != value]:
        flags = " ".join(f"--{name.replace('_', '-')} {before[name]!r}" for name in changed)
        raise InputError(f"{root} was begun with {flags}. Use the same settings to go on, or another --out.")


def _sweep(folder: Path) -> None:
    """Remove what a killed run was in the middle of, downloads included. Hold the folder's lock."""
    for leftover in folder.glob(f"{SCRATCH}*"):
        shutil.rmtree(leftover)


def _add_video(video: Video, folder: Path, annotator: Annotator, notes: list[str]) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        _sweep(folder)
        if (folder / DONE).exists():
            return "done before"
        with video.file(folder) as path:
            supplied = Supplied(video, open_clip(path, annotator.settings.frames_fps or STILL_FPS))
            annotator.check(supplied)
            found = pieces(supplied.footage, annotator.settings)
            for rows in found:
                place = folder / f"{rows.start:06}"
                if place.exists():
                    continue
                notes.clear()
                with atomic(place) as partial:
                    entry = _add_clip(partial, supplied, rows, annotator)
                    store.write_json(partial / store.ENTRY, asdict(replace(entry, notes=notes)))
        footage = supplied.footage
        store.write_json(folder / DONE, {"video": video.name, "frames": len(footage), "fps": footage.fps})
    kept = list(folder.glob(f"*/{store.VIDEO}"))
    return f"clips kept: {len(kept)} of {len(found)}"


def _add_clip(folder: Path, supplied: Supplied, rows: range, annotator: Annotator) -> Entry:
    footage = supplied.footage
    settings = annotator.settings
    framing = Framing.stretch(footage.size, footage.size.within(settings.long_side).rounded_up(2))
    entry = Entry(supplied.video.name, rows.start, rows.step, len(rows), footage.fps / rows.step, *framing.target)
    if len(rows) < settings.shortest:
        _save_thumbnail(folder, footage.at(rows), None)
        return replace(entry, dropped=f"Too short: {len(rows)} frames, and the shortest is {settings.shortest}.")
    write_video(folder / store.VIDEO, map(framing.image, footage.frames(rows)), entry.fps)
    piece = Piece(replace(open_clip(folder / store.VIDEO), fps=entry.fps), rows, supplied)
    cast, entry = _curated(piece, entry, annotator)
    _save_thumbnail(folder, piece.clip, cast)
    if cast is None or entry.dropped:
        (folder / store.VIDEO).unlink()
        return entry
    save_cast(folder / store.CAST, cast)
    absent = _save_annotations(folder, piece, cast, annotator)
    makers = {name: annotator.maker(name, supplied) for name in ESTIMATORS}
    return replace(entry, made_by={name: None if by == NONE or name in absent else by for name, by in makers.items()})


def _curated(piece: Piece, entry: Entry, annotator: Annotator) -> tuple[Cast | None, Entry]:
    """Poses are estimated only for a clip that its masks have not ruled out."""
    cast = annotator.masks(piece)
    if cast is None or not cast.people:
        return None, replace(entry, dropped="Nobody was found.")
    measures = measure(cast, posed=False)
    if not objection(measures, annotator.settings):
        cast = annotator.posed(piece, cast)
        measures = measure(cast, posed=annotator.settings.pose != NONE)
    return cast, replace(entry, measures=measures.known(), dropped=objection(measures, annotator.settings))


def _save_annotations(folder: Path, piece: Piece, cast: Cast, annotator: Annotator) -> list[str]:
    """Returns the modalities that could not be had."""
    if (faces := annotator.faces(piece, cast)) is not None:
        np.save(folder / store.FACES, faces.numpy())
    if (camera := annotator.camera(piece, cast)) is not None:
        write_camera(folder / store.CAMERA, camera)
    if (depth := annotator.depth(piece)) is not None:
        store.write_depth(folder / store.DEPTH, depth)
    if (normals := annotator.normals(piece, cast, depth, camera)) is not None:
        store.write_normals(folder / store.NORMALS, normals)
    return [name for name, made in (("camera", camera), ("depth", depth), ("normals", normals)) if made is None]


def _save_thumbnail(folder: Path, clip: Clip, cast: Cast | None) -> None:
    middle = len(clip) // 2
    picture = resized(clip.frame(middle), clip.size.within(THUMBNAIL_SIDE))
    write_image(folder / store.THUMBNAIL, picture if cast is None else overlay(picture, cast, middle))
