"""`Shot`: everything a model is told about the video it should make."""

from dataclasses import dataclass

from torch import Tensor

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..size import Size


@dataclass(frozen=True, eq=False)
class Shot:
    """The conditioning. A training example is a `Shot` plus target latents.

    Both casts are framed to the same canvas, a whole number of latent cells. A person has the same id in both.
    Characters whose id is missing from `driving` are bystanders. Props are in neither.
    """

    latents: Tensor  # [M, C, h, w] the reference in each modality, ready for the network; zeros where unknown
    embedding: Tensor  # [D] the reference through the image encoder
    reference: Cast  # one frame
    driving: Cast
    camera: CameraPath  # one pose per driving frame, relative to the reference's camera
    faces: Tensor | None = None  # [N, 512] in the order of `driving.ids`; zeros for a face that was not found
    slots: tuple[int, ...] | None = None  # model slot per performer; 0, 1, ... unless training shuffles them

    def __post_init__(self) -> None:
        if self.reference.size != self.driving.size:
            raise ValueError(f"The casts must share one canvas, got {self.reference.size} and {self.driving.size}.")
        if len(self.camera) != len(self.driving):
            raise ValueError(f"The camera has {len(self.camera)} poses for {len(self.driving)} frames.")

    @property
    def size(self) -> Size:
        return self.driving.size

    def __len__(self) -> int:
        return len(self.driving)
