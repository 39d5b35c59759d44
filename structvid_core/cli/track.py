"""`structvid track`, and the tracking flags that other commands share."""

import argparse
from pathlib import Path

from ..cast.cast import Cast
from ..cast.clicks import FORMS, Click, parse_clicks
from ..cast.files import save_cast
from ..errors import InputError, NobodyFoundError
from ..export.mot import mot_text
from ..host import Host, TorchHost
from ..media.clip import STILL_FPS, Clip
from ..media.video import open_clip
from ..perceive.pose.estimate import ESTIMATORS, add_poses, check_estimator
from ..perceive.pose.limbs import with_missing_limbs
from ..perceive.tracker.track import BOX_EXAMPLE, Tracking, track
from ..saving import atomic, check_output, unused
from .flags import positive

NO_POSE = "none"


def tracking_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `check_tracking` and `cast_for` read."""
    add = parser.add_argument_group("tracking").add_argument
    add("--track-size", type=positive, help=f"SAM's input for a clip, normally {Tracking.size}; 512 is quicker")
    add("--pose", choices=[*ESTIMATORS, NO_POSE], default=ESTIMATORS[0], help="the pose estimator")
    add(
        "--find", default="", metavar="TEXT", help="what to track, such as 'robot'; by default people and clear figures"
    )
    add("--most", type=positive, default=0, metavar="N", help="keep only the N most prominent people")
    add("--smallest", type=float, default=Tracking.smallest, help="leave out people under this share of the height")


def check_tracking(args: argparse.Namespace, host: Host, is_still: bool = False) -> None:
    """Refuse bad flags, and find the models that tracking needs, before any work."""
    settings = _settings(args, Tracking.size)
    _check_pose(args, host)
    for download in settings.helper_models(is_still):
        host.find(download)


def cast_for(
    clip: Clip,
    args: argparse.Namespace,
    host: Host,
    clicks: tuple[Click, ...] = (),
    detect: bool = True,
    every: int = 1,
    size: int = Tracking.size,
    click_flag: str = "--click",
) -> Cast:
    """Every `every`th frame of `clip`, tracked and posed.

    `size` holds unless `--track-size` was given. `click_flag` is the flag that `clicks` come from, for messages.
    """
    settings = _settings(args, size, clicks, detect)
    _check_pose(args, host)
    try:
        cast = track(clip, host, settings, every)
    except NobodyFoundError as error:
        raise NobodyFoundError(f"{error} Give it as {click_flag} {BOX_EXAMPLE}.") from error
    if args.pose == NO_POSE:
        return cast
    kept = clip.every(every)
    return with_missing_limbs(kept, add_poses(kept, cast, host, args.pose), host)


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("footage", type=Path, help="a video, a photo or a folder of frames")
    add("--out", type=Path, required=True, help="the .cast file to write")
    add("--mot", type=Path, help="also write boxes in MOTChallenge's text format")
    add("--every", type=positive, default=1, metavar="N", help="take every Nth frame")
    add("--fps", type=float, default=STILL_FPS, help="the rate of a folder of frames")
    add("--click", action="append", default=[], help=f"{FORMS}, in fractions of the frame; repeatable")
    add("--only-clicked", action="store_true", help="detect nobody: track only what is clicked")
    tracking_arguments(parser)


def run(args: argparse.Namespace) -> None:
    for path in filter(None, (args.out, args.mot)):
        check_output(path)
    clicks = parse_clicks("\n".join(args.click))
    if args.only_clicked and not clicks:
        raise InputError("--only-clicked tracks only what is clicked, and there is no --click. Add one.")
    clip = open_clip(args.footage, args.fps)
    cast = cast_for(clip, args, TorchHost(args.device), clicks, detect=not args.only_clicked, every=args.every)

    out = unused(args.out)
    save_cast(out, cast)
    print(out)
    if args.mot:
        out = unused(args.mot)
        with atomic(out) as partial:
            partial.write_text(mot_text(cast))
        print(out)


def _settings(args: argparse.Namespace, size: int, clicks: tuple[Click, ...] = (), detect: bool = True) -> Tracking:
    return Tracking(args.track_size or size, args.find, clicks, detect, args.smallest, args.most)


def _check_pose(args: argparse.Namespace, host: Host) -> None:
    if args.pose == NO_POSE:
        return
    try:
        check_estimator(args.pose, host)
    except InputError as error:
        raise InputError(f"{error} Or choose another --pose.") from error
