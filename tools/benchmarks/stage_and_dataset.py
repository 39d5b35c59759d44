"""Time the stage, and show how `structvid dataset` grows with the number of videos.

    OMP_NUM_THREADS=1 python tools/benchmarks/stage_and_dataset.py

The dataset's annotations are supplied, so its figures are those of the pipeline around the estimators.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from structvid_core.cli import main
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.staged import FLAGS, lay_out


def time_stage() -> None:
    for size, scenes in ((Size(96, 64), 100), (Size(576, 384), 10)):
        for people in (2, 5):
            spent = []
            for only in ([15], range(7, 16)):
                began = time.process_time()
                for seed in range(scenes):
                    make_scene(seed, people=people, size=size, only=only)
                spent.append((time.process_time() - began) * 1000 / scenes)
            more = (spent[1] - spent[0]) / 8
            print(f"{size}, {people} people: {spent[0]:.1f} ms for a reference and a frame, {more:.1f} ms a frame more")


def time_dataset(folder: Path) -> None:
    lay_out(folder / "one", "clip", frames=24, size=Size(384, 256))
    for count in (10, 100):
        for copy in range(count):
            shutil.copytree(
                folder / "one", folder / f"in{count}/{copy}", copy_function=lambda a, b: Path(b).symlink_to(a)
            )
        command = [sys.executable, __file__, folder / f"in{count}", folder / f"out{count}"]
        print(f"{count} videos:", subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def build(footage: str, out: str) -> None:
    """In a process of its own, so that the peak is its own."""
    import structvid_core.cli.dataset  # noqa: F401  (start-up is not what grows)

    began = time.process_time()
    main(["dataset", footage, "--out", out, *FLAGS])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{time.process_time() - began:.1f} s, {peak:.0f} MB at the peak")


if __name__ == "__main__":
    if sys.argv[1:]:
        build(*sys.argv[1:])
    else:
        time_stage()
        with tempfile.TemporaryDirectory() as scratch:
            time_dataset(Path(scratch))
