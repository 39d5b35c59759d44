"""Pairing generated videos with true ones, frame for frame."""

from dataclasses import dataclass
from pathlib import Path

from ..cast.cast import Cast
from ..cast.files import load_cast
from ..errors import InputError
from ..media.clip import Clip
from ..media.image import SUFFIXES
from ..media.stills import in_natural_order
from ..media.video import VIDEO_SUFFIXES, open_clip
from ..scene.framing import Framing


@dataclass(frozen=True)
class Protocol:
    """Which frames of the truth were generated."""

    every: int = 1
    frames: int | None = None
    resize: bool = False  # whether the truth may be scaled and cropped to the generated size

    def rows(self, path: Path, count: int) -> range:
        rows = range(0, count, self.every)[: self.frames]
        if len(rows) < (self.frames or 0):
            need = (self.frames or 0) * self.every - self.every + 1
            raise InputError(f"{path} has {count} frames, and the protocol needs {need}. Leave that video out.")
        return rows


PAPER = Protocol(every=3, frames=48)


@dataclass(frozen=True)
class Side:
    """The frames of one video that are scored, at the size they are scored at."""

    path: Path
    whole: Clip
    rows: range
    framing: Framing

    @property
    def clip(self) -> Clip:
        chosen = self.whole.at(self.rows, self.whole.fps / self.rows.step)
        if self.framing.source == self.framing.target:
            return chosen
        return chosen.mapped(self.framing.image, self.framing.target)

    def check_stored_cast(self) -> None:
        self.stored_cast()

    def stored_cast(self) -> Cast | None:
        """The cast in a file of the same name beside the video."""
        if not (file := self.path.parent / f"{self.path.stem}.cast").is_file():
            return None
        cast = load_cast(file)
        if len(cast) not in (len(self.whole), len(self.rows)):
            raise InputError(f"{file} has {len(cast)} frames, but {self.path} has {len(self.whole)}. Track it again.")
        cast = cast.at(self.rows) if len(cast) == len(self.whole) else cast
        return self.framing.cast(Framing.stretch(cast.size, self.whole.size).cast(cast))


def videos_in(path: Path) -> dict[str, Path]:
    """By name: a folder's videos, GIFs or folders of frames. Anything else is one video, with an empty name."""
    entries = in_natural_order(path.iterdir()) if path.is_dir() else []
    found = [entry for entry in entries if entry.suffix.lower() in (*VIDEO_SUFFIXES, ".gif")]
    if not found and not any(entry.suffix.lower() in SUFFIXES for entry in entries):
        found = list(filter(Path.is_dir, entries))
    videos = {entry.name if entry.is_dir() else entry.stem: entry for entry in found}
    if len(videos) < len(found):
        twin = next(entry for entry in found if entry not in videos.values())
        raise InputError(f"{path} has two videos called {twin.stem}. Keep one.")
    return videos or {"": path}


def paired(generated: Path, truth: Path) -> dict[str, tuple[Path, Path]]:
    made = videos_in(generated)
    true = videos_in(truth)
    if len(made) == len(true) == 1:
        (one,) = made.values()
        (other,) = true.values()
        return {one.stem: (one, other)}
    for videos, others, folder in ((made, true, truth), (true, made, generated)):
        if lone := [path for name, path in videos.items() if name not in others]:
            raise InputError(f"{lone[0]} has no video of the same name in {folder}. Both need the same videos.")
    return {name: (made[name], true[name]) for name in true}


def open_pair(generated: Path, truth: Path, protocol: Protocol) -> tuple[Side, Side]:
    made = open_clip(generated)
    true = open_clip(truth)
    rows = protocol.rows(truth, len(true))
    if len(made) not in (len(true), len(true.every(protocol.every)), len(rows)):
        taken = "" if len(rows) == len(true) else f", of which {len(rows)} are scored"
        raise InputError(
            f"{generated} has {len(made)} frames, but {truth} has {len(true)}{taken}. "
            "They must be equally long; if only every Nth frame was generated, say so with --every N."
        )
    size = true.size if made.size == true.size.rounded_up(2) else made.size  # Saving pads an odd size.
    if size != true.size and not protocol.resize:
        raise InputError(
            f"{generated} is {made.size}, but {truth} is {true.size}. They must be equal; --resize scales the truth."
        )
    made_rows = rows if len(made) == len(true) else range(len(rows))
    return (
        Side(generated, made, made_rows, Framing(made.size, made.size, size)),
        Side(truth, true, rows, Framing.cover(true.size, size)),
    )
