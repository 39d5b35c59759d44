"""The ID mask tracker: from footage to a cast with one mask stream per person."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ...cast.cast import Cast
from ...cast.clicks import Click, check_frames
from ...cast.files import MAX_BYTES
from ...cast.footage import made_on
from ...cast.frame_lists import format_frames, runs
from ...errors import InputError, NobodyFoundError
from ...host import Download, Host
from ...media.clip import Clip
from .appearance import DINO
from .corrections.correct import correct
from .cuts import find_shots
from .figures.detect import DETR, GROUNDING_DINO, SURE, Detections, detector
from .figures.subjects import find_subjects, sort_out_subjects
from .forward_pass import CLEARER, CROWD, forward_pass, is_confirmed, lookalikes
from .numbering import most_prominent, numbered
from .reidentify import reidentify
from .retrace import Seed, retrace
from .sam import FULL_SIZE, SAM, Sam
from .tracks import Track, cast_of

__all__ = ["Tracking", "correct", "track"]

DETECTION_SECONDS = 0.5  # between the frames that the detector looks at
REJOINED = 0.08  # of a mask: where the way back from a repair differs by less, the frames before were right
FIRST_SIGHTINGS = 5  # the way back starts from the clearest of these, which bounds its cost
BOX_EXAMPLE = "'0 1 0.2 0.1 0.8 0.9': frame, number, and left, top, right and bottom as fractions of the picture"
LISTED = 8  # stretches of frames in one message


@dataclass(frozen=True)
class Tracking:
    size: int = FULL_SIZE  # of SAM's square input, for a clip
    prompt: str = ""  # what to find; people and clear subjects if empty
    clicks: tuple[Click, ...] = ()
    detect: bool = True  # if not, only what is clicked is tracked
    smallest: float = 0.1  # of the frame's height: whoever is never taller is left out
    most: int = 0  # keep only this many, the most prominent; 0 keeps everyone
    subjects: bool = True  # find drawn figures, animals and toys as well as people

    def __post_init__(self) -> None:
        if self.size % 32 or not 128 <= self.size <= 2048:
            raise InputError(f"The tracking size is {self.size}. Use a multiple of 32 from 128 to 2048, such as 1024.")
        if not 0 <= self.smallest < 1:
            raise InputError(f"'smallest' is {self.smallest}, but it is a share of the frame's height, such as 0.1.")

    def helper_models(self, is_still: bool) -> list[Download]:
        """All that `track` may need, to be found before it starts."""
        needed = [SAM]
        if self.detect:
            needed.append(GROUNDING_DINO if self.prompt.strip() else DETR)
        if self.detect and not is_still:
            needed.append(DINO)
        return needed


@torch.inference_mode()
def track(clip: Clip, host: Host, settings: Tracking = Tracking(), every: int = 1) -> Cast:
    """Everyone in every `every`th frame of `clip`, with the leads numbered first. No poses."""
    kept = clip.every(every)
    check_frames(settings.clicks, len(kept))
    _check_room(kept, people=1)
    for download in settings.helper_models(is_still=len(kept) == 1):
        host.find(download)
    # One frame costs little, and all of a character comes from it.
    size = max(settings.size, FULL_SIZE) if len(kept) == 1 else settings.size

    tracks = _find_everyone(kept, host, settings, size) if settings.detect else []
    if settings.detect and not tracks and not settings.clicks:
        raise NobodyFoundError(_nobody_found(kept, settings))
    if 0 < settings.most < len(tracks):
        host.say(f"Kept the {settings.most} most prominent of {len(tracks)} people.")
        tracks = most_prominent(tracks, settings.most)
    cast = correct(kept, cast_of(numbered(tracks), kept), settings.clicks, host, size)
    _report(cast, host)
    return made_on(cast, clip, every)


def _check_room(clip: Clip, people: int) -> None:
    needed = people * len(clip) * clip.size.width * clip.size.height / 8
    if needed > MAX_BYTES:
        raise InputError(
            f"Masks for {people} on {len(clip)} frames of {clip.size} take {needed / 2**30:.1f} GiB, and a cast may "
            f"hold {MAX_BYTES / 2**30:.0f} GiB. Raise 'every' or 'smallest', or use a shorter or smaller clip."
        )


def _nobody_found(clip: Clip, settings: Tracking) -> str:
    wanted = f"Nothing like {settings.prompt.strip()!r}" if settings.prompt.strip() else "Nobody"
    where = "picture" if len(clip) == 1 else "clip"
    return f"{wanted} was found in the {where}. If someone is there, put a box round them."


def _find_everyone(clip: Clip, host: Host, settings: Tracking, size: int) -> list[Track]:
    shots = find_shots(clip.frames(), lambda done: host.tick(done, len(clip) - 1))
    frames = [frame for shot in shots for frame in _detection_frames(shot, clip.fps)]
    people = _detect(clip, frames, host, settings, size)
    subjects = find_subjects(clip, people, host) if settings.subjects and not settings.prompt.strip() else {}
    detections = people | {frame: people[frame].joined(found) for frame, found in subjects.items()}
    if not any((found.scores >= SURE).any() for found in detections.values()):
        return []

    sam = Sam.load(host, size)
    tracks: list[Track] = []
    glimpses: list[int] = []
    for shot in shots:
        found = forward_pass(sam, clip, shot, detections, host)
        unlikely = lookalikes(found)
        confirmed = [track for track in found if is_confirmed(track, shot) and track not in unlikely]
        glimpses += [track.sightings[0].frame for track in found if track not in confirmed]
        seeds = [seed for track in confirmed for seed in _ways_back(track, clip.fps)]
        retrace(sam, clip, shot[::-1], seeds, confirmed, host)
        tracks += [track for track in confirmed if track.masks]
    host.tick(len(clip), len(clip))

    if glimpses:
        host.say(f"Brief or faint figures, from {_frames(glimpses)}, were left out. Click on any that you want.")
    if len(shots) > 1:
        cuts = _frames([shot.start for shot in shots[1:]])
        host.say(f"The clip has a cut at {cuts}. People were matched across it by their looks: check them there.")
    return reidentify(sort_out_subjects(tracks, subjects), shots, clip, host)


def _detection_frames(shot: range, fps: float) -> list[int]:
    """The first frame, the last, and evenly spaced ones that do not crowd the last."""
    if len(shot) == 1:
        return [shot.start]
    step = max(1, min(round(fps * DETECTION_SECONDS), len(shot) // 2))
    stop = max(1, len(shot) - 1 - step // 2)
    return [*shot[:stop:step], shot[-1]]


def _detect(clip: Clip, frames: Sequence[int], host: Host, settings: Tracking, size: int) -> dict[int, Detections]:
    detect = detector(host, settings.prompt, size)
    detections = {}
    any_too_small = False
    most_at_once = 0
    for frame, picture in zip(frames, clip.frames(frames), strict=True):
        found = detect(picture)
        sure = found.scores >= SURE
        tall = found.boxes[:, 3] - found.boxes[:, 1] >= settings.smallest
        detections[frame] = found.rows(tall)
        any_too_small |= bool((sure & ~tall).any())
        most_at_once = max(most_at_once, int((sure & tall).sum()))
        _check_room(clip, min(CROWD, most_at_once))
        host.tick(len(detections), len(frames))
    if any_too_small:
        host.say(f"Figures under {settings.smallest:.0%} of the frame's height were left out; 'smallest' sets that.")
    if most_at_once > CROWD:
        host.say(f"This is a crowd: only the {CROWD} clearest people are followed at a time.")
    return detections


def _ways_back(track: Track, fps: float) -> list[Seed]:
    """Where to follow someone backwards from: their clearest early frame, and each later one that needed a repair."""
    patience = max(1, round(fps / 4))
    first = track.sightings[0]
    clearest = max(track.sightings[:FIRST_SIGHTINGS], key=lambda sighting: sighting.clarity)
    start = clearest.frame if clearest.clarity > CLEARER * first.clarity else first.frame
    repairs = [Seed(track, frame, patience, REJOINED) for frame in track.repairs if frame > start]
    return [Seed(track, start, patience), *repairs]


def _report(cast: Cast, host: Host) -> None:
    people = f"{len(cast.people)} {'person' if len(cast.people) == 1 else 'people'}"
    props = f" and {len(cast.props)} prop{'s' * (len(cast.props) > 1)}" if cast.props else ""
    host.say(f"Tracked {people}{props}.")
    for person in cast.ids:
        frames = [doubt.frame for doubt in cast.doubts if doubt.person == person]
        if frames:
            host.say(f"{'Prop' if person in cast.props else 'Person'} {person} is doubtful on {_frames(frames)}.")


def _frames(frames: Sequence[int]) -> str:
    """Such as "frames 3-5, 9"."""
    stretches = runs(frames)
    listed = format_frames(frame for stretch in stretches[:LISTED] for frame in stretch)
    more = f" and {sum(map(len, stretches[LISTED:]))} more" if stretches[LISTED:] else ""
    return f"frame{'s' * (len(set(frames)) > 1)} {listed}{more}"
