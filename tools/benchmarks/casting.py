"""What the casting steps cost on a short and a long clip."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import scipy.optimize  # noqa: F401  (loaded here so that no step pays for it)
import torch

from structvid_core.cast.cast import Cast
from structvid_core.cast.edit import apply_edits, parse_edits
from structvid_core.cast.files import load_cast, save_cast
from structvid_core.cast.footage import made_on, match_footage
from structvid_core.cast.openpose import join_poses, to_openpose
from structvid_core.cast.remember.lineup import Lineup
from structvid_core.cast.retarget.fit import retarget, say_scale
from structvid_core.cast.roles import assign_roles
from structvid_core.draw import editor_pages
from structvid_core.draw.role_sheet import role_sheet, thumbnails
from structvid_core.media.clip import Clip
from structvid_core.scene.framing import Framing
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

HD = Size(1280, 720)
SMALL = Size(192, 108)


def quiet(*_: object) -> None:
    pass


def steps(reference: Cast, cast: Cast, clip: Clip, folder: Path) -> dict[str, Callable[[], object]]:
    def roles() -> object:
        casts = assign_roles(reference, cast, "1=2, 2=1, 3=3", quiet)
        say_scale(*casts, quiet)
        return role_sheet(*casts, None, clip.frame, cast), thumbnails(cast, clip.frame), Lineup.of(cast).encoded()

    def edit() -> object:
        return apply_edits(cast, parse_edits("swap 1 2 from 50"), quiet)

    poses = [to_openpose(joints, cast.size) for joints in cast.keypoints]
    return {
        "Fingerprints, once": lambda: made_on(cast, clip),
        "Pairing with its clip": lambda: match_footage(cast, clip),
        "Finding it in a cut": lambda: match_footage(cast, clip.at(range(7, len(clip)))),
        "Assign Roles, with previews": roles,
        "Fit": lambda: retarget(reference, cast, quiet),
        "The editor's frames, once": lambda: editor_pages.frame_pages(clip, cast, quiet),
        "The editor's masks, once and after clicks": lambda: editor_pages.mask_pages(cast),
        "A swap": edit,
        "Joining keypoints to masks": lambda: join_poses(cast, poses),
        "Save Cast": lambda: save_cast(folder / "a.cast", cast),
        "Load Cast": lambda: load_cast(folder / "a.cast"),
    }


def speed() -> None:
    scene = make_scene(1, people=3, frames=10, kind="dance", size=SMALL, restage=True, camera="static")
    enlarge = Framing.stretch(SMALL, HD)
    reference = enlarge.cast(scene.reference.cast)
    cast = enlarge.cast(scene.clip.cast)
    seconds: dict[str, list[float]] = {}
    clip = Clip.from_images(torch.stack([enlarge.image(picture) for picture in scene.clip.pictures]))
    for count in (100, 1000):
        rows = [frame % len(cast) for frame in range(count)]
        footage = clip.at(rows)
        tracked = made_on(cast.at(rows), footage)
        with tempfile.TemporaryDirectory() as folder:
            for name, step in steps(reference, tracked, footage, Path(folder)).items():
                start = time.process_time()
                step()
                seconds.setdefault(name, []).append(time.process_time() - start)
            print(f"{count} frames: a file of {(Path(folder) / 'a.cast').stat().st_size / 1e6:.1f} MB")
    for name, (short, long) in seconds.items():
        print(f"| {name} | {short:.2f} | {long:.2f} |")


if __name__ == "__main__":
    torch.set_num_threads(1)
    speed()
