"""Training data from the stage: a new scene for every example."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from ...camera.path import CameraPath
from ...cast.cast import Cast
from ...diffusion.interface import Spec
from ...errors import InputError
from ...stage.rough import roughen
from ...stage.scene import MOST_PEOPLE, Kind, Scene, make_scene
from .source import Recording, Request

FIRST_SEED = 2**32  # training never sees a scene whose seed is lower, so those are fair tests
LENGTH = 24  # frames in a performance, at least


@dataclass(frozen=True)
class Staged:
    """Each example takes one entry of each list, so an entry that is repeated comes up more often."""

    people: tuple[int, ...] = (1, 2, 3, 4, 5)
    kinds: tuple[Kind, ...] = ("cross", "cross", "dance", "object")
    restage: float = 0.3  # the share of references that show people at other places and sizes
    late: float = 0.05  # the share of scenes into which somebody walks late
    rough: float = 0.5  # the share of casts that are spoilt as a tracker would spoil them
    camera: Literal["random", "static", "moving"] = "random"

    def __post_init__(self) -> None:
        if not self.kinds or not self.people or not all(1 <= count <= MOST_PEOPLE for count in self.people):
            raise InputError(f"the stage needs at least one kind, and head counts from 1 to {MOST_PEOPLE}")

    def suited_to(self, spec: Spec, say: Callable[[str], None]) -> "Staged":
        if spec.faces:
            raise InputError(
                "The stage has no face vectors, and this model tells people apart by them. "
                "Set data.footage to a dataset that was built with --faces arcface."
            )
        return self

    def draw(self, rng: np.random.Generator, request: Request) -> Recording:
        length = max(LENGTH, request.frames * request.stride)
        scene = make_scene(
            FIRST_SEED + int(rng.integers(2**62)),
            people=min(int(rng.choice(self.people)), request.slots or MOST_PEOPLE),
            frames=length,
            kind=self.kinds[rng.integers(len(self.kinds))],
            size=request.size,
            only=request.pick(rng, length)[1:],
            camera=self.camera,
            late=rng.random() < self.late,
            restage=rng.random() < self.restage,
        )
        exact = recording_of(scene)
        return replace(exact, cast=roughen(exact.cast, rng)) if rng.random() < self.rough else exact


def recording_of(scene: Scene) -> Recording:
    still = scene.reference
    clip = scene.clip
    masks = torch.cat([still.cast.masks, clip.cast.masks])
    keypoints = torch.cat([still.cast.keypoints, clip.cast.keypoints])
    cast = Cast(clip.cast.ids, masks, keypoints, clip.cast.size, clip.cast.fps)
    poses = torch.cat([torch.eye(4)[None], scene.camera.to_world])
    intrinsics = torch.cat([scene.camera.intrinsics[:1], scene.camera.intrinsics])
    pictures = torch.cat([still.pictures, clip.pictures])
    depth = torch.cat([still.depth, clip.depth])
    normals = torch.cat([still.normals, clip.normals])
    return Recording(pictures, cast, CameraPath(poses, intrinsics), depth, normals)
