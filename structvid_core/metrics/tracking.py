"""Whether the generated people stay who they are: HOTA, IDF1 and MOTA on masks, by trackeval."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..cast.cast import Cast
from ..errors import optional

NAMES = ("hota", "idf1", "mota")


def overlaps(truth: Cast, generated: Cast) -> Tensor:
    """Mask IoU `[F, N true, N generated]`."""
    result = torch.zeros(len(truth), len(truth.ids), len(generated.ids))
    for frame, row in enumerate(result):
        a, b = (cast.unpacked(frame).flatten(1).float() for cast in (truth, generated))
        shared = a @ b.T
        row += shared / (a.sum(1)[:, None] + b.sum(1) - shared).clamp(min=1)
    return result


class TrackScores:
    """Scores in 0..1, for each video and pooled over all as trackeval pools them."""

    def __init__(self) -> None:
        install = "--no-deps trackeval && pip install matplotlib pycocotools tabulate opencv-python-headless"
        metrics = optional("trackeval", feature="Scoring identities", install=install).metrics
        quiet = {"THRESHOLD": 0.5, "PRINT_CONFIG": False}
        self._metrics = (metrics.HOTA(), metrics.Identity(dict(quiet)), metrics.CLEAR(dict(quiet)))
        self._videos: list[list[dict]] = []

    def add(self, truth: Cast, generated: Cast, iou: Tensor) -> dict[str, float]:
        true, made = ([row.nonzero()[0] for row in cast.present().numpy()] for cast in (truth, generated))
        data = {
            "num_timesteps": len(truth),
            "gt_ids": true,
            "num_gt_ids": len(truth.ids),
            "num_gt_dets": sum(map(len, true)),
            "tracker_ids": made,
            "num_tracker_ids": len(generated.ids),
            "num_tracker_dets": sum(map(len, made)),
            "similarity_scores": [m[np.ix_(a, b)] for m, a, b in zip(iou.double().numpy(), true, made, strict=True)],
        }
        self._videos.append([metric.eval_sequence(data) for metric in self._metrics])
        return self._pooled(self._videos[-1:])

    def compute(self) -> dict[str, float]:
        return self._pooled(self._videos) if self._videos else {}

    def _pooled(self, videos: Sequence[list[dict]]) -> dict[str, float]:
        return {
            name: float(np.mean(metric.combine_sequences(dict(enumerate(results)))[name.upper()]))
            for name, metric, results in zip(NAMES, self._metrics, zip(*videos, strict=True), strict=True)
        }
