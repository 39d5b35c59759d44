from dataclasses import replace

import pytest
import torch
from scipy.spatial.transform import Rotation

from structvid_core.camera.formats import read_camera
from structvid_core.camera.moves import parse_moves
from structvid_core.camera.path import turn
from structvid_core.camera.timing import for_clip
from structvid_core.cast.cast import Cast
from structvid_core.cli import main
from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.media.video import open_clip
from structvid_core.perceive.odometry.estimate import estimate_camera
from structvid_core.perceive.odometry.projection import Blocks, Fit, Projection
from structvid_core.perceive.odometry.sightings import Sightings
from structvid_core.pipeline.camera_choice import camera_for
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

SIZE = Size(320, 200)


def room(move, frames=12):
    """A box with noise on its walls, filmed along a move: pictures, depth and the path. The stage plays no part."""
    path, dice = for_clip(parse_moves(move), frames, 24, SIZE), torch.Generator().manual_seed(0)
    path = replace(path, intrinsics=path.intrinsics * torch.tensor([0.8, 0.8, 1, 1]))
    rays, eye = path.rays(SIZE)[..., 3:], path.to_world[:, None, None, :3, 3]
    reach = ((torch.tensor([5, 1.6, 9]) * rays.sign() - eye) / rays).abs().amin(-1, keepdim=True)
    places = (eye + reach * rays)[None] / 10
    paint = torch.nn.functional.grid_sample(torch.rand(1, 1, 80, 80, 80, generator=dice), places, align_corners=True)
    grey = paint[0, 0] + 0.005 * torch.randn(paint.shape[2:], generator=dice)
    depth = (reach * rays * path.to_world[:, None, None, :3, 2]).sum(-1)
    return grey[..., None].expand(-1, -1, -1, 3).clone(), depth, path


def assert_close_to(found, truth):
    """Within a degree, and 5% of the path's length once it is scaled to fit."""
    ours, true = found.to_world.double(), truth.relative_to(truth.to_world[0]).to_world.double()
    assert Rotation.from_matrix(ours[:, :3, :3].mT @ true[:, :3, :3]).magnitude().max() < torch.pi / 180
    ours, true = ours[:, :3, 3], true[:, :3, 3]
    scale = (ours * true).sum() / ours.square().sum().clamp(min=1e-12)
    assert (ours * scale - true).norm(dim=-1).max() <= 0.05 * true.diff(dim=0).norm(dim=-1).sum() + 1e-5


@pytest.mark.parametrize(("move", "kind"), [("orbit:15+crane:0.3", "moving"), ("pan:12+roll:5", "turning")])
def test_a_room_gives_its_path_lens_and_scale(host, move, kind):
    pictures, depth, truth = room(move)
    estimate = estimate_camera(Clip.from_images(pictures), None, host, depth)
    assert (estimate.kind, estimate.sure) == (kind, True)
    assert_close_to(estimate.path, truth)
    torch.testing.assert_close(estimate.path.intrinsics, truth.intrinsics, rtol=0.05, atol=0)
    torch.testing.assert_close(estimate.path.to_world[:, :3, 3], truth.to_world[:, :3, 3], rtol=0, atol=0.06)


def test_a_stage_scenes_camera_is_the_default(host):
    scene = make_scene(109, frames=12, size=Size(384, 256), camera="moving")
    clip = Clip.from_images(scene.clip.pictures, scene.clip.cast.fps)
    assert_close_to(camera_for(None, clip, scene.clip.cast, host), scene.camera)


def test_people_who_fill_the_picture_do_not_move_the_camera(host):
    pictures = room("static", 1)[0].repeat(6, 1, 1, 1)
    masks, coat = torch.zeros(6, 1, 200, 320, dtype=torch.bool), pictures[0, :, :200].flip(0)
    for frame in range(6):
        span = slice(40 + 4 * frame, 240 + 4 * frame)
        pictures[frame, :, span], masks[frame, 0, :, span] = coat, True
    clip, cast = Clip.from_images(pictures), Cast.from_masks(masks, 24)
    assert estimate_camera(clip, cast, host).kind == "static" != estimate_camera(clip, None, host).kind
    # Whoever has no role, or was moved to fit a character, is still where they were filmed.
    elsewhere = cast.moved(torch.zeros_like(cast.masks), cast.keypoints)
    for changed in (cast.keeping([]), elsewhere):
        assert torch.equal(camera_for(None, clip, changed, host).to_world, torch.eye(4).repeat(6, 1, 1))
    with pytest.raises(InputError, match="6 frames and the cast 2"):
        estimate_camera(clip, cast.at([0, 1]), host)


@pytest.mark.parametrize("size", [(48, 64), (1, 1), (3, 900)])
@pytest.mark.parametrize("make", [torch.zeros, torch.rand])
def test_nothing_to_follow_gives_a_static_camera(host, make, size):
    torch.manual_seed(0)
    cast = Cast.from_masks(torch.zeros(4, 1, *size, dtype=torch.bool), 24)
    path = camera_for(None, Clip.from_images(make(4, *size, 3)), cast, host)
    assert torch.equal(path.to_world, torch.eye(4).repeat(4, 1, 1)) and "unsure" in host.said[0]


def test_too_little_parallax_is_unsure_and_keeps_only_the_turn(host):
    scene = make_scene(116, frames=24, size=Size(384, 256), camera="moving")  # a short slide before a flat wall
    clip = Clip.from_images(scene.clip.pictures, scene.clip.cast.fps)
    path = camera_for(None, clip, scene.clip.cast, host)
    assert "unsure" in host.said[0] and "too little parallax" in host.said[0]
    assert path.positions.abs().max() < 1e-6 and not torch.equal(path.rotations[-1], torch.eye(3))


def test_a_fixed_camera_is_told_from_a_few_frames_and_a_late_move_is_still_found(host):
    pictures, _, truth = room("static,static,pan:6", 36)
    read = []
    whole = Clip.from_images(pictures)
    counted = replace(whole, read=lambda rows: (read.append(row) or whole.frame(row) for row in rows))
    assert estimate_camera(counted.at(range(24)), None, host).kind == "static" and len(read) < 8
    assert_close_to(estimate_camera(whole, None, host).path, truth)


def test_the_jacobian_is_the_slope_of_the_residuals():
    dice = torch.Generator().manual_seed(0)

    def random(*shape):
        return torch.randn(*shape, generator=dice, dtype=torch.float64)

    on_second = torch.ones(32, dtype=torch.long)
    seen = Sightings(0 * on_second, 50 * random(32, 2), on_second, torch.arange(32), random(32, 2), on_second.double())
    fit = Fit(turn(0.1 * random(2, 3)), 0.1 * random(2, 3), 1 + 0.1 * random(32), 300.0, 300.0, slides=True)
    poses, depths, zoom = 1e-7 * random(2, 6), 1e-7 * random(32), 1e-7
    moved = replace(
        fit, rotation=turn(poses[:, :3]) @ fit.rotation, position=fit.position + poses[:, 3:],
        inverse_depth=fit.inverse_depth + depths, focal=fit.focal * (1 + zoom),
    )  # fmt: skip
    before, after = (Projection(each, Blocks.of(seen)).jacobian(1e12) for each in (fit, moved))
    motion = poses.flip(0).flatten() @ before.to_poses[0]
    foreseen = (before.by_motion[0] * motion[:, None, None]).sum(0) + before.by_focal[0] * zoom
    foreseen += before.by_depth[0] * depths
    torch.testing.assert_close(after.residual[0] - before.residual[0], foreseen, atol=1e-9, rtol=0)


def test_depth_may_lie_on_the_second_device(gpu_host):
    pictures, depth, truth = room("orbit:6", 5)
    clip = Clip.from_images(pictures.to(gpu_host.device))
    estimate = estimate_camera(clip, None, gpu_host, depth.to(gpu_host.device))
    assert estimate.metric and estimate.path.positions[-1, 0].item() == pytest.approx(
        truth.positions[-1, 0].item(), abs=0.05
    )


def test_a_cut_is_not_bridged_with_confidence(host):
    pictures = room("truck:0.6", 12)[0]
    estimate = estimate_camera(Clip.from_images(torch.cat([pictures, pictures.flip(1, 2)])), None, host)
    assert not estimate.sure and "frame 12" in str(estimate) and estimate.path.to_world.isfinite().all()


def test_a_fixed_street_camera_is_static(shared, host):
    estimate = estimate_camera(open_clip(shared / "clips/tud-stadtmitte/video.mp4").every(3), None, host)
    assert (estimate.kind, estimate.sure) == ("static", True)


def test_a_walk_goes_forward(shared, tmp_path):
    assert main(["camera", str(shared / "clips/eth-sunnyday/video.mp4"), "--out", str(tmp_path / "walk.tum")]) == 0
    places = read_camera(tmp_path / "walk.tum").to_world[:, :3, 3]
    assert len(places) == 100 and (places[:, 2].diff() > 0).all() and places[-1, 2] > 5 * places[-1, :2].norm()


@pytest.mark.slow
def test_the_dancers_have_a_camera_for_every_frame(shared, host):
    estimate = estimate_camera(open_clip(shared / "clips/dancers/video.mp4"), None, host)
    assert (len(estimate.path), estimate.kind, estimate.confidence) == (270, "moving", 1.0)
