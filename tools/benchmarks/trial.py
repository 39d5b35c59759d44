"""Trying a model on stage scenes, through the conditioner and sampler that an artist runs, and scoring the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from structvid_core.cli.demo import anonymous
from structvid_core.diffusion.sample import Sampling
from structvid_core.host import TorchHost
from structvid_core.metrics.image import ssim_map
from structvid_core.pipeline.condition import Layout, condition
from structvid_core.pipeline.encoders import encoders_for
from structvid_core.pipeline.reference import Reference, depth_scale
from structvid_core.pipeline.take import shoot
from structvid_core.scene.maps import depth_picture, normal_picture, picture_depth, picture_normals
from structvid_core.stage.render import View
from structvid_core.stage.rough import roughen
from structvid_core.stage.scene import Scene, make_scene
from structvid_core.stage.score import own_garments, own_looks, region_psnr
from structvid_core.weights.model import Model

FIRST_SEED = 20_000  # Training draws from 2**32 on, and defaults were chosen on 0 to 99. Choose none on these.

Pictures = dict[str, Tensor]  # float `[F,H,W,3]` in 0..1, by modality


class QuietHost(TorchHost):
    def say(self, message: str) -> None:
        pass


def scenes(count: int, people: Sequence[int], frames: int = 2, **options: Any) -> list[Scene]:
    """Taking head counts in turn. On the first frame people stand as in the photo, and on the last they have moved."""
    return [
        make_scene(FIRST_SEED + index, people=people[index % len(people)], frames=frames, **options)
        for index in range(count)
    ]


@dataclass(frozen=True)
class Trial:
    """How a model is run."""

    sampling: Sampling
    maps: bool = False  # give it the photo's depth and normals
    rough: bool = False  # spoil masks and poses as a tracker would
    exchanged: bool = False  # the characters take each other's roles, in reverse order
    static: bool = False  # withhold the camera's move
    anonymous: bool = False  # withhold who is who, as the demo's other side does

    def run(self, model: Model, played: Sequence[Scene]) -> list[Pictures]:
        host = QuietHost()
        return [self._run_one(model, scene, index, host) for index, scene in enumerate(played)]

    def _run_one(self, model: Model, scene: Scene, index: int, host: TorchHost) -> Pictures:
        still = scene.reference
        characters = still.cast
        performers = scene.clip.cast
        if self.rough:
            rng = np.random.default_rng(index)
            characters = roughen(characters, rng)
            performers = roughen(performers, rng)
        if self.exchanged:
            characters = characters.renumbered(characters.ids[::-1])
        maps = (still.depth[0], still.normals[0]) if self.maps else ()
        reference = Reference(still.pictures[0], characters, *maps)
        camera = scene.camera.at([0]) if self.static else scene.camera
        layout = Layout(*performers.size, every=1)
        setup = condition(model, encoders_for(model, host), reference, performers, host, layout, camera)
        if self.anonymous:
            setup = anonymous(setup)
        take = shoot(model, setup, host, replace(self.sampling, seed=self.sampling.seed + index))
        return {name: torch.stack(list(take.pictures(name, host))) for name in model.spec.modalities}


Row = tuple[Model, Trial]


def copies(played: Sequence[Scene]) -> list[Pictures]:
    """What a model has to beat: the photo, repeated."""
    return [
        {
            "rgb": scene.reference.pictures / 255,
            "depth": depth_picture(scene.reference.depth, depth_scale(scene.reference.depth[0])),
            "normal": normal_picture(scene.reference.normals),
        }
        for scene in played
    ]


def scores(results: Sequence[Pictures], played: Sequence[Scene]) -> dict[str, float]:
    """On each last frame. `looks` and `garments` are per cent of all people and garments; the rest are means."""
    looks = []
    garments = []
    rows = []
    for result, scene in zip(results, played, strict=True):
        made = {name: frames[-1:] for name, frames in result.items()}
        truth = _last_frame(scene.clip)
        looks.append(own_looks(made["rgb"], truth))
        garments.append(own_garments(made["rgb"], truth))
        rows.append(_errors(made, truth, depth_scale(scene.reference.depth[0])))
    means = {name: torch.tensor([row[name] for row in rows]).nanmean().item() for name in rows[0]}
    return {"looks": _per_cent(looks), "garments": _per_cent(garments), **means}


def print_table(name: str, played: Sequence[Scene], shown: Sequence[str], rows: Mapping[str, Row]) -> None:
    """Some of the `scores` in Markdown, under those of a copy of the photo."""

    def print_row(title: str, results: Sequence[Pictures]) -> None:
        found = scores(results, played)
        print(f"| {title} |", " | ".join(f"{found[score]:.1f}" for score in shown), "|", flush=True)

    print(f"\n| {name} | {' | '.join(shown)} |\n| --- |{' --: |' * len(shown)}")
    print_row("copy of the photo", copies(played))
    for title, (model, trial) in rows.items():
        print_row(title, trial.run(model, played))


def _per_cent(verdicts: Sequence[Tensor]) -> float:
    return 100 * torch.cat(list(verdicts)).float().mean().item()


def _last_frame(view: View) -> View:
    maps = {name: value[-1:] for name, value in vars(view).items() if name != "cast"}
    return replace(view, cast=view.cast.at([len(view.cast) - 1]), **maps)


def _errors(made: Pictures, truth: View, scale: Tensor) -> dict[str, float]:
    row = region_psnr(made["rgb"], truth)
    row["ssim"] = ssim_map(made["rgb"][0], truth.pictures[0]).mean().item()
    people = truth.cast.unpacked().any(1)
    if "depth" in made:  # Per cent, in the model's own unit: no scale is fitted.
        row["depth"] = 100 * (picture_depth(made["depth"]) * scale / truth.depth - 1).abs().mean().item()
    if "normal" in made:  # Degrees, inside people.
        cosine = (picture_normals(made["normal"]) * truth.normals).sum(-1)[people]
        row["normals"] = cosine.clamp(-1, 1).acos().rad2deg().mean().item()
    return row
