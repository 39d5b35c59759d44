"""`Take`: one run of the sampler on a `ShotSetup`, from noise or from earlier frames."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from einops import rearrange, repeat
from torch import Tensor
from torch.nn import functional

from ..diffusion.interface import Modality, Spec
from ..diffusion.sample import Sampling, Start, sample
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip, to_bytes
from ..size import Size
from ..weights.model import Model
from .condition import ShotSetup

# Roughly the red, green and blue that each channel of Stable Diffusion's latent adds.
LATENT_COLOURS = [[0.35, 0.23, 0.32], [0.33, 0.5, 0.24], [-0.28, 0.18, 0.27], [-0.21, -0.26, -0.72]]


@dataclass(frozen=True, eq=False)
class Take:
    setup: ShotSetup
    latents: Tensor  # [M, F, C, h, w], as the sampler left them

    def codes(self, modality: Modality) -> Tensor:
        """`[F,C,h,w]` as the VAE takes them, which is also what a stock LATENT holds."""
        spec = self.setup.spec
        return self.latents[spec.modalities.index(modality)] / spec.latent_scale

    def pictures(self, modality: Modality, host: Host) -> Iterator[Tensor]:
        """Float `[H,W,3]` frames in 0..1, at the output's size."""
        setup = self.setup
        codes = self.codes(modality)
        done = 0
        for chunk in codes.split(setup.spec.frames_per_decode(setup.size)):
            canvases = setup.encoders.decode(chunk)
            done += len(chunk)
            host.tick(done, len(codes))
            yield from _from_canvas(canvases, setup)


def shoot(
    model: Model,
    setup: ShotSetup,
    host: Host,
    sampling: Sampling,
    start: Tensor | None = None,
    mask: Tensor | None = None,
    frames: Collection[int] | None = None,
) -> Take:
    """`start` holds RGB codes `[F,C,h,w]` to vary, by `sampling.denoise`.

    A `mask`, `[F or 1,H,W]` of any size, is 1 where they are made anew and 0 where they are kept. With one, `start` may
    be shorter than the shot, and the frames after it are new. If `frames` are given, all others are kept.
    """
    spec = model.spec
    if spec != setup.spec or len(setup.shot.embedding) != model.backbone.config.embedding:
        raise InputError("The shot was conditioned for another model. Connect one model to conditioner and sampler.")
    begun = None if start is None else _start(setup, start, mask, frames)
    host.say(_settings(sampling, spec, len(setup.shot), from_start=begun is not None))
    if sampling.window_for(spec) > spec.window:
        host.say(f"{model.name} was trained on windows of {spec.window} frames; longer ones may look worse.")

    def preview(latent: Tensor) -> Tensor:
        if model.is_rehearsal:
            return to_bytes(setup.encoders.decode(latent[None])[0])
        return to_bytes(rearrange(latent, "c h w -> h w c") @ latent.new_tensor(LATENT_COLOURS) / 2 + 0.5)

    shown = preview if host.shows_previews else None
    return Take(setup, sample(model.backbone, [setup.shot], host, sampling, start=begun, preview=shown)[0])


def check_earlier(earlier: Clip, size: Size, count: int) -> None:
    """Refuse to redo a part of a result that is not of `size` and `count` frames, as the new one will be."""
    if earlier.size != size or len(earlier) != count:
        raise InputError(
            f"The earlier result is {earlier.size} and ends at frame {len(earlier) - 1}, but these settings give "
            f"{size} and frame {count - 1}. Use the clip, model, size and 'every' that made it."
        )


def retake(
    model: Model, setup: ShotSetup, host: Host, sampling: Sampling, earlier: Clip, frames: Collection[int]
) -> Clip:
    """`earlier`, a result of the same shot, with `frames` made anew. Its other frames are passed on untouched."""
    check_earlier(earlier, setup.size, len(setup.shot))
    if not frames or not set(frames) <= set(range(len(earlier))):
        raise InputError(f"Name frames to redo among those of the earlier result, 0 to {len(earlier) - 1}.")
    seen = _with_neighbours(frames, len(earlier), sampling.window_for(model.spec))
    part = _part_of(setup, seen)
    start = torch.cat([setup.encoders.encode(_to_canvas(frame[None] / 255, setup)) for frame in earlier.frames(seen)])
    places = [seen.index(frame) for frame in frames]
    take = shoot(model, part, host, replace(sampling, loop=False), start, frames=places)
    pictures = zip(seen, take.pictures("rgb", host), strict=True)
    redone = {frame: to_bytes(picture) for frame, picture in pictures if frame in frames}

    def read(rows: Sequence[int]) -> Iterator[Tensor]:
        for row, old in zip(rows, earlier.frames(rows), strict=True):
            yield redone.get(row, old)

    return Clip(earlier.size, earlier.fps, len(earlier), read)


def _with_neighbours(frames: Collection[int], count: int, window: int) -> range:
    """The stretch round `frames` that the model sees: enough on both sides to join up with, and to fill a window."""
    first = min(frames)
    last = max(frames)
    margin = max(math.ceil(window / 4), (window - (last - first + 1)) // 2)
    return range(max(0, first - margin), min(count, last + margin + 1))


def _part_of(setup: ShotSetup, frames: Sequence[int]) -> ShotSetup:
    shot = replace(setup.shot, driving=setup.shot.driving.at(frames), camera=setup.shot.camera.at(frames))
    return replace(setup, shot=shot, cast=setup.cast.at(frames), camera=setup.camera.at(frames))


def _start(setup: ShotSetup, codes: Tensor, mask: Tensor | None, frames: Collection[int] | None) -> Start:
    shot = setup.shot
    _check_start(setup, codes, mask)
    # Depth and normals start from the reference's, and frames past the codes from their last.
    latents = repeat(shot.latents, "m c h w -> 1 m f c h w", f=len(shot)).clone()
    latents[0, 0] = codes[torch.arange(len(shot)).clamp(max=len(codes) - 1)] * setup.spec.latent_scale
    if mask is None and frames is None:
        return Start(latents)
    new = torch.ones_like(latents[:, :, :, :1])  # Nothing is known of depth and normals, so they are always new.
    new_rgb = new[0, 0]
    if mask is not None:
        new_rgb[: len(codes)] = torch.stack([_cells_of(frame, setup) for frame in mask])
    if not new_rgb.any():
        raise InputError("The noise mask is black, so nothing would change. Make white what is to be redone.")
    if frames is not None:
        new_rgb[[frame for frame in range(len(codes)) if frame not in frames]] = 0
    return Start(latents, new)


def _check_start(setup: ShotSetup, codes: Tensor, mask: Tensor | None) -> None:
    shot = setup.shot
    if codes.shape[1:] != shot.latents.shape[1:]:
        raise InputError(
            f"The latent is not of this shot's size, or of another model. Encode frames of {shot.size} with this "
            "model's VAE, or connect an earlier sampler's video."
        )
    if len(codes) > len(shot) or (len(codes) < len(shot) and mask is None):
        raise InputError(
            f"The latent's frame count is {len(codes)}, and the shot's is {len(shot)}. Give as many frames. "
            "To continue from fewer, give them a black noise mask."
        )
    if mask is not None and len(mask) not in (1, len(codes)):
        raise InputError(f"The noise mask has {len(mask)} frames, and its latent {len(codes)}. Give as many, or one.")


def _cells_of(mask: Tensor, setup: ShotSetup) -> Tensor:
    """`[H,W]` to `[1,h,w]`. A latent cell is redone as much as any pixel of it."""
    canvas = _to_canvas(rearrange(mask.cpu().float(), "h w -> 1 h w 1"), setup)
    return functional.max_pool2d(canvas[..., 0], setup.spec.cell)


def _to_canvas(pictures: Tensor, setup: ShotSetup) -> Tensor:
    """Float `[F,H,W,C]` as the model sees them: at the size that it generates, and padded to whole latent cells."""
    width, height = setup.generated
    planes = rearrange(pictures, "f h w c -> f c h w")
    planes = functional.interpolate(planes, (height, width), mode="area")
    planes = functional.pad(planes, (0, setup.shot.size.width - width, 0, setup.shot.size.height - height), "replicate")
    return rearrange(planes, "f c h w -> f h w c").clamp(0, 1)


def _from_canvas(canvases: Tensor, setup: ShotSetup) -> Tensor:
    """The way back from `_to_canvas`, to the output's size."""
    pictures = canvases[:, : setup.generated.height, : setup.generated.width]
    if setup.generated == setup.size:
        return pictures
    planes = rearrange(pictures, "f h w c -> f c h w")
    planes = functional.interpolate(planes, (setup.size.height, setup.size.width), mode="bicubic")
    return rearrange(planes, "f c h w -> f h w c").clamp(0, 1)


def _settings(sampling: Sampling, spec: Spec, frames: int, *, from_start: bool) -> str:
    """The values that are used, under the names of the sampler's inputs."""
    values = {
        "seed": sampling.seed,
        "steps": len(sampling.schedule(spec, from_start=from_start)),
        "cfg": f"{sampling.guidance_for(spec):g}",
        "window": min(frames, sampling.window_for(spec)),
    }
    if frames > sampling.window_for(spec):
        values["overlap"] = sampling.overlap_for(spec)
    if from_start:
        values["denoise"] = f"{sampling.denoise:g}"
    values["binding"] = "on" if sampling.binding.strength else "off"
    return f"Sampling with {', '.join(f'{name} {value}' for name, value in values.items())}."
