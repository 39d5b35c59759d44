"""`structvid camera`."""

import argparse
from pathlib import Path

from ..camera.formats import FORMATS, format_of
from ..cast.files import load_cast
from ..draw.camera_sheet import camera_sheet, described
from ..host import TorchHost
from ..media.image import write_image
from ..media.video import open_clip
from ..perceive.odometry.estimate import estimate_camera
from ..pipeline.camera_choice import chosen_camera, save_camera, trusted
from ..saving import unused

_VIDEOS = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".ts", ".wmv", ".mxf", ".gif"}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="a camera file, a COLMAP folder, a video, or a move such as orbit:30")
    parser.add_argument("--out", type=Path, required=True, help=".tum, .chan, .json, .txt, or a folder for COLMAP")
    parser.add_argument("--format", choices=FORMATS, default="auto", help="the source's, if it cannot be told")
    parser.add_argument("--to", choices=FORMATS, help="the output's, if its suffix does not say")
    parser.add_argument("--clip", type=Path, help="write one pose for each frame of this video, with its lens shape")
    parser.add_argument("--cast", type=Path, help="the people to ignore when a video's camera is estimated")
    parser.add_argument("--keep-unsure", action="store_true", help="write an unsure estimate, not a static camera")
    parser.add_argument("--picture", type=Path, help="also draw the path in this .png")


def run(args: argparse.Namespace) -> None:
    host, source, to = TorchHost(args.device), Path(args.source), args.to or format_of(args.out)
    clip = args.clip and open_clip(args.clip)
    if source.suffix.lower() in _VIDEOS:
        estimate = estimate_camera(open_clip(source), args.cast and load_cast(args.cast), host)
        camera = trusted(estimate, host, args.keep_unsure)
    else:
        camera = chosen_camera(args.source, host, args.format)
    host.say(described(camera))
    print(save_camera(args.out, camera, to, clip, host))
    if args.picture:
        write_image(picture := unused(args.picture), camera_sheet(camera))
        print(picture)
