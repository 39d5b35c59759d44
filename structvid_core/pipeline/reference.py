"""The reference photo as a model reads it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..backbones.together import TIME_IDS
from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..perceive.depth import estimate_depth, normals_from_depth
from ..scene.framing import Framing
from ..scene.maps import depth_picture, normal_picture
from ..size import Size, same_shape
from ..weights.model import Model
from .encoders import Encoders


@dataclass(frozen=True, eq=False)
class Reference:
    photo: Tensor  # [H, W, 3] uint8
    cast: Cast
    depth: Tensor | None = None  # [H, W], as in scene/maps.py
    normals: Tensor | None = None  # [H, W, 3]

    def __post_init__(self) -> None:
        others = {"cast": self.cast.size}
        others |= {
            name: Size(*m.shape[1::-1]) for name in ("depth", "normals") if (m := getattr(self, name)) is not None
        }
        for name, size in others.items():
            if not same_shape(size, self.size):
                raise InputError(
                    f"The reference photo is {self.size}, but its {name} is {size}. Make it from this photo."
                )

    @property
    def size(self) -> Size:
        return Size(*self.photo.shape[1::-1])


def encode_reference(
    reference: Reference, framing: Framing, model: Model, encoders: Encoders, host: Host
) -> tuple[Tensor, Tensor]:
    """`Shot.latents` and `Shot.embedding`."""
    pictures = {"rgb": framing.image(reference.photo) / 255}
    if model.spec.base == "svd" and not model.is_rehearsal:
        # Always the same noise, so that a shot does not depend on the sampler's seed.
        noise = torch.randn(pictures["rgb"].shape, generator=torch.Generator().manual_seed(0))
        pictures["rgb"] += noise * TIME_IDS[2] / 2  # The amount is given for pixels in -1..1.
    pictures |= _maps(reference, framing, model, host)
    known = {name: encoders.encode(picture[None])[0] * model.spec.reference_scale for name, picture in pictures.items()}
    latents = torch.stack([known.get(name, torch.zeros_like(known["rgb"])) for name in model.spec.modalities])
    embedding = encoders.embed(framing.shown(reference.photo))

    config, cells = (
        model.backbone.config,
        (framing.target.height // model.spec.cell, framing.target.width // model.spec.cell),
    )
    if latents.shape[1:] != (config.channels, *cells):
        raise InputError(f"This VAE's latents do not fit {model.name}. Load the VAE that the model's page names.")
    if len(embedding) != config.embedding:
        raise InputError(
            f"This CLIP vision model gives {len(embedding)} numbers, but {model.name} reads {config.embedding}. "
            "Load the one that the model's page names."
        )
    return latents, embedding


def _maps(reference: Reference, framing: Framing, model: Model, host: Host) -> dict[str, Tensor]:
    """The framed pictures of the depth and normals that the model reads."""
    wanted, depth, normals = model.spec.modalities[1:], reference.depth, reference.normals
    if not wanted and (depth is not None or normals is not None):
        host.say(f"{model.name} reads no depth or normals, so those of the reference are not used.")
    # A rehearsal must need no download, and was trained to do without.
    if depth is None and not model.is_rehearsal and ("depth" in wanted or (wanted and normals is None)):
        host.say("The reference's depth was estimated from the photo.")
        depth = estimate_depth(Clip.from_images(reference.photo[None]), host)[0]
    pictures = {}
    if "depth" in wanted and depth is not None:
        framed = framing.image(depth[..., None])[..., 0]
        pictures["depth"] = depth_picture(framed, framed.median())
    if "normal" in wanted:
        if normals is None and depth is not None:
            normals = normals_from_depth(depth, CameraPath.static(1, reference.size).intrinsics[0])
        if normals is not None:
            pictures["normal"] = normal_picture(framing.image(normals))
    return pictures
