"""`structvid animate`: the nodes' main job, from files to a file."""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from torch import Tensor

from ..cast.cast import Cast
from ..cast.files import load_cast
from ..cast.footage import footage_of
from ..cast.retarget.fit import retarget, say_scale
from ..cast.roles import assign_roles, parse_roles
from ..diffusion.interface import UNBOUND, Binding
from ..diffusion.sample import Sampling
from ..draw.role_sheet import role_sheet
from ..errors import InputError
from ..export.passes import save_passes
from ..host import Host, TorchHost
from ..media.clip import Clip, to_bytes
from ..media.encode import video_format, write_video
from ..media.image import read_image, write_image
from ..media.video import open_clip
from ..pipeline.camera_choice import chosen_camera
from ..pipeline.condition import Layout, condition
from ..pipeline.encoders import encoders_for
from ..pipeline.passes import passes_for
from ..pipeline.reference import Reference
from ..pipeline.take import Take, shoot
from ..saving import unused
from ..scene.depth_file import read_depth
from ..weights.adapter import stack_adapter
from ..weights.load import FAMILIES, SHIPPED, load_model
from .flags import positive
from .track import cast_for, tracking_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--reference", type=Path, required=True, metavar="IMAGE", help="a photo that shows everyone")
    add("--driving", type=Path, required=True, metavar="VIDEO", help="the clip whose motion they follow")
    add("--out", type=Path, required=True, help="the video to write; an existing one is kept")
    add("--passes", type=Path, metavar="DIR", help="also write EXR files with depth, normals, mattes and camera")
    add("--preview", type=Path, metavar="PNG", help="also write a picture of who plays whom, before sampling")

    add = parser.add_argument_group("model").add_argument
    add("--model", default="camanimate", help=f"a file, a folder, or one of {', '.join([*FAMILIES, *SHIPPED])}")
    add("--adapter", type=Path, metavar="FILE", help="a file from `structvid train`, to stack on the model")
    add("--vae", type=Path, metavar="DIR", help="the VAE in diffusers' layout, in place of a download")
    add("--clip", type=Path, metavar="DIR", help="the CLIP vision model, likewise")
    add("--vram", type=positive, metavar="GIB", help="the most GPU memory to use; layers that do not fit are streamed")

    add = parser.add_argument_group("shot").add_argument
    add("--roles", default="", help="1=2,2=1 means that reference person 1 plays driving person 2, and 2 plays 1")
    add("--fit", action="store_true", help="give each dancer their character's height and proportions")
    add("--reference-cast", type=Path, metavar="FILE", help="a saved cast, in place of tracking the photo")
    add("--driving-cast", type=Path, metavar="FILE", help="a saved cast, in place of tracking the clip")
    add("--reference-depth", type=Path, metavar="FILE", help="the photo's depth, for a model with a depth branch")
    add("--camera", metavar="FILE|MOVE", help="a camera file, or a move such as orbit:30; the clip's own if not given")
    add("--width", type=positive, default=0, help="the output's; by default the clip's shape at the model's size")
    add("--height", type=positive, default=0)
    add("--every", type=positive, default=0, metavar="N", help="take every Nth frame; by default the model's rate")
    add("--stretch", action="store_true", help="stretch the photo to the output's shape instead of cropping or padding")

    add = parser.add_argument_group("sampling (by default the model's own recipe)").add_argument
    add("--binding", choices=["on", "off"], default="on", help="keep each person from borrowing another's looks")
    add("--seed", type=int, default=0)
    add("--steps", type=positive)
    add("--fast", action="store_true", help="approximate the recipe at about a third of the cost")
    add("--cfg", type=float, help="guidance")
    add("--window", type=positive, help="frames that the model sees at once")
    add("--overlap", type=int, help="frames that windows share")
    add("--loop", action="store_true", help="let windows wrap from the clip's end to its start")
    tracking_arguments(parser)


def run(args: argparse.Namespace) -> None:
    host = TorchHost(args.device, memory=args.vram and args.vram * 2**30)
    # All that is quick to refuse comes before the downloads, and they come before the tracker.
    _check_outputs(args)
    layout = Layout(args.width, args.height, args.every, args.stretch)
    binding = Binding() if args.binding == "on" else UNBOUND
    sampling = Sampling(args.seed, args.steps, args.cfg, args.window, args.overlap, args.loop, binding)
    roles = parse_roles(args.roles)
    photo, clip = read_image(args.reference), open_clip(args.driving)
    camera = args.camera and chosen_camera(args.camera, host)
    depth = args.reference_depth and read_depth(args.reference_depth)
    actors, dancers = (path and load_cast(path) for path in (args.reference_cast, args.driving_cast))
    model = load_model(args.model, host.dtype)
    if args.adapter:
        model = stack_adapter(model, args.adapter)
    host.say(model.describe())
    sampling.windows(len(clip), model.spec)
    encoders = encoders_for(model, host, args.vae, args.clip)

    actors = actors or cast_for(Clip.from_images(photo[None]), args, host)
    actors.only(list(roles))
    if not dancers:  # Frames that the model would skip need no tracking.
        dancers = cast_for(clip.every(layout.step(clip.fps, model.spec, host)), args, host)
        layout = replace(layout, every=1)
    actors, dancers = _cast(args, actors, dancers, photo, clip, host)

    setup = condition(model, encoders, Reference(photo, actors, depth), dancers, host, layout, camera, clip)
    _save(args, shoot(model, setup, host, sampling.fast(model.spec) if args.fast else sampling), host)


def _check_outputs(args: argparse.Namespace) -> None:
    video_format(args.out)
    if args.preview and args.preview.suffix.lower() != ".png":
        raise InputError(f"--preview is {args.preview.name}, but its name must end in .png.")
    for path in filter(None, (args.out, args.preview, args.passes)):
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()


def _cast(
    args: argparse.Namespace, actors: Cast, dancers: Cast, photo: Tensor, clip: Clip, host: Host
) -> tuple[Cast, Cast]:
    actors, dancers = assign_roles(actors, dancers, args.roles, host.say)
    if args.fit:
        dancers = retarget(actors, dancers, host.say, host.tick)
    else:
        say_scale(actors, dancers, host.say)
    if args.preview:
        sheet = role_sheet(actors, dancers, lambda _: photo, footage_of(dancers, clip).frame)
        write_image(path := unused(args.preview), sheet)
        print(path)
    return actors, dancers


def _save(args: argparse.Namespace, take: Take, host: Host) -> None:
    """The video comes first, so that it is kept even if the passes fail."""
    setup, passes = take.setup, passes_for(take, host)
    frames = passes.clip.frames() if args.passes else map(to_bytes, take.pictures("rgb", host))
    write_video(out := unused(args.out), frames, setup.fps, sound_from=args.driving)
    print(out)
    if args.passes:
        print(
            save_passes(
                args.passes,
                passes.clip.frames(),
                len(passes),
                setup.fps,
                host,
                depth=passes.depth,
                normals=passes.normals,
                cast=setup.cast,
                camera=setup.camera,
            )
        )
