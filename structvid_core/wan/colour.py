"""Keeping a result's colours from drifting as each segment builds on the one before."""

from dataclasses import dataclass

import torch
from einops import reduce
from torch import Tensor
from torch.nn.functional import max_pool2d

_CELL = 8  # pixels; colours are compared on cells, so that sharpness does not count as contrast
_MARGIN = 0.04  # of the long side: how far a character may reach past their performer
_FLAT = 0.05  # a picture with less spread than this says little about contrast
_MOST_SHIFT = 0.1  # of full brightness; a greater difference is no drift
_MOST_GAIN = 1.25
_TOO_LITTLE = 0.05  # of the picture: with no more scenery than this, nothing is corrected
_ENOUGH = 0.2  # and with this much, all is


@dataclass(frozen=True)
class Tone:
    """The mean and the spread `[3]` of each channel, or the difference between two such."""

    mean: Tensor
    spread: Tensor

    @classmethod
    def of(cls, pixels: Tensor) -> "Tone":
        """From float `[...,3]`."""
        spread, mean = torch.std_mean(pixels.reshape(-1, 3), 0, correction=0)
        return cls(mean, spread)

    def __sub__(self, other: "Tone") -> "Tone":
        return Tone(self.mean - other.mean, self.spread - other.spread)

    def beyond(self, explained: "Tone") -> "Tone":
        """What is left of a difference when as much as `explained`, either way, is allowed."""
        mean, spread = explained.mean.abs(), explained.spread.abs()
        return Tone(self.mean - self.mean.clamp(-mean, mean), self.spread - self.spread.clamp(-spread, spread))


@dataclass(frozen=True)
class Scene:
    """One frame of the clip, in cells."""

    cells: Tensor  # float [h,w,3]
    scenery: Tensor  # bool [h,w]: far from every performer

    @classmethod
    def of(cls, picture: Tensor, people: Tensor) -> "Scene":
        """From a uint8 picture and bool `[N,H,W]`."""
        near = max_pool2d(people.any(0)[None].float(), _CELL)
        reach = round(_MARGIN * max(near.shape))
        return cls(_cells(picture / 255), max_pool2d(near, 2 * reach + 1, 1, reach)[0] == 0)


def matched_to_pins(made: Tensor, returned: Tensor, pinned: Tensor) -> Tensor:
    """Undoes on `made` the shift that `pinned` frames took on their way through the VAE. All are `[T,H,W,3]`."""
    tone = Tone.of(_cells(returned))
    return _shifted(made, tone, Tone.of(_cells(pinned)) - tone)


def matched_to_clip(picture: Tensor, scene: Scene) -> Tensor:
    """When people are replaced, the scenery should have the clip's own colours."""
    if not scene.scenery.any():
        return picture
    tone = Tone.of(_cells(picture)[scene.scenery])
    matched = _shifted(picture, tone, Tone.of(scene.cells[scene.scenery]) - tone)
    return picture.lerp(matched, _trust(scene.scenery))


def matched_to_opening(picture: Tensor, scene: Scene, opening: Tensor, opening_scene: Scene) -> Tensor:
    """When the photo is animated, its scenery should keep the colours with which the shot opened.

    It may change as much as the clip's own does, since the model follows the clip's camera.
    """
    scenery = scene.scenery & opening_scene.scenery
    if not scenery.any():
        return picture
    tone = Tone.of(_cells(picture)[scenery])
    explained = Tone.of(scene.cells[scenery]) - Tone.of(opening_scene.cells[scenery])
    drift = (Tone.of(_cells(opening)[scenery]) - tone).beyond(explained)
    return picture.lerp(_shifted(picture, tone, drift), _trust(scenery))


def _cells(pictures: Tensor) -> Tensor:
    return reduce(pictures, "... (h y) (w x) C -> ... h w C", "mean", y=_CELL, x=_CELL)


def _trust(scenery: Tensor) -> float:
    return float(((scenery.float().mean() - _TOO_LITTLE) / (_ENOUGH - _TOO_LITTLE)).clamp(0, 1))


def _shifted(pictures: Tensor, tone: Tone, change: Tone) -> Tensor:
    gain = 1 + change.spread * tone.spread / (tone.spread**2 + _FLAT**2)
    gain = gain.clamp(1 / _MOST_GAIN, _MOST_GAIN)
    mean = tone.mean + change.mean.clamp(-_MOST_SHIFT, _MOST_SHIFT)
    return torch.addcmul(mean - gain * tone.mean, pictures, gain).clamp_(0, 1)
