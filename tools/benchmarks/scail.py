"""What surrounds SCAIL-2's passes: peak memory at ten times the frames, and CPU time for each frame.

The model is stood in for by a function that returns the clip. Run: python tools/benchmarks/scail.py
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import torch
from torch import Tensor

from structvid_core.host import TorchHost
from structvid_core.media.clip import Clip
from structvid_core.media.encode import write_video
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene
from structvid_core.wan.render import Pass, Rendering, plan_steps
from structvid_core.wan.scail import scail_job
from structvid_core.wan.shot import wan_shot
from structvid_core.wan.store import SegmentStore


class Echo:
    recipe = ""

    def __call__(self, shown: Pass) -> Tensor:
        return shown.pictures / 255


def measure(count: int, size: Size) -> str:
    scene = make_scene(0, frames=1, size=size).clip
    picture = scene.pictures[0]
    driving = replace(scene.cast.at([0] * count), record=None)
    clip = Clip(size, driving.fps, count, lambda rows: (picture.roll(row, 1) for row in rows))
    start = time.process_time()
    job = scail_job(wan_shot(picture, scene.cast, driving, clip, size, True, print), TorchHost("cpu"))
    with tempfile.TemporaryDirectory() as folder:
        rendering = Rendering(job, SegmentStore(Path(folder)))
        rendering.run(plan_steps(job, seed=0), Echo())
        seconds = time.process_time() - start
        write_video(Path(folder, "result.mp4"), rendering.clip().frames(), clip.fps)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    floats = count * size.width * size.height * 3 * torch.float32.itemsize / 2**20
    return (
        f"{count} frames of {size}: peak {peak:.0f} MiB, where the result alone would be {floats:.0f} MiB as floats; "
        f"{1000 * seconds / count:.0f} ms a frame"
    )


if __name__ == "__main__":
    for job in [(160, Size(448, 256)), (1600, Size(448, 256)), (160, Size(896, 512))]:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            print(fresh.submit(measure, *job).result())
