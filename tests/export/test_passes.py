import numpy as np
import OpenEXR
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.comfy import Graph

from structvid_core.camera.formats import read_camera
from structvid_core.camera.moves import parse_moves
from structvid_core.cast.cast import Cast
from structvid_core.errors import InputError
from structvid_core.export.exr import exr_bytes
from structvid_core.export.passes import save_passes
from structvid_core.stage.scene import make_scene


def channels(path):
    with OpenEXR.File(str(path), separate_channels=True) as file:
        return {name: torch.from_numpy(channel.pixels.copy()) for name, channel in file.channels().items()}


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


def test_mattes_follow_a_result_made_from_every_third_frame(tmp_path, host):
    cast = Cast.from_masks(torch.eye(6, dtype=torch.bool).view(6, 1, 1, 6), 30)
    folder = save_passes(tmp_path / "shot", torch.zeros(2, 1, 6, 3), 2, 10, host, cast=cast)
    assert channels(folder / "frame.0002.exr")["person1.A"].tolist() == [[0, 0, 0, 1, 0, 0]]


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
        ({"cast": Cast.from_masks(torch.ones(2, 1, 4, 8, dtype=torch.bool), 24)}, "another shape"),
    ],
)
def test_passes_that_do_not_belong_together_leave_nothing(tmp_path, host, passes, reason):
    with pytest.raises(InputError, match=reason):
        save_passes(tmp_path / "shot", torch.zeros(2, 8, 8, 3), 2, 24, host, **passes)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("convention", ["OpenGL", "DirectX"])
def test_the_node_saves_what_the_decoder_gives(comfy, convention):
    graph, view = Graph(), make_scene(0, frames=2).clip
    take = graph.add("TestPerfectTake", modalities="rgb depth normal", frames=2)
    made = graph.add("StructVidDepthNormalDecoder", take=take[0], convention=convention)
    passes = {"frames": made[0], "depth": made[1], "normals": made[2], "convention": convention}
    node = graph.add("StructVidSavePasses", filename_prefix="passes/a", fps=made[4], **passes)
    found = channels(comfy.base / "output" / comfy.run(graph)[node.id]["saved"][0] / "frame.0002.exr")
    people = view.cast.unpacked(1).any(0)
    torch.testing.assert_close(found["N.Y"].float()[people], view.normals[1, ..., 1][people], atol=0.01, rtol=0)
    ratio = found["Z"] / view.depth[1]
    assert ratio.max() / ratio.min() < 1.01
