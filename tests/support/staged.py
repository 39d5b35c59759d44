"""Stage clips laid out as footage for `structvid dataset`, with their truth as the files that come with them."""

import numpy as np

from structvid_core.camera.formats import write_camera
from structvid_core.cast.files import save_cast
from structvid_core.media.encode import write_video
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

SIZE = Size(192, 128)
SUPPLIED = [f"--{name}=supplied" for name in ("tracker", "pose", "camera", "depth", "normals")]
FLAGS = [*SUPPLIED, "--faces=none", "--shortest=4", "--area=0.01"]


def lay_out(folder, name, seed=0, frames=8, cast=None, size=SIZE, **options):
    """`cast` changes the true cast before it is saved."""
    scene = make_scene(seed, frames=frames, size=size, camera="moving", **options)
    write_video(folder / f"videos/{name}.mp4", scene.clip.pictures, 12)
    save_cast(folder / f"cast/{name}.cast", cast(scene.clip.cast) if cast else scene.clip.cast)
    write_camera(folder / f"camera/{name}.txt", scene.camera, "humanvid")
    for kind in ("depth", "normals"):
        (folder / kind / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / kind / f"{name}.npy", getattr(scene.clip, kind).numpy())
    return scene
