"""`structvid stage`."""

import argparse
from functools import partial
from pathlib import Path

from ..host import TorchHost, say_on_cpu
from ..pipeline.camera_choice import chosen_camera
from ..size import Size
from ..stage.files import save_scene
from ..stage.parts import check_extent, fitted
from ..stage.scene import CAMERAS, KINDS, MOST_PEOPLE, make_scene
from .flags import positive


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--people", type=positive, default=2, help=f"1 to {MOST_PEOPLE}")
    parser.add_argument("--frames", type=positive, default=24)
    parser.add_argument("--scene", choices=KINDS, default=KINDS[0])
    parser.add_argument("--width", type=positive, default=576)
    parser.add_argument("--height", type=positive, default=384)
    parser.add_argument(
        "--camera",
        default="random",
        help="random (the seed picks a move or none), static, moving, a move such as orbit:30, or a file",
    )
    parser.add_argument("--crossings", type=positive, default=1, help="how often people change places in 'cross'")
    parser.add_argument("--late", action="store_true", help="the last person walks in after the clip has begun")


def run(args: argparse.Namespace) -> None:
    host = TorchHost(args.device or "cpu")  # The stage runs no network, so it wakes no GPU unless it is told to.
    say_on_cpu("The stage", host)
    size = Size(args.width, args.height)
    check_extent(size, args.frames)
    camera = args.camera
    if camera not in CAMERAS:
        camera = fitted(chosen_camera(camera, host), args.frames, size, host.say)
    performance = partial(
        make_scene,
        args.seed,
        people=args.people,
        frames=args.frames,
        kind=args.scene,
        size=size,
        camera=camera,
        crossings=args.crossings,
        late=args.late,
    )
    print(save_scene(args.out, performance, args.frames, host))
