"""Each score against a case worked out on paper, or against another implementation."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from pycocotools.cocoeval import COCOeval
from scipy import linalg, ndimage
from support.swaps import swapped

from structvid_core.cast.cast import Cast
from structvid_core.cast.keypoints import from_coco
from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.metrics import pose
from structvid_core.metrics.frechet import Frechet
from structvid_core.metrics.identity import following_looks
from structvid_core.metrics.image import PERFECT, psnr, ssim_map
from structvid_core.metrics.tracking import TrackScores, overlaps


def noise(*shape, seed=0):
    return torch.randint(0, 256, shape, generator=torch.Generator().manual_seed(seed), dtype=torch.uint8)


def two_people(frames=10):
    masks = torch.zeros(frames, 2, 40, 80, dtype=torch.bool)
    masks[:, 0, :, :30], masks[:, 1, :, 50:] = True, True
    return masks


def track_scores(truth, generated):
    return TrackScores().add(truth, generated, overlaps(truth, generated))


def test_psnr_on_paper():
    a = torch.full((4, 4, 3), 100, dtype=torch.uint8)
    b, top = a.clone(), torch.arange(4)[:, None].expand(4, 4) < 1
    b[0] = 49  # a fifth of the range, on a quarter of the pixels
    assert (psnr(a, b), psnr(b / 255, a, top)) == pytest.approx((20, 20 * math.log10(5)))
    assert psnr(a, b, ~top) == PERFECT and math.isnan(psnr(a, b, top & ~top))


def test_ssim_follows_its_definition():
    a = noise(40, 50, 3)
    b = a // 2 + noise(40, 50, 3, seed=1) // 4
    x, y = a.numpy() / 255, b.numpy() / 255
    mx, my, xx, yy, xy = (
        ndimage.gaussian_filter(v, (1.5, 1.5, 0), truncate=3.5, mode="mirror") for v in (x, y, x * x, y * y, x * y)
    )
    expected = (
        (2 * mx * my + 1e-4) * (2 * (xy - mx * my) + 9e-4) / (mx**2 + my**2 + 1e-4) / (xx - mx**2 + yy - my**2 + 9e-4)
    )
    assert np.allclose(ssim_map(a, b), expected.mean(-1), atol=1e-4)


def test_the_frechet_distance_agrees_with_scipy():
    pairs = noise(60, 2, 1, 2, 3)
    pairs[:, 0] //= 2
    distance = Frechet(lambda frames: frames.flatten(1).float())
    for pair in pairs:
        distance.add(pair)
    a, b = pairs.flatten(2).double().numpy().transpose(1, 2, 0)
    spread = np.cov(a) + np.cov(b) - 2 * linalg.sqrtm(np.cov(a) @ np.cov(b)).real
    assert distance.compute() == pytest.approx(((a.mean(1) - b.mean(1)) ** 2).sum() + spread.trace())


def test_no_video_sample_spans_two_videos():
    distance = Frechet(lambda frames: frames.mean((0, 2, 3))[None], frames=4)
    for length in (7, 3):
        for pair in noise(length, 2, 8, 8, 3):
            distance.add(pair)
        distance.end_video()
    with pytest.raises(InputError, match="two stretches of 4 frames, and there is one"):
        distance.compute()


def test_a_swap_halfway_on_paper():
    """Half the detections keep their id; each shares 5 frames of 15 with its track; 2 switches in 20."""
    masks = two_people()
    truth, exchanged = Cast.from_masks(masks, 12), Cast.from_masks(torch.cat([masks[:5], masks[5:].flip(1)]), 12)
    assert track_scores(truth, Cast.from_masks(masks.flip(1), 12)) == {"hota": 1, "idf1": 1, "mota": 1}
    assert track_scores(truth, exchanged) == pytest.approx({"hota": math.sqrt(1 / 3), "idf1": 0.5, "mota": 0.9})


def test_missing_people_on_paper():
    truth = Cast.from_masks(two_people(), 12)
    assert track_scores(truth, truth.only([2])) == pytest.approx({"hota": math.sqrt(0.5), "idf1": 2 / 3, "mota": 0.5})
    assert track_scores(truth, truth.only([])) == {"hota": 0, "idf1": 0, "mota": 0}


def test_exchanged_looks_count_even_if_the_tracker_follows_the_bodies(host):
    scene, pictures = swapped(3, at=12)
    truth = scene.clip.cast
    clean, found = (following_looks(Clip.from_images(p), truth, host) for p in (scene.clip.pictures, pictures))
    assert clean.masks.equal(truth.masks)
    scores = track_scores(truth, found)
    assert scores["idf1"] < 0.6 and scores["hota"] < 0.7


def posed(points):
    return Cast.from_masks(two_people(1), 12, from_coco(points)[None])


def test_oks_agrees_with_coco():
    generator = torch.Generator().manual_seed(0)
    true = torch.cat([40 * torch.rand(2, 133, 2, generator=generator), torch.ones(2, 133, 1)], -1)
    made = true + torch.randn(2, 133, 3, generator=generator) * torch.tensor([3, 3, 0])
    true[0, 3:6, 2] = 0
    coco = COCOeval(iouType="keypoints")
    for side, people in ((coco._gts, true), (coco._dts, made)):
        side[0, 0] = [
            {"keypoints": p[:17].flatten().tolist(), "area": 1200, "bbox": [0] * 4, "score": 1} for p in people
        ]
    found = pose.keypoint_similarities(posed(true), posed(made).keypoints)
    assert np.allclose(found, coco.computeOks(0, 0).diagonal(), atol=1e-5)


def test_pose_scores_on_paper():
    truth = swapped(0, at=0, frames=2)[0].clip.cast
    moved = replace(truth, keypoints=truth.keypoints + torch.tensor([3, 4, 0])).only([2, 1])
    assert pose.joint_errors(truth, pose.partners(moved, overlaps(truth, moved))).mean() == pytest.approx(5)
    alone = truth.only([2])
    assert pose.keypoint_similarities(truth, pose.partners(alone, overlaps(truth, alone))).tolist() == [0, 1, 0, 1]
    same, other = (pose.skeleton_similarities(truth, cast).mean() for cast in (truth, moved))
    assert same == pytest.approx(1) and other < 0.95
