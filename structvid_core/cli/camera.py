"""`structvid camera`."""

import argparse
from pathlib import Path

from ..camera.formats import FORMATS, format_of
from ..camera.path import CameraPath
from ..cast.files import load_cast
from ..cast.footage import match_footage
from ..draw.camera_sheet import camera_sheet, described
from ..host import Host, TorchHost
from ..media.clip import STILL_FPS
from ..media.image import SUFFIXES as PICTURE_SUFFIXES
from ..media.image import check_picture_name, write_image
from ..media.video import is_video, open_clip
from ..perceive.odometry.estimate import estimate_camera
from ..pipeline.camera_choice import chosen_camera, save_camera, trusted
from ..saving import check_output, unused
from ..scene.cast_camera import for_footage


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="a camera file, a COLMAP folder, a clip, or a move such as orbit:30")
    parser.add_argument("--out", type=Path, required=True, help=".tum, .chan, .json, .txt, or a folder for COLMAP")
    parser.add_argument("--format", choices=FORMATS, default="auto", help="the source's, if it cannot be told")
    parser.add_argument("--to", choices=FORMATS, help="the output's, if its suffix does not say")
    parser.add_argument("--clip", type=Path, help="write one pose for each frame of this clip, with its lens shape")
    parser.add_argument("--fps", type=float, default=STILL_FPS, help="the rate of a folder of frames")
    parser.add_argument("--cast", type=Path, help="the performers to ignore when a clip's camera is estimated")
    parser.add_argument("--keep-unsure", action="store_true", help="write an unsure estimate, not a static camera")
    parser.add_argument("--picture", type=Path, help="also draw the path in this .png")


def run(args: argparse.Namespace) -> None:
    host = TorchHost(args.device)
    format = args.to or format_of(args.out)
    check_output(unused(args.out), folder=format == "colmap")
    if args.picture:
        check_picture_name(args.picture)
        check_output(args.picture)
    clip = open_clip(args.clip, args.fps) if args.clip else None

    camera = _estimated(args, host) if _is_clip(Path(args.source)) else chosen_camera(args.source, host, args.format)
    host.say(described(camera))
    print(save_camera(args.out, camera, format, clip, host))
    if args.picture:
        picture = unused(args.picture)
        write_image(picture, camera_sheet(camera))
        print(picture)


def _is_clip(source: Path) -> bool:
    """A folder is one of frames unless it holds a COLMAP model."""
    if source.is_dir():
        suffixes = {file.suffix.lower() for file in source.iterdir()}
        return not suffixes.isdisjoint(PICTURE_SUFFIXES) and not (source / "images.txt").exists()
    return is_video(source) or source.suffix.lower() in PICTURE_SUFFIXES


def _estimated(args: argparse.Namespace, host: Host) -> CameraPath:
    source = Path(args.source)
    clip = open_clip(source, args.fps)
    if args.cast is None:
        return trusted(estimate_camera(clip, None, host), host, args.keep_unsure)
    footage = match_footage(load_cast(args.cast), clip, host.say, has_rate=not source.is_dir())
    path = trusted(estimate_camera(footage.clip, footage.cast, host), host, args.keep_unsure)
    return for_footage(path, footage.cast)
