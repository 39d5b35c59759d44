"""Processor time of each step of the main job on a short and a long clip, through the nodes and the command line.

Run it as `PYTHONPATH=tests python tools/benchmarks/around_the_sampler.py`. Tracking has a benchmark of its own.
"""

import argparse
import re
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from support.comfy import ROOT, Comfy, Graph

from structvid_core.cast.files import save_cast
from structvid_core.cli import main as structvid
from structvid_core.draw.skeleton import draw_skeletons
from structvid_core.media.encode import write_video
from structvid_core.media.image import write_image
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

FPS, SIZE = 24, Size(512, 896)
EVERY = 3  # as CamAnimate takes a clip of this rate


def write_inputs(folder: Path, seconds: int) -> None:
    """Two figures who dance to and fro before a fixed camera."""
    scene = make_scene(seconds, people=2, frames=8, kind="dance", size=SIZE, camera="static")
    order = [abs(frame % 14 - 7) for frame in range(seconds * FPS)]
    write_image(folder / f"{seconds}.png", scene.reference.pictures[0])
    write_video(folder / f"{seconds}.mp4", (scene.clip.pictures[frame] for frame in order), FPS)
    save_cast(folder / f"{seconds}-photo.cast", scene.reference.cast)
    save_cast(folder / f"{seconds}-clip.cast", replace(scene.clip.cast.at(order, FPS), record=None))


def growing_job(graph: Graph, seconds: int, model: str) -> Iterator[tuple[str, list]]:
    """Adds a node at a time. ComfyUI keeps the earlier results, so each run costs only the new one."""
    image, video = graph.add("LoadImage", image=f"{seconds}.png")[0], graph.add("LoadVideo", file=f"{seconds}.mp4")[0]
    actors, dancers = (graph.add("StructVidLoadCast", file=f"{seconds}-{name}.cast")[0] for name in ("photo", "clip"))
    yield "Load Cast", dancers
    cast = graph.add("StructVidAssignRoles", reference=actors, driving=dancers, roles="", video=video)
    yield "Assign Roles", cast[0]
    loaded = graph.add("StructVidLoadModel", model=model)[0]
    yield "Load Model", loaded
    layout = {"width": SIZE.width, "height": SIZE.height, "every": EVERY, "framing": "crop or pad", "video": video}
    shot = graph.add(
        "StructVidMaskPoseConditioner", model=loaded, image=image, reference=cast[0], driving=cast[1], **layout
    )
    yield "Conditioner, with the camera estimate", shot[0]
    take = graph.sampler(loaded, shot[0], steps=0)[0]
    yield "Sampler", take
    frames = graph.add("StructVidDepthNormalDecoder", take=take)[0]
    made = graph.add("CreateVideo", images=frames, fps=shot[2], audio=shot[3])[0]
    yield "Decoder", made
    graph.add("SaveVideo", video=made, filename_prefix="timed", format="mp4", codec="h264")
    yield "Save Video (ComfyUI's)", made


def timed(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    work()
    return clock() - start


def animate(*flags: str) -> None:
    if structvid(["animate", *flags]):
        raise SystemExit("animate failed")


def measure(comfy: Comfy, seconds: int, model: str) -> dict[str, float]:
    folder, graph, server = comfy.base / "input", Graph(), psutil.Process(comfy.process.pid)
    write_inputs(folder, seconds)
    times = {}
    for name, link in growing_job(graph, seconds, model):
        graph.add("TestSink", value=link)
        times[name] = timed(lambda: comfy.run(graph), lambda: sum(server.cpu_times()[:2]))
    files = {"reference": ".png", "driving": ".mp4", "reference-cast": "-photo.cast", "driving-cast": "-clip.cast"}
    flags = [f"--{flag}={folder}/{seconds}{ending}" for flag, ending in files.items()]
    path = comfy.base / "models/structvid" / model
    flags += [f"--model={path if path.exists() else model}", f"--every={EVERY}", f"--width={SIZE.width}"]
    times["`structvid animate`, all of the above"] = timed(lambda: animate(*flags, f"--out={folder}/o.mp4"))
    joints = make_scene(0, people=2, frames=1, size=SIZE).clip.cast.keypoints[0]
    frames = range(seconds * FPS // EVERY)
    times["CamAnimate's skeletons"] = timed(lambda: [draw_skeletons(joints, SIZE, SIZE).shape for _ in frames])
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a rehearsal model's file, in place of the shipped one")
    model = parser.parse_args().model
    with TemporaryDirectory() as base, Comfy(ROOT / ".cache/host/ComfyUI", Path(base)) as comfy:
        if model:
            shutil.copy(model, comfy.base / "models/structvid")
        short, long = (measure(comfy, seconds, model.name if model else "rehearsal") for seconds in (2, 60))
        print("| Seconds | 2 s clip | 60 s clip |\n| --- | --: | --: |")
        for name in short:
            print(f"| {name} | {short[name]:.2f} | {long[name]:.2f} |")
        print("Start-up:", *re.findall(r"[\d.]+ seconds(?=.*structvid)", comfy.log.read_text()))


if __name__ == "__main__":
    main()
