"""`DatasetSettings`: how videos are cut, which clips are kept, and what annotates them."""

import math
from dataclasses import dataclass, replace

from ..errors import InputError
from ..perceive.pose.estimate import ESTIMATORS as POSES
from ..perceive.tracker.track import Tracking

SUPPLIED = "supplied"  # take only the files that come with a video
NONE = "none"  # leave the modality out
ESTIMATORS = {
    "tracker": ("sam2", SUPPLIED),
    "pose": (*POSES, SUPPLIED, NONE),
    "faces": ("arcface", NONE),
    "camera": ("odometry", SUPPLIED, NONE),
    "depth": ("depth-anything", SUPPLIED, NONE),
    "normals": ("normalbae", "depth", SUPPLIED, NONE),
}


@dataclass(frozen=True)
class DatasetSettings:
    """The filters' defaults are those of Structural Video Diffusion, section 4."""

    fps: float = 30.0  # faster footage is thinned toward this
    frames_fps: float = 0.0  # the rate of folders of pictures; at 0 they are not taken for videos
    long_side: int = 1024
    shortest: int = 24  # frames
    longest: int = 300
    confidence: float = 0.5
    area: float = 0.07
    fewest: float = 0.0  # people on an average frame
    most: float = 5.0
    find: str = ""
    track_size: int = Tracking.size
    tracker: str = ESTIMATORS["tracker"][0]
    pose: str = ESTIMATORS["pose"][0]
    faces: str = ESTIMATORS["faces"][0]
    camera: str = ESTIMATORS["camera"][0]
    depth: str = ESTIMATORS["depth"][0]
    normals: str = ESTIMATORS["normals"][0]

    def __post_init__(self) -> None:
        self._check_numbers()
        self._check_estimators()

    def tracking(self) -> Tracking:
        return Tracking(self.track_size, self.find, subjects=False)

    def _check_numbers(self) -> None:
        if not 0 < self.fps < math.inf:
            raise InputError(f"--fps is {self.fps:g}, and must be above 0.")
        if not 0 <= self.frames_fps < math.inf:
            raise InputError(f"--frames-fps is {self.frames_fps:g}, and must be a rate such as 24.")
        if self.long_side < 32:
            raise InputError(f"--long-side is {self.long_side}, and must be at least 32.")
        if not 2 <= self.shortest <= self.longest:
            raise InputError(f"--shortest is {self.shortest}, and must be from 2 to --longest.")
        if not 0 <= self.confidence < 1:
            raise InputError(f"--confidence is {self.confidence:g}, and must be from 0 to under 1.")
        if not 0 <= self.area < 1:
            raise InputError(f"--area is {self.area:g}, and must be a share of the frame, such as 0.07.")
        if not 0 <= self.fewest <= self.most < math.inf:
            raise InputError(f"--fewest is {self.fewest:g}, and must be from 0 to --most.")

    def _check_estimators(self) -> None:
        for name, choices in ESTIMATORS.items():
            if getattr(self, name) not in choices:
                raise InputError(f"There is no {name} called {getattr(self, name)!r}. Choose {', '.join(choices)}.")
        if self.normals == "depth" and self.depth == NONE:
            raise InputError("--normals depth needs a depth: choose one with --depth.")
        if self.pose == SUPPLIED and self.tracker != SUPPLIED:
            raise InputError("--pose supplied reads the supplied cast: add --tracker supplied.")
        if self.pose == NONE and self.faces != NONE:
            raise InputError("Faces are found by their keypoints: with --pose none, add --faces none.")


# A pair may hide each other for a moment, or have a passer-by; DanceTogether generates neither depth nor normals.
_PAIRS = DatasetSettings(fewest=1.8, most=2.2, depth=NONE, normals=NONE)
PRESETS = {
    "multi-humanvid": DatasetSettings(),
    "pairs": _PAIRS,
    "robot": replace(_PAIRS, find="person, robot", confidence=0.3),
}
