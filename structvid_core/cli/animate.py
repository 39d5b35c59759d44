"""`structvid animate`: the nodes' main job, from files to a file."""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from torch import Tensor
from tqdm import tqdm

from ..cast.cast import Cast
from ..cast.clicks import FORMS
from ..cast.footage import match_footage
from ..cast.retarget.fit import retarget, say_scale
from ..cast.roles import assign_roles, in_photo, parse_roles
from ..draw.role_sheet import role_sheet
from ..host import Host, TorchHost
from ..media.clip import STILL_FPS, Clip, to_bytes
from ..media.encode import write_video
from ..media.image import write_image
from ..perceive.tracker.track import Tracking
from ..pipeline.camera_choice import camera_for
from ..pipeline.condition import condition, photo_framing
from ..pipeline.passes import Passes, passes_for
from ..pipeline.reference import Reference
from ..pipeline.replacing import Replacer
from ..pipeline.take import retake, shoot
from ..replace.close_up import LARGEST_GROUP, close_ups
from ..replace.paste import pasted_cast
from ..replace.sheet import with_plans
from ..saving import unused
from ..scene.framing import Framing
from ..weights.load import SHIPPED
from ..weights.published import FAMILIES
from .animate_inputs import COMPILING, Inputs, read_inputs
from .flags import positive
from .track import cast_for, tracking_arguments

REHEARSAL_TRACK_SIZE = 256  # a rehearsal is drawn about 100 pixels wide, and cannot show finer masks
PASTED_TRACK_SIZE = 512  # but pasted into the clip, it shows the caps and shoes that such masks miss


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--reference", type=Path, required=True, metavar="PHOTO", help="a photo that shows all the characters")
    add("--driving", type=Path, required=True, metavar="CLIP", help="the clip whose performers they follow")
    add("--out", type=Path, required=True, help="the video to write; an existing one is kept")
    add("--replace", action="store_true", help="put the characters into the clip, and keep the rest of it")
    add("--retake", type=Path, metavar="VIDEO", help="an earlier result of this command, of which to redo --frames")
    add("--frames", default="", metavar="40-60", help="those to redo, or a trial of --replace; they count from 0")
    add("--passes", type=Path, metavar="DIR", help="also write EXR files with depth, normals, mattes and camera")
    add("--preview", type=Path, metavar="PNG", help="also write a picture of who plays whom, before sampling")

    add = parser.add_argument_group("model").add_argument
    add("--model", default="camanimate", help=f"a file, a folder, or one of {', '.join([*FAMILIES, *SHIPPED])}")
    add("--adapter", type=Path, metavar="FILE", help="a file from `structvid train`, to stack on the model")
    add("--vae", type=Path, metavar="DIR", help="the VAE in diffusers' layout, in place of a download")
    add("--clip", type=Path, metavar="DIR", help="the CLIP vision model, likewise")
    add("--vram", type=positive, metavar="GIB", help="the most GPU memory to use; layers that do not fit are streamed")
    add("--fp32", action="store_true", help="compute in full precision, for a GPU on which half overflows")
    add("--compile", choices=COMPILING, default="auto", help="compile the layers; by default where that pays")

    add = parser.add_argument_group("shot").add_argument
    add("--roles", default="", help="1=2,2=1 means that character 1 plays performer 2, and character 2 performer 1")
    add("--fit", action="store_true", help="give each performer their character's height and proportions")
    add_click = partial(add, action="append", default=[], metavar="CLICK")
    add_click("--reference-click", help="correct the photo's cast: '0 1 LEFT TOP RIGHT BOTTOM' boxes character 1")
    add_click("--driving-click", help=f"and the clip's: {FORMS}, in fractions of the frame; repeatable")
    add("--reference-cast", type=Path, metavar="FILE", help="a saved cast, in place of tracking the photo")
    add("--driving-cast", type=Path, metavar="FILE", help="a saved cast, in place of tracking the clip")
    add("--reference-depth", type=Path, metavar="FILE", help="the photo's depth, for a model with a depth branch")
    add("--camera", metavar="FILE|MOVE", help="a camera file, or a move such as orbit:30; the clip's own if not given")
    add("--width", type=positive, default=0, help="the result's; by default the clip's shape at the model's size")
    add("--height", type=positive, default=0)
    add("--every", type=positive, default=0, metavar="N", help="take every Nth frame; by default the model's rate")
    add("--fps", type=float, help=f"the rate of a folder of frames; by default its cast's, or {STILL_FPS:g}")
    add("--stretch", action="store_true", help="stretch the photo to the result's shape instead of cropping or padding")

    add = parser.add_argument_group("sampling (by default the model's own recipe)").add_argument
    add("--binding", choices=["on", "off"], default="on", help="keep each character from borrowing another's looks")
    add("--seed", type=int, help="by default 0, or for a retake one that follows from the earlier result")
    add("--steps", type=positive)
    add("--fast", action="store_true", help="approximate the recipe at about a third of the cost")
    add("--cfg", type=float, help="guidance")
    add("--window", type=positive, help="frames that the model sees at once")
    add("--overlap", type=int, help="frames that windows share")
    add("--loop", action="store_true", help="let windows wrap from the clip's end to its start")
    tracking_arguments(parser)


def run(args: argparse.Namespace) -> None:
    host = TorchHost(args.device, memory=args.vram and args.vram * 2**30, full_precision=args.fp32)
    given = read_inputs(args, host)
    characters, tracked = _casts(args, given, host)
    characters, performers = assign_roles(characters, tracked, args.roles, host.say)
    if args.fit:
        performers = retarget(characters, performers, host.say, host.tick)
    elif not args.replace:
        say_scale(characters, performers, host.say)
    (_replace if args.replace else _animate)(args, given, _Roles(characters, performers, tracked), host)


class _Roles(NamedTuple):
    characters: Cast
    performers: Cast  # under their characters' numbers
    tracked: Cast  # everyone in the clip, under the numbers that --roles takes


def _casts(args: argparse.Namespace, given: Inputs, host: Host) -> tuple[Cast, Cast]:
    """Of the photo, and of those frames of the clip that are used."""
    characters = given.characters
    if characters is None:
        photo = Clip.from_images(given.photo[None])
        characters = cast_for(photo, args, host, given.photo_clicks, click_flag="--reference-click")
    for character in parse_roles(args.roles):  # Refuse an unknown one before the clip is tracked.
        characters.index(character)

    if given.performers is not None:
        return characters, given.performers
    size = Tracking.size
    if given.model.is_rehearsal and not args.passes:
        size = PASTED_TRACK_SIZE if args.replace else REHEARSAL_TRACK_SIZE
    performers = cast_for(
        given.clip, args, host, given.clip_clicks, every=given.step, size=size, click_flag="--driving-click"
    )
    return characters, performers


def _animate(args: argparse.Namespace, given: Inputs, roles: _Roles, host: Host) -> None:
    reference = Reference(given.photo, roles.characters, given.depth)
    layout = replace(given.layout, every=1)
    if args.preview:
        characters = Framing.stretch(roles.characters.size, reference.size).cast(roles.characters)
        size = layout.size(roles.performers.size, given.model)
        framing = photo_framing(characters.only(in_photo(characters, roles.performers)), size, layout.stretch)
        framed = roles._replace(characters=framing.cast(characters))
        _save_preview(args, _role_sheet(framed, framing.picture(given.photo), given.clip))

    setup = condition(given.model, given.encoders, reference, roles.performers, host, layout, given.camera, given.clip)
    if given.earlier:
        result = retake(given.model, setup, host, given.sampling, given.earlier, given.redo)
        passes = Passes(result, host, setup.cast, setup.camera)
        frames = result.frames()
    else:
        take = shoot(given.model, setup, host, given.sampling)
        passes = passes_for(take, host)
        frames = passes.clip.frames() if args.passes else map(to_bytes, take.pictures("rgb", host))
    _save_video(args, frames, setup.clip or given.clip)
    if args.passes:
        print(passes.save(args.passes, args.track_size or Tracking.size))


def _replace(args: argparse.Namespace, given: Inputs, roles: _Roles, host: Host) -> None:
    trial = "" if given.earlier else args.frames
    largest_group = min(LARGEST_GROUP, given.model.spec.slots or LARGEST_GROUP)
    plan = close_ups(given.photo[None], roles.characters, roles.performers, given.clip, host, trial, largest_group)
    if args.preview:
        _save_preview(args, with_plans(_role_sheet(roles, given.photo, given.clip), plan))

    layout = replace(given.layout, every=1 if args.every else 0)
    replacer = Replacer(given.model, given.encoders, layout, given.sampling, host)
    result = replacer.retaken(plan, given.earlier, given.redo) if given.earlier else replacer.replaced(plan)
    _save_video(args, tqdm(result.frames(), total=len(result), leave=False, disable=None), result)
    if args.passes:
        cast = pasted_cast(plan)
        camera = camera_for(None, plan[0].source, cast, host)
        print(Passes(result, host, cast, camera).save(args.passes, args.track_size or Tracking.size))


def _role_sheet(roles: _Roles, photo: Tensor, clip: Clip) -> Tensor:
    pictures = match_footage(roles.performers, clip).clip
    return role_sheet(roles.characters, roles.performers, lambda _: photo, pictures.frame, roles.tracked)


def _save_preview(args: argparse.Namespace, sheet: Tensor) -> None:
    path = unused(args.preview)
    write_image(path, sheet)
    print(path)


def _save_video(args: argparse.Namespace, frames: Iterable[Tensor], like: Clip) -> None:
    """At the rate of `like`, with its sound. The video is saved before the passes, so that it is kept if they fail."""
    path = unused(args.out)
    write_video(path, frames, like.fps, sound=like.sound)
    print(path)
