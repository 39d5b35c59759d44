"""Running the estimators that the settings name. A file that comes with a video wins over its estimator."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.footage import made_on
from ..cast.keypoints import FACE, SEEN
from ..errors import InputError, NobodyFoundError, optional
from ..host import Host
from ..media.clip import Clip
from ..perceive.depth import DEPTH_ANYTHING, estimate_depth
from ..perceive.faces import ARCFACE, WIDTH, aligned_face, face_vectors
from ..perceive.normalbae import NormalBae
from ..perceive.normals import normals_from_depth
from ..perceive.odometry.estimate import estimate_camera
from ..perceive.pose.estimate import add_poses, pose_estimator
from ..perceive.tracker.track import track
from ..scene.framing import Framing
from .settings import ESTIMATORS, NONE, SUPPLIED, DatasetSettings
from .supplied import Supplied

FACE_TRIES = 8  # frames; a face that is covered on all of its clearest is left out


@dataclass(frozen=True)
class Piece:
    """One clip of a video."""

    clip: Clip  # at the stored size and rate
    rows: range  # of the video
    supplied: Supplied


@contextmanager
def _or_else(modality: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        others = ", ".join(ESTIMATORS[modality][1:])
        raise InputError(f"{str(error).rstrip('.')}. Or choose another --{modality}: {others}.") from error


class Annotator:
    def __init__(self, settings: DatasetSettings, host: Host) -> None:
        """Whatever is missing is missed here, before any video could be blamed for it."""
        self.settings = settings
        self.host = host
        self._tracking = settings.tracking()
        if settings.tracker != SUPPLIED:
            for download in self._tracking.helper_models(is_still=False):
                host.find(download)
        with _or_else("pose"):
            self._pose = None if settings.pose in (SUPPLIED, NONE) else pose_estimator(settings.pose, host)
        with _or_else("normals"):
            self._normals = NormalBae(host) if settings.normals == "normalbae" else None
        with _or_else("depth"):
            if settings.depth not in (SUPPLIED, NONE):
                host.find(DEPTH_ANYTHING)
        with _or_else("faces"):
            if settings.faces != NONE:
                optional("onnxruntime", feature="ArcFace", install="onnxruntime")
                host.find(ARCFACE)

    def maker(self, modality: str, supplied: Supplied) -> str:
        """The name of what makes a modality for this video."""
        chosen = getattr(self.settings, modality)
        if modality == "pose":
            given = supplied.has("cast") and bool(supplied.cast.keypoints[..., 2].any())
        else:
            given = supplied.has("cast" if modality == "tracker" else modality)
        return SUPPLIED if given and chosen != NONE else chosen

    def check(self, supplied: Supplied) -> None:
        """Refuse a video whose files do not fit it, before any of its clips is worked on."""
        for modality, kind in (("tracker", "cast"), ("camera", "camera"), ("depth", "depth"), ("normals", "normals")):
            if self.maker(modality, supplied) == SUPPLIED:
                supplied.check(kind)

    def masks(self, piece: Piece) -> Cast | None:
        """The people and props, if the tracker finds any."""
        if self.maker("tracker", piece.supplied) != SUPPLIED:
            try:
                return track(piece.clip, self.host, self._tracking)
            except NobodyFoundError:
                return None
        cast = piece.supplied.cast.at(piece.rows, piece.clip.fps)
        seen = cast.present().any(0)
        cast = cast.only([person for person in cast.ids if seen[cast.index(person)]])
        return made_on(Framing.stretch(cast.size, piece.clip.size).cast(cast), piece.clip)

    def posed(self, piece: Piece, cast: Cast) -> Cast:
        if self.maker("pose", piece.supplied) == SUPPLIED:
            return cast
        if self._pose is None:
            return replace(cast, keypoints=torch.zeros_like(cast.keypoints))
        return add_poses(piece.clip, cast, self.host, self._pose)

    def faces(self, piece: Piece, cast: Cast) -> Tensor | None:
        """`[N,512]`, each from a frame on which that face is large and clear; zeros where there is none."""
        if self.settings.faces == NONE:
            return None
        return torch.stack([self._face(piece.clip, cast, person) for person in cast.ids])

    def _face(self, clip: Clip, cast: Cast, person: int) -> Tensor:
        index = cast.index(person)
        x, _, score = cast.keypoints[:, index, FACE].unbind(-1)
        width = x.amax(-1) - x.amin(-1)
        whole = (score > SEEN).all(-1)
        clarity = score.mean(-1) * (1 + width * whole)
        clearest = clarity.argsort(descending=True, stable=True)[:FACE_TRIES].tolist()
        for frame, photo in zip(clearest, clip.frames(clearest), strict=True):
            still = cast.at([frame])
            if aligned_face(photo, still, index) is not None:
                return face_vectors(photo, still.only([person]), self.host)[0]
        return torch.zeros(WIDTH)

    def camera(self, piece: Piece, cast: Cast) -> CameraPath | None:
        """Relative to the clip's first frame. An unsure estimate is no camera."""
        maker = self.maker("camera", piece.supplied)
        if maker == SUPPLIED:
            path = piece.supplied.camera.at(piece.rows)
            return path.relative_to(path.to_world[0]).timed(piece.clip.fps)
        if maker == NONE:
            return None
        estimate = estimate_camera(piece.clip, cast, self.host)
        self.host.say(str(estimate))
        return estimate.path if estimate.sure else None

    def depth(self, piece: Piece) -> Tensor | None:
        """`[F,H,W]`, with the first frame's median at 1."""
        maker = self.maker("depth", piece.supplied)
        if maker == NONE:
            return None
        if maker != SUPPLIED:
            return estimate_depth(piece.clip, self.host)
        depth = torch.stack(list(piece.supplied.maps("depth", piece.rows, piece.clip.size)))[..., 0]
        return depth.div_(depth[0].median())

    def normals(
        self, piece: Piece, cast: Cast, depth: Tensor | None, camera: CameraPath | None
    ) -> Iterator[Tensor] | None:
        """`[H,W,3]` for each frame: unit vectors inside people, and zero elsewhere."""
        maker = self.maker("normals", piece.supplied)
        normals: Iterable[Tensor]
        if maker == SUPPLIED:
            normals = piece.supplied.maps("normals", piece.rows, piece.clip.size)
        elif self._normals is not None:
            normals = self._normals(piece.clip)
        elif maker == "depth" and depth is not None:
            lenses = (camera or CameraPath.static(len(depth), piece.clip.size)).intrinsics
            normals = map(normals_from_depth, depth, lenses)
        else:
            return None
        return (
            torch.nn.functional.normalize(normal, dim=-1) * cast.unpacked(frame).any(0)[..., None]
            for frame, normal in enumerate(normals)
        )
