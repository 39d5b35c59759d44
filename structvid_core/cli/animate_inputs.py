"""All that `structvid animate` reads, checked before any long work: the quickest first, and the downloads last."""

import argparse
import zlib
from dataclasses import dataclass

from torch import Tensor

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.clicks import Click, parse_clicks
from ..cast.files import load_cast
from ..cast.footage import match_footage, thinned_to
from ..cast.frame_lists import parse_frames
from ..cast.roles import parse_roles
from ..diffusion.interface import UNBOUND, Binding
from ..diffusion.sample import Sampling
from ..errors import InputError
from ..host import Host
from ..media.clip import STILL_FPS, Clip
from ..media.encode import video_format
from ..media.image import read_image
from ..media.video import open_clip
from ..perceive.depth import DEPTH_ANYTHING
from ..pipeline.camera_choice import chosen_camera
from ..pipeline.condition import Layout, check_conditioning
from ..pipeline.encoders import Encoders, encoders_for
from ..pipeline.reference import check_encoders
from ..pipeline.take import check_earlier
from ..replace.close_up import parse_trial
from ..replace.plate import Plate
from ..saving import check_output, unused
from ..scene.depth_file import read_depth
from ..weights.adapter import stack_adapter
from ..weights.load import load_model
from ..weights.model import Model
from .track import NO_POSE, check_tracking

COMPILING = {"auto": None, "on": True, "off": False}


@dataclass(frozen=True, eq=False)
class Inputs:
    photo: Tensor
    photo_clicks: tuple[Click, ...]
    depth: Tensor | None  # of the photo
    characters: Cast | None  # None where they are still to be tracked
    clip: Clip
    clip_clicks: tuple[Click, ...]
    performers: Cast | None  # on the frames that are used
    step: int  # how many frames of the clip to take for each that is tracked
    camera: CameraPath | None
    earlier: Clip | None  # the result to retake
    redo: set[int]  # and which of its frames
    layout: Layout
    sampling: Sampling
    model: Model
    encoders: Encoders


def read_inputs(args: argparse.Namespace, host: Host) -> Inputs:
    _check_flags(args)
    _check_outputs(args)
    layout = Layout(args.width, args.height, args.every, args.stretch)
    roles = parse_roles(args.roles)
    photo_clicks = parse_clicks("\n".join(args.reference_click))
    clip_clicks = parse_clicks("\n".join(args.driving_click))

    photo = read_image(args.reference)
    depth = read_depth(args.reference_depth) if args.reference_depth else None
    characters = _saved_characters(args, photo)
    clip = open_clip(args.driving, args.fps or STILL_FPS)
    performers, clip = _saved_performers(args, clip, host)
    camera = chosen_camera(args.camera, host) if args.camera else None
    earlier, redo = _retake(args, clip)
    sampling = _sampling(args, earlier, redo)

    model = load_model(args.model, host.dtype)
    if args.adapter:
        model = stack_adapter(model, args.adapter)
    host.say(model.describe())
    sampling.check(len(clip), model.spec)
    # Each close-up is a shot of its own, with fewer people.
    together = 0 if args.replace else len(roles)
    check_conditioning(model, layout, clip.size, host, roles=together, has_depth=depth is not None)
    # To replace performers, they are taken out of every frame, also of those that the model skips.
    step = args.every or 1 if args.replace else layout.step((performers or clip).fps, model.spec, host)
    if performers and not args.every:
        performers = performers.every(step)
    if earlier and args.replace:
        check_earlier(earlier, clip.size.rounded_up(2), len(Plate.of(performers, clip).span if performers else clip))
    elif earlier:
        check_earlier(earlier, layout.size((performers or clip).size, model), len(performers or clip.every(step)))

    if characters is None:
        check_tracking(args, host, is_still=True)
    if performers is None:
        check_tracking(args, host)
    if args.passes and (args.replace or args.retake or "depth" not in model.spec.modalities):
        host.find(DEPTH_ANYTHING)
    encoders = encoders_for(model, host, args.vae, args.clip)
    check_encoders(model, encoders)

    return Inputs(
        photo=photo,
        photo_clicks=photo_clicks,
        depth=depth,
        characters=characters,
        clip=clip,
        clip_clicks=clip_clicks,
        performers=performers,
        step=step,
        camera=camera,
        earlier=earlier,
        redo=redo,
        layout=layout,
        sampling=sampling.fast(model.spec) if args.fast else sampling,
        model=model,
        encoders=encoders,
    )


def _check_flags(args: argparse.Namespace) -> None:
    if args.pose == NO_POSE and not args.driving_cast:
        raise InputError("The model follows poses, so --pose none needs a --driving-cast that has them.")
    if (args.reference_click and args.reference_cast) or (args.driving_click and args.driving_cast):
        raise InputError("Clicks correct the tracker, so they cannot go with a saved cast of the same footage.")
    if args.frames and not (args.retake or args.replace):
        raise InputError("--frames names what --retake redoes, or a trial of --replace. Add one of those.")
    if args.replace and args.camera:
        raise InputError("--replace keeps the clip's own camera, so it cannot go with --camera.")
    if args.replace and args.reference_depth:
        raise InputError("--replace stands the characters in the clip's scene, so the photo's depth is of no use.")


def _check_outputs(args: argparse.Namespace) -> None:
    check_output(args.out)
    video_format(args.out)
    if args.preview:
        check_output(args.preview)
        if args.preview.suffix.lower() != ".png":
            raise InputError(f"--preview is {args.preview.name}, but its name must end in .png.")
    if args.passes:
        check_output(unused(args.passes), folder=True)


def _saved_characters(args: argparse.Namespace, photo: Tensor) -> Cast | None:
    if not args.reference_cast:
        return None
    cast = load_cast(args.reference_cast)
    if cast.origin.prints is not None:  # An older cast does not know its photo, and serves it at any size.
        match_footage(cast, Clip.from_images(photo[None]), has_rate=False)
    return cast


def _saved_performers(args: argparse.Namespace, clip: Clip, host: Host) -> tuple[Cast | None, Clip]:
    """The cast, thinned by --every, and its clip. A folder of frames with no --fps takes the cast's rate."""
    if not args.driving_cast:
        return None, clip
    has_rate = bool(args.fps) or not args.driving.is_dir()
    cast = match_footage(load_cast(args.driving_cast), clip, host.say, has_rate=has_rate).cast
    if not has_rate:
        clip = open_clip(args.driving, cast.fps if len(clip) == len(cast) else cast.origin.fps)
    return thinned_to(cast, args.every) if args.every else cast, clip


def _sampling(args: argparse.Namespace, earlier: Clip | None, redo: set[int]) -> Sampling:
    seed = args.seed or 0
    if args.seed is None and earlier:  # The same noise would bring the same fault, also in a retake of a retake.
        seed = zlib.crc32(earlier.frame(min(redo)).numpy().tobytes())
    binding = Binding() if args.binding == "on" else UNBOUND
    compiled = COMPILING[args.compile]
    return Sampling(seed, args.steps, args.cfg, args.window, args.overlap, args.loop, binding, compiled=compiled)


def _retake(args: argparse.Namespace, clip: Clip) -> tuple[Clip | None, set[int]]:
    if not args.retake:
        parse_trial(args.frames, len(clip))
        return None, set()
    earlier = open_clip(args.retake)
    redo = set(parse_frames(args.frames, len(earlier)))
    if not redo:
        raise InputError("--retake needs the frames to redo, as in --frames 40-60.")
    return earlier, redo
