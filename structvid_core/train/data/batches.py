"""From a source's recordings to the batches of a step. Each draw depends only on the seed, the step and the example."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...backbones.inputs import coverage
from ...backbones.people import face_coverage
from ...diffusion.interface import Run, Spec
from ...diffusion.loss import Batch, region_weights
from ...diffusion.schedule import training_levels
from ...pipeline.encoders import Encoders
from ...size import Size
from ..config import Config
from .examples import Example, make_example
from .hand_weights import within_reach
from .source import Order, Recording, Source

CPU = Run(torch.device("cpu"))
_STEP, _RECORDING, _EXAMPLE = range(3)  # streams of random numbers


@dataclass(frozen=True)
class Recordings(torch.utils.data.Dataset):
    """One process's share of each step. All of a step is landscape, or all portrait."""

    config: Config
    source: Source
    spec: Spec
    share: range  # of the batch

    def order(self, size: int) -> Order:
        """For one of `data.sizes`."""
        data = self.config.data
        return Order(Size(*data.sizes[size]), data.frames, data.stride, self.spec.modalities, self.spec.slots)

    def __getitem__(self, step: int) -> list[Recording]:
        order = self.order(int(_generator(self.config, _STEP, step).integers(len(self.config.data.sizes))))
        return [self.source.draw(_generator(self.config, _RECORDING, step, index), order) for index in self.share]


def steps_from(first: int, recordings: Recordings, encoders: Encoders) -> Iterator[tuple[int, list[Batch]]]:
    """Each step up to and including `config.steps`, with its micro-batches."""
    config, spec = recordings.config, recordings.spec
    steps = range(first, config.steps + 1)
    loader = torch.utils.data.DataLoader(
        recordings, batch_size=None, sampler=steps, num_workers=config.data.workers, collate_fn=list
    )
    for step, drawn in zip(steps, loader, strict=True):
        blank = _generator(config, _STEP, step, 1).random() < config.loss.blank
        items = [
            _item(recording, index, _generator(config, _EXAMPLE, step, index), config, spec, encoders)
            for index, recording in zip(recordings.share, drawn, strict=True)
        ]
        size = config.micro_batch or len(items)
        yield step, [_batch(items[start : start + size], spec, blank) for start in range(0, len(items), size)]


def _generator(config: Config, stream: int, step: int, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([config.seed, stream, step, index])


@dataclass(frozen=True, eq=False)
class _Item:
    example: Example
    weights: Tensor
    noise: Tensor
    quantile: float


def _item(
    recording: Recording, index: int, rng: np.random.Generator, config: Config, spec: Spec, encoders: Encoders
) -> _Item:
    slots = tuple(rng.permutation(spec.slots)[: len(recording.cast.ids)].tolist())
    example = make_example(recording, spec, encoders, slots=slots, maps=rng.random() >= config.loss.drop_maps)
    # Each example has its own band of levels, so that every batch spans them all.
    quantile = ((index + rng.random()) / config.batch) ** (1 / config.loss.noisier)
    noise = torch.from_numpy(rng.standard_normal(example.latents.shape, np.float32))
    return _Item(example, _weights(example, config, spec), noise, quantile)


def _weights(example: Example, config: Config, spec: Spec) -> Tensor:
    """`[M,F,1,h,w]`. Normals count only inside people, and a map that the clip lacks not at all."""
    cast = example.shot.driving
    bodies = coverage([cast], range(len(cast)), spec, CPU)[0]
    faces = face_coverage(bodies, cast.keypoints, spec.cell) if config.loss.face else 0 * bodies
    regions = region_weights(bodies, faces, config.loss.body, config.loss.face)
    if config.loss.hands:  # An object must arrive at the hand, and must leave the place where the reference has it.
        reach = within_reach(cast, spec.cell) | within_reach(example.shot.reference, spec.cell)
        regions = regions + config.loss.hands * reach
    inside = bodies.sum(1).clamp(max=1)
    counted = [(name in example.known) * regions * (inside if name == "normal" else 1) for name in spec.modalities]
    return torch.stack(counted)[:, :, None]


def _batch(items: Sequence[_Item], spec: Spec, blank: bool) -> Batch:
    return Batch(
        [item.example.shot for item in items],
        torch.stack([item.example.latents for item in items]),
        torch.stack([item.weights for item in items]),
        torch.stack([item.noise for item in items]),
        training_levels(spec.train_levels, torch.tensor([item.quantile for item in items])),
        blank,
    )
