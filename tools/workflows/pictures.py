"""Writes the README's picture and the workflows' thumbnails, from the folder that `structvid demo` wrote."""

import sys
from pathlib import Path

import torch
from PIL import Image, ImageOps
from torch import Tensor

from structvid_core.camera.moves import parse_moves
from structvid_core.draw.camera_sheet import camera_sheet
from structvid_core.media.video import open_clip
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

ROOT = Path(__file__).parents[2]


def main(demo: Path) -> None:
    sides, video, depth, normals = (open_clip(demo / f"{n}.mp4") for n in ("side_by_side", "video", "depth", "normals"))
    crossed = len(video) // 2
    maps = torch.cat([depth.frame(crossed), normals.frame(crossed)])
    Image.fromarray(torch.cat([sides.frame(crossed), maps], 1).numpy()).save(ROOT / "docs/rehearsal.jpg", quality=88)

    def staged(seed: int, people: int, kind: str = "dance") -> Tensor:
        return make_scene(seed, people=people, frames=8, only=[4], kind=kind, size=Size(384, 384)).clip.pictures[0]

    width, height = video.size
    thumbnails = {
        "rehearsal": video.frame(8),
        "multi_person_dance": sides.frame(8)[:height, width:],
        "passes": maps,
        "camera_move": camera_sheet(parse_moves("orbit:30"), staged(0, 2)),
        "human_object": staged(1, 1, "object"),
        "dance_together": staged(2, 2),
        "scail2_multi_person": staged(5, 4),
    }
    for name, picture in thumbnails.items():
        ImageOps.pad(Image.fromarray(picture.numpy()), (384, 384), color=(30, 30, 30)).save(
            ROOT / f"workflows/{name}.jpg"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
