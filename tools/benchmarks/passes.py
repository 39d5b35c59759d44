"""Time and peak memory of writing all passes for a video, at one length and at ten times that.

python tools/benchmarks/passes.py [FRAMES]
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from structvid_core.cast.files import save_cast
from structvid_core.cli import main as structvid
from structvid_core.host import Download
from structvid_core.media.encode import write_video
from structvid_core.perceive.depth import DEPTH_ANYTHING
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.depth import narrow_depth_anything

SIZE = Size(448, 256)


def write_passes(folder: Path) -> None:
    """With a narrow network of Depth Anything's class in its place."""
    fetch = Download.fetch
    narrow = narrow_depth_anything(folder / "depth")
    start = time.process_time()
    with mock.patch.object(Download, "fetch", lambda self: narrow if self == DEPTH_ANYTHING else fetch(self)):
        files = [str(folder / "result.mp4"), "--cast", str(folder / "driving.cast"), "--out", str(folder / "passes")]
        structvid(["passes", *files, "--track-size", "256"])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    count = len(list((folder / "passes").glob("*.exr")))
    print(f"{count} frames of {SIZE}: {time.process_time() - start:.0f} s of CPU time, {peak:.2f} GiB at the peak")


def main(frames: int = 24) -> None:
    view = make_scene(0, frames=12, kind="dance", size=SIZE).clip
    for count in (frames, 10 * frames):
        rows = [row % 12 for row in range(count)]
        with TemporaryDirectory() as folder:
            write_video(Path(folder) / "result.mp4", (view.pictures[row] for row in rows), 12)
            save_cast(Path(folder) / "driving.cast", view.cast.from_masks(view.cast.unpacked(rows), 12))
            subprocess.run([sys.executable, __file__, folder], check=True)


if __name__ == "__main__":
    if sys.argv[1:] and not sys.argv[1].isdecimal():
        write_passes(Path(sys.argv[1]))
    else:
        main(*map(int, sys.argv[1:]))
