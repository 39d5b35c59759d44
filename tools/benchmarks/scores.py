"""CPU seconds and peak memory of scoring clips, and how well swaps and flicker are handled.

OMP_NUM_THREADS=1 python tools/benchmarks/scores.py [scoring] [identities] [steadiness]
"""

import contextlib
import io
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from structvid_core.cast.files import save_cast
from structvid_core.cli import main
from structvid_core.host import TorchHost
from structvid_core.media.clip import Clip
from structvid_core.media.encode import write_video
from structvid_core.metrics.identity import check_identities
from structvid_core.metrics.verdict import slips
from structvid_core.perceive.depth import steadied
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene


def timed(name: str, work: Callable[..., object], *args: object) -> None:
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        work(*args)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name}: {time.process_time() - start:.2f} s, peak {peak:.0f} MB", flush=True)


def scoring(folder: Path) -> None:
    view = make_scene(0, frames=16, size=Size(192, 128)).clip
    write_video(folder / "clip.mp4", view.pictures, 12)
    save_cast(folder / "clip.cast", view.cast)
    for count in (1, 2, 20):  # The first pays for the imports.
        (videos := folder / str(count)).mkdir()
        for number in range(count):
            for suffix in ("mp4", "cast"):
                shutil.copy(folder / f"clip.{suffix}", videos / f"{number}.{suffix}")
        flags = ["--generated", str(videos), "--truth", str(videos), "--metrics", "psnr,ssim,ssim_people,hota,oks"]
        timed(f"score {count} pairs", main, ["evaluate", *flags])


def identities(_: Path) -> None:
    misses, alarms = [], 0
    for seed in range(100, 124):
        people, at = 2 + seed % 4, 5 + seed % 14
        options = {"people": people, "frames": 24, "size": Size(192, 128), "restage": True, "crossings": 2}
        scene, wrong = (make_scene(seed, looks=looks, **options) for looks in (None, (2, 1, *range(3, people + 1))))
        photo, cast, host = scene.reference, scene.clip.cast, TorchHost("cpu")
        clean, swapped = (
            slips(check_identities(Clip.from_images(frames, 12), photo.pictures[0], photo.cast, cast, host))
            for frames in (scene.clip.pictures, torch.cat([scene.clip.pictures[:at], wrong.clip.pictures[at:]]))
        )
        alarms += bool(clean)
        misses.append(abs(swapped[0].first - at) if swapped else None)
    print(f"frames by which each swap was missed: {misses}; false alarms: {alarms}")


def steadiness(_: Path) -> None:
    torch.manual_seed(0)
    for camera in ("static", "moving"):
        errors = []
        for seed in range(10, 22):
            view = make_scene(seed, people=3, frames=24, camera=camera).clip
            truth, (scale, shift) = 1 / view.depth, torch.rand(2, 23, 1, 1)
            shaky = torch.cat([truth[:1], truth[1:] * (0.5 + scale) + 0.1 * shift])
            steady = torch.stack(list(steadied(zip(view.pictures, shaky, strict=True))))
            errors.append([(each - truth).abs().mean() / truth.mean() for each in (shaky, steady)])
        before, after = torch.tensor(errors).T
        print(f"{camera}: error {before.mean():.1%} before, {after.mean():.1%} after, {after.max():.1%} at worst")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scoring, identities, steadiness)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
