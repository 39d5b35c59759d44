"""What the casting steps cost on a short and a long clip, and how far fitting strays where it should change nothing."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.optimize  # noqa: F401  (loaded here so that no step pays for it)
import torch

from structvid_core.cast.cast import Cast
from structvid_core.cast.edit import apply_edits, parse_edits
from structvid_core.cast.files import load_cast, save_cast
from structvid_core.cast.keypoints import BODY, SEEN
from structvid_core.cast.openpose import join_poses, to_openpose
from structvid_core.cast.retarget.fit import retarget, say_scale
from structvid_core.cast.roles import assign_roles
from structvid_core.draw import editor_pages as reel
from structvid_core.draw.role_sheet import role_sheet, thumbnails
from structvid_core.media.clip import Clip
from structvid_core.scene.framing import Framing
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

HD, SMALL = Size(1280, 720), Size(192, 108)


def quiet(*_: object) -> None:
    pass


def steps(reference: Cast, cast: Cast, clip: Clip, folder: Path) -> dict[str, Callable[[], object]]:
    def roles() -> object:
        casts = assign_roles(reference, cast, "1=2, 2=1, 3=3", quiet)
        return say_scale(*casts, quiet), role_sheet(*casts, None, clip.frame), thumbnails(cast, clip.frame)

    def edit() -> object:
        return apply_edits(cast, parse_edits("swap 1 2 from 50"), quiet)

    poses = [to_openpose(joints, cast.size) for joints in cast.keypoints]
    return {
        "Assign Roles, with previews": roles,
        "Fit": lambda: retarget(reference, cast, quiet),
        "The editor's frames, once": lambda: reel.write_frames(folder, clip.frames(), cast, quiet),
        "The editor's masks, once and after clicks": lambda: reel.write_masks(folder, cast),
        "A swap": edit,
        "Joining keypoints to masks": lambda: join_poses(cast, poses),
        "Save Cast": lambda: save_cast(folder / "a.cast", cast),
        "Load Cast": lambda: load_cast(folder / "a.cast"),
    }


def speed() -> None:
    scene = make_scene(1, people=3, frames=10, kind="dance", size=SMALL, restage=True, camera="static")
    enlarge, seconds = Framing.stretch(SMALL, HD), {}
    reference, cast = enlarge.cast(scene.reference.cast), enlarge.cast(scene.clip.cast)
    clip = Clip.from_images(torch.stack([enlarge.image(picture) for picture in scene.clip.pictures]))
    for count in (100, 1000):
        rows = [frame % len(cast) for frame in range(count)]
        with tempfile.TemporaryDirectory() as folder:
            for name, step in steps(reference, cast.at(rows), clip.at(rows), Path(folder)).items():
                start = time.process_time()
                step()
                seconds.setdefault(name, []).append(time.process_time() - start)
            print(f"{count} frames: a file of {(Path(folder) / 'a.cast').stat().st_size / 1e6:.1f} MB")
    for name, (short, long) in seconds.items():
        print(f"| {name} | {short:.2f} | {long:.2f} |")


def strays() -> None:
    """The photo shows the dancers themselves in another pose, so any change is an error of measurement."""
    errors = []
    for seed in range(30):
        scene = make_scene(seed, frames=48, only=range(0, 48, 6), kind="dance", size=Size(96, 64), camera="static")
        cast = scene.clip.cast
        moved = (retarget(scene.reference.cast, cast, quiet).keypoints - cast.keypoints)[:, :, BODY].norm(dim=-1)
        _, top, _, bottom = cast.boxes().unbind(-1)
        errors.append(
            float((moved / (bottom - top).clamp(min=1)[..., None])[cast.keypoints[:, :, BODY, 2] > SEEN].mean())
        )
    print(f"Joints move by {np.median(errors):.1%} of body height in the median scene, {max(errors):.1%} in the worst.")


if __name__ == "__main__":
    torch.set_num_threads(1)
    speed()
    strays()
