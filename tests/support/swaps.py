"""Stage videos in which two people exchange their looks."""

import torch

from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

SIZE = Size(144, 96)


def swapped(seed, at, people=2, frames=24):
    """A scene, and its pictures with people 1 and 2 in each other's looks from frame `at` on."""
    options = {"people": people, "frames": frames, "size": SIZE, "restage": True, "crossings": 2}
    scene = make_scene(seed, **options)
    wrong = make_scene(seed, looks=(2, 1, *range(3, people + 1)), **options)
    return scene, torch.cat([scene.clip.pictures[:at], wrong.clip.pictures[at:]])
