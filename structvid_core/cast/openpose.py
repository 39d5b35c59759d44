"""OpenPose frames, as ComfyUI's POSE_KEYPOINT and keypoint files hold them, to and from our joints."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..size import Size, same_shape
from . import keypoints as k
from .cast import Cast
from .masks import packed_boxes
from .roles import people

Frame = dict[str, Any]  # canvas_width, canvas_height, people
Say = Callable[[str], None]


class _Part(NamedTuple):
    """Of a person, besides the body."""

    name: str
    joints: slice
    counts: tuple[int, ...]  # of points that a file may give it


MAX_BYTES = 256 * 2**20  # of a file: some 30,000 whole-body poses
_BODY = "pose_keypoints_2d"
_FACE = "face_keypoints_2d"
_PARTS = {
    "foot_keypoints_2d": _Part("foot", k.FEET, (6,)),
    _FACE: _Part("face", k.FACE, (68, 70)),  # 70 end with the pupils
    "hand_left_keypoints_2d": _Part("left hand", k.LEFT_HAND, (21,)),
    "hand_right_keypoints_2d": _Part("right hand", k.RIGHT_HAND, (21,)),
}
_FRACTIONS = 5.0  # a part with no coordinate beyond this is in fractions of the canvas, which off-screen joints exceed


def to_openpose(joints: Tensor, size: Size, ids: list[int] | None = None) -> Frame:
    """People `[N,134,3]` as one frame in pixels. Those with no joint seen are left out."""
    found = []
    for index, person in enumerate(joints * (joints[..., 2:] > 0)):
        if person.any():
            parts = {_BODY: person[k.BODY]} | {key: person[part.joints] for key, part in _PARTS.items()}
            parts[_FACE] = torch.cat([person[k.FACE], person[[k.RIGHT_EYE, k.LEFT_EYE]]])
            lists = {key: points.flatten().tolist() for key, points in parts.items()}
            found.append(lists | {"id": ids[index]} if ids else lists)
    return {"canvas_width": size.width, "canvas_height": size.height, "people": found}


def from_openpose(frames: list[Frame], size: Size, say: Say = lambda _: None) -> list[Tensor]:
    """Each frame's people `[N,134,3]` in pixels of `size`, which is also the canvas of frames that name none."""
    flaws: list[str] = []
    try:
        canvases = [_canvas(frame) or size for frame in frames]
        listed = [_people(frame, number, flaws) for number, frame in enumerate(frames)]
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
    if flaws:
        more = f", and {len(flaws) - 3} more like them" if len(flaws) > 3 else ""
        say(f"Left out {'; '.join(flaws[:3])}{more}. With points missing, there is no telling which is which.")
    return _hands_at_their_wrists(poses)


def _people(frame: Frame, number: int, flaws: list[str]) -> list[dict[str, np.ndarray]]:
    """Each person's points `[K,3]`, by part. A part that is not whole is left out, and described in `flaws`."""
    found = []
    for place, person in enumerate(frame["people"] or [], 1):
        points = {_BODY: _points(person.get(_BODY))}
        for key, part in _PARTS.items():
            try:
                given = _points(person.get(key))
            except (OverflowError, TypeError, ValueError):
                flaws.append(f"the {part.name} of pose {place} on frame {number}, which is not a list of points")
                continue
            if len(given) in part.counts:
                points[key] = given[: min(part.counts)]
            elif given.any():
                count = f"{len(given)} points of {max(part.counts)}"
                flaws.append(f"the {part.name} of pose {place} on frame {number}, which has {count}")
        found.append(points)
    return found


def read_keypoints(path: Path, size: Size | None = None, name: str = "", say: Say = lambda _: None) -> list[Frame]:
    """A keypoint file as plain POSE_KEYPOINT. A collection of named poses gives the one named, or a frame for each."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES // 2**20} MiB, the most a keypoint file may be. Split it.")
    data = path.read_bytes()
    try:
        content = json.loads(data.decode(json.detect_encoding(data), "replace"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON ({error}). Save the keypoints again.") from error
    named = content if isinstance(content, dict) and not _is_frame(content) else {}
    if name and name not in named:
        raise InputError(f"{path.name} has no pose named {name!r}. Its named poses: {', '.join(named) or 'none'}.")
    frames = [named[name]] if name else list(named.values()) or _as_frames(content)
    if not frames or not all(map(_is_frame, frames)):
        raise InputError(f"{path.name} holds no OpenPose frames: each needs a list of `people`. Choose another file.")
    frames = [frame if "people" in frame else _from_editor(frame, path.name) for frame in frames]
    size = size or _canvas(frames[0])
    if size is None:
        raise InputError(f"{path.name} does not say how large its picture was. Set the width and height.")
    return [to_openpose(joints, size) for joints in from_openpose(frames, size, say)]


def _is_frame(content: Any) -> bool:
    return isinstance(content, dict) and ("people" in content or "keypoints" in content)


def _from_editor(saved: dict[str, Any], name: str) -> Frame:
    """Pose editors save `keypoints`: 18 pairs of x and y for each person, in one list or in a list each."""
    try:
        groups = saved["keypoints"]
        nested = any(isinstance(point, list) for group in groups for point in group or ())
        pairs = [pair for group in groups for pair in group] if nested else groups
        points = np.array([[*pair, 1] if pair else [0, 0, 0] for pair in pairs], float)
        bodies = points.reshape(len(pairs) // k.BODY.stop, k.BODY.stop, 3)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"The `keypoints` of {name} are not 18 pairs of x and y for each person.") from error
    listed = [{_BODY: body} for body in bodies]
    return {"canvas_width": saved.get("width"), "canvas_height": saved.get("height"), "people": listed}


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
    def in_pixels(points: np.ndarray) -> np.ndarray:
        return points * [*canvas, 1] if np.abs(points[:, :2]).max() < _FRACTIONS else points

    body = person[_BODY]
    joints = _body_joints(in_pixels(body), padded) if body.any() else np.zeros((k.JOINTS, 3))
    for key, part in _PARTS.items():
        if key in person and person[key].any():
            joints[part.joints] = in_pixels(person[key])
    return joints


def _body_joints(points: np.ndarray, padded: bool) -> np.ndarray:
    joints = np.zeros((k.JOINTS, 3))
    if len(points) == 17:
        return k.from_coco(torch.from_numpy(np.pad(points, ((0, 116), (0, 0))))).numpy()
    if len(points) == 18 or (len(points) == 25 and padded):
        joints[k.BODY] = points[:18]
    elif len(points) == 25:
        joints[: k.FEET.stop] = np.delete(points, 8, axis=0)  # BODY_25 has a joint between the hips, then feet
    else:
        raise InputError(
            f"`{_BODY}` has {len(points)} points. We read bodies of 17, 18 or 25. "
            "Use keypoints from OpenPose, DWPose or SDPose."
        )
    return joints


def _is_padded(bodies: list[np.ndarray]) -> bool:
    """Whether bodies of 25 points are the 18 plus empty ones, as pose editors save them, and not BODY_25."""
    points = np.array([body for body in bodies if len(body) == 25]).reshape(-1, 25, 3)
    seen = points[..., 2] > 0

    def apart(joint: int, *between: int) -> np.ndarray:
        return np.linalg.norm(points[:, joint, :2] - points[:, between, :2].mean(1), axis=-1)

    # In BODY_25, point 8 lies between 9 and 12, and 14 is an ankle. Among the 18 they are a hip, the knees and an eye.
    off_centre = (apart(8, 9, 12) > 0.25 * apart(8, k.NECK)) & seen[:, [k.NECK, 8, 9, 12]].all(1)
    by_the_nose = (apart(14, k.NOSE) < apart(k.NECK, k.NOSE)) & seen[:, [k.NOSE, k.NECK, 14]].all(1)
    return bool((off_centre | by_the_nose).any() and not seen[:, 18:].any())


def _hands_at_their_wrists(poses: list[Tensor]) -> list[Tensor]:
    """ComfyUI's own SDPose node files the left hand as the right, and DWPose's nodes do not. The wrists tell which."""
    everyone = torch.cat(poses)
    hands = everyone[:, [k.LEFT_HAND.start, k.RIGHT_HAND.start]]
    wrists = everyone[:, [k.LEFT_WRIST, k.RIGHT_WRIST]]
    to_own = (hands - wrists)[..., :2].norm(dim=-1)
    to_other = (hands - wrists.flip(1))[..., :2].norm(dim=-1)
    can_tell = (hands[..., 2] > k.SEEN) & (wrists[..., 2] > k.SEEN).all(1, keepdim=True)
    if (to_own - to_other).sign()[can_tell].sum() <= 0:
        return poses
    return [torch.cat([p[:, : k.LEFT_HAND.start], p[:, k.RIGHT_HAND], p[:, k.LEFT_HAND]], 1) for p in poses]


def join_poses(cast: Cast, pose_keypoint: list[Frame], say: Say = lambda _: None) -> Cast:
    """Give each person, on each frame, the pose that lies on their mask. The order of the poses means nothing.

    The keypoints are those of the cast's frames, or of all frames of its footage.
    """
    from scipy.optimize import linear_sum_assignment

    frames = _as_frames(pose_keypoint)
    if len(frames) == cast.origin.count != len(cast):
        frames = [frames[frame] for frame in cast.origin.frames]
    if len(frames) != len(cast):
        raise InputError(
            f"The keypoints have {len(frames)} frames and the cast has {len(cast)}. Make both from the same frames."
        )
    joints = torch.zeros_like(cast.keypoints)
    is_person = np.array([person in cast.people for person in cast.ids], bool)
    for frame, poses in enumerate(from_openpose(frames, cast.size, say)):
        fit = _fit(poses[:, k.BODY], cast, frame) * is_person
        for pose, column in zip(*linear_sum_assignment(fit, maximize=True), strict=True):
            if fit[pose, column] > 0:
                joints[frame, column] = poses[pose]
    if bare := [person for person in cast.people if not joints[:, cast.index(person)].any()]:
        say(f"No pose lies on the mask of {people(bare)}.")
    return replace(cast, keypoints=joints)


def _fit(bodies: Tensor, cast: Cast, frame: int) -> np.ndarray:
    """`[poses,N]`: mostly the share of joints on each mask; 0 for a pose that is mainly outside the person's box."""
    places = bodies[..., :2]
    seen = (bodies[..., 2] > k.SEEN) & ((places >= 0) & (places < torch.tensor(cast.size))).all(-1)

    def share(hits: Tensor) -> Tensor:
        return (hits * seen).sum(-1) / seen.sum(-1).clamp(min=1)

    x, y = (places * seen[..., None]).long().unbind(-1)
    on_mask = share((cast.masks[frame][:, y, x // 8] >> (x % 8)) & 1)
    corner, far_corner = packed_boxes(cast.masks[frame, None])[0, :, None, None].chunk(2, -1)
    margin = 0.1 * (far_corner - corner).amax(-1, keepdim=True)
    in_box = share(((places > corner - margin) & (places < far_corner + margin)).all(-1))
    plausible = (on_mask > 0) & ((in_box > 0.5) | (on_mask > 0.25))
    return ((on_mask + 0.2 * in_box) * plausible).T.numpy()
