"""An ArcFace vector for each person. Their own keypoints place the crop, so a face cannot go to anybody else."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from einops import rearrange
from PIL import Image
from torch import Tensor

from ..cast.cast import Cast
from ..cast.keypoints import FACE, LEFT_EYE, NOSE, RIGHT_EYE, SEEN
from ..cast.roles import people
from ..errors import InputError, optional
from ..host import Download, Host, say_on_cpu

# InsightFace's antelopev2, whose weights are for non-commercial research only.
ARCFACE = Download("FrancisRing/StableAnimator", ("models/antelopev2/glintr100.onnx",))
WIDTH = 512
SIDE = 112
# Where ArcFace expects the eyes, the nose and the corners of the mouth, left to right in the picture.
TEMPLATE = np.array(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
)
_LANDMARKS = (range(36, 42), range(42, 48), [30], [48], [54])  # those five among the usual 68
LEAST_SHOWN = 0.5  # of a face's five points must not lie on somebody else


def face_vectors(photo: Tensor, cast: Cast, host: Host, ids: Sequence[int] = ()) -> Tensor:
    """Raw, unnormalised `[N,512]` for the first frame of `cast`, in the pixels of the uint8 `photo`.

    `ids` chooses people and their order; all by default. Whoever goes without is named, and gets zeros.
    """
    ids = ids or cast.ids
    vectors = torch.zeros(len(ids), WIDTH)
    faces = {person: aligned_face(photo, cast, cast.index(person)) for person in ids if person not in cast.props}
    crops = {person: face for person, face in faces.items() if face is not None}
    hidden = [person for person in faces if person not in crops]
    if hidden:
        host.say(f"No face is seen for {people(hidden)}, so their likeness comes from the photo as a whole.")
    if not crops:
        return vectors
    try:
        runtime = optional("onnxruntime", feature="ArcFace", install="onnxruntime")
        network = _network(runtime, host.find(ARCFACE) / ARCFACE.files[0])
    except InputError as error:
        host.say(f"There is no face vector for {people(crops)}, so likeness may suffer. {error}")
        return vectors
    say_on_cpu("ArcFace", host)
    for person, crop in crops.items():
        pixels = (rearrange(crop, "h w c -> 1 c h w") / 127.5 - 1).numpy()  # RGB, as InsightFace feeds it
        [embeddings] = network.run(None, {network.get_inputs()[0].name: pixels})
        vectors[ids.index(person)] = torch.from_numpy(embeddings[0])
    return vectors


def aligned_face(photo: Tensor, cast: Cast, index: int) -> Tensor | None:
    """uint8 `[112,112,3]` of the person at `index`, or None if their face is not seen."""
    points, wanted = _five_points(cast.keypoints[0, index].double().numpy())
    if len(points) < 3 or _covered(points, cast, index):
        return None
    # The least-squares similarity from the crop to the photo, as one complex factor and a shift.
    offsets = wanted - wanted.mean()
    factor = np.vdot(offsets, points) / np.vdot(offsets, offsets)
    shift = points.mean() - factor * (wanted.mean() + 0.5 + 0.5j)  # The template counts from pixel centres.
    matrix = (factor.real, -factor.imag, shift.real, factor.imag, factor.real, shift.imag)
    face = Image.fromarray(photo.numpy()).transform(
        (SIDE, SIDE), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )
    return torch.from_numpy(np.array(face))


def _five_points(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The seen points and their places in the crop, as complex numbers. The body's eyes and nose can stand in."""
    points = np.stack([joints[FACE][list(group)].mean(0) for group in _LANDMARKS])
    points[:, 2] = [joints[FACE][list(group), 2].min() for group in _LANDMARKS]
    points[:3] = np.where(points[:3, 2:] > SEEN, points[:3], joints[[RIGHT_EYE, LEFT_EYE, NOSE]])
    seen = points[:, 2] > SEEN
    return (points[:, 0] + 1j * points[:, 1])[seen], TEMPLATE[seen]


def _covered(points: np.ndarray, cast: Cast, index: int) -> bool:
    """An estimator guesses at a face behind somebody else, and the crop would then show that other person."""
    rows = points.imag.astype(int).clip(0, cast.size.height - 1)
    columns = points.real.astype(int).clip(0, cast.size.width - 1)
    owners = cast.unpacked(0).numpy()[:, rows, columns]
    return bool((owners[index] | ~owners.any(0)).mean() < LEAST_SHOWN)


@lru_cache(maxsize=1)
def _network(runtime: Any, path: Path) -> Any:
    """On the CPU: it runs once per person, and so takes no memory from the video model."""
    try:
        return runtime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise InputError(f"{path} is damaged. Download it again from {ARCFACE.link(ARCFACE.files[0])}") from error
