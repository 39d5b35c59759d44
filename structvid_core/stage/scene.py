"""`make_scene`: a reference picture and a clip of the same figures, with everything about them known exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import torch
from numpy.random import Generator

from ..camera.path import CameraPath
from ..errors import InputError
from ..size import Size
from .backdrop import Backdrop
from .looks import Builds, Looks
from .motion import Blocking, Gestures, articulate, line_up
from .render import FPS, Held, Renderer, Troupe, View
from .rig import Rig, draw_move

Kind = Literal["cross", "dance", "object"]
KINDS: tuple[Kind, ...] = get_args(Kind)
CAMERAS = ("random", "static", "moving")
MOST_PEOPLE = 5
SMALL = Size(96, 64)


@dataclass(frozen=True, eq=False)
class Scene:
    reference: View  # one frame
    clip: View  # the same ids
    camera: CameraPath  # one pose per frame of `clip`, in metres, relative to the reference's camera


def make_scene(
    seed: int,
    *,
    people: int = 2,
    frames: int = 16,
    kind: Kind = "cross",
    size: Size = SMALL,
    only: Sequence[int] | None = None,
    camera: CameraPath | Literal["random", "static", "moving"] = "random",
    crossings: int = 1,
    looks: Sequence[int] | None = None,
    late: bool = False,
    restage: bool = False,
    twins: bool = False,
) -> Scene:
    """The scene of a seed.

    only: the frames to render, out of a performance `frames` long; all by default.
    camera: "random" is static in half of the scenes. A path has `frames` poses, relative to the reference's camera.
    crossings: how often people change places in a "cross" scene. After an odd number nobody is where they began.
    looks: whose looks each person of the clip wears, by id: (2, 1) is the truth for exchanged roles.
    late: the last person walks in after the clip has begun.
    restage: the reference shows people at other places and sizes, as a photo from elsewhere would.
    twins: two people who are alike, except that each one's top has the colour of the other's trousers.
    """
    _check(seed, people, frames, kind, camera, looks)
    if twins and people != 2:
        raise InputError(f"Twins are two people, got {people}.")
    # Each aspect has its own stream, so that an option changes only what it is about.
    staging, acting, dressing, filming = (np.random.default_rng([seed, stream]) for stream in range(4))
    rows = np.arange(frames) if only is None else np.arange(frames)[list(only)]
    progress = np.linspace(1, 0, frames)[::-1]  # A single frame is the performance's last.

    rig = Rig.draw(filming, people, size, camera if isinstance(camera, CameraPath) else None)
    home = rig.home()
    poses, intrinsics = _film(filming, rig, camera, progress)
    farthest_camera = np.linalg.norm(poses[:, [0, 2], 3], axis=-1).max()
    renderer = Renderer(Backdrop.draw(staging, clear=max(rig.distance * 1.3, farthest_camera)), size)
    troupe = _troupe(dressing, people, kind, twins)
    gestures = Gestures.draw(acting, people, troupe.held.holder if troupe.held else None)
    blocking = Blocking.draw(acting, people, rig.distance)

    angles, heading = gestures.at(seconds=acting.uniform(-60, -2, 1), pace=np.zeros(1))
    posing = troupe
    places = blocking.start
    if restage:
        posing = replace(troupe, builds=Builds.draw(dressing, people))
        places = line_up(acting, people, rig.distance, loose=True)
        heading = acting.normal(0, 0.5, heading.shape)
    bones = articulate(angles, heading, rig.ground(places[None], home), posing.builds.stretch)
    reference = renderer.view(posing, bones, home, intrinsics[:1])

    seconds = rows / FPS
    swing = np.pi * progress[rows] * (crossings if kind == "cross" else 0)
    places = blocking.at(seconds, crossed=(1 - np.cos(swing)) / 2)
    if late:
        away = np.clip((0.55 - progress[rows]) / 0.4, 0, 1)
        out_of_frame = 1 + 2.6 * rig.focal / rig.distance / size.width
        places[:, -1, 0] += away * (out_of_frame - places[:, -1, 0])
    angles, heading = gestures.at(seconds, pace=abs(np.sin(swing)))
    bones = articulate(angles, heading, rig.ground(places, poses[rows]), troupe.builds.stretch)
    if looks is not None:
        troupe = replace(troupe, looks=troupe.looks.of([person - 1 for person in looks]))
    clip = renderer.view(troupe, bones, poses[rows], intrinsics[rows])
    path = CameraPath(torch.from_numpy(poses[rows]), torch.from_numpy(intrinsics[rows]).float())
    return Scene(reference, clip, path.relative_to(torch.from_numpy(home[0])))


def _check(seed: int, people: int, frames: int, kind: str, camera: object, looks: Sequence[int] | None) -> None:
    if not 1 <= people <= MOST_PEOPLE:
        raise InputError(f"The stage takes 1 to {MOST_PEOPLE} people, got {people}.")
    if seed < 0 or frames < 1:
        raise InputError(f"The stage needs a seed from 0 up and at least one frame, got {seed} and {frames}.")
    if kind not in KINDS:
        raise InputError(f"There is no scene called {kind!r}. Choose one of {', '.join(KINDS)}.")
    if isinstance(camera, CameraPath) and len(camera) != frames:
        raise InputError(f"The camera has {len(camera)} poses for {frames} frames. Give one pose per frame.")
    if not isinstance(camera, CameraPath) and camera not in CAMERAS:
        raise InputError(f"The stage's camera is a path, or random, static or moving; got {camera!r}.")
    if looks is not None and (len(looks) != people or not all(1 <= person <= people for person in looks)):
        raise InputError(f"Looks need one id from 1 to {people} for each person, got {tuple(looks)}.")


def _film(rng: Generator, rig: Rig, camera: CameraPath | str, progress: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Camera-to-world `[F,4,4]` and intrinsics `[F,4]`."""
    if isinstance(camera, CameraPath):
        return rig.home() @ camera.to_world.double().numpy(), camera.intrinsics.double().numpy()
    moving = {"random": rng.random() < 0.5, "static": False, "moving": True}[camera]
    intrinsics = np.tile([rig.focal / rig.size.width, rig.focal / rig.size.height, 0.5, 0.5], (len(progress), 1))
    return rig.pose(progress[:, None] * draw_move(rng) * moving), intrinsics


def _troupe(rng: Generator, people: int, kind: Kind, twins: bool) -> Troupe:
    builds = Builds.draw_twins(rng) if twins else Builds.draw(rng, people)
    looks = Looks.draw_twins(rng) if twins else Looks.draw(rng, people)
    return Troupe(builds, looks, _held(rng, people) if kind == "object" else None)


def _held(rng: Generator, people: int) -> Held:
    radius = rng.uniform(0.14, 0.23)
    colour = rng.permutation(rng.uniform((0, 0, 0.8), (0.2, 1, 1)))
    is_ball = radius > 0.17
    length = 0.01 if is_ball else rng.uniform(0.15, 0.3)
    grip = np.array([-0.19, 0.8 - radius * 0.8, 0.03])
    return Held(int(rng.integers(people)), np.stack([grip, grip - (0, length, 0)]), radius, colour)
