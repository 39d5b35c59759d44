from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.exr import channels, numbers
from support.supersampled import matte_iou, rebuilt_scene

from structvid_core.camera.formats import read_camera
from structvid_core.camera.moves import parse_moves
from structvid_core.camera.timing import for_clip
from structvid_core.cast.cast import Cast
from structvid_core.errors import InputError
from structvid_core.export.exr import exr_bytes
from structvid_core.export.passes import save_passes
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene


@given(st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_openexr_reads_back_every_bit(tmp_path_factory, width, height, noisy):
    bits = np.random.default_rng(width).integers(0, 2**32 if noisy else 3, (height, width), np.uint32)
    planes = {"Z": bits.view(np.float32), "person10.A": bits.astype(np.uint16).view(np.float16)}
    planes["B"] = planes["person10.A"][::-1]
    (file := tmp_path_factory.mktemp("exr") / "a.exr").write_bytes(exr_bytes(planes, 29.97))
    assert {name: plane.numpy().tobytes() for name, plane in channels(file).items()} == {
        name: plane.tobytes() for name, plane in planes.items()
    }


def test_all_passes_come_back(tmp_path, host):
    view = make_scene(0, frames=2).clip
    cast = view.cast.renumbered([7, 2])
    passes = {"depth": iter(view.depth), "normals": view.normals, "cast": cast, "camera": parse_moves("truck:1")}
    passes["matte_size"] = None
    folder = save_passes(tmp_path / "shot", iter(view.pictures), 2, 24, host, **passes)
    assert sorted(file.name for file in folder.iterdir()) == [
        "camera.chan",
        "camera.tum",
        "frame.0001.exr",
        "frame.0002.exr",
    ]
    found = channels(folder / "frame.0002.exr")
    assert set(found) == {*"RGBZ", "N.X", "N.Y", "N.Z", "person7.A", "person2.A"}
    assert torch.equal(found["Z"], view.depth[1]) and torch.equal(found["person7.A"].bool(), cast.unpacked(1)[0])
    assert torch.equal(torch.stack([found[f"N.{axis}"] for axis in "XYZ"], -1), view.normals[1].half())
    light = torch.stack([found[name] for name in "RGB"], -1).float()
    shown = torch.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    assert torch.equal((shown * 255).round().byte(), view.pictures[1])
    assert read_camera(folder / "camera.chan").to_world[:, 0, 3].tolist() == [0, 1]


def diagonal(frames):
    """One person, who is the pixel of each frame's number."""
    return Cast.from_masks(torch.eye(frames, dtype=torch.bool).view(frames, 1, 1, frames), 30)


def test_mattes_follow_a_result_made_from_every_third_frame(tmp_path, host):
    folder = save_passes(tmp_path / "shot", torch.zeros(2, 1, 6, 3), 2, 10, host, cast=diagonal(6), matte_size=None)
    assert channels(folder / "frame.0004.exr")["person1.A"].tolist() == [[0, 0, 0, 1, 0, 0]]


def test_files_and_camera_carry_the_sources_frame_numbers(tmp_path, host):
    cast = diagonal(20).at(range(10, 19)).every(3)
    passes = {"cast": cast, "camera": parse_moves("truck:1"), "matte_size": None}
    folder = save_passes(tmp_path / "shot", torch.zeros(3, 1, 20, 3), 3, 10, host, **passes)
    assert numbers(folder) == [11, 14, 17]
    rows = [line.split() for line in (folder / "camera.chan").read_text().splitlines() if line[0] != "#"]
    assert [int(row[0]) for row in rows] == [11, 14, 17]


def test_the_whole_clips_camera_is_trimmed_with_the_cast(tmp_path, host):
    whole = for_clip(parse_moves("truck:19"), 20, 30, Size(20, 1))
    whole = replace(whole, to_world=whole.to_world.clone())
    whole.to_world[:, 0, 3] = torch.arange(20) ** 2
    passes = {"cast": diagonal(20).at(range(10, 13)), "camera": whole, "matte_size": None}
    folder = save_passes(tmp_path / "shot", torch.zeros(3, 1, 20, 3), 3, 30, host, **passes)
    assert read_camera(folder / "camera.tum").to_world[:, 0, 3].tolist() == pytest.approx([0, 21, 44], abs=0.01)


def test_a_wan_models_padding_is_left_out(tmp_path, host):
    folder = save_passes(tmp_path / "shot", torch.zeros(9, 1, 6, 3), 9, 30, host, cast=diagonal(6), matte_size=None)
    assert numbers(folder) == [1, 2, 3, 4, 5, 6]


def test_mattes_are_the_results_by_default_and_a_prop_has_its_own(tmp_path, host):
    scene = rebuilt_scene(4, girth=1.3, stature=1.06, size=Size(144, 96), only=[0, 1])
    cast = scene.driving.with_props({2: "Großer Ball/1"})
    folder = save_passes(tmp_path / "shot", scene.result.frames(), 2, 12, host, cast=cast)
    found = channels(folder / "frame.0002.exr")
    mattes = torch.stack([found["person1.A"], found["gro_er_ball2.A"]])
    assert matte_iou(mattes[None], scene.truth[1:]) > 0.93 and len(mattes.unique()) > 50


def test_a_depth_ramp_survives_and_earlier_work_is_kept(tmp_path, host):
    ramp, frames = torch.logspace(-3, 5, 2 * 17 * 9).view(2, 17, 9), torch.zeros(2, 17, 9, 3)
    folders = [save_passes(tmp_path / "shot", frames, 2, 24, host, depth=depth) for depth in (ramp, 2 * ramp)]
    for folder, depth in zip(folders, (ramp, 2 * ramp), strict=True):
        assert torch.equal(torch.stack([channels(file)["Z"] for file in sorted(folder.iterdir())]), depth)


@pytest.mark.parametrize(
    ("passes", "reason"),
    [
        ({"depth": torch.ones(3, 8, 8)}, "3 of the depth"),
        ({"depth": iter(torch.ones(1, 8, 8))}, "1 of the depth"),
        ({"normals": torch.ones(2, 4, 8, 3)}, "normals are 8x4"),
        ({"cast": Cast.from_masks(torch.ones(30, 1, 8, 8, dtype=torch.bool), 24)}, "30"),
    ],
)
def test_passes_that_do_not_belong_together_leave_nothing(tmp_path, host, passes, reason):
    with pytest.raises(InputError, match=reason):
        save_passes(tmp_path / "shot", torch.zeros(2, 8, 8, 3), 2, 24, host, **passes)
    assert not list(tmp_path.iterdir())
