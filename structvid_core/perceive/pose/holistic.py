"""MediaPipe Holistic as a pose estimator. Its weights come inside its package, so it needs no download."""

from typing import Any

import torch
from torch import Tensor

from ...errors import InputError, optional
from .crops import CROP

INSTALL = '--no-deps mediapipe==0.10.21, and then "protobuf<7" absl-py attrs matplotlib opencv-python-headless'
_TOO_NEW = f"This mediapipe or protobuf is too new for Holistic: pip install {INSTALL}"
# COCO's 17 body joints, then big toe, small toe and heel of each foot. Holistic has one point for both toes.
_BODY = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28, 31, 31, 29, 32, 32, 30]
# The vertices of its face mesh that lie nearest the usual 68 landmarks.
_FACE = [
    127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356,  # jaw
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300,  # brows
    168, 197, 5, 4, 75, 97, 2, 326, 305,  # nose
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,  # eyes
    61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87,  # lips
]  # fmt: skip
_HAND = list(range(21))


def holistic_class() -> Any:
    mediapipe = optional("mediapipe", feature="The mediapipe pose estimator", install=INSTALL)
    if not hasattr(mediapipe, "solutions"):
        raise InputError(_TOO_NEW)
    return mediapipe.solutions.holistic.Holistic


class Holistic:
    def __init__(self) -> None:
        try:
            # The crops are of different people, so nothing may carry over from one to the next.
            self.model = holistic_class()(static_image_mode=True, min_detection_confidence=0.3)
        except AttributeError as error:
            raise InputError(_TOO_NEW) from error

    def __call__(self, crops: list[Tensor]) -> Tensor:
        return torch.stack([self._joints(self.model.process(crop.contiguous().numpy())) for crop in crops])

    def load(self) -> None:
        """It runs on the CPU, outside torch."""

    def _joints(self, found: Any) -> Tensor:
        parts = [
            _points(found.pose_landmarks, _BODY),
            _points(found.face_landmarks, _FACE),
            _points(found.left_hand_landmarks, _HAND),
            _points(found.right_hand_landmarks, _HAND),
        ]
        return torch.cat(parts) * torch.tensor([*CROP, 1])


def _points(part: Any, wanted: list[int]) -> Tensor:
    if part is None:
        return torch.zeros(len(wanted), 3)
    marks = [part.landmark[index] for index in wanted]
    return torch.tensor([(mark.x, mark.y, mark.visibility if mark.HasField("visibility") else 1) for mark in marks])
