"""Lay two real, tracked people over each other, moving together, and count the frames on which each keeps one number.

python tools/benchmarks/track_overlap.py --source VIDEO CAST [--source ...] --seeds 100 108 --size 512
"""

import argparse
import random
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image, ImageOps
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from structvid_core.cast.cast import Cast
from structvid_core.cast.files import load_cast
from structvid_core.cast.frame_lists import runs
from structvid_core.draw.preview import to_image, to_picture
from structvid_core.host import TorchHost
from structvid_core.media.clip import Clip
from structvid_core.media.video import open_clip
from structvid_core.perceive.tracker.regions import box_share_inside
from structvid_core.perceive.tracker.track import Tracking, track

SIDE = 448
FPS = 8
FRAMES = 16
TALL = 120  # pixels: smaller people are not cut out
KEPT = 0.75  # of a body's visible pixels must have its number


class Material(NamedTuple):
    people: list[list[Image.Image]]  # RGBA cut-outs, a frame each
    backdrops: list[Image.Image]


def material(sources: list[tuple[Path, Path]]) -> Material:
    """Each person's longest stretch alone and whole, played to and fro; and each clip's widest empty strip."""
    found = Material([], [])
    for video, file in sources:
        cast, clip = load_cast(file), open_clip(video)
        clip = clip.every(round(clip.fps / cast.fps))
        boxes = cast.boxes()
        inside = (boxes[..., :2] > 0).all(-1) & (boxes[..., 2:] < torch.tensor(cast.size)).all(-1)
        tall = boxes[..., 3] - boxes[..., 1] > TALL
        alone = torch.stack([box_share_inside(frame, frame).fill_diagonal_(0).amax(1) < 0.1 for frame in boxes])
        for column, usable in enumerate((inside & tall & alone).T):
            frames = max(runs(usable.nonzero().flatten().tolist()), key=len, default=range(0))[:FRAMES]
            if len(frames) >= FRAMES // 2:
                cutouts = list(map(partial(_cut_out, cast, column), frames, clip.frames(frames)))
                found.people.append((cutouts + cutouts[::-1])[:FRAMES])
        used = [0, *cast.unpacked(0).any(0).any(0).nonzero().flatten().tolist(), cast.size.width]
        gap = int(torch.tensor(used).diff().argmax())
        found.backdrops.append(to_image(clip.frame(0)[:, used[gap] : used[gap + 1]]).resize((SIDE, SIDE)))
    return found


def _cut_out(cast: Cast, column: int, frame: int, picture: Tensor) -> Image.Image:
    alpha = cast.unpacked(frame)[column, ..., None].byte() * 255
    layer = to_image(torch.cat([picture, alpha], -1))
    return layer.crop(layer.getbbox())


def case(stock: Material, seed: int) -> tuple[Clip, Tensor]:
    """A clip, and its true masks bool `[F,2,H,W]`. The second person hides a part of the first throughout."""
    rng = random.Random(seed)
    backdrop = rng.choice(stock.backdrops)
    people = rng.sample(stock.people, 2)
    mirrored = [rng.random() < 0.5 for _ in people]
    heights = [rng.uniform(0.65, 0.85) * SIDE for _ in people]
    apart = rng.choice([-1, 1]) * rng.uniform(0.1, 0.16) * min(heights)
    speed = rng.uniform(-5, 5)
    pictures, truth = [], torch.zeros(FRAMES, 2, SIDE, SIDE, dtype=torch.bool)
    for frame in range(FRAMES):
        picture = backdrop.copy()
        for row, person in enumerate(people):
            cutout = ImageOps.scale(person[frame], heights[row] / max(each.height for each in person))
            cutout = ImageOps.mirror(cutout) if mirrored[row] else cutout
            middle = SIDE / 2 + speed * (frame - FRAMES / 2) + apart * (row - 0.5)
            layer = Image.new("RGBA", picture.size)
            layer.paste(cutout, (round(middle - cutout.width / 2), SIDE - 30 + 10 * row - cutout.height))
            picture.paste(layer, mask=layer)
            truth[frame, row] = to_picture(layer)[..., 3] > 127
        pictures.append(to_picture(picture))
    truth[:, 0] &= ~truth[:, 1]
    return Clip.from_images(torch.stack(pictures), FPS), truth


def kept(cast: Cast, truth: Tensor) -> Tensor:
    """bool `[F,2]`: where a body has the one number that is its own. Two bodies never share one."""
    shared = torch.einsum("fbhw,fnhw->fbn", truth.float(), cast.unpacked().float())
    covered = shared / truth.sum((2, 3))[..., None]
    result = torch.zeros(len(truth), 2, dtype=torch.bool)
    for body, column in zip(*linear_sum_assignment(covered.sum(0), maximize=True), strict=True):
        result[:, body] = covered[:, body, column] > KEPT
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", nargs=2, type=Path, action="append", required=True, metavar=("VIDEO", "CAST"))
    parser.add_argument("--seeds", nargs=2, type=int, default=[100, 108], metavar=("FIRST", "STOP"))
    parser.add_argument("--size", type=int, default=512)
    args = parser.parse_args()
    stock, shares = material(args.source), []
    for seed in range(*args.seeds):
        clip, truth = case(stock, seed)
        cast = track(clip, TorchHost(), Tracking(args.size))
        shares.append(kept(cast, truth).float().mean(0))
        hidden, front = shares[-1].tolist()
        print(f"seed {seed}: {len(cast.ids)} tracks; behind {hidden:.0%}, in front {front:.0%}", flush=True)
    print(f"all: {torch.stack(shares).mean():.1%} of frames")
