"""The page that shows what was kept, what was dropped and why. It needs no script and no network."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ..saving import atomic
from . import store
from .store import Entry

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>StructVid dataset</title>
<style>
body { font: 14px/1.4 system-ui, sans-serif; margin: 24px; color: #ddd; background: #161616 }
section { display: grid; gap: 16px; grid-template-columns: repeat(auto-fill, 256px) }
figure { margin: 0; overflow-wrap: anywhere }
img { display: block; width: 256px; height: 192px; object-fit: contain; background: #000 }
em { display: block; font-style: normal; color: #f9a86b }
small { display: block; color: #aaa }
a { color: inherit }
</style>
<h1>StructVid dataset</h1>
"""


class Counts(NamedTuple):
    kept: int  # clips
    dropped: int  # clips
    broken: int  # videos


def write_page(root: Path) -> Counts:
    verdicts = [entry.dropped is None for _, entry in store.entries(root)]
    complaints = sorted((root / store.BROKEN).glob("*.json"))
    counts = Counts(verdicts.count(True), verdicts.count(False), len(complaints))
    sections = {"kept": _cards(root, True), "dropped": _cards(root, False), "broken": map(_complaint, complaints)}
    with atomic(root / store.PAGE) as partial, partial.open("w", encoding="utf-8", errors="replace") as page:
        links = (f'<a href="#{name}">{count} {name}</a>' for name, count in zip(sections, counts, strict=True))
        page.write(_HEAD + " · ".join(links))
        for name, cards in sections.items():
            page.write(f'\n<h2 id="{name}">{name.title()}</h2>\n<section>\n')
            page.writelines(cards)
            page.write("</section>\n")
    return counts


def _cards(root: Path, kept: bool) -> Iterator[str]:
    for folder, entry in store.entries(root):
        if (entry.dropped is None) == kept:
            place = quote(folder.relative_to(root).as_posix())
            picture = f'<img loading="lazy" alt="" src="{place}/{store.THUMBNAIL}">'
            link = f'<a href="{place}/{store.VIDEO}">{picture}</a>' if kept else picture
            yield f"<figure>{link}<figcaption>{_caption(entry)}</figcaption></figure>\n"


def _caption(entry: Entry) -> str:
    absent = [name for name, maker in entry.made_by.items() if maker is None]
    details = [
        f"Frames {entry.first} to {entry.first + (entry.frames - 1) * entry.step}, {entry.width}x{entry.height}",
        ", ".join(f"{name} {value:.2f}" for name, value in entry.measures.items()),
        f"Absent: {', '.join(absent)}" if absent else "",
        " ".join(entry.notes),
    ]
    lines = "".join(f"<small>{escape(line)}</small>" for line in details if line)
    return f"<b>{escape(entry.video)}</b><em>{escape(entry.dropped or '')}</em>{lines}"


def _complaint(path: Path) -> str:
    complaint = store.read_json(path)
    return f"<figure><b>{escape(complaint['video'])}</b><em>{escape(complaint['reason'])}</em></figure>\n"
