"""`structvid animate` as a whole, with the rehearsal model. Each run is a process of its own.

python tools/benchmarks/animate.py memory ../shared [--frames 300 3000] [more flags of animate]
python tools/benchmarks/animate.py speed ../shared --beside OTHER_CHECKOUT

memory: the peak on beep30 played back and forth, with its saved cast and one sampling step.
speed: the CPU time of the README's command on the first second of dancers, here and in another checkout.
"""

import argparse
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from resource import struct_rusage
from tempfile import TemporaryDirectory

from structvid_core.cast.files import load_cast, save_cast
from structvid_core.media.encode import write_video
from structvid_core.media.video import open_clip

ROOT = Path(__file__).resolve().parents[2]


def animate(checkout: Path, folder: Path, *flags: str) -> struct_rusage:
    files = [f"--driving={folder / 'clip.mp4'}", f"--out={folder / 'out.mp4'}"]
    command = [sys.executable, "-m", "structvid_core", "animate", "--model=rehearsal", *files, *flags]
    process = subprocess.Popen(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(checkout)})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("animate failed")
    return usage


def memory(shared: Path, folder: Path, counts: list[int], flags: list[str]) -> None:
    faults = shared / "faults"
    clip = open_clip(faults / "beep30.mp4")
    pictures = list(clip.frames())
    there_and_back = [*range(len(clip)), *reversed(range(len(clip)))]
    for count in counts:
        rows = [there_and_back[frame % len(there_and_back)] for frame in range(count)]
        write_video(folder / "clip.mp4", (pictures[row] for row in rows), clip.fps)
        save_cast(folder / "clip.cast", replace(load_cast(faults / "beep30.cast").at(rows), record=None))
        photo = [f"--reference={faults / 'reference.png'}", f"--reference-cast={faults / 'reference.cast'}"]
        usage = animate(ROOT, folder, *photo, "--driving-cast=clip.cast", "--steps=1", "--cfg=1", *flags)
        seconds = usage.ru_utime + usage.ru_stime
        print(
            f"{count} frames: a peak of {usage.ru_maxrss / 2**20:.2f} GiB, in {seconds:.0f} s of CPU time", flush=True
        )


def speed(shared: Path, folder: Path, beside: Path | None, flags: list[str]) -> None:
    clip = open_clip(shared / "clips/dancers/video.mp4").between(0, 1)
    write_video(folder / "clip.mp4", clip.frames(), clip.fps)
    for checkout in filter(None, (ROOT, beside)):
        usage = animate(checkout, folder, f"--reference={shared / 'clips/photos/footballers.jpg'}", *flags)
        print(f"{checkout}: {usage.ru_utime + usage.ru_stime:.0f} s of CPU time", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["memory", "speed"])
    parser.add_argument("shared", type=Path)
    parser.add_argument("--frames", type=int, nargs="+", default=[300, 3000])
    parser.add_argument("--beside", type=Path)
    args, flags = parser.parse_known_args()
    with TemporaryDirectory() as folder:
        if args.what == "memory":
            memory(args.shared.resolve(), Path(folder), args.frames, flags)
        else:
            speed(args.shared.resolve(), Path(folder), args.beside and args.beside.resolve(), flags)


if __name__ == "__main__":
    main()
