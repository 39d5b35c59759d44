"""A scene as a folder of files. docs/rehearsal.md lists them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..camera.formats import write_camera
from ..cast.files import save_cast
from ..cast.footage import made_on
from ..draw.preview import colour
from ..host import Host
from ..media.encode import write_video
from ..media.image import write_image
from ..media.video import open_clip
from ..saving import atomic, check_output, unused
from .parts import Performance, in_parts, joined, recorded
from .render import FPS, View


def save_scene(folder: Path, performance: Performance, frames: int, host: Host) -> Path:
    """Write into a new folder, and return it: a numbered one if `folder` holds earlier work."""
    folder = unused(folder)
    check_output(folder, folder=True)
    with atomic(folder) as partial:
        for name in ("masks", "depth", "normals"):
            (partial / name).mkdir(parents=True)
        casts = []
        cameras = []

        def pictures() -> Iterator[Tensor]:
            for rows, scene in in_parts(performance, frames, host.tick):
                if rows.start == 0:
                    _save_reference(partial, scene.reference)
                _save_maps(partial, scene.clip, rows)
                casts.append(scene.clip.cast)
                cameras.append(scene.camera)
                yield from scene.clip.pictures

        write_video(partial / "video.mp4", pictures(), FPS)
        cast, camera = joined(casts, cameras)
        save_cast(partial / "video.cast", made_on(cast, open_clip(partial / "video.mp4")))
        write_camera(partial / "camera.tum", camera)
    return folder


def _save_reference(folder: Path, view: View) -> None:
    write_image(folder / "reference.png", view.pictures[0])
    save_cast(folder / "reference.cast", recorded(view.cast, view.pictures))
    np.save(folder / "reference_depth.npy", view.depth[0].numpy())
    np.save(folder / "reference_normals.npy", view.normals[0].numpy())


def _save_maps(folder: Path, view: View, rows: range) -> None:
    ids = torch.tensor(view.cast.ids, dtype=torch.uint8)[:, None, None]
    palette = [0, 0, 0, *(level for person in view.cast.ids for level in colour(person))]
    for index, row in enumerate(rows):
        labels = Image.fromarray((view.cast.unpacked(index) * ids).amax(0).numpy())
        labels.putpalette(palette)
        labels.save(folder / f"masks/{row:05}.png")
        np.save(folder / f"depth/{row:05}.npy", view.depth[index].numpy())
        np.save(folder / f"normals/{row:05}.npy", view.normals[index].numpy())
