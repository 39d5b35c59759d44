"""Whether the generated people move as the true ones do, on COCO's 17 body joints."""

import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.keypoints import SEEN
from ..draw.skeleton import draw_skeletons
from .image import ssim_map

# Our joints in COCO's order, and how far COCO's labels of each scatter, as a share of the person's size.
COCO_JOINTS = [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]
SIGMAS = (0.026, *(sigma for sigma in (0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089) for _ in "lr"))


def partners(generated: Cast, iou: Tensor) -> Tensor:
    """For each true person, the keypoints `[F,N,134,3]` of one generated person; unseen where there is none.

    The pairing holds for the whole video, so that a swap counts against it.
    """
    from scipy.optimize import linear_sum_assignment

    keypoints = torch.zeros(*iou.shape[:2], *generated.keypoints.shape[2:])
    for true, made in zip(*linear_sum_assignment(iou.sum(0), maximize=True), strict=True):
        keypoints[:, true] = generated.keypoints[:, made]
    return keypoints


def _compare(truth: Cast, keypoints: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Per joint `[F,N,17]`: the distance, whether it is seen in the truth, and whether in both."""
    true = truth.keypoints[:, :, COCO_JOINTS]
    made = keypoints[:, :, COCO_JOINTS]
    seen = true[..., 2] > SEEN
    return (true[..., :2] - made[..., :2]).norm(dim=-1), seen, seen & (made[..., 2] > SEEN)


def joint_errors(truth: Cast, keypoints: Tensor) -> Tensor:
    """Pixels, one for each joint that is seen in both. Their mean is MPJPE2D."""
    distance, _, both = _compare(truth, keypoints)
    return distance[both]


def keypoint_similarities(truth: Cast, keypoints: Tensor) -> Tensor:
    """COCO's OKS, one for each true person on each frame. A joint that was not generated scores 0."""
    distance, seen, both = _compare(truth, keypoints)
    area = torch.stack([truth.unpacked(frame).sum((1, 2)) for frame in range(len(truth))])
    closeness = torch.exp(-distance.square() / (8 * area[..., None] * torch.tensor(SIGMAS).square()))
    return (closeness.where(both, 0).sum(-1) / seen.sum(-1))[seen.any(-1) & (area > 0)]


def skeleton_similarities(truth: Cast, generated: Cast) -> Tensor:
    """PoseSSIM, one for each frame: the SSIM between the two pictures of everyone's skeleton."""

    def drawn(cast: Cast, frame: int) -> Tensor:
        return draw_skeletons(cast.keypoints[frame], cast.size, cast.size)

    return torch.tensor([ssim_map(drawn(truth, frame), drawn(generated, frame)).mean() for frame in range(len(truth))])
