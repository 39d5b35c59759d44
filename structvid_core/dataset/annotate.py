"""Running the estimators that a recipe names. A file that comes with a video wins over its estimator."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.keypoints import FACE, SEEN
from ..errors import InputError, NobodyFoundError, optional
from ..host import Host
from ..media.clip import Clip
from ..perceive.depth import DEPTH_ANYTHING, estimate_depth, normals_from_depth
from ..perceive.faces import ARCFACE, WIDTH, aligned_face, face_vectors
from ..perceive.normalbae import NormalBae
from ..perceive.odometry.estimate import estimate_camera
from ..perceive.pose.estimate import add_poses, pose_estimator
from ..perceive.tracker.appearance import DINO
from ..perceive.tracker.detect import DETR, GROUNDING_DINO
from ..perceive.tracker.sam import SAM
from ..perceive.tracker.track import track
from ..scene.framing import Framing
from .recipe import ESTIMATORS, NONE, SUPPLIED, Recipe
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
    def __init__(self, recipe: Recipe, host: Host) -> None:
        """Whatever is missing is missed here, before any video could be blamed for it."""
        self.recipe, self.host = recipe, host
        if recipe.tracker != SUPPLIED:
            for download in (GROUNDING_DINO if recipe.find.strip() else DETR, SAM, DINO):
                host.find(download)
        with _or_else("pose"):
            self._pose = None if recipe.pose in (SUPPLIED, NONE) else pose_estimator(recipe.pose, host)
        with _or_else("normals"):
            self._normals = NormalBae(host) if recipe.normals == "normalbae" else None
        with _or_else("depth"):
            if recipe.depth not in (SUPPLIED, NONE):
                host.find(DEPTH_ANYTHING)
        with _or_else("faces"):
            if recipe.faces != NONE:
                optional("onnxruntime", feature="ArcFace", install="onnxruntime")
                host.find(ARCFACE)

    def maker(self, modality: str, supplied: Supplied) -> str:
        """The name of what makes a modality for this video."""
        chosen = getattr(self.recipe, modality)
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
        """The people, if there are any."""
        if self.maker("tracker", piece.supplied) != SUPPLIED:
            try:
                return track(piece.clip, self.host, self.recipe.tracking())
            except NobodyFoundError:
                return None
        cast = piece.supplied.cast.at(piece.rows, piece.clip.fps)
        ids = [person for person, seen in zip(cast.ids, cast.present().any(0), strict=True) if seen]
        return Framing.stretch(cast.size, piece.clip.size).cast(cast.only(ids)) if ids else None

    def posed(self, piece: Piece, cast: Cast) -> Cast:
        if self.maker("pose", piece.supplied) == SUPPLIED:
            return cast
        if self._pose is None:
            return replace(cast, keypoints=torch.zeros_like(cast.keypoints))
        return add_poses(piece.clip, cast, self.host, self._pose)

    def faces(self, piece: Piece, cast: Cast) -> Tensor | None:
        """`[N,512]`, each from a frame on which that face is large and clear; zeros where there is none."""
        if self.recipe.faces == NONE:
            return None
        points = cast.keypoints[:, :, FACE]
        width = points[..., 0].amax(-1) - points[..., 0].amin(-1)
        clarity = points[..., 2].mean(-1) * (1 + width * (points[..., 2] > SEEN).all(-1))
        vectors = torch.zeros(len(cast.ids), WIDTH)
        for index, frames in enumerate(clarity.T.argsort(descending=True, stable=True)[:, :FACE_TRIES].tolist()):
            for frame, photo in zip(frames, piece.clip.frames(frames), strict=True):
                if aligned_face(photo, cast.at([frame]), index) is not None:
                    vectors[index] = face_vectors(photo, cast.at([frame]).only([cast.ids[index]]), self.host)[0]
                    break
        return vectors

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
        if maker != SUPPLIED:
            return None if maker == NONE else estimate_depth(piece.clip, self.host)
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
