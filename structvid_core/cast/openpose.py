"""OpenPose frames, as ComfyUI's POSE_KEYPOINT and keypoint files hold them, to and from our joints."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..size import Size, same_shape
from . import keypoints as k
from .cast import Cast
from .roles import people

Frame = dict[str, Any]  # canvas_width, canvas_height, people

MAX_BYTES = 256 * 2**20  # of a file: some 30,000 whole-body poses
_BODY = "pose_keypoints_2d"
_PARTS = {
    "foot_keypoints_2d": k.FEET,
    "face_keypoints_2d": k.FACE,
    "hand_left_keypoints_2d": k.LEFT_HAND,
    "hand_right_keypoints_2d": k.RIGHT_HAND,
}
_FRACTIONS = 5.0  # a part with no coordinate beyond this is in fractions of the canvas, which off-screen joints exceed


def to_openpose(joints: Tensor, size: Size, ids: list[int] | None = None) -> Frame:
    """People `[N,134,3]` as one frame in pixels. Those with no joint seen are left out."""
    found = []
    for index, person in enumerate(joints * (joints[..., 2:] > 0)):
        if person.any():
            parts = {_BODY: person[k.BODY]} | {key: person[part] for key, part in _PARTS.items()}
            parts["face_keypoints_2d"] = torch.cat([person[k.FACE], person[[k.RIGHT_EYE, k.LEFT_EYE]]])
            lists = {key: points.flatten().tolist() for key, points in parts.items()}
            found.append(lists | {"id": ids[index]} if ids else lists)
    return {"canvas_width": size.width, "canvas_height": size.height, "people": found}


def from_openpose(frames: list[Frame], size: Size) -> list[Tensor]:
    """Each frame's people `[N,134,3]` in pixels of `size`, which is also the canvas of frames that name none."""
    try:
        canvases = [_canvas(frame) or size for frame in frames]
        listed = [[{key: _points(p.get(key)) for key in (_BODY, *_PARTS)} for p in f["people"] or []] for f in frames]
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(
            "These keypoints are not in OpenPose's layout: each frame needs a list of `people`, "
            "each with lists of x, y and score such as `pose_keypoints_2d`."
        ) from error
    padded = _is_padded([person[_BODY] for frame in listed for person in frame])
    poses = []
    for frame, canvas in zip(listed, canvases, strict=True):
        if not same_shape(canvas, size):
            raise InputError(
                f"The keypoints were made for a {canvas} picture, which has another shape than {size}. "
                "Estimate them on the same frames, with no crop."
            )
        joints = np.array([_joints(person, canvas, padded) for person in frame]).reshape(-1, k.JOINTS, 3)
        poses.append(torch.from_numpy(joints * [size.width / canvas.width, size.height / canvas.height, 1]).float())
    return _hands_at_their_wrists(poses)


def read_keypoints(path: Path, size: Size | None = None, name: str = "") -> list[Frame]:
    """A keypoint file as plain POSE_KEYPOINT. A collection of named poses gives the one named, or a frame for each."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES // 2**20} MiB, the most a keypoint file may be. Split it.")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON ({error}). Save the keypoints again.") from error
    named = content if isinstance(content, dict) and "people" not in content else {}
    if name and name not in named:
        raise InputError(f"{path.name} has no pose named {name!r}. Its named poses: {', '.join(named) or 'none'}.")
    frames = [named[name]] if name else list(named.values()) or _as_frames(content)
    if not frames or not all(isinstance(frame, dict) and "people" in frame for frame in frames):
        raise InputError(f"{path.name} holds no OpenPose frames: each needs a list of `people`. Choose another file.")
    size = size or _canvas(frames[0])
    if size is None:
        raise InputError(f"{path.name} does not say how large its picture was. Set the width and height.")
    return [to_openpose(joints, size) for joints in from_openpose(frames, size)]


def join_poses(cast: Cast, pose_keypoint: list[Frame], say: Callable[[str], None] = lambda _: None) -> Cast:
    """Give each person, on each frame, the pose that lies on their mask. The order of the poses means nothing."""
    from scipy.optimize import linear_sum_assignment

    frames = _as_frames(pose_keypoint)
    if len(frames) != len(cast):
        raise InputError(
            f"The keypoints have {len(frames)} frames and the cast has {len(cast)}. Make both from the same frames."
        )
    joints = torch.zeros_like(cast.keypoints)
    for frame, poses in enumerate(from_openpose(frames, cast.size)):
        fit = _fit(poses[:, k.BODY], cast, frame)
        for pose, person in zip(*linear_sum_assignment(fit, maximize=True), strict=True):
            if fit[pose, person] > 0:
                joints[frame, person] = poses[pose]
    if bare := [person for column, person in enumerate(cast.ids) if not joints[:, column].any()]:
        say(f"No pose lies on the mask of {people(bare)}.")
    return replace(cast, keypoints=joints)


def _fit(bodies: Tensor, cast: Cast, frame: int) -> np.ndarray:
    """`[poses,N]`: mostly the share of joints on each mask; 0 for a pose that is mainly outside the person's box."""
    one = cast.at([frame])
    xy, seen = bodies[..., :2], bodies[..., 2] > k.SEEN
    seen &= ((xy >= 0) & (xy < torch.tensor(cast.size))).all(-1)
    x, y = (xy * seen[..., None]).long().unbind(-1)
    on_mask = (one.masks[0][:, y, x // 8] >> (x % 8)) & 1
    corners = one.boxes()[0, :, None, None]
    margin = 0.1 * (corners[..., 2:] - corners[..., :2]).amax(-1, keepdim=True)
    in_box = ((xy > corners[..., :2] - margin) & (xy < corners[..., 2:] + margin)).all(-1)
    on_mask, in_box = ((hit * seen).sum(-1) / seen.sum(-1).clamp(min=1) for hit in (on_mask, in_box))
    return ((on_mask + 0.2 * in_box) * (on_mask > 0) * ((in_box > 0.5) | (on_mask > 0.25))).T.numpy()


def _as_frames(content: Any) -> list[Frame]:
    return content if isinstance(content, list) else [content]


def _canvas(frame: Frame) -> Size | None:
    try:
        size = Size(round(float(frame["canvas_width"])), round(float(frame["canvas_height"])))
    except (KeyError, OverflowError, TypeError, ValueError):
        return None
    return size if 0 < min(size) <= max(size) < 2**20 else None


def _points(values: Any) -> np.ndarray:
    """Flat or nested triples as `[K,3]`. Writers mark a missing joint by null, a zero score, 0,0 or -1,-1."""
    points = np.array([] if values is None else values, float).reshape(-1, 3)
    x, y, score = points.T
    seen = (np.abs(points) < 1e7).all(-1) & (score > 0) & ~((x == y) & ((x == 0) | (x == -1)))
    return np.where(seen[:, None], np.stack([x, y, score.clip(max=1)], -1), 0)


def _joints(person: dict[str, np.ndarray], canvas: Size, padded: bool) -> np.ndarray:
    joints = np.zeros((k.JOINTS, 3))
    for key, part in {_BODY: k.BODY, **_PARTS}.items():
        points = person[key]
        if not points.any():
            continue
        if np.abs(points[:, :2]).max() < _FRACTIONS:
            points = points * [*canvas, 1]
        if key == _BODY and len(points) == 25 and not padded:
            joints[: k.FEET.stop] = np.delete(points, 8, axis=0)  # BODY_25 has a joint between the hips, then feet
        elif key == _BODY and len(points) == 17:
            joints = k.from_coco(torch.from_numpy(np.pad(points, ((0, 116), (0, 0))))).numpy()
        elif len(points) - len(joints[part]) in {k.BODY.start: (0, 7), k.FACE.start: (0, 2)}.get(part.start, (0,)):
            joints[part] = points[: len(joints[part])]
        else:
            raise InputError(
                f"`{key}` has {len(points)} points. We read bodies of 17, 18 or 25, feet of 6, faces of 68 or 70 "
                "and hands of 21. Use keypoints from OpenPose, DWPose or SDPose."
            )
    return joints


def _is_padded(bodies: list[np.ndarray]) -> bool:
    """Whether bodies of 25 points are the 18 plus empty ones, as pose editors save them, and not BODY_25."""
    points = np.array([body for body in bodies if len(body) == 25]).reshape(-1, 25, 3)
    at, seen = points[..., 0] + 1j * points[..., 1], points[..., 2] > 0
    # In BODY_25, point 8 lies between 9 and 12, and 14 is an ankle. Among the 18 they are a hip, the knees and an eye.
    off_centre = abs(at[:, 8] - (at[:, 9] + at[:, 12]) / 2) > 0.25 * abs(at[:, 8] - at[:, k.NECK])
    by_the_nose = abs(at[:, 14] - at[:, k.NOSE]) < abs(at[:, k.NECK] - at[:, k.NOSE])
    signs = off_centre & seen[:, [1, 8, 9, 12]].all(1) | by_the_nose & seen[:, [0, 1, 14]].all(1)
    return bool(signs.any() and not seen[:, 18:].any())


def _hands_at_their_wrists(poses: list[Tensor]) -> list[Tensor]:
    """ComfyUI's own SDPose node files the left hand as the right, and DWPose's nodes do not. The wrists tell which."""
    everyone = torch.cat(poses)
    hands = everyone[:, [k.LEFT_HAND.start, k.RIGHT_HAND.start]]
    wrists = everyone[:, [k.LEFT_WRIST, k.RIGHT_WRIST]]
    own, other = ((hands - side)[..., :2].norm(dim=-1) for side in (wrists, wrists.flip(1)))
    votes = (own - other).sign() * (hands[..., 2] > k.SEEN) * (wrists[..., 2] > k.SEEN).all(1, keepdim=True)
    if votes.sum() <= 0:
        return poses
    return [torch.cat([p[:, : k.LEFT_HAND.start], p[:, k.RIGHT_HAND], p[:, k.LEFT_HAND]], 1) for p in poses]
