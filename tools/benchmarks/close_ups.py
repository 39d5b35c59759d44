"""What Close Up gains on each real clip, how steady its crops are, and what planning and pasting cost.

python tools/benchmarks/close_ups.py ../shared/clips --casts out/casts

A clip's cast is made of its labelled boxes where it has them, and is otherwise NAME-every3.cast in the casts folder.
One that is missing is tracked at size 512 and saved there.
Each of the two most prominent people is replaced alone, and then everyone at once.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from structvid_core.cast.cast import Cast
from structvid_core.cast.files import load_cast
from structvid_core.cast.roles import most_prominent
from structvid_core.cli import main as structvid
from structvid_core.host import TorchHost
from structvid_core.media.clip import Clip
from structvid_core.media.video import open_clip
from structvid_core.replace.close_up import CloseUp, close_ups
from structvid_core.replace.paste import pasted_clip
from structvid_core.replace.steady import stillness
from structvid_core.size import Size

STOCK = Size(896, 512)
JITTER = 0.5  # seconds: a crop that turns back sooner than this after it last did so jitters


def operations(canvas: Size) -> float:
    """Of one pass of SCAIL-2 over 81 frames, counted from its shapes."""
    tokens = 27.25 * canvas.width * canvas.height / 256
    return 40 * (2 * 5120 * 58368 * tokens + 4 * 5120 * tokens**2)


def height_ratio(close_up: CloseUp) -> float:
    """Beside the whole frame at the stock area."""
    frame = close_up.plate.clip.size
    stock = np.sqrt(STOCK.width * STOCK.height / (frame.width * frame.height))
    _, top, _, bottom = close_up.crops[0].edges(frame)
    return close_up.clip.size.height / (bottom - top) / stock


def jitters(close_up: CloseUp) -> int:
    count = 0
    for places in np.array(close_up.crops)[:, :2].T:
        steps = np.diff(places)
        moving = np.flatnonzero(steps)
        turns = moving[1:][np.diff(np.sign(steps[moving])) != 0]
        count += int((np.diff(turns) < JITTER * close_up.clip.fps).sum())
    return count


def labelled(labels: Path, clip: Clip) -> Cast:
    """From MOTChallenge's boxes, on every third frame."""
    rows = [row for row in np.loadtxt(labels, delimiter=",").round().astype(int) if row[6] and row[0] % 3 == 1]
    ids = sorted({int(row[1]) for row in rows})
    masks = torch.zeros(len(clip.every(3)), len(ids), clip.size.height, clip.size.width, dtype=torch.bool)
    for frame, person, left, top, width, height, *_ in rows:
        masks[frame // 3, ids.index(person), max(top, 0) : top + height, max(left, 0) : left + width] = True
    return Cast.from_masks(masks, clip.fps / 3)


def tracked(video: Path, saved: Path) -> Cast:
    if not saved.exists():
        structvid(["track", str(video), f"--out={saved}", "--every=3", "--track-size=512", "--pose=none"])
    return load_cast(saved)


def plan(clip: Clip, cast: Cast, people: list[int]) -> list[CloseUp]:
    """Each is played by a block: the photo has no bearing on the crops."""
    masks = torch.zeros(1, len(people), 64, 32 * len(people), dtype=torch.bool)
    for place in range(len(people)):
        masks[0, place, 4:60, 32 * place + 8 : 32 * place + 24] = True
    photos = torch.zeros(1, *masks.shape[2:], 3, dtype=torch.uint8)
    host = TorchHost("cpu")
    host.say = host.said.append
    return close_ups(photos, Cast.from_masks(masks, cast.fps, ids=people), cast.keeping(people), clip, host)


def report(name: str, who: str, made: list[CloseUp]) -> None:
    heights = [height_ratio(close_up) for close_up in made]
    frames = len({row for close_up in made for row in close_up.rows})
    cost = sum(operations(one.clip.size) * len(one.rows) for one in made) / (operations(STOCK) * frames)
    still = min(stillness(np.array(close_up.crops)) for close_up in made)
    canvases = ", ".join(sorted({str(close_up.clip.size) for close_up in made}))
    taller = " to ".join(dict.fromkeys(f"{height:.1f}" for height in (min(heights), max(heights))))
    cells = [name, who, len(made), canvases, taller, f"{cost:.2f}", f"{still:.0%}", sum(map(jitters, made))]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--casts", type=Path, required=True)
    parser.add_argument("--only", nargs="*", help="clips by name")
    args = parser.parse_args()
    print("| Clip | Who | Close-ups | Canvas | Height | Operations | Still, at least | Jitters |")
    costs = []
    for video in sorted(args.clips.glob("*/video.mp4")):
        name = video.parent.name
        if args.only and name not in args.only:
            continue
        clip = open_clip(video)
        labels = video.with_name("gt.txt")
        cast = labelled(labels, clip) if labels.exists() else tracked(video, args.casts / f"{name}-every3.cast")
        for person in most_prominent(cast, list(cast.people), 2):
            start = time.process_time()
            made = plan(clip, cast, [person])
            planning = time.process_time() - start
            report(name, f"person {person}", made)
        report(name, f"all {len(cast.people)}", plan(clip, cast, list(cast.people)))

        frames = range(made[0].numbers[0], len(made[0].wanted))[:24]
        start = time.process_time()
        list(pasted_clip(made, [close_up.clip for close_up in made]).frames(frames))
        pasting = (time.process_time() - start) / len(frames)
        costs.append(f"{name}: planned in {planning:.1f} s of CPU time, pasted in {1000 * pasting:.0f} ms a frame")
    print("\n".join(costs))


if __name__ == "__main__":
    main()
