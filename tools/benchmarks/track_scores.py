"""Score tracks against ground truth with trackeval. Both files are in MOT format.

structvid track video.mp4 --every 6 --track-size 512 --pose none --out x.cast --mot x.txt
python tools/benchmarks/track_scores.py x.txt gt.txt --every 6
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import box_iou
from trackeval.metrics import CLEAR, HOTA, Identity


def scores(found: np.ndarray, truth: np.ndarray, every: int) -> dict[str, object]:
    truth = truth[(truth[:, 6] != 0) & ((truth[:, 0] - 1) % every == 0)]
    truth[:, 0] = (truth[:, 0] - 1) // every + 1
    frames = range(1, int(max(truth[:, 0].max(), found[:, 0].max())) + 1)
    data, boxes = {"num_timesteps": len(frames)}, []
    for name, rows in (("gt", truth), ("tracker", found)):
        ids, columns = np.unique(rows[:, 1], return_inverse=True)
        data |= {f"num_{name}_ids": len(ids), f"num_{name}_dets": len(rows)}
        data[f"{name}_ids"] = [columns[rows[:, 0] == frame] for frame in frames]
        corners = torch.from_numpy(np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]))
        boxes.append([corners[rows[:, 0] == frame] for frame in frames])
    data["similarity_scores"] = [box_iou(*pair).numpy() for pair in zip(*boxes, strict=True)]
    quiet = {"PRINT_CONFIG": False}
    hits = np.zeros((data["num_gt_ids"], data["num_tracker_ids"]))
    for true, ours, overlap in zip(data["gt_ids"], data["tracker_ids"], data["similarity_scores"], strict=True):
        hits[np.ix_(true, ours)] += overlap >= 0.5
    return {
        "HOTA": round(float(HOTA().eval_sequence(data)["HOTA"].mean()), 3),
        "IDF1": round(float(Identity(quiet).eval_sequence(data)["IDF1"]), 3),
        "switches": int(CLEAR(quiet).eval_sequence(data)["IDSW"]),
        "tracks": data["num_tracker_ids"],
        "track of each true id": {
            int(person): int(np.unique(found[:, 1])[row.argmax()]) if row.any() else None
            for person, row in zip(np.unique(truth[:, 1]), hits, strict=True)
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("found", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--every", type=int, default=1)
    args = parser.parse_args()
    print(scores(*(np.loadtxt(path, delimiter=",", ndmin=2) for path in (args.found, args.truth)), args.every))
