"""From a source's recordings to the batches of a step. Each draw depends only on the seed, the step and the example."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...diffusion.interface import Spec
from ...diffusion.loss import Batch
from ...diffusion.schedule import training_levels
from ...scene.shot import Shot
from ...size import Size
from ..config import Config
from .examples import ExampleMaker
from .loss_weights import loss_weights
from .source import Recording, Request, Source

_STEP, _RECORDING, _EXAMPLE = range(3)  # streams of random numbers
_SIZE, _BLANK = range(2)  # what a step's own stream decides


@dataclass(frozen=True)
class Recordings(torch.utils.data.Dataset):
    """One process's share of each step. All of a step is landscape, or all portrait."""

    config: Config
    source: Source
    spec: Spec
    share: range  # of the batch

    def request(self, size: tuple[int, int]) -> Request:
        data = self.config.data
        return Request(Size(*size), data.frames, data.stride, self.spec.modalities, self.spec.slots)

    def __getitem__(self, step: int) -> list[Recording]:
        sizes = self.config.data.sizes
        request = self.request(sizes[_generator(self.config, _STEP, step, _SIZE).integers(len(sizes))])
        return [self.source.draw(_generator(self.config, _RECORDING, step, index), request) for index in self.share]


@dataclass(frozen=True, eq=False)
class _Draw:
    """An example with all that is drawn for it."""

    shot: Shot
    latents: Tensor
    weights: Tensor
    noise: Tensor
    quantile: float  # of its noise level


def steps_from(first: int, recordings: Recordings, maker: ExampleMaker) -> Iterator[tuple[int, list[Batch]]]:
    """Each step up to and including `config.steps`, with its micro-batches."""
    config = recordings.config
    steps = range(first, config.steps + 1)
    loader = torch.utils.data.DataLoader(
        recordings, batch_size=None, sampler=steps, num_workers=config.data.workers, collate_fn=list
    )
    for step, share in zip(steps, loader, strict=True):
        blank = _generator(config, _STEP, step, _BLANK).random() < config.loss.blank
        draws = [
            _draw(recording, step, index, config, maker)
            for index, recording in zip(recordings.share, share, strict=True)
        ]
        size = config.micro_batch or len(draws)
        parts = [draws[start : start + size] for start in range(0, len(draws), size)]
        yield step, [_batch(part, recordings.spec, blank) for part in parts]


def _generator(config: Config, stream: int, step: int, index: int) -> np.random.Generator:
    return np.random.default_rng([config.seed, stream, step, index])


def _draw(recording: Recording, step: int, index: int, config: Config, maker: ExampleMaker) -> _Draw:
    spec = maker.model.spec
    rng = _generator(config, _EXAMPLE, step, index)
    slots = rng.permutation(spec.slots)[: len(recording.cast.ids)]
    example = maker.example(recording, maps=rng.random() >= config.loss.drop_maps)
    shot = replace(example.shot, slots=tuple(slots.tolist()) or None)
    # Each example has its own band of levels, so that every batch spans them all.
    quantile = ((index + rng.random()) / config.batch) ** (1 / config.loss.noisier)
    noise = torch.from_numpy(rng.standard_normal(example.latents.shape, np.float32))
    return _Draw(shot, example.latents, loss_weights(example, config.loss, spec), noise, quantile)


def _batch(draws: Sequence[_Draw], spec: Spec, blank: bool) -> Batch:
    return Batch(
        [draw.shot for draw in draws],
        torch.stack([draw.latents for draw in draws]),
        torch.stack([draw.weights for draw in draws]),
        torch.stack([draw.noise for draw in draws]),
        training_levels(spec.train_levels, torch.tensor([draw.quantile for draw in draws])),
        blank,
    )
