"""Trying a model on stage scenes that training never draws, and scoring it against their truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from structvid_core.diffusion.sample import Sampling, sample
from structvid_core.host import TorchHost
from structvid_core.metrics.image import ssim_map
from structvid_core.pipeline.encoders import encoders_for
from structvid_core.scene.maps import picture_depth, picture_normals
from structvid_core.stage.rough import roughen
from structvid_core.stage.scene import Scene, make_scene
from structvid_core.stage.score import own_looks, region_psnr
from structvid_core.train.data.examples import make_example, pictures_of
from structvid_core.train.data.staged import recording_of
from structvid_core.weights.model import Model

BATCH = 4
LENGTH = 16  # frames in a performance

Pictures = dict[str, Tensor]  # float `[F,H,W,3]` in 0..1, by modality


def scenes(count: int, people: Sequence[int], last: int = 1, **options: Any) -> list[Scene]:
    """Seeds 0 to `count - 1`, taking head counts in turn. By its `last` frames, people have changed places."""
    only = range(LENGTH - last, LENGTH)
    return [
        make_scene(seed, people=people[seed % len(people)], frames=LENGTH, only=only, **options)
        for seed in range(count)
    ]


@dataclass(frozen=True)
class Trial:
    """How a model is run."""

    sampling: Sampling
    maps: bool = False  # give it the reference's depth and normals
    rough: bool = False  # spoil masks and poses as a tracker would
    exchanged: bool = False  # the reference's people take each other's roles, in reverse order
    static: bool = False  # withhold the camera's move

    def run(self, model: Model, played: Sequence[Scene]) -> list[Pictures]:
        host, spec = TorchHost(), model.spec
        encoders = encoders_for(model, host)
        shots = []
        for index, scene in enumerate(played):
            recording = recording_of(scene)
            if self.rough:
                recording = replace(recording, cast=roughen(recording.cast, np.random.default_rng(index)))
            if self.static:
                recording = replace(recording, camera=recording.camera.at([0] * len(recording.camera)))
            shot = make_example(recording, spec, encoders, maps=self.maps).shot
            recast = shot.reference.renumbered(shot.reference.ids[::-1])
            shots.append(replace(shot, reference=recast) if self.exchanged else shot)
        batches = (
            sample(model.backbone, shots[at : at + BATCH], host, replace(self.sampling, seed=self.sampling.seed + at))
            for at in range(0, len(shots), BATCH)
        )
        return [
            {
                name: encoders.decode(codes / spec.latent_scale)
                for name, codes in zip(spec.modalities, made, strict=True)
            }
            for batch in batches
            for made in batch
        ]


def copies(played: Sequence[Scene]) -> list[Pictures]:
    """What a model has to beat: the reference, repeated."""
    everything = (pictures_of(recording_of(scene), ("rgb", "depth", "normal")) for scene in played)
    return [{name: frames[:1].expand_as(frames[1:]) for name, frames in pictures.items()} for pictures in everything]


def scores(results: Sequence[Pictures], played: Sequence[Scene]) -> dict[str, float]:
    """`looks` is the per cent of all people who wear their own; the rest are means over scenes."""
    pairs = list(zip(results, played, strict=True))
    rows = [_scores(made, scene) for made, scene in pairs]
    looks = torch.cat([own_looks(made["rgb"], scene.clip) for made, scene in pairs])
    means = {name: torch.tensor([row[name] for row in rows]).nanmean().item() for name in rows[0]}
    return {"looks": 100 * looks.float().mean().item(), **means}


def _scores(made: Pictures, scene: Scene) -> dict[str, float]:
    truth = scene.clip
    row = region_psnr(made["rgb"], truth) | {"ssim": ssim_map(made["rgb"][-1], truth.pictures[-1]).mean().item()}
    people = truth.cast.unpacked().any(1)
    if "depth" in made:  # Per cent, in the model's own unit: no scale is fitted.
        error = 100 * (picture_depth(made["depth"]) * scene.reference.depth.median() / truth.depth - 1).abs()
        row |= {"depth": error.mean().item(), "people's depth": error[people].mean().item()}
    if "normal" in made:  # Degrees, inside people.
        cosine = (picture_normals(made["normal"]) * truth.normals).sum(-1)[people]
        row["normals"] = cosine.clamp(-1, 1).acos().rad2deg().mean().item()
    return row
