"""CPU time of the camera and Wan exports, on a small and a large shot."""

import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from structvid_core.camera.formats import read_camera, write_camera
from structvid_core.camera.moves import parse_moves
from structvid_core.camera.timing import for_clip
from structvid_core.draw.camera_sheet import camera_sheet
from structvid_core.media.clip import Clip
from structvid_core.scene.framing import Framing
from structvid_core.scene.reproject import moved_cast
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene
from structvid_core.wan import control
from structvid_core.wan.shot import wan_camera, wan_shot

FRAMES = 9


def timed(name: str, work: Callable[[], object], frames: int = 1) -> None:
    start = time.process_time()
    work()
    print(f"{name}: {(time.process_time() - start) / frames * 1000:.0f} ms{' a frame' * (frames > 1)}")


def shot(size: Size) -> None:
    small, rows = make_scene(0, frames=1, size=Size(320, 180)).clip, [0] * FRAMES
    framing = Framing.stretch(small.cast.size, size)
    picture, cast = framing.image(small.pictures[0]), framing.cast(small.cast).at(rows)
    path = for_clip(parse_moves("orbit:30"), FRAMES, 24, size)
    wan = wan_shot(picture, cast.at([0]), cast, Clip.from_images(picture[None]).at(rows), Size(0, 0), True, print)
    for name, work in {
        "move cast": lambda: moved_cast(cast, path.at(rows), path, 4),
        "VACE control": lambda: deque(control.vace_controls(wan, rows)),
        "Wan camera at 832x480": lambda: wan_camera(path, Size(832, 480)),
    }.items():
        timed(f"{size} {name}", work, FRAMES)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, path = Path(scratch), for_clip(parse_moves("orbit:30"), 10_000, 24, Size(16, 9))
        timed("a move and its preview", lambda: camera_sheet(parse_moves("orbit:30+dolly:1")))
        timed("write 10,000 poses", lambda: write_camera(folder / "a.tum", path))
        timed("read 10,000 poses", lambda: read_camera(folder / "a.tum"))
        for size in (Size(896, 504), Size(1920, 1080)):
            shot(size)


if __name__ == "__main__":
    main()
