"""From a photo and two casts to a shot: roles, rate, size, framing and camera are decided here."""

import math
from dataclasses import dataclass, replace

from torch import Tensor

from ..backbones.structural import Structural
from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.footage import match_footage
from ..cast.keypoints import SEEN
from ..cast.roles import in_photo, paired, people
from ..diffusion.interface import Spec
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..perceive.depth import DEPTH_ANYTHING
from ..perceive.faces import face_vectors
from ..scene.framing import Framing
from ..scene.shot import Shot
from ..size import Size
from ..weights.model import Model
from .camera_choice import camera_for
from .encoders import Encoders
from .reference import Reference, build_shot, estimates_depth, with_maps
from .viewpoint import from_photo

SIDES = range(16, 2049)  # of the result, in pixels
REHEARSAL_SIDE = 512  # the long side that a rehearsal is enlarged to, unless a size is given


@dataclass(frozen=True)
class Layout:
    """The result's size and rate. Zeros are decided from the clip and the model."""

    width: int = 0
    height: int = 0
    every: int = 0
    stretch: bool = False  # distort the photo to the result's shape, as the original pipelines do

    def __post_init__(self) -> None:
        for name, side in (("width", self.width), ("height", self.height)):
            if side and side not in SIDES:
                raise InputError(f"The {name} is {side}. Use {SIDES[0]} to {SIDES[-1]}, or 0 to follow the clip.")

    def size(self, clip: Size, model: Model) -> Size:
        """Both sides are even, as video files need."""
        if not self.width and not self.height:
            return _enlarged(clip) if model.is_rehearsal else _with_area(clip, model.spec.pixels, model.spec.cell)
        width = self.width or _even(self.height * clip.width / clip.height)
        height = self.height or _even(self.width * clip.height / clip.width)
        return Size(width, height).rounded_up(2)

    def check(self, clip: Size, model: Model) -> None:
        """A side that follows the clip's shape has the same limits as one that is given."""
        size = self.size(clip, model)
        if (self.width or self.height) and not all(side in SIDES for side in size):
            raise InputError(
                f"In the shape of the clip ({clip}) the result would be {size}, but its sides must be from "
                f"{SIDES[0]} to {SIDES[-1]}. Change the side that you gave, or give both."
            )

    def step(self, fps: float, spec: Spec, host: Host) -> int:
        """How many frames of the clip go to one of the result."""
        return self.every or _step_toward(spec.fps, fps, "The model", host)


def tracking_step(fps: float, model: Model, host: Host) -> int:
    """How many frames of the clip go to one that is tracked for this model.

    A rehearsal of CamAnimate gets the frames that CamAnimate will, so that corrections made on it hold for the render.
    """
    if model.is_rehearsal and isinstance(model.backbone, Structural):
        return _step_toward(Spec().fps, fps, "CamAnimate, which this model rehearses,", host)
    return _step_toward(model.spec.fps, fps, "The model", host)


def _step_toward(trained_fps: float | None, fps: float, whose: str, host: Host) -> int:
    step = max(1, round(fps / trained_fps)) if trained_fps else 1
    if step > 1:
        host.say(
            f"{whose} was trained near {trained_fps:g} frames a second, so one frame in {step} is used: "
            f"{fps / step:.3g} a second, with the duration kept. Set 'every' to 1 to use all."
        )
    return step


@dataclass(frozen=True, eq=False)
class ShotSetup:
    """What the SHOT socket carries: a `Shot`, and what it takes to turn its latents back into frames."""

    shot: Shot
    spec: Spec
    encoders: Encoders
    size: Size  # of the result
    generated: Size  # the part of the shot's canvas that becomes the result
    picture: Tensor  # the photo, framed and padded as the model sees it: uint8 at the result's size
    cast: Cast  # the performers and props, at the result's size
    camera: CameraPath  # with the result's intrinsics
    clip: Clip | None = None  # the clip's picture for each frame of the result, and its sound from the first on

    @property
    def fps(self) -> float:
        return self.cast.fps


def check_conditioning(
    model: Model, layout: Layout, clip: Size, host: Host, *, roles: int = 0, has_depth: bool = False
) -> None:
    """Refuse what `condition` would, as far as that is known before anybody is tracked."""
    layout.check(clip, model)
    if 0 < model.spec.slots < roles:
        raise InputError(
            f"{roles} characters have roles, but {model.name} tells at most {model.spec.slots} apart. "
            "Give roles to fewer of them."
        )
    if estimates_depth(model, has_depth):
        host.find(DEPTH_ANYTHING)


def condition(
    model: Model,
    encoders: Encoders,
    reference: Reference,
    driving: Cast,
    host: Host,
    layout: Layout = Layout(),
    camera: CameraPath | None = None,
    clip: Clip | None = None,
) -> ShotSetup:
    """`clip` is the footage of `driving`. Without a `camera`, a model that follows one gets the clip's own."""
    spec = model.spec
    photo_cast, tracked = paired(reference.cast, driving, host.say)
    _check_poses(tracked, host)
    # `with_maps` estimates the depth before any long work, and says so if it cannot.
    check_conditioning(model, layout, tracked.size, host, roles=len(tracked.people), has_depth=True)
    pictures = unthinned = None
    if clip is not None:
        footage = match_footage(tracked, clip, host.say)
        tracked = footage.cast
        pictures = footage.clip
        unthinned = clip.at(range(footage.rows[0], footage.rows[-1] + 1))
    step = layout.step(tracked.fps, spec, host)
    cast = tracked.every(step)
    frames = None if pictures is None else pictures.every(step)

    photo_cast = Framing.stretch(photo_cast.size, reference.size).cast(photo_cast)
    # Props get no slot and no skeleton. To the model they are scenery, which anybody may hold.
    characters = photo_cast.only(photo_cast.people)
    reference = with_maps(replace(reference, cast=characters), model, host)

    size = layout.size(cast.size, model)
    # A rehearsal model knows one scale, so its result is enlarged to the size that was asked for.
    generated = _with_area(size, spec.pixels, spec.cell) if model.is_rehearsal else size
    _say_size(len(cast), size, generated, host)
    photo_on_result = photo_framing(photo_cast.only(in_photo(photo_cast, cast)), size, layout.stretch)
    clip_on_result = Framing.around(cast, size)
    photo_on_result.report("photo", host.say)
    clip_on_result.report("clip", host.say)
    photo_on_canvas = photo_on_result.resized(generated).padded_to(spec.cell)
    clip_on_canvas = clip_on_result.resized(generated).padded_to(spec.cell)

    path = _camera(model, camera, frames, cast, host)
    if camera is None or camera.clock != "clip":  # A move has no frames of its own, and starts from the photo.
        path = from_photo(path, reference.photo, tracked, unthinned, host)
    faces = face_vectors(reference.photo, characters, host, cast.people) if spec.faces else None

    on_result = clip_on_result.cast(cast)
    on_canvas = on_result if clip_on_canvas == clip_on_result else clip_on_canvas.cast(cast)
    performers = on_canvas.only(cast.people) if cast.props else on_canvas
    shot = build_shot(model, encoders, reference, photo_on_canvas, performers, clip_on_canvas.camera(path), faces)
    picture = photo_on_result.picture(reference.photo)
    return ShotSetup(shot, spec, encoders, size, generated, picture, on_result, clip_on_result.camera(path), frames)


def photo_framing(characters: Cast, size: Size, stretch: bool) -> Framing:
    """How the photo meets a result of `size`, given the `characters` who have roles."""
    return Framing.stretch(characters.size, size) if stretch else Framing.around(characters, size)


def _check_poses(cast: Cast, host: Host) -> None:
    posed = (cast.keypoints[..., 2] > SEEN).any(-1).any(0)
    unposed = [person for person in cast.people if not posed[cast.index(person)]]
    # A close-up of someone in whom no pose was found must not stop the others'.
    if len(unposed) == len(cast.people) and not (cast.everyone().keypoints[..., 2] > SEEN).any():
        raise InputError(
            "The clip's cast has no poses. Pass it through Add Poses, or track it with a --pose estimator."
        )
    if unposed:
        host.say(f"No pose was found for {people(unposed)}, so only the mask can guide them.")


def _say_size(frames: int, size: Size, generated: Size, host: Host) -> None:
    length = "1 frame" if frames == 1 else f"{frames} frames"
    enlarged = "" if generated == size else f" The rehearsal is drawn at {generated}."
    host.say(f"{length} of {size}.{enlarged}")


def _camera(model: Model, camera: CameraPath | None, clip: Clip | None, cast: Cast, host: Host) -> CameraPath:
    if model.spec.camera:
        return camera_for(camera, clip, cast, host)
    if camera is not None:
        host.say(f"{model.name} cannot follow a camera path, so the camera has no effect. Choose a model that can.")
    return CameraPath.static(len(cast), cast.size)


def _even(side: float) -> int:
    return 2 * max(1, round(side / 2))


def _with_area(shape: Size, pixels: int, step: int) -> Size:
    scale = math.sqrt(pixels / (shape.width * shape.height))
    return Size(*(step * max(2, round(side * scale / step)) for side in shape))


def _enlarged(shape: Size) -> Size:
    return Size(*(_even(side * REHEARSAL_SIDE / max(shape)) for side in shape))
