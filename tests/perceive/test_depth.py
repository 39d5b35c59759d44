"""Depth Anything's trained weights are not used here: stand-ins give known answers, and a narrow one runs the code."""

from types import SimpleNamespace

import numpy as np
import OpenEXR
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.depth import narrow_depth_anything

from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.perceive.depth import estimate_depth, steadied
from structvid_core.perceive.normals import box_mean, normals_from_depth, normals_without_halo
from structvid_core.scene import maps
from structvid_core.scene.depth_file import read_depth
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene


def unsteady(nearness, noise=0.0):
    """As a network that sees one frame at a time: each has its own scale and shift."""
    generator = torch.Generator().manual_seed(0)
    scale, shift = torch.rand(2, len(nearness), 1, 1, generator=generator)
    scale[0], shift[0] = 0.5, 0
    return (nearness + noise * torch.randn(nearness.shape, generator=generator)) * (0.5 + scale) + 0.1 * shift


def approach(frames, floor=True):
    """Pictures and depth of someone who walks from 6 to 2 metres, before a wall at 10."""
    pictures, depth = torch.full((frames, 60, 80, 3), 90, dtype=torch.uint8), torch.full((frames, 60, 80), 10.0)
    if floor:
        depth[:, 40:] = 1 / torch.linspace(0.1, 0.5, 20)[:, None]
    for frame, distance in enumerate(torch.linspace(6, 2, frames).tolist()):
        half = round(36 / distance)
        body = (frame, slice(30 - half, 30 + half), slice(40 - half // 2, 40 + half // 2))
        pictures[body], depth[body] = 200, distance
    return pictures, depth


def test_a_person_who_walks_toward_the_camera_comes_nearer_and_the_room_stays():
    pictures, depth = approach(200)
    found = 1 / torch.stack(list(steadied(zip(pictures, unsteady(1 / depth, noise=0.001), strict=True))))
    assert torch.allclose(found[:, 26:34, 38:42].mean((1, 2)), depth[:, 30, 40], rtol=0.02)
    assert torch.allclose(found[:, :8].mean((1, 2)), torch.tensor(10.0), rtol=0.01)


def test_a_bare_wall_does_not_hold_the_person_still():
    pictures, depth = approach(30, floor=False)
    found = 1 / torch.stack(list(steadied(zip(pictures, 1 / depth, strict=True))))
    assert torch.allclose(found, depth, rtol=0.02)


@pytest.mark.parametrize("camera, within", [("static", 0.005), ("moving", 0.08)])
def test_flicker_is_taken_out_of_stage_scenes(camera, within):
    for seed in range(3):
        view = make_scene(seed, people=3, frames=24, camera=camera).clip
        truth = 1 / view.depth
        found = torch.stack(list(steadied(zip(view.pictures, unsteady(truth), strict=True))))
        before, after = ((each - truth).abs().mean() / truth.mean() for each in (unsteady(truth), found))
        assert before > 0.25 and after < within


def test_the_real_network_class_runs_at_any_size(tmp_path, host, monkeypatch):
    monkeypatch.setattr(host, "find", lambda download: narrow_depth_anything(tmp_path))
    picture = make_scene(0, frames=1, size=Size(97, 63)).clip.pictures
    depth = estimate_depth(Clip.from_images(picture.expand(2, -1, -1, -1)), host)
    assert depth.shape == (2, 63, 97) and depth.min() > 0 and depth.std() > 0
    assert depth[0].median() == 1 and torch.allclose(depth[0], depth[1], rtol=1e-3)


def test_what_the_network_calls_near_gets_a_small_depth(host, monkeypatch):
    class Brightness(torch.nn.Module):
        def forward(self, pixels):
            assert pixels.shape[-2:] == (518, 686)
            return SimpleNamespace(predicted_depth=pixels.mean(1) + 3)

    monkeypatch.setattr(host, "find", lambda download: None)
    monkeypatch.setattr("structvid_core.perceive.depth._network", lambda folder: Brightness())
    depth = estimate_depth(Clip.from_images(approach(3)[0]), host)
    assert (depth[:, 30, 40] < 0.8).all() and torch.allclose(depth[:, 2, 2], torch.tensor(1.0))


@given(st.floats(-0.8, 0.8), st.floats(-0.8, 0.8), st.floats(0.8, 3), st.floats(0.01, 5000))
def test_a_plane_gives_its_normal_in_any_unit(right, up, focal, distance):
    normal = torch.nn.functional.normalize(torch.tensor([right, up, 1.0]), dim=0)
    x, y = ((torch.arange(24) + 0.5) / 24 - 0.4) / focal, ((torch.arange(16)[:, None] + 0.5) / 16 - 0.5) / (1.5 * focal)
    depth = distance / (normal[2] - normal[0] * x + normal[1] * y)
    found = normals_from_depth(depth, torch.tensor([focal, 1.5 * focal, 0.4, 0.5]))
    assert torch.allclose(found, normal, atol=1e-3)


def test_normals_agree_with_the_stage_and_outlines_leave_no_rim():
    scene = make_scene(1, frames=2, size=Size(384, 256))
    cosine = (normals_from_depth(scene.clip.depth, scene.camera.intrinsics) * scene.clip.normals).sum(-1)
    assert cosine[scene.clip.cast.unpacked().any(1)].median() > 0.995
    flat = normals_from_depth(approach(2, floor=False)[1], torch.tensor([1, 1, 0.5, 0.5]))
    assert torch.allclose(flat, torch.tensor([0.0, 0, 1]))


def test_the_preview_has_one_range_for_the_clip():
    previews = torch.stack(list(maps.depth_previews(approach(10, floor=False)[1])))
    assert (previews[:, 30, 40, 0].diff() > 0).all() and previews[-1, 30, 40, 0] == 1
    assert not previews[:, 0, 0].any()


def test_supplied_depth_is_read_as_what_it_is(host):
    depth = approach(3)[1]
    raw, nearness = (values[..., None].expand(-1, -1, -1, 3) for values in (depth, (1 / depth - 0.1) / 0.4))
    assert maps.supplied_depth(raw, "auto", host.say).equal(depth)
    assert maps.supplied_depth(raw / 20, "distance", host.say).equal(depth / 20)
    assert (maps.supplied_depth(nearness, "auto", host.say)[:, 30, 40].diff() < 0).all()
    assert ["distance" in line for line in host.said] == [True, False]
    with pytest.raises(InputError, match="colour"):
        maps.supplied_depth(nearness * torch.tensor([1, 0, 0]), "auto", host.say)


def test_directx_normals_point_their_green_down():
    pictures = torch.tensor([[[[0.5, 0, 0.5], [0.5, 0.5, 0.5], [0, 0, 0]]]])
    assert maps.supplied_normals(pictures, "DirectX").tolist() == [[[[0, 1, 0], [0, 0, 0], [0, 0, 0]]]]


RAMP = np.linspace(0.123, 41.7, 24, dtype=np.float32).reshape(4, 6)


@pytest.mark.parametrize("channels", ["Z", "RGB", "RGBZ", "Y"])
def test_float_depth_survives_exr(tmp_path, channels):
    planes = {name: RAMP if name == "Z" or "Z" not in channels else RAMP * 0 for name in channels}
    OpenEXR.File({"type": OpenEXR.scanlineimage}, planes).write(str(tmp_path / "глубина.EXR"))
    assert np.array_equal(read_depth(tmp_path / "глубина.EXR"), RAMP)


def test_depth_from_numpy_and_png_with_holes(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(RAMP[None].astype(">f8")))
    assert np.array_equal(read_depth(tmp_path / "a.npy"), RAMP)
    Image.fromarray(np.array([[0, 300], [40_000, 5]], np.uint16)).save(tmp_path / "a.png")
    assert read_depth(tmp_path / "a.png").tolist() == [[40_000, 300], [40_000, 5]]


def test_what_is_no_depth_map_is_refused(tmp_path):
    np.save(tmp_path / "clip.npy", np.ones((3, 4, 6)))
    np.save(tmp_path / "zero.npy", np.zeros((4, 6)))
    np.save(tmp_path / "objects.npy", np.array([[{}, {}], [{}, {}]]))
    Image.new("L", (6, 4)).save(tmp_path / "preview.png")
    (tmp_path / "text.exr").write_text("no picture")
    causes = {"clip.npy": "one depth", "zero.npy": "above zero", "objects.npy": "numbers", "preview.png": "8-bit"}
    for name, cause in (causes | {"text.exr": "damaged", "gone.npy": "No such"}).items():
        with pytest.raises(InputError, match=cause):
            read_depth(tmp_path / name)


def test_soft_outlines_leave_no_halo_in_the_normals():
    scene = make_scene(3, frames=2, size=Size(384, 256))
    soft = 1 / box_mean(box_mean(1 / scene.clip.depth[0], 2), 2)
    people = scene.clip.cast.unpacked(0).any(0)
    ring = (box_mean(people.float(), 4) > 1e-3) & ~people

    def astray(normals):
        return ((normals * scene.clip.normals[0]).sum(-1)[ring] < 0.8).float().mean()

    assert astray(normals_from_depth(soft, scene.camera.intrinsics[0])) > 0.6
    assert astray(normals_without_halo(soft, scene.camera.intrinsics[0], 4)) < 0.15


def test_depth_on_a_second_device(tmp_path, gpu_host, monkeypatch):
    folder = narrow_depth_anything(tmp_path)
    monkeypatch.setattr(gpu_host, "find", lambda download: folder)
    monkeypatch.setattr("structvid_core.perceive.depth.SHORT_SIDE", 70)
    depth = estimate_depth(Clip.from_images(make_scene(0, frames=2).clip.pictures), gpu_host)
    assert depth.is_cpu and depth[0].median() == 1 and depth.std() > 0
