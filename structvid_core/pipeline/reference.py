"""From a reference photo and a cast to a `Shot`. The conditioner and the trainer both come through `build_shot`."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..backbones.together import TIME_IDS
from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..perceive.depth import estimate_depth
from ..perceive.normals import normals_from_depth
from ..scene.framing import Framing
from ..scene.maps import depth_picture, normal_picture
from ..scene.shot import Shot
from ..size import Size, same_shape
from ..weights.model import Model
from .encoders import Encoders

SVD_NOISE = TIME_IDS[2] / 2  # SVD is told that its reference has this much noise, on pixels in -1..1


@dataclass(frozen=True, eq=False)
class Reference:
    """The photo, and what is known of it."""

    photo: Tensor  # [H, W, 3] uint8
    cast: Cast
    depth: Tensor | None = None  # [H, W], as in scene/maps.py
    normals: Tensor | None = None  # [H, W, 3]

    def __post_init__(self) -> None:
        self._check_shape("cast", self.cast.size)
        if self.depth is not None:
            self._check_shape("depth", _size_of(self.depth))
        if self.normals is not None:
            self._check_shape("normal map", _size_of(self.normals))

    @property
    def size(self) -> Size:
        return _size_of(self.photo)

    def _check_shape(self, name: str, size: Size) -> None:
        if not same_shape(size, self.size):
            raise InputError(f"The photo is {self.size}, but its {name} is {size}. Make it from this photo.")


def _size_of(pixels: Tensor) -> Size:
    height, width = pixels.shape[:2]
    return Size(width, height)


def estimates_depth(model: Model, has_depth: bool = False, has_normals: bool = False) -> bool:
    """Whether the photo's depth has to be estimated. A rehearsal needs no download, and learned to do without."""
    reads = model.spec.modalities
    needed = "depth" in reads or ("normal" in reads and not has_normals)
    return needed and not has_depth and not model.is_rehearsal


def with_maps(reference: Reference, model: Model, host: Host) -> Reference:
    """The reference with estimates of the maps that the model reads and the artist has not given."""
    depth = reference.depth
    normals = reference.normals
    if model.spec.modalities == ("rgb",) and (depth is not None or normals is not None):
        host.say(f"{model.name} reads no depth or normals, so those of the photo are not used.")
    if estimates_depth(model, depth is not None, normals is not None):
        host.say("The photo's depth was estimated.")
        depth = estimate_depth(Clip.from_images(reference.photo[None]), host)[0]
    if "normal" in model.spec.modalities and normals is None and depth is not None:
        normals = normals_from_depth(depth, CameraPath.static(1, reference.size).intrinsics[0])
    return replace(reference, depth=depth, normals=normals)


def build_shot(
    model: Model,
    encoders: Encoders,
    reference: Reference,
    framing: Framing,
    driving: Cast,
    camera: CameraPath,
    faces: Tensor | None = None,
) -> Shot:
    """`framing` lays the reference on the canvas that `driving` and `camera` are on already."""
    spec = model.spec
    characters = framing.cast(reference.cast)
    pictures = _pictures(reference, framing, characters, model)
    encoded = {name: encoders.encode(picture[None])[0] for name, picture in pictures.items()}
    unknown = torch.zeros_like(encoded["rgb"])
    latents = torch.stack([encoded.get(name, unknown) for name in spec.modalities]) * spec.reference_scale
    embedding = encoders.embed(framing.shown(reference.photo))
    _check_encoded(model, framing.target, encoded["rgb"], embedding)
    return Shot(latents, embedding, characters, driving, camera, faces)


def depth_scale(depth: Tensor) -> Tensor:
    """The distance that is drawn mid grey all through a shot, from its reference's framed depth `[H,W]`."""
    return depth.median()


def _pictures(reference: Reference, framing: Framing, characters: Cast, model: Model) -> dict[str, Tensor]:
    """Float `[H,W,3]` in 0..1, for each modality that the model reads and the reference has."""
    spec = model.spec
    photo = framing.picture(reference.photo) / 255
    if spec.base == "svd" and not model.is_rehearsal:
        # Always the same noise, so that a shot does not depend on the sampler's seed.
        photo += SVD_NOISE * torch.randn(photo.shape, generator=torch.Generator().manual_seed(0))
    pictures = {"rgb": photo}
    if "depth" in spec.modalities and reference.depth is not None:
        depth = framing.picture(reference.depth[..., None])[..., 0]
        pictures["depth"] = depth_picture(depth, depth_scale(depth))
    if "normal" in spec.modalities and reference.normals is not None:
        normals = framing.picture(reference.normals)
        if not model.is_rehearsal:  # Footage has normals only inside people, and the stage has them everywhere.
            normals = normals * characters.unpacked(0).any(0)[..., None]
        pictures["normal"] = normal_picture(normals)
    return pictures


def check_encoders(model: Model, encoders: Encoders) -> None:
    """Refuse a VAE or an image encoder that belongs to another model, by what they make of a small picture."""
    side = 8 * model.spec.cell
    photo = torch.zeros(side, side, 3, dtype=torch.uint8)
    _check_encoded(model, Size(side, side), encoders.encode(photo[None] / 255)[0], encoders.embed(photo))


def _check_encoded(model: Model, size: Size, latent: Tensor, embedding: Tensor) -> None:
    config = model.backbone.config
    cell = model.spec.cell
    if latent.shape != (config.channels, size.height // cell, size.width // cell):
        raise InputError(f"This VAE's latents do not fit {model.name}. Load the VAE that the model's page names.")
    if len(embedding) != config.embedding:
        raise InputError(
            f"This CLIP vision model gives {len(embedding)} numbers, but {model.name} reads {config.embedding}. "
            "Load the one that the model's page names."
        )
