"""All the scores, gathered over any number of videos. One that cannot be had leaves the others running."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..cast.cast import Cast
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from . import networks, pose, tracking
from .frechet import Frechet, check_installed
from .image import psnr, ssim_map, torchmetrics

VERSION = 1
INSIDE = "_people"
WHOLE = ("psnr", "ssim", "lpips", "fid", "c-fid", "fvd")
POSE = ("mpjpe2d", "oks", "posessim")
OF_BOTH_CASTS = (*tracking.NAMES, *POSE)
OF_PEOPLE = (*(name + INSIDE for name in WHOLE), *OF_BOTH_CASTS)
NAMES = (*WHOLE, *OF_PEOPLE)
FVD_FRAMES = 16


class Scorecard:
    def __init__(self, names: Collection[str], host: Host) -> None:
        self.names = [name for name in NAMES if name in names]
        self.host = host
        self.unavailable: dict[str, str] = {}
        self._videos: dict[str, dict[str, float]] = {}
        self._totals: dict[str, Tensor] = defaultdict(lambda: torch.zeros(2, dtype=torch.float64))  # sum and count
        self._frechet: dict[str, Frechet] = {}
        self._load()

    def wants(self, *names: str) -> bool:
        return any(name in self.names and name not in self.unavailable for name in names)

    @contextmanager
    def attempt(self, *names: str) -> Iterator[None]:
        """An `InputError` inside becomes the reason why these scores are missing."""
        try:
            yield
        except InputError as error:
            self.unavailable |= {name: str(error) for name in names if self.wants(name)}

    def _load(self) -> None:
        for family, load in (
            (("ssim", "ssim" + INSIDE, "posessim"), partial(torchmetrics, "functional.image")),
            (("lpips", "lpips" + INSIDE), self._load_lpips),
            (("fid", "fid" + INSIDE), partial(self._load_frechet, "fid", networks.load_inception, 1)),
            (("c-fid", "c-fid" + INSIDE), partial(self._load_frechet, "c-fid", networks.load_clip, 1)),
            (("fvd", "fvd" + INSIDE), partial(self._load_frechet, "fvd", networks.load_i3d, FVD_FRAMES)),
            (tracking.NAMES, self._load_tracks),
        ):
            if self.wants(*family):
                with self.attempt(*family):
                    load()

    def _load_lpips(self) -> None:
        self._lpips = networks.load_lpips(self.host)

    def _load_tracks(self) -> None:
        self._tracks = tracking.TrackScores()

    def _load_frechet(self, name: str, load: Callable[[Host], networks.Embed], frames: int) -> None:
        check_installed()  # Without it the download would be wasted.
        embed = load(self.host)
        self._frechet |= {key: Frechet(embed, frames) for key in (name, name + INSIDE) if self.wants(key)}

    @torch.no_grad()
    def add(self, video: str, generated: Clip, truth: Clip, made: Cast | None, true: Cast | None) -> None:
        """Score one video. `made` and `true` are the casts of the two clips."""
        values: dict[str, Any] = defaultdict(list)
        for frame, both in enumerate(zip(generated.frames(), truth.frames(), strict=True)):
            inside = None if true is None else true.unpacked(frame).any(0)
            for name, value in self._frame(torch.stack(both), inside):
                values[name].append(value)
            self.host.tick(frame + 1, len(truth))
        for distance in self._frechet.values():
            distance.end_video()
        scores = self._videos[video] = {}
        if made is not None and true is not None and true.ids:
            iou = tracking.overlaps(true, made)
            values |= self._poses(made, true, iou)
            if self.wants(*tracking.NAMES):
                scores |= self._tracks.add(true, made, iou)
        for name, series in values.items():
            if len(series):
                total = torch.tensor([torch.as_tensor(series).double().sum(), len(series)], dtype=torch.float64)
                self._totals[name] += total
                scores[name] = float(total[0] / total[1])

    def _frame(self, pair: Tensor, inside: Tensor | None) -> Iterator[tuple[str, float]]:
        similarity = ssim_map(*pair.to(self.host.device)).cpu() if self.wants("ssim", "ssim" + INSIDE) else None
        regions: dict[str, Tensor | None] = {"": None}  # by the suffix of their scores' names
        if inside is not None and inside.any():
            regions[INSIDE] = inside
        for suffix, mask in regions.items():
            yield "psnr" + suffix, psnr(pair[0], pair[1], mask)
            if similarity is not None:
                yield "ssim" + suffix, (similarity if mask is None else similarity[mask]).mean().item()
            seen = pair if mask is None else pair * mask[..., None]  # Networks see the people on black.
            if self.wants(name := "lpips" + suffix):
                with self.attempt(name):
                    yield name, self._lpips(*seen)
            for name in (family + suffix for family in WHOLE):
                if name in self._frechet:
                    self._frechet[name].add(seen)

    def _poses(self, made: Cast, true: Cast, iou: Tensor) -> dict[str, Tensor]:
        if not self.wants(*POSE) or not true.keypoints.any():
            return {}
        keypoints = pose.partners(made, iou)
        values = {"mpjpe2d": pose.joint_errors(true, keypoints), "oks": pose.keypoint_similarities(true, keypoints)}
        if self.wants("posessim"):
            values["posessim"] = pose.skeleton_similarities(true, made)
        return values

    def result(self) -> dict[str, Any]:
        """Ready for JSON: every score by name, None where `unavailable` gives the reason, then each video's own."""
        scores = {name: float(total / count) for name, (total, count) in self._totals.items()}
        if self.wants(*tracking.NAMES):
            scores |= self._tracks.compute()
        for name, distance in self._frechet.items():
            if self.wants(name):
                with self.attempt(name):
                    scores[name] = distance.compute()
        reasons = {
            name: self.unavailable.get(name, f"No {'joints' if name in POSE else 'people'} were found to compare.")
            for name in self.names
            if name not in scores or name in self.unavailable
        }
        kept = [name for name in self.names if name not in reasons]
        videos = {video: {name: own[name] for name in kept if name in own} for video, own in self._videos.items()}
        top = {name: scores[name] if name in kept else None for name in self.names}
        return {"version": VERSION, **top, "unavailable": reasons, "videos": videos}
