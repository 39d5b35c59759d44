"""`structvid evaluate`."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import torch

from ..cast.cast import Cast
from ..errors import InputError, NobodyFoundError
from ..host import Host, TorchHost
from ..media.encode import write_video
from ..media.image import write_image
from ..media.video import open_clip
from ..metrics.identity import following_looks
from ..metrics.pairs import PAPER, Protocol, Side, open_pair, paired, videos_in
from ..metrics.scorecard import NAMES, OF_BOTH_CASTS, OF_PEOPLE, POSE, Scorecard
from ..perceive.pose.estimate import add_poses
from ..saving import atomic, check_output, unused
from .flags import positive
from .track import cast_for, tracking_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--truth", type=Path, required=True, help="a video, or a folder of videos")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--generated", type=Path, help="a video, or a folder of videos with the truth's names")
    task.add_argument("--prepare", type=Path, metavar="DIR", help="only write each truth's driving clip and reference")
    parser.add_argument("--json", type=Path, help="the file to write the scores to")
    parser.add_argument("--metrics", type=_names, default=NAMES, help=f"all by default: {', '.join(NAMES)}")
    frames = parser.add_mutually_exclusive_group()
    frames.add_argument("--protocol", choices=["paper"], help="48 frames at stride 3, the middle one as reference")
    frames.add_argument("--every", type=positive, default=1, metavar="N", help="score every Nth frame of the truth")
    parser.add_argument("--resize", action="store_true", help="scale and crop the truth to the generated size")
    tracking_arguments(parser)


def _names(text: str) -> list[str]:
    names = text.lower().replace(",", " ").split()
    if not names or not set(names) <= set(NAMES):
        raise argparse.ArgumentTypeError(f"got {text!r}; choose among {', '.join(NAMES)}")
    return names


def run(args: argparse.Namespace) -> None:
    protocol = replace(PAPER if args.protocol else Protocol(args.every), resize=args.resize)
    if args.prepare:
        return _prepare(args.truth, unused(args.prepare), protocol)
    pairs = paired(args.generated, args.truth)
    for files in pairs.values():  # A mismatch in the last pair should not cost the hours before it.
        for side in open_pair(*files, protocol):
            side.check_stored_cast()
    if args.json:
        check_output(args.json)
    card = Scorecard(args.metrics, TorchHost(args.device))
    for name, files in pairs.items():
        generated, truth = open_pair(*files, protocol)
        true = _cast(truth, args, card, OF_PEOPLE)
        card.add(name, generated.clip, truth.clip, _cast(generated, args, card, OF_BOTH_CASTS), true)
    result = card.result()
    for name in card.names:
        print(f"{name:13}", result["unavailable"].get(name) or f"{result[name]:.4f}")
    if args.json:
        with atomic(out := unused(args.json)) as partial:
            partial.write_text(json.dumps(result, indent=2, allow_nan=False) + "\n")
        print(out)


def _cast(side: Side, args: argparse.Namespace, card: Scorecard, needed_by: tuple[str, ...]) -> Cast | None:
    if not card.wants(*needed_by):
        return None
    if (cast := side.stored_cast()) is not None:
        card.host.say(f"{side.path}: using the cast that is saved beside it.")
    else:
        with card.attempt(*needed_by):
            cast = _tracked(side, args, card.host)
    if cast is not None and cast.ids and card.wants(*POSE) and not cast.keypoints.any():
        with card.attempt(*POSE):
            if args.pose == "none":
                raise InputError("Poses are switched off by --pose none.")
            cast = add_poses(side.clip, cast, card.host, args.pose)
    return cast


def _tracked(side: Side, args: argparse.Namespace, host: Host) -> Cast:
    clip = side.clip
    try:
        cast = cast_for(clip, argparse.Namespace(**vars(args) | {"pose": "none"}), host)
    except NobodyFoundError:
        # A model that draws nobody has a score of nothing, not no score.
        host.say(f"{side.path}: nobody was found, so it is scored as empty.")
        return Cast.from_masks(torch.zeros(len(clip), 0, *clip.size[::-1], dtype=torch.bool), clip.fps)
    return following_looks(clip, cast, host)


def _prepare(truth: Path, out: Path, protocol: Protocol) -> None:
    with atomic(out) as folder:
        for name, path in videos_in(truth).items():
            whole = open_clip(path)
            place = folder / (name or path.stem)
            clip = whole.at(protocol.rows(path, len(whole)), whole.fps / protocol.every)
            write_image(place / "reference.png", clip.frame(len(clip) // 2))
            write_video(place / "driving.mp4", clip.frames(), clip.fps)
    print(out)
