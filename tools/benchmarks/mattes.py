"""Result mattes against supersampled truth, where the character's build differs from the performer's.

python tools/benchmarks/mattes.py [FIRST_SEED [SCENES]]
"""

import sys
import time
from pathlib import Path

import torch

from structvid_core.host import TorchHost
from structvid_core.perceive.mattes.follow import cast_mattes, result_mattes

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.supersampled import edge_error, matte_iou, rebuilt_scene

BUILDS = ((1.3, 1.06), (0.78, 0.94))  # girth and stature, against the performer's
FRAMES = 8


def main(first: int = 100, count: int = 10) -> None:
    host = TorchHost()
    rows, seconds = [], 0.0
    for seed in range(first, first + count):
        scene = rebuilt_scene(seed, *BUILDS[seed % 2], frames=FRAMES)
        start = time.process_time()
        soft = torch.stack(list(result_mattes(scene.result.frames(), scene.driving, host, 512)))
        seconds += time.process_time() - start
        kinds = torch.stack(list(cast_mattes(scene.driving))), (soft > 0.5).float(), soft
        rows.append([score(mattes, scene.truth) for score in (matte_iou, edge_error) for mattes in kinds])
        print(seed, *(f"{value:.3f}" for value in rows[-1]))
    table = torch.tensor(rows).view(count, 2, 3)
    for column, name in enumerate(("The performer's mask", "The matte, made hard", "The matte")):
        iou, error = table[..., column].T
        print(f"| {name} | {iou.mean():.3f} | {iou.min():.3f} | {error.mean():.3f} |")
    print(f"{seconds / count / FRAMES:.2f} s of CPU time a frame")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
