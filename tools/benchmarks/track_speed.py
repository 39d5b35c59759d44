"""Time tracking.

python tools/benchmarks/track_speed.py versus VIDEO   # our loop against transformers', on its four clearest people
python tools/benchmarks/track_speed.py length VIDEO --frames 1000 --size 128   # the whole tracker, to and fro
python tools/benchmarks/track_speed.py masks OLD.cast --beside NEW.cast   # how alike two versions' masks are
"""

import argparse
import resource
import sys
import time
from pathlib import Path

import torch

from structvid_core.cast.files import load_cast
from structvid_core.host import TorchHost
from structvid_core.media.clip import Clip
from structvid_core.media.video import open_clip
from structvid_core.perceive.tracker.figures.detect import detector
from structvid_core.perceive.tracker.regions import mask_iou
from structvid_core.perceive.tracker.sam import RECENT_FRAMES, Sam
from structvid_core.perceive.tracker.track import Tracking, track

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.plain_sam import our_loop, plain_loop

HOST = TorchHost()
clock = time.process_time if HOST.device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter


@torch.inference_mode()
def versus(args: argparse.Namespace) -> None:
    pictures = list(open_clip(args.file).frames(range(args.frames)))
    found = detector(HOST, "", args.size)(pictures[0])
    boxes = found.boxes[found.scores.argsort(descending=True)[:4]]
    sam = Sam.load(HOST, args.size)
    sam.dtype = torch.float32 if args.fp32 else sam.dtype
    loops = [loop(sam, pictures, boxes) for loop in (plain_loop, our_loop)]
    seconds, overlaps = torch.zeros(len(pictures), 2), []
    for row in seconds:  # In turns, so that both meet the same noise.
        masks = []
        for column, loop in enumerate(loops):
            start = clock()
            masks.append(next(loop))
            row[column] = clock() - start
        overlaps.append((masks[0] & masks[1]).sum((1, 2)) / (masks[0] | masks[1]).sum((1, 2)))
    plain, ours = seconds[RECENT_FRAMES + 1 :].mean(0).tolist()
    print(f"{len(boxes)} people, {sam.dtype}: plain {plain:.2f} s a frame, ours {ours:.2f} s, {plain / ours:.2f}x")
    print(
        f"mask IoU: mean {torch.stack(overlaps).nanmean():.3f}, least {torch.stack(overlaps).nan_to_num(1).min():.3f}"
    )


def length(args: argparse.Namespace) -> None:
    video = open_clip(args.file)
    # Held in memory: played backwards, a file would be decoded from a keyframe for every frame.
    source = Clip.from_images(torch.stack(list(video.frames(range(min(len(video), args.frames // 10))))), video.fps)
    turn = len(source) - 1
    settings = Tracking(args.size, smallest=args.smallest)
    track(source.at([0, 1]), HOST, settings)  # Load the networks first.
    for frames in (args.frames // 10, args.frames):
        start = clock()
        cast = track(source.at([turn - abs(turn - frame % (2 * turn)) for frame in range(frames)]), HOST, settings)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
        size = (cast.masks.nbytes + cast.keypoints.nbytes) / 2**20
        print(f"{frames} frames, ids {cast.ids}: {clock() - start:.1f} s, peak {peak:.0f} MiB, cast {size:.0f} MiB")


def masks(args: argparse.Namespace) -> None:
    old, new = load_cast(args.file), load_cast(args.beside)
    table = torch.stack([mask_iou(old.unpacked(frame), new.unpacked(frame)) for frame in range(len(old))])
    for person, overlaps, present in zip(old.ids, table.unbind(1), old.present().T, strict=True):
        column = int(overlaps.sum(0).argmax())
        own = overlaps[present, column]
        print(f"{person} is now {new.ids[column]}: IoU mean {own.mean():.3f}, least {own.min():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["versus", "length", "masks"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--frames", type=int, default=12)
    parser.add_argument("--smallest", type=float, default=Tracking.smallest)
    parser.add_argument("--fp32", action="store_true")
    args = parser.parse_args()
    {"versus": versus, "length": length, "masks": masks}[args.what](args)
