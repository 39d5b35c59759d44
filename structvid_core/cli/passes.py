"""`structvid passes`: depth, normals and mattes for any model's video."""

import argparse
from pathlib import Path

from ..cast.files import load_cast
from ..errors import InputError
from ..host import TorchHost
from ..media.video import open_clip
from ..perceive.depth import DEPTH_ANYTHING
from ..perceive.mattes.follow import SIZES
from ..pipeline.passes import Passes
from ..saving import check_output, unused
from ..scene.result import laid_on


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("video", type=Path, help="a result, from any model")
    add("--cast", type=Path, required=True, metavar="FILE", help="the driving cast that it was made from")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder to write; earlier work is kept")
    add("--depth", choices=["estimate", "none"], default="estimate", help="with none there are no normals either")
    add("--track-size", type=int, choices=SIZES, default=SIZES[-1], help="SAM's largest input; 512 is quicker")


def run(args: argparse.Namespace) -> None:
    host = TorchHost(args.device)
    check_output(unused(args.out), folder=True)
    result = open_clip(args.video)
    cast = laid_on(load_cast(args.cast), result, host.say, has_rate=not args.video.is_dir())
    geometry = args.depth != "none"
    if geometry:
        try:
            host.find(DEPTH_ANYTHING)
        except InputError as error:
            raise InputError(f"{error} Or write only colour and mattes, with --depth none.") from error
    print(Passes(result.at(range(len(result)), cast.fps), host, cast).save(args.out, args.track_size, geometry))
