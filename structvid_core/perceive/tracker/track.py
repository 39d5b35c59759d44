"""The ID mask tracker: from footage to a cast with one mask stream per person."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

import torch

from ...cast.cast import Cast
from ...cast.clicks import Click, check_frames
from ...cast.files import MAX_BYTES
from ...cast.masks import boxes
from ...errors import InputError, NobodyFoundError
from ...host import Host
from ...media.clip import Clip
from .correct import correct
from .cuts import find_shots
from .detect import SURE, Detections, detector
from .forward_pass import CLEARER, CROWD, confirmed, discover
from .reidentify import reunite
from .retrace import Seed, retrace
from .sam import Sam
from .tracks import Track, cast_of

__all__ = ["Tracking", "correct", "track"]

KEYFRAME_SECONDS = 0.5
MINOR = 0.25  # of the largest person's area: smaller people are numbered last
REJOINED = 0.08  # of a mask: where the way back from a repair differs by less, the frames before were right
FIRST_SIGHTINGS = 5  # the way back starts from the clearest of these, which bounds its cost


@dataclass(frozen=True)
class Tracking:
    size: int = 1024  # of SAM's square input
    prompt: str = ""  # what to find; people if empty
    clicks: tuple[Click, ...] = ()
    detect: bool = True  # if not, only what is clicked is tracked
    smallest: float = 0.1  # of the frame's height: whoever is never taller is left out
    most: int = 0  # keep only this many, the most prominent; 0 keeps everyone

    def __post_init__(self) -> None:
        if self.size % 32 or not 128 <= self.size <= 2048:
            raise InputError(f"The tracking size is {self.size}. Use a multiple of 32 from 128 to 2048, such as 1024.")
        if not 0 <= self.smallest < 1:
            raise InputError(f"'smallest' is {self.smallest}, but it is a share of the frame's height, such as 0.1.")
        if not self.detect and not self.clicks:
            raise InputError("Detection is off and there are no clicks, so nobody can be tracked. Give one of them.")


@torch.inference_mode()
def track(clip: Clip, host: Host, settings: Tracking = Tracking()) -> Cast:
    """Everyone in `clip`, numbered by first frame and then from left to right, with small figures last. No poses."""
    check_frames(settings.clicks, len(clip))
    _check_room(clip, 1)
    tracks = _find_everyone(clip, host, settings) if settings.detect else []
    if not tracks and not settings.clicks:
        wanted = f"Nothing like {settings.prompt.strip()!r}" if settings.prompt.strip() else "Nobody"
        raise NobodyFoundError(
            f"{wanted} was found in the {'picture' if len(clip) == 1 else 'clip'}. Use one in which they are at least "
            f"{settings.smallest:.0%} of its height, or mark them with a click or a text prompt."
        )
    cast = cast_of(_numbered(_most_prominent(tracks, settings.most, host)), clip)
    cast = correct(clip, cast, settings.clicks, host, settings.size)
    _report(cast, host)
    return cast


def _check_room(clip: Clip, people: int) -> None:
    needed = people * len(clip) * clip.size.width * clip.size.height / 8
    if needed > MAX_BYTES:
        raise InputError(
            f"Masks for {people} on {len(clip)} frames of {clip.size} take {needed / 2**30:.1f} GiB, and a cast may "
            f"hold {MAX_BYTES / 2**30:.0f} GiB. Raise 'every' or 'smallest', or use a shorter or smaller clip."
        )


def _find_everyone(clip: Clip, host: Host, settings: Tracking) -> list[Track]:
    shots = find_shots(clip.frames(), lambda done: host.tick(done, len(clip) - 1))
    detections = _detect(clip, [frame for shot in shots for frame in _keyframes(shot, clip.fps)], host, settings)
    if not any((found.scores >= SURE).any() for found in detections.values()):
        return []
    sam = Sam.load(host, settings.size)
    tracks, passing = [], set()
    for shot in shots:
        found = discover(sam, clip, shot, detections, host)
        passing |= {track.sightings[0].frame for track in found if not confirmed(track, shot)}
        found = [track for track in found if confirmed(track, shot)]
        seeds = [seed for track in found for seed in _ways_back(track, clip.fps)]
        retrace(sam, clip, shot[::-1], seeds, found, host)
        tracks += [track for track in found if track.masks]
    host.tick(len(clip), len(clip))
    if passing:
        frames = _listed([str(frame) for frame in sorted(passing)])
        host.say(f"Figures seen only briefly, from frame {frames}, were left out. Click on any that you want.")
    if len(shots) > 1:
        cuts = _listed([str(shot.start) for shot in shots[1:]])
        host.say(f"The clip has a cut at frame {cuts}. People were matched across it by their looks: check them there.")
    return reunite(tracks, shots, clip, host)


def _keyframes(shot: range, fps: float) -> list[int]:
    step = max(1, min(round(fps * KEYFRAME_SECONDS), len(shot) // 2))
    return [*shot[: max(1, len(shot) - 1 - step // 2) : step], *shot[1:][-1:]]


def _detect(clip: Clip, frames: Sequence[int], host: Host, settings: Tracking) -> dict[int, Detections]:
    detect = detector(host, settings.prompt, settings.size)
    detections, small = {}, False
    for frame, picture in zip(frames, clip.frames(frames), strict=True):
        edges, scores = detect(picture)
        tall = edges[:, 3] - edges[:, 1] >= settings.smallest
        small |= bool((scores[~tall] >= SURE).any())
        detections[frame] = Detections(edges[tall], scores[tall])
        _check_room(clip, min(CROWD, int((scores[tall] >= SURE).sum())))
        host.tick(len(detections), len(frames))
    if small:
        host.say(f"Figures under {settings.smallest:.0%} of the frame's height were left out; 'smallest' sets that.")
    if any((found.scores >= SURE).sum() > CROWD for found in detections.values()):
        host.say(f"This is a crowd: only the {CROWD} clearest people are followed at a time.")
    return detections


def _ways_back(track: Track, fps: float) -> list[Seed]:
    """Where to follow someone backwards from: their clearest early frame, and each later one that needed a repair."""
    first, patience = track.sightings[0], max(1, round(fps / 4))
    clearest = max(track.sightings[:FIRST_SIGHTINGS], key=lambda sighting: sighting.clarity)
    start = clearest.frame if clearest.clarity > CLEARER * first.clarity else first.frame
    return [Seed(track, start, patience), *(Seed(track, at, patience, REJOINED) for at in track.repairs if at > start)]


def _most_prominent(tracks: list[Track], most: int, host: Host) -> list[Track]:
    if not 0 < most < len(tracks):
        return tracks
    host.say(f"Kept the {most} most prominent of {len(tracks)} people.")
    return sorted(tracks, key=lambda track: -sum(int(track.mask(frame).sum()) for frame in track.masks))[:most]


def _numbered(tracks: list[Track]) -> dict[int, Track]:
    """A small bystander must not take number 1 from the people whom the roles are meant for."""
    area = {track: median(int(track.mask(frame).sum()) for frame in list(track.masks)[::8]) for track in tracks}
    minor = MINOR * max(area.values(), default=0)
    return dict(enumerate(sorted(tracks, key=lambda track: (area[track] < minor, *_entrance(track))), 1))


def _entrance(track: Track) -> tuple[int, float]:
    frame = min(track.masks)
    return frame, float(boxes(track.mask(frame))[::2].mean())


def _report(cast: Cast, host: Host) -> None:
    host.say(f"Tracked {len(cast.ids)} {'person' if len(cast.ids) == 1 else 'people'}.")
    for person in cast.ids:
        frames = [doubt.frame for doubt in cast.doubts if doubt.person == person]
        runs = [[frame for _, frame in run] for _, run in groupby(enumerate(frames), lambda pair: pair[1] - pair[0])]
        if runs:
            spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
            host.say(f"Person {person} is doubtful on frame{'s' * (len(frames) > 1)} {_listed(spans)}.")


def _listed(items: Sequence[str], limit: int = 8) -> str:
    return ", ".join(items[:limit]) + (f" and {len(items) - limit} more" if len(items) > limit else "")
