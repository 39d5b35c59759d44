"""Writes the README's picture and the templates' thumbnails, all made by the pack from generated scenes.

ComfyUI lists a pack's templates by their file names, so each thumbnail carries a title and a description.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from graphs import PROP_SEED, TEMPLATES
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from structvid_core.camera.moves import parse_moves
from structvid_core.cast.files import save_cast
from structvid_core.cli import main as structvid
from structvid_core.draw.camera_sheet import camera_sheet
from structvid_core.draw.preview import font, overlay, to_image
from structvid_core.media.encode import write_video
from structvid_core.media.image import write_image
from structvid_core.media.video import open_clip
from structvid_core.scene.maps import normal_picture
from structvid_core.size import Size
from structvid_core.stage.render import View
from structvid_core.stage.scene import Kind, make_scene

ROOT = Path(__file__).parents[2]
SIZE = Size(384, 256)
SIDE = 384  # of a thumbnail
GROUND = (30, 30, 30)
SHOWN = 11  # the frame, of twelve


def two_jobs(folder: Path) -> dict[str, Tensor]:
    """A photo, a clip of other figures, and what the rehearsal model makes of them in each job."""
    photo = make_scene(4, frames=1, size=SIZE).reference
    clip = make_scene(12, frames=12, kind="dance", camera="static", size=SIZE).clip
    write_image(folder / "photo.png", photo.pictures[0])
    write_video(folder / "clip.mp4", clip.pictures, clip.cast.fps)
    save_cast(folder / "photo.cast", photo.cast)
    save_cast(folder / "clip.cast", clip.cast)
    files = {
        "reference": "photo.png",
        "driving": "clip.mp4",
        "reference-cast": "photo.cast",
        "driving-cast": "clip.cast",
    }
    command = ["animate", "--model=rehearsal", *(f"--{flag}={folder / name}" for flag, name in files.items())]
    structvid([*command, f"--out={folder / 'animated.mp4'}"])
    structvid([*command, "--replace", f"--out={folder / 'replaced.mp4'}"])
    return {
        "A photo": photo.pictures[0],
        "and a clip": clip.pictures[SHOWN],
        "Animate the photo": open_clip(folder / "animated.mp4").frame(SHOWN),
        "or replace people in the clip": open_clip(folder / "replaced.mp4").frame(SHOWN),
    }


def write_readme_picture(panels: dict[str, Tensor]) -> None:
    sheet = Image.new("RGB", (len(panels) * (SIZE.width + 8) - 8, SIZE.height + 40), GROUND)
    for column, (title, picture) in enumerate(panels.items()):
        left = column * (SIZE.width + 8)
        sheet.paste(to_image(picture).resize(SIZE), (left, 40))
        ImageDraw.Draw(sheet).text((left + 8, 5), title, "white", font(24))
    sheet.save(ROOT / "docs/two_jobs.jpg", quality=88)


def write_thumbnails(panels: dict[str, Tensor]) -> None:
    _, _, animated, replaced = panels.values()

    def staged(seed: int, people: int, kind: Kind = "dance") -> View:
        return make_scene(seed, people=people, frames=8, only=[4], kind=kind, size=SIZE).clip

    pair, crowd, prop = staged(0, 2), staged(5, 4), staged(PROP_SEED, 1, "object")
    pictures = {
        "rehearsal": animated,
        "multi_person_dance": overlay(pair.pictures[0], pair.cast, 0),
        "camera_move": camera_sheet(parse_moves("orbit:30"), pair.pictures[0]),
        "passes": (normal_picture(pair.normals[0]) * 255).byte(),
        "human_object": prop.pictures[0],
        "human_object_stage": (normal_picture(prop.normals[0]) * 255).byte(),
        "scail2_multi_person": overlay(crowd.pictures[0], crowd.cast, 0),
        "replace_people": crowd.pictures[0],
        "replace_rehearsal": replaced,
    }
    for make in TEMPLATES:
        template = make()
        card = Image.new("RGB", (SIDE, SIDE), GROUND)
        card.paste(ImageOps.pad(to_image(pictures[make.__name__]), (SIDE, 216), color=GROUND), (0, 120))
        ImageDraw.Draw(card).text((14, 8), template.title, "white", font(32))
        ImageDraw.Draw(card).text((14, 52), template.summary, (200, 200, 200), font(25))
        card.save(ROOT / f"workflows/{make.__name__}.jpg", quality=85)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        made = two_jobs(Path(scratch))
    write_readme_picture(made)
    write_thumbnails(made)
