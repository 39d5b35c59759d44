"""`structvid demo`: two figures cross twice under an orbiting camera, with and without identity control."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from PIL import ImageDraw
from torch import Tensor

from ..cast.cast import Cast
from ..diffusion.interface import UNBOUND
from ..diffusion.sample import Sampling
from ..draw.preview import backdrop, font, overlay, to_image, to_picture
from ..host import TorchHost
from ..media.clip import to_bytes
from ..media.encode import write_video
from ..media.image import write_image
from ..pipeline.camera_choice import chosen_camera
from ..pipeline.condition import Layout, ShotSetup, condition
from ..pipeline.encoders import encoders_for
from ..pipeline.passes import passes_for
from ..pipeline.reference import Reference
from ..pipeline.take import shoot
from ..saving import atomic, check_output, unused
from ..scene.maps import depth_previews, normal_picture
from ..size import Size
from ..stage.parts import fitted
from ..stage.scene import make_scene
from ..stage.score import own_looks
from ..weights.load import load_model

SIZE = Size(384, 256)
FRAMES = 48
MOVE = "orbit:20"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("out/demo"), help="the folder to write; earlier work is kept")
    parser.add_argument("--seed", type=int, default=4, help="another seed gives other figures on another set")
    parser.add_argument("--model", default="rehearsal", help="a name, a file or a folder")


def run(args: argparse.Namespace) -> None:
    folder = unused(args.out)
    check_output(folder, folder=True)
    host = TorchHost(args.device)
    camera = fitted(chosen_camera(MOVE, host), FRAMES, SIZE, lambda _: None)
    performance = partial(make_scene, args.seed, frames=FRAMES, size=SIZE, camera=camera, crossings=2)
    scene = performance()
    model = load_model(args.model, host.dtype)
    host.say(model.describe())

    still = scene.reference
    reference = Reference(still.pictures[0], still.cast, still.depth[0], still.normals[0])
    encoders = encoders_for(model, host)
    setup = condition(model, encoders, reference, scene.clip.cast, host, Layout(*SIZE), scene.camera)
    passes = passes_for(shoot(model, setup, host, Sampling(args.seed)), host)
    controlled = torch.stack(list(passes.clip.frames()))
    take = shoot(model, anonymous(setup), host, Sampling(args.seed, binding=UNBOUND))
    free = to_bytes(torch.stack(list(take.pictures("rgb", host))))

    with atomic(folder) as unfinished:
        unfinished.mkdir()
        write_image(unfinished / "reference.png", setup.picture)
        write_video(unfinished / "video.mp4", controlled, setup.fps)
        write_video(unfinished / "depth.mp4", map(to_bytes, depth_previews(passes.depth)), setup.fps)
        write_video(unfinished / "normals.mp4", _inside_people(passes.normals, setup.cast), setup.fps)
        write_video(unfinished / "side_by_side.mp4", _side_by_side(setup, free, controlled), setup.fps)

    middle = [FRAMES // 2]
    truth = performance(only=middle).clip
    with_control = int(own_looks(controlled[middle], truth).sum())
    without = int(own_looks(free[middle], truth).sum())
    host.say(
        f"After changing places, {with_control} of 2 wear their own looks with identity control, and {without} without."
    )
    print(folder)


def _inside_people(normals: Iterable[Tensor], cast: Cast) -> Iterator[Tensor]:
    """Only there does the model generate them."""
    for frame, vectors in enumerate(normals):
        yield to_bytes(normal_picture(vectors * cast.unpacked(frame).any(0)[..., None]))


def anonymous(setup: ShotSetup) -> ShotSetup:
    """All that the model is told but who is who: on each frame, people are numbered from left to right."""
    shot = setup.shot
    return replace(setup, shot=replace(shot, reference=_by_place(shot.reference), driving=_by_place(shot.driving)))


def _by_place(cast: Cast) -> Cast:
    left, _, right, _ = cast.boxes().unbind(-1)
    order = (left + right).argsort(-1)
    frames = torch.arange(len(cast))[:, None]
    return replace(cast, masks=cast.masks[frames, order], keypoints=cast.keypoints[frames, order])


def _side_by_side(setup: ShotSetup, free: Tensor, controlled: Tensor) -> Iterator[Tensor]:
    reference = _titled(setup.picture, "Reference")
    for frame, (left, right) in enumerate(zip(free, controlled, strict=True)):
        cast = _titled(overlay(backdrop(setup.size), setup.cast, frame), "Driving cast")
        results = [
            _titled(left, "Rehearsal without identity control"),
            _titled(right, "Rehearsal with identity control"),
        ]
        yield torch.cat([torch.cat([reference, cast], 1), torch.cat(results, 1)])


def _titled(picture: Tensor, title: str) -> Tensor:
    image = to_image(picture).copy()
    ImageDraw.Draw(image).text((8, 6), title, "white", font(16), stroke_width=2, stroke_fill="black")
    return to_picture(image)
