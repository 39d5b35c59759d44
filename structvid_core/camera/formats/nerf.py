"""NeRF's transforms.json: camera-to-world matrices of an OpenGL camera, with a lens for all frames or for each."""

import json
import math
from typing import Any

import torch

from ...errors import InputError
from ...size import Size
from ..path import OPENGL, CameraPath, Side
from .poses import by_name, checked_path, frame_numbers


def read_nerf(text: str) -> CameraPath:
    try:
        scene = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON ({error}).") from error
    if isinstance(scene, dict) and isinstance(scene.get("frame0"), dict):
        raise InputError(
            f"it is ambiguous. It has ReCamMaster's layout, with {len(scene['frame0'])} cameras on each frame, and "
            "states no axes, units or lens. Export the one camera that you want as TUM or .chan."
        )
    try:
        frames = [{**scene, **frame} for frame in scene["frames"]]
        order, times = by_name([str(frame.get("file_path", "")) for frame in frames])
        frames = [frames[index] for index in order]
        poses = torch.tensor([frame["transform_matrix"][:3] for frame in frames], dtype=torch.float64) @ OPENGL
        lenses, sides = zip(*map(_lens, frames), strict=True)
        return checked_path(poses, torch.tensor(lenses), times, side=sides[0])
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, ArithmeticError, RuntimeError) as error:
        raise InputError(
            "a transforms.json needs `frames`, each with a 4x4 `transform_matrix`, and a lens: "
            "`camera_angle_x`, or `fl_x` with `w` and `h`."
        ) from error


def _lens(frame: dict[str, Any]) -> tuple[list[float], Side]:
    if "fl_x" in frame and "w" in frame:
        width, height = frame["w"], frame["h"]
        focal = [frame["fl_x"] / width, frame.get("fl_y", frame["fl_x"]) / height]
        return [*focal, frame.get("cx", width / 2) / width, frame.get("cy", height / 2) / height], "long"
    across = frame["camera_angle_x"]
    focal = [0.5 / math.tan(angle / 2) for angle in (across, frame.get("camera_angle_y", across))]
    return [*focal, 0.5, 0.5], "long" if "camera_angle_y" in frame else "width"


def write_nerf(camera: CameraPath, size: Size, notes: str) -> str:
    pixels = (camera.intrinsics.double() * torch.tensor([*size, *size])).tolist()
    lenses = [dict(zip(("fl_x", "fl_y", "cx", "cy"), lens, strict=True)) for lens in pixels]
    zooms = any(lens != lenses[0] for lens in lenses)
    rows = zip(frame_numbers(camera), (camera.to_world.double() @ OPENGL).tolist(), lenses, strict=True)
    frames = [
        {"file_path": f"images/{frame:05d}.png", "transform_matrix": pose, **(lens if zooms else {})}
        for frame, pose, lens in rows
    ]
    # nerfstudio reads a frame's own lens only when the file has no common one.
    common = {} if zooms else {"camera_angle_x": 2 * math.atan(0.5 / camera.intrinsics[0, 0]), **lenses[0]}
    scene = {"notes": notes, "w": size.width, "h": size.height, **common, "frames": frames}
    return json.dumps(scene, indent=1) + "\n"
