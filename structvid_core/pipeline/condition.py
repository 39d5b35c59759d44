"""From a photo and two casts to a `Shot`: rate, size and framing are decided here."""

import math
from dataclasses import dataclass

from torch import Tensor

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.keypoints import SEEN
from ..cast.roles import paired, people
from ..diffusion.interface import Spec
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..perceive.faces import face_vectors
from ..scene.framing import Framing
from ..scene.shot import Shot
from ..size import Size
from ..weights.model import Model
from .camera_choice import camera_for
from .encoders import Encoders
from .reference import Reference, encode_reference

SIDES = range(16, 2049)  # of the output, in pixels
REHEARSAL_SIDE = 512  # the long side that a rehearsal is enlarged to, unless a size is given


def _check_sides(width: int, height: int) -> None:
    for name, side in (("width", width), ("height", height)):
        if side and side not in SIDES:
            raise InputError(f"The {name} is {side}. Use {SIDES[0]} to {SIDES[-1]}, or 0 to follow the clip.")


@dataclass(frozen=True)
class Layout:
    """The output's size and rate. Zeros are decided from the clip and the model."""

    width: int = 0
    height: int = 0
    every: int = 0
    stretch: bool = False  # distort the reference to the output's shape, as the original pipelines do

    def __post_init__(self) -> None:
        _check_sides(self.width, self.height)

    def size(self, clip: Size, model: Model) -> Size:
        if self.width or self.height:
            aspect = clip.width / clip.height
            size = Size(self.width or round(self.height * aspect), self.height or round(self.width / aspect))
            _check_sides(*size)
            return size
        return _with_area(clip, model.spec.pixels, model.spec.cell) if not model.is_rehearsal else _enlarged(clip)

    def step(self, fps: float, spec: Spec, host: Host) -> int:
        """How many source frames go to one of the output."""
        if self.every or not spec.fps:
            return self.every or 1
        step = max(1, round(fps / spec.fps))
        if step > 1:
            host.say(
                f"The model was trained near {spec.fps:g} frames a second, so one frame in {step} is used: "
                f"{fps / step:.3g} a second, with the duration kept. Set 'every' to 1 to use all."
            )
        return step


@dataclass(frozen=True, eq=False)
class Setup:
    """A `Shot`, and what it takes to turn its latents back into frames."""

    shot: Shot
    spec: Spec
    encoders: Encoders
    size: Size  # of the output
    generated: Size  # the part of the shot's canvas that becomes the output
    picture: Tensor  # the framed reference, uint8 at the output's size
    cast: Cast  # the driving people, at the output's size
    camera: CameraPath  # with the output's intrinsics

    @property
    def fps(self) -> float:
        return self.cast.fps


def condition(
    model: Model,
    encoders: Encoders,
    reference: Reference,
    driving: Cast,
    host: Host,
    layout: Layout = Layout(),
    camera: CameraPath | None = None,
    clip: Clip | None = None,
) -> Setup:
    """Without a `camera`, a model that follows one gets the camera of the driving `clip`."""
    spec = model.spec
    actors, driving = paired(reference.cast, driving, host.say)
    actors = Framing.stretch(actors.size, reference.size).cast(actors)
    _check_cast(driving, model, host)
    driving = driving.every(layout.step(driving.fps, spec, host))
    size = layout.size(driving.size, model)
    # A rehearsal model knows one scale, so its result is enlarged to the size that was asked for.
    generated = _with_area(size, spec.pixels, spec.cell) if model.is_rehearsal else size

    on_clip = Framing.around(driving, size)
    on_photo = Framing.stretch(actors.size, size) if layout.stretch else Framing.around(actors.only(driving.ids), size)
    host.say(
        f"{len(driving)} frames of {size}." + (f" The rehearsal is drawn at {generated}." if model.is_rehearsal else "")
    )
    on_photo.report("photo", host.say)
    on_clip.report("clip", host.say)
    to_clip, to_photo = (framing.resized(generated).padded_to(spec.cell) for framing in (on_clip, on_photo))

    path = _camera(model, camera, clip, driving, host)
    latents, embedding = encode_reference(reference, to_photo, model, encoders, host)
    faces = face_vectors(reference.photo, actors, host, driving.ids) if spec.faces else None
    shot = Shot(latents, embedding, to_photo.cast(actors), to_clip.cast(driving), to_clip.camera(path), faces)
    cast = shot.driving if to_clip == on_clip else on_clip.cast(driving)
    picture = on_photo.image(reference.photo)
    return Setup(shot, spec, encoders, size, generated, picture, cast, on_clip.camera(path))


def _check_cast(driving: Cast, model: Model, host: Host) -> None:
    posed = (driving.keypoints[..., 2] > SEEN).any(-1).any(0).tolist()
    if not any(posed):
        raise InputError(
            "The driving cast has no poses. Pass it through Add Poses, or track it with a --pose estimator."
        )
    if unposed := [person for person, has in zip(driving.ids, posed, strict=True) if not has]:
        host.say(f"No pose was found for {people(unposed)}, so only the mask can guide them.")
    if 0 < model.spec.slots < len(driving.ids):
        raise InputError(
            f"{len(driving.ids)} people have roles, but {model.name} tells at most {model.spec.slots} apart. "
            "Give roles to fewer of them."
        )


def _camera(model: Model, camera: CameraPath | None, clip: Clip | None, driving: Cast, host: Host) -> CameraPath:
    if model.spec.camera:
        return camera_for(camera, clip, driving, host)
    if camera is not None:
        host.say(f"{model.name} cannot follow a camera path, so the camera has no effect. Choose a model that can.")
    return CameraPath.static(len(driving), driving.size)


def _with_area(shape: Size, pixels: int, step: int) -> Size:
    scale = math.sqrt(pixels / (shape.width * shape.height))
    return Size(*(step * max(2, round(side * scale / step)) for side in shape))


def _enlarged(shape: Size) -> Size:
    return Size(*(2 * max(1, round(side * REHEARSAL_SIDE / max(shape) / 2)) for side in shape))
