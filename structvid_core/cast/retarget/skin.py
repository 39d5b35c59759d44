"""Moving a mask with its skeleton: the mask is cut into a piece per bone, and each piece follows its bone."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from .. import keypoints as k
from .build import Gains
from .joints import Part

_MIDDLES = [[k.RIGHT_HIP, k.LEFT_HIP], [k.RIGHT_EAR, k.LEFT_EAR]]
_HIPS, _SKULL = k.JOINTS, k.JOINTS + 1  # two extra joints, at those middles
_FINGERTIP = 12


class _Bone(NamedTuple):
    start: int
    end: int
    radius: float  # in body heights
    widened_as: Part | None = None


_BONES = (
    _Bone(k.NECK, _HIPS, 0.08, Part.SHOULDER),
    _Bone(_SKULL, _SKULL, 0.08, Part.HEAD),
    _Bone(k.NECK, _SKULL, 0.02),
    *(_Bone(k.NECK, shoulder, 0.035) for shoulder in (k.RIGHT_SHOULDER, k.LEFT_SHOULDER)),
    *(_Bone(joint, joint + 1, 0.022) for joint in (k.RIGHT_SHOULDER, k.RIGHT_ELBOW, k.LEFT_SHOULDER, k.LEFT_ELBOW)),
    *(_Bone(joint, joint + 1, 0.04) for joint in (k.RIGHT_HIP, k.RIGHT_KNEE, k.LEFT_HIP, k.LEFT_KNEE)),
    _Bone(k.LEFT_WRIST, k.LEFT_HAND.start + _FINGERTIP, 0.022),
    _Bone(k.RIGHT_WRIST, k.RIGHT_HAND.start + _FINGERTIP, 0.022),
    _Bone(k.LEFT_ANKLE, k.FEET.start, 0.03),
    _Bone(k.RIGHT_ANKLE, k.FEET.start + 3, 0.03),
)
_STARTS = [bone.start for bone in _BONES]
_ENDS = [bone.end for bone in _BONES]
_RADII = np.array([bone.radius for bone in _BONES])
_SEAM = 0.02  # body heights by which pieces overlap, so that no crack opens at a joint
_CELLS = 80  # along the mask's box. Pieces are cut on this grid; the outline keeps every pixel.


def skinned(
    mask: np.ndarray, box: list[int], old: np.ndarray, new: np.ndarray, gains: Gains, height: float
) -> np.ndarray:
    """A bool `[H,W]` mask with edges `box`, after its complex joints `[134]` go from `old` to `new`."""
    cut, corner = _cut_out(mask, box, round(0.25 * height))
    old = _with_middles(old - corner)
    new = _with_middles(new)
    step = -(-max(cut.shape) // _CELLS)
    canvas = Image.new("1", mask.shape[::-1])
    for bone, cells in zip(_BONES, _pieces(cut.shape, step, old, height), strict=True):
        if cells.any():
            piece, piece_corner = _piece(cut, cells, step)
            ends = [bone.start, bone.end]
            _lay(canvas, piece, _following(old[ends] - piece_corner, new[ends], gains.of(bone.widened_as)))
    return np.array(canvas) > 0


def _with_middles(joints: np.ndarray) -> np.ndarray:
    return np.append(joints, joints[_MIDDLES].mean(1))


def _cut_out(mask: np.ndarray, box: list[int], beyond: int) -> tuple[np.ndarray, complex]:
    """The mask's box and its corner. A body cut off by the frame goes on `beyond` it, in case it shrinks."""
    left, top, right, bottom = box
    height, width = mask.shape
    above, below = beyond * (top == 0), beyond * (bottom == height)
    before, after = beyond * (left == 0), beyond * (right == width)
    padded = np.pad(mask[top:bottom, left:right], ((above, below), (before, after)), mode="edge")
    return padded, complex(left - before, top - above)


def _pieces(shape: tuple[int, ...], step: int, joints: np.ndarray, height: float) -> np.ndarray:
    """bool `[bones,rows,columns]`: a cell belongs to every bone that covers it, and otherwise to the nearest."""
    y, x = (np.arange(0, side, step) + step / 2 for side in shape)
    start = joints[_STARTS, None, None].astype(np.complex64)
    bone = joints[_ENDS, None, None].astype(np.complex64) - start
    offset = (x + 1j * y[:, None]).astype(np.complex64) - start
    along = ((offset * bone.conj()).real / (abs(bone) ** 2).clip(1e-6)).clip(0, 1)
    outside = abs(offset - along * bone) / height - _RADII[:, None, None]
    return outside <= outside.min(0).clip(0) + _SEAM


def _piece(mask: np.ndarray, cells: np.ndarray, step: int) -> tuple[np.ndarray, complex]:
    """The part of `mask` in these `cells`, which are `step` pixels wide, cut to its box; and that box's corner."""
    top, bottom = np.flatnonzero(cells.any(1))[[0, -1]] + [0, 1]
    left, right = np.flatnonzero(cells.any(0))[[0, -1]] + [0, 1]
    piece = mask[top * step : bottom * step, left * step : right * step]
    owned = cells[top:bottom, left:right].repeat(step, 0).repeat(step, 1)
    return piece & owned[: piece.shape[0], : piece.shape[1]], complex(left, top) * step


def _following(old: np.ndarray, new: np.ndarray, width: float) -> np.ndarray:
    """The 3x3 map that takes one bone to another, and multiplies whatever is across it by `width`."""
    before = old[1] - old[0]
    after = new[1] - new[0]
    if min(abs(before), abs(after)) < 1:  # a bone seen end on, or the head, has no direction
        before = 1
        after = width
    return _axes(new[0], after, width) @ np.linalg.inv(_axes(old[0], before, 1))


def _axes(start: complex, bone: complex, width: float) -> np.ndarray:
    """The 3x3 map from lengths along a bone, and `width`s across it, to pixels."""
    across = 1j * width * bone / abs(bone)
    return np.array([[bone.real, across.real, start.real], [bone.imag, across.imag, start.imag], [0, 0, 1]])


def _lay(canvas: Image.Image, piece: np.ndarray, matrix: np.ndarray) -> None:
    rows, columns = piece.shape
    corners = (matrix @ [[0, columns, 0, columns], [0, 0, rows, rows], [1, 1, 1, 1]])[:2]
    left, top = np.floor(corners.min(1)).clip(0).astype(int).tolist()
    right, bottom = np.ceil(corners.max(1)).clip(max=canvas.size).astype(int).tolist()
    if right > left and bottom > top:
        back = np.linalg.inv(matrix) @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
        moved = Image.fromarray(piece).transform((right - left, bottom - top), Image.Transform.AFFINE, back[:2].ravel())
        canvas.paste(1, (left, top), moved)
