"""Nuke and Blender .chan: `frame tx ty tz rx ry rz [vertical angle of view]`, in degrees, Y up, looking along -Z.

The file does not say in which order its rotations apply. Nuke's default is ZXY, and Blender's XYZ.
"""

import warnings

import numpy as np
import torch

from ..path import OPENGL, CameraPath, centred, rigid
from .poses import checked_path, frame_numbers, written
from .table import Table


def read_chan(table: Table, order: str = "zxy") -> CameraPath:
    from scipy.spatial.transform import Rotation

    rows = table.of_width(7, 8)
    angles = rows[:, [4 + "xyz".index(axis) for axis in order]]
    rotations = torch.from_numpy(Rotation.from_euler(order, angles.numpy(), degrees=True).as_matrix())
    poses = OPENGL @ rigid(rotations, rows[:, 1:4]) @ OPENGL
    if rows.shape[1] == 7:
        return checked_path(poses, centred(torch.ones(len(rows))), rows[:, 0])
    focal = 0.5 / (rows[:, 7].deg2rad() / 2).tan()  # in picture heights
    return checked_path(poses, centred(focal), rows[:, 0], side="height")


def write_chan(camera: CameraPath, order: str = "zxy") -> str:
    from scipy.spatial.transform import Rotation

    poses = OPENGL @ camera.to_world.double() @ OPENGL
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # The angles that it picks are still the right rotation.
        angles = Rotation.from_matrix(poses[:, :3, :3].numpy()).as_euler(order, degrees=True)
    # A jump from 179 to -179 would spin the camera in a compositor's motion blur.
    angles = np.unwrap(angles, period=360, axis=0)[:, [order.index(axis) for axis in "xyz"]]
    view = (2 * (0.5 / camera.intrinsics[:, 1:2].double()).atan()).rad2deg()
    rows = torch.cat([poses[:, :3, 3], torch.from_numpy(angles), view], -1).tolist()
    return "".join(f"{frame} {written(row)}\n" for frame, row in zip(frame_numbers(camera), rows, strict=True))
