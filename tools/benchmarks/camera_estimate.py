"""Accuracy and CPU time of Estimate Camera: on stage scenes with a known path, or on the clips that are named."""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from scipy.spatial.transform import Rotation

from structvid_core.camera.path import CameraPath
from structvid_core.draw.camera_sheet import described
from structvid_core.host import TorchHost
from structvid_core.media.clip import Clip
from structvid_core.media.encode import write_video
from structvid_core.media.video import open_clip
from structvid_core.perceive.odometry.estimate import estimate_camera
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene


def misses(found: CameraPath, truth: CameraPath) -> tuple[float, float, float]:
    """The worst rotation in degrees; the worst position as a share of the path's length, once scaled; that scale."""
    ours, true = (path.relative_to(path.to_world[0]).to_world.double() for path in (found, truth))
    degrees = torch.tensor(Rotation.from_matrix(ours[:, :3, :3].mT @ true[:, :3, :3]).magnitude()).rad2deg().max()
    ours, true = ours[:, :3, 3], true[:, :3, 3]
    scale = (ours * true).sum() / ours.square().sum().clamp(min=1e-12)
    length = true.diff(dim=0).norm(dim=-1).sum().clamp(min=1e-3)
    return float(degrees), float((ours * scale - true).norm(dim=-1).max() / length), float(scale)


def minute() -> None:
    view = make_scene(60, people=2, frames=8, kind="dance", size=Size(512, 896), camera="static").clip
    to_and_fro = [abs(frame % 14 - 7) for frame in range(60 * 24)]
    with tempfile.TemporaryDirectory() as folder:
        write_video(path := Path(folder, "minute.mp4"), (view.pictures[frame] for frame in to_and_fro), 24)
        start = time.process_time()
        estimate = estimate_camera(open_clip(path), view.cast.at(to_and_fro, 24), TorchHost("cpu"))
        print(f"{time.process_time() - start:.1f} s. {estimate}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=(300, 320), metavar=("FIRST", "END"))
    parser.add_argument("--size", type=int, nargs=2, default=(384, 256))
    parser.add_argument("--minute", action="store_true", help="time 60 s of 512x896 from a fixed camera")
    args = parser.parse_args()
    if args.minute:
        return minute()
    for path in args.clips:
        clip, start = open_clip(path), time.process_time()
        estimate = estimate_camera(clip, None, TorchHost("cpu"))
        print(f"{path}: {len(clip)} frames, {time.process_time() - start:.1f} s. {estimate} {described(estimate.path)}")
        print("  ends at", estimate.path.to_world[-1, :3, 3].numpy().round(2))
    for seed in range(*args.seeds) if not args.clips else ():
        scene = make_scene(seed, frames=24, size=Size(*args.size), camera="moving")
        clip, start = Clip.from_images(scene.clip.pictures, scene.clip.cast.fps), time.process_time()
        estimate = estimate_camera(clip, scene.clip.cast, TorchHost("cpu"), scene.clip.depth)
        degrees, share, scale = misses(estimate.path, scene.camera)
        print(
            f"seed {seed}: {estimate.kind}, {'sure' if estimate.sure else 'unsure'}, rotation {degrees:.2f} degrees, "
            f"path {share:.1%}, scale {scale:.2f}, {time.process_time() - start:.1f} s"
        )


if __name__ == "__main__":
    main()
