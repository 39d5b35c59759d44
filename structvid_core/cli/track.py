"""`structvid track`, and the tracking flags that other commands share."""

import argparse
from pathlib import Path

from ..cast.cast import Cast
from ..cast.clicks import FORMS, Click, parse_clicks
from ..cast.files import save_cast
from ..errors import InputError
from ..export.mot import mot_text
from ..host import Host, TorchHost
from ..media.clip import Clip
from ..media.video import open_clip
from ..perceive.pose.estimate import ESTIMATORS, add_poses, pose_estimator
from ..perceive.tracker.track import Tracking, track
from ..saving import atomic, unused
from .flags import positive


def tracking_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `cast_for` reads."""
    group = parser.add_argument_group("tracking")
    group.add_argument("--track-size", type=positive, default=Tracking.size, help="SAM's input; 512 is quicker")
    group.add_argument("--pose", choices=[*ESTIMATORS, "none"], default=ESTIMATORS[0], help="the pose estimator")
    group.add_argument("--find", default="", metavar="TEXT", help="what to track, such as 'robot'; people if not given")
    group.add_argument("--most", type=positive, default=0, metavar="N", help="keep only the N most prominent people")
    group.add_argument(
        "--smallest", type=float, default=Tracking.smallest, help="leave out people under this share of the height"
    )


def cast_for(
    clip: Clip, args: argparse.Namespace, host: Host, clicks: tuple[Click, ...] = (), detect: bool = True
) -> Cast:
    settings = Tracking(args.track_size, args.find, clicks, detect, args.smallest, args.most)
    try:  # If it is missing, say so before minutes of tracking.
        estimator = None if args.pose == "none" else pose_estimator(args.pose, host)
    except InputError as error:
        raise InputError(f"{error} Or choose another --pose.") from error
    cast = track(clip, host, settings)
    return cast if estimator is None else add_poses(clip, cast, host, estimator)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("footage", type=Path, help="a video, a photo or a folder of frames")
    parser.add_argument("--out", type=Path, required=True, help="the .cast file to write")
    parser.add_argument("--mot", type=Path, help="also write boxes in MOTChallenge's text format")
    parser.add_argument("--every", type=positive, default=1, metavar="N", help="take every Nth frame")
    parser.add_argument("--click", action="append", default=[], help=f"{FORMS}, in fractions of the frame; repeatable")
    parser.add_argument("--only-clicked", action="store_true", help="detect nobody: track only what is clicked")
    tracking_arguments(parser)


def run(args: argparse.Namespace) -> None:
    clicks = parse_clicks("\n".join(args.click))
    clip = open_clip(args.footage).every(args.every)
    for path in filter(None, (args.out, args.mot)):
        path.parent.mkdir(parents=True, exist_ok=True)
    cast = cast_for(clip, args, TorchHost(args.device), clicks, not args.only_clicked)
    save_cast(out := unused(args.out), cast)
    print(out)
    if args.mot:
        with atomic(out := unused(args.mot)) as partial:
            partial.write_text(mot_text(cast))
        print(out)
