"""Moving a mask with its skeleton: the mask is cut into a piece per bone, and each piece follows its bone."""

from collections.abc import Mapping

import numpy as np
from PIL import Image

from .. import keypoints as k

_MIDDLES = [[k.RIGHT_HIP, k.LEFT_HIP], [k.RIGHT_EAR, k.LEFT_EAR]]
_HIPS, _SKULL = k.JOINTS, k.JOINTS + 1  # two extra joints, at those middles
_FINGERTIP = 12
# Start, end, radius in body heights, and the part whose gain sets the width.
_BONES = (
    (k.NECK, _HIPS, 0.08, "shoulder"),
    (_SKULL, _SKULL, 0.08, "head"),
    (k.NECK, _SKULL, 0.02, "whole"),
    *((k.NECK, shoulder, 0.035, "whole") for shoulder in (k.RIGHT_SHOULDER, k.LEFT_SHOULDER)),
    *((joint, joint + 1, 0.022, "whole") for joint in (k.RIGHT_SHOULDER, k.RIGHT_ELBOW, k.LEFT_SHOULDER, k.LEFT_ELBOW)),
    *((joint, joint + 1, 0.04, "whole") for joint in (k.RIGHT_HIP, k.RIGHT_KNEE, k.LEFT_HIP, k.LEFT_KNEE)),
    (k.LEFT_WRIST, k.LEFT_HAND.start + _FINGERTIP, 0.022, "whole"),
    (k.RIGHT_WRIST, k.RIGHT_HAND.start + _FINGERTIP, 0.022, "whole"),
    (k.LEFT_ANKLE, k.FEET.start, 0.03, "whole"),
    (k.RIGHT_ANKLE, k.FEET.start + 3, 0.03, "whole"),
)
_START, _END, _RADIUS = (np.array([bone[field] for bone in _BONES]) for field in range(3))
_SEAM = 0.02  # body heights by which pieces overlap, so that no crack opens at a joint
_CELLS = 80  # along the mask's box. Pieces are cut on this grid; the outline keeps every pixel.


def skinned(
    mask: np.ndarray, box: list[int], old: np.ndarray, new: np.ndarray, gains: Mapping[str, float], height: float
) -> np.ndarray:
    """A bool `[H,W]` mask with edges `box`, after its complex joints `[134]` go from `old` to `new`."""
    cut, corner = _cut_out(mask, box, round(0.25 * height))
    old, new = (np.append(joints, joints[_MIDDLES].mean(1)) for joints in (old - corner, new))
    step = -(-max(cut.shape) // _CELLS)
    canvas = Image.new("1", mask.shape[::-1])
    for (start, end, _, part), cells in zip(_BONES, _pieces(cut.shape, step, old, height), strict=True):
        rows, columns = (used.nonzero()[0] for used in (cells.any(1), cells.any(0)))
        if len(rows):
            top, left = rows[0] * step, columns[0] * step
            piece = cut[top : (rows[-1] + 1) * step, left : (columns[-1] + 1) * step]
            owned = cells[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].repeat(step, 0).repeat(step, 1)
            piece = piece & owned[: piece.shape[0], : piece.shape[1]]
            _lay(canvas, piece, _following(old[[start, end]] - complex(left, top), new[[start, end]], gains[part]))
    return np.array(canvas) > 0


def _cut_out(mask: np.ndarray, box: list[int], beyond: int) -> tuple[np.ndarray, complex]:
    """The mask's box and its corner. A body cut off by the frame goes on `beyond` it, in case it shrinks."""
    left, top, right, bottom = box
    more = beyond * (np.array([[top, bottom], [left, right]]) == [[0, side] for side in mask.shape])
    return np.pad(mask[top:bottom, left:right], more, mode="edge"), complex(left - more[1, 0], top - more[0, 0])


def _pieces(shape: tuple[int, ...], step: int, joints: np.ndarray, height: float) -> np.ndarray:
    """bool `[bones,rows,columns]`: a cell belongs to every bone that covers it, and otherwise to the nearest."""
    y, x = (np.arange(0, side, step) + step / 2 for side in shape)
    start, bone = (points[:, None, None].astype(np.complex64) for points in (joints[_START], joints[_END]))
    bone -= start
    offset = (x + 1j * y[:, None]).astype(np.complex64) - start
    along = ((offset * bone.conj()).real / (abs(bone) ** 2).clip(1e-6)).clip(0, 1)
    outside = abs(offset - along * bone) / height - _RADIUS[:, None, None]
    return outside <= outside.min(0).clip(0) + _SEAM


def _following(old: np.ndarray, new: np.ndarray, width: float) -> np.ndarray:
    """The 3x3 map that takes one bone to another, and multiplies whatever is across it by `width`."""
    before, after = old[1] - old[0], new[1] - new[0]
    if min(abs(before), abs(after)) < 1:  # a bone seen end on, or the head, has no direction
        before, after = 1, width
    source, target = (
        np.array([[bone.real, -side * bone.imag, at.real], [bone.imag, side * bone.real, at.imag], [0, 0, 1]])
        for bone, side, at in ((before, 1 / abs(before), old[0]), (after, width / abs(after), new[0]))
    )
    return target @ np.linalg.inv(source)


def _lay(canvas: Image.Image, piece: np.ndarray, matrix: np.ndarray) -> None:
    rows, columns = piece.shape
    corners = (matrix @ [[0, columns, 0, columns], [0, 0, rows, rows], [1, 1, 1, 1]])[:2]
    left, top = np.floor(corners.min(1)).clip(0).astype(int).tolist()
    right, bottom = np.ceil(corners.max(1)).clip(max=canvas.size).astype(int).tolist()
    if right > left and bottom > top:
        back = np.linalg.inv(matrix) @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
        moved = Image.fromarray(piece).transform((right - left, bottom - top), Image.Transform.AFFINE, back[:2].ravel())
        canvas.paste(1, (left, top), moved)
