"""`Recipe`: how videos are cut, which clips are kept, and what annotates them."""

import math
from dataclasses import dataclass, replace

from ..errors import InputError
from ..perceive.pose.estimate import ESTIMATORS as POSES
from ..perceive.tracker.track import Tracking

SUPPLIED, NONE = "supplied", "none"  # take only the files that come with a video; leave the modality out
ESTIMATORS = {
    "tracker": ("sam2", SUPPLIED),
    "pose": (*POSES, SUPPLIED, NONE),
    "faces": ("arcface", NONE),
    "camera": ("odometry", SUPPLIED, NONE),
    "depth": ("depth-anything", SUPPLIED, NONE),
    "normals": ("normalbae", "depth", SUPPLIED, NONE),
}


@dataclass(frozen=True)
class Recipe:
    """The filters' defaults are those of Structural Video Diffusion, section 4."""

    fps: float = 30.0  # faster footage is thinned toward this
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
        for name, choices in ESTIMATORS.items():
            if getattr(self, name) not in choices:
                raise InputError(f"There is no {name} called {getattr(self, name)!r}. Choose {', '.join(choices)}.")
        needs = {
            f"--fps is {self.fps:g}, and must be above 0": 0 < self.fps < math.inf,
            f"--long-side is {self.long_side}, and must be at least 32": self.long_side >= 32,
            f"--shortest is {self.shortest}, and must be from 2 to --longest": 2 <= self.shortest <= self.longest,
            f"--confidence is {self.confidence:g}, and must be from 0 to under 1": 0 <= self.confidence < 1,
            f"--area is {self.area:g}, and must be a share of the frame, such as 0.07": 0 <= self.area < 1,
            f"--fewest is {self.fewest:g}, and must be from 0 to --most": 0 <= self.fewest <= self.most < math.inf,
            "--normals depth needs a depth: choose one with --depth": (self.normals, self.depth) != ("depth", NONE),
            "--pose supplied reads the supplied cast: add --tracker supplied": self.pose != SUPPLIED
            or self.tracker == SUPPLIED,
            "Faces are found by their keypoints: with --pose none, add --faces none": self.pose != NONE
            or self.faces == NONE,
        }
        if broken := [rule for rule, met in needs.items() if not met]:
            raise InputError(f"{broken[0]}.")
        self.tracking()

    def tracking(self) -> Tracking:
        return Tracking(self.track_size, self.find)


# A pair may hide each other for a moment, or have a passer-by; DanceTogether generates neither depth nor normals.
_PAIRS = Recipe(fewest=1.8, most=2.2, depth=NONE, normals=NONE)
PRESETS = {"multi-humanvid": Recipe(), "pairs": _PAIRS, "robot": replace(_PAIRS, find="person, robot", confidence=0.3)}
