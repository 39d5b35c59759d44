import json
import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from structvid_core.camera.formats import FORMATS, read_camera, write_camera
from structvid_core.camera.formats.stock import from_da3, from_load3d
from structvid_core.camera.moves import Move, parse_moves
from structvid_core.camera.path import SQUARE, CameraPath, centred, rigid, turn
from structvid_core.camera.timing import for_clip
from structvid_core.cli import main
from structvid_core.errors import InputError
from structvid_core.media.image import write_image
from structvid_core.size import Size

SIZE = Size(16, 9)
SIDES = ("long", "width", "height")
STILL = "0 0 0 0 0 0 0 1\n"


def read(tmp_path, text, name="path.txt", format="auto"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_camera(tmp_path / name, format)


def rays(path, size=SIZE):
    return path.fitted(size).rays(size)


@st.composite
def paths(draw):
    """Uneven times on any clock, and a lens that may zoom, be off centre, have unequal sides or have no shape."""
    pose = st.tuples(*[st.floats(-1.5, 1.5)] * 6, st.floats(0.4, 4), st.floats(0.003, 2))
    rows = torch.tensor(draw(st.lists(pose, min_size=1, max_size=6)), dtype=torch.float64)
    clock = draw(st.sampled_from(["seconds", "seconds", "frames", "clip"]))
    gaps = (rows[:, 7] * 10).ceil() if clock == "frames" else rows[:, 7]
    times = gaps.cumsum(0) + draw(st.sampled_from([0, 1000, 1_305_031_110]))
    shape, side = draw(st.sampled_from([(SIZE, "long"), (Size(9, 16), "long"), *((SQUARE, side) for side in SIDES)]))
    lens = centred(rows[:, 6].float() * max(shape), shape)
    if shape != SQUARE:
        lens[:, 0] *= draw(st.sampled_from([1, 1.004, 1.5]))
    lens[:, 2:] += torch.tensor(draw(st.sampled_from([(0, 0), (0.05, -0.02)])))
    distance = draw(st.sampled_from([None, 10.5]))
    return CameraPath(rigid(turn(rows[:, :3]), rows[:, 3:6]).float(), lens, times, clock, side, distance=distance)


@pytest.mark.parametrize("format", FORMATS)
@given(
    path=paths(),
    size=st.sampled_from([SIZE, Size(9, 16), Size(12, 12), Size(25, 14)]),
    frames=st.integers(1, 90),
    fps=st.sampled_from([10, 24, 30000 / 1001]),
)
def test_every_format_gives_the_same_rays_on_the_same_clip(tmp_path_factory, format, path, size, frames, fps):
    file = tmp_path_factory.mktemp("camera") / f"path{FORMATS[format]}"
    write_camera(file, path, format)
    found = read_camera(file)
    assert (found.distance, found.clock) == (path.distance, path.clock) or len(path) == 1
    torch.testing.assert_close(*(for_clip(p, frames, fps, size).rays(size) for p in (found, path)), atol=2e-3, rtol=0)


def test_nuke_gets_the_tum_samples_move_and_lens(shared, tmp_path, capsys):
    source = shared / "cameras/tum_freiburg1_xyz_orb_keyframes.txt"
    assert main(["camera", str(source), "--out", str(tmp_path / "a.chan")]) == 0
    assert "448 frames, to play at 24 fps" in capsys.readouterr().err
    rows = [line.split() for line in (tmp_path / "a.chan").read_text().splitlines()]
    rows = [row for row in rows if len(row) >= 4]  # as Nuke's importer does
    assert [int(row[0]) for row in rows] == list(range(1, 449))
    assert 36 * 9 / 16 / 2 / math.tan(math.radians(float(rows[0][7])) / 2) == pytest.approx(36)


@pytest.mark.parametrize("format", ["humanvid", "humanvid-rendered"])
def test_a_humanvid_file_is_only_numbers_and_tells_its_kind_without_its_notes(tmp_path, format):
    path = for_clip(parse_moves("orbit:30"), 4, 24, SIZE)
    write_camera(tmp_path / "a.txt", path, format)
    text = (tmp_path / "a.txt").read_text()
    assert {len(list(map(float, line.split(" ")))) for line in text.splitlines()} == {11}
    torch.testing.assert_close(rays(read(tmp_path, text)), rays(path))


@pytest.mark.parametrize("format", FORMATS)
def test_a_move_on_top_of_a_clips_camera_keeps_the_clips_frames(tmp_path, format):
    path = Move("handheld", 1).during(Move("orbit", 20).during(for_clip(parse_moves("dolly"), 50, 30, SIZE)))
    write_camera(file := tmp_path / f"path{FORMATS[format]}", path, format)
    found = read_camera(file)
    assert len(found) == 50
    torch.testing.assert_close(*(for_clip(p, 50, 30, SIZE).rays(SIZE) for p in (found, path)), atol=1e-4, rtol=0)


def test_a_given_rate_overrules_the_noted_one(tmp_path):
    write_camera(tmp_path / "a.chan", for_clip(parse_moves("dolly"), 11, 10, SIZE))
    assert [read_camera(tmp_path / "a.chan", fps=fps).span for fps in (0, 20)] == pytest.approx([1, 0.5])


@pytest.mark.parametrize(
    ("name", "slides", "said"),
    [
        ("repeated_time.tum", [0, 0.01, 0.02], "line 3"),
        ("titled_re10k.txt", [0, 0.1, 0.2], "line 1 ('Exported camera"),
        ("semicolons.csv", [0, -0.2066195, -0.2087584, -0.1614287], ""),
    ],
)
def test_a_stray_line_is_left_out_and_named(shared, host, name, slides, said):
    assert read_camera(shared / "faults" / name, say=host.say).positions[:, 0].tolist() == pytest.approx(slides)
    assert len(host.said) == bool(said) and said in "".join(host.said)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('"0","1.5","0","0","0","0","0","1"\n"1","2.5","0","0","0","0","0","1"\n', ""),
        ('0,"1,5",0,0,0,0,0,1\n1,"2,5",0,0,0,0,0,1\n', ""),
        ("time,tx,,ty,tz,qx,qy,qz,qw\n0,1.5,,0,0,0,0,0,1\n\uff11,2.5,,0,0,0,0,0,1\n", ""),
        ("0 1,5 0 0 0 0 0 1\n1 2,5 0 0 0 0 0 1\n", ""),
        ("qw,qx,qy,qz,Time (s),Pos X,Pos Y,Pos Z,note\n1,0,0,0,0,1.5,0,0,a b\n1,0,0,0,1,2.5,0,0,\n", ""),
        ("# t x y z qw qx qy qz\n0 1.5 0 0 1 0 0 0\n1 2.5 0 0 1 0 0 0\n", ""),
        (",time,tx,ty,tz,qx,qy,qz,qw\n0,0,1.5,0,0,0,0,0,1\n1,1,2.5,0,0,0,0,0,1\n", ""),
        ("frame;rx;ry;rz;tx;ty;tz\n1;0;0;0;1,5;0;0\n2;0;0;0;2,5;0;0\n", "Nuke"),
        ("0,1.5,0,0,0,0,0,1\n#REF!,9,0,0,0,0,0,1\n2,2.5,0,0,0,0,0,1\n", "line 2 ('#REF!"),
        ("0,1.5,0,0,0,0,0,1\n1,,9,0,0,0,0,1\n2,2.5,0,0,0,0,0,1\nThe end\n", "line 4 ('The end')"),
        ("0 1.5 0 0 0 0 0 1\n1 2.5 0 0 0 0 0 1\n2 3.5 0 0 0", "line 3"),
        ("0\t1.5\t0\t0\t0\t0\t0\t1\r\n1\t2.5\t0\t0\t0\t0\t0\t1".encode("utf-16"), ""),
        ("# cam\xe9ra\n0 1.5 0 0 0 0 0 1\n1 2.5 0 0 0 0 0 1".encode("cp1252"), ""),
    ],
)
def test_a_table_from_a_spreadsheet(tmp_path, host, text, said):
    (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    path = read_camera(tmp_path / "a.csv", say=host.say)
    assert path.positions[:, 0].tolist() == [1.5, 2.5] and torch.equal(path.rotations[0], torch.eye(3))
    assert len(host.said) == bool(said) and said in "".join(host.said)


def test_a_second_colmap_model_is_never_taken_for_the_first(tmp_path):
    for metres in (1, 2):
        write_camera(tmp_path / str(metres), parse_moves(f"truck:{metres}"), "colmap")
    (tmp_path / "2/images.txt").rename(second := tmp_path / "1/images (1).txt")
    for format in ("auto", "colmap"):
        with pytest.raises(InputError, match=r"cameras \(1\).txt must lie beside it"):
            read_camera(second, format)
    with pytest.raises(InputError, match=r"images\.txt must lie beside it"):
        read_camera(tmp_path / "2/cameras.txt")
    (tmp_path / "2/cameras.txt").rename(tmp_path / "1/cameras (1).txt")
    assert read_camera(second).positions[-1, 0] == pytest.approx(2)


def test_the_command_takes_any_kind_of_clip_and_checks_its_names_first(shared, tmp_path, capsys):
    out = ["--out", str(tmp_path / "a.tum")]
    assert main(["camera", "orbit", *out, "--picture", str(tmp_path / "x")]) == 2
    assert "End its name with .png" in capsys.readouterr().err and not list(tmp_path.iterdir())
    assert main(["camera", str(shared / "faults/cam.m2ts"), *out]) == 0
    assert len(read_camera(tmp_path / "a.tum")) == 90
    for frame in range(3):
        write_image(tmp_path / f"frames/{frame}.png", torch.zeros(8, 8, 3, dtype=torch.uint8))
    assert main(["camera", str(tmp_path / "frames"), "--fps", "50", *out]) == 0
    assert read_camera(tmp_path / "a-2.tum").span == pytest.approx(2 / 50)


def test_a_saved_move_is_unchanged(tmp_path):
    path = replace(parse_moves("orbit:40+zoom:2,handheld:2"), seed=7)
    write_camera(tmp_path / "move.tum", path)
    found = read_camera(tmp_path / "move.tum")
    assert (found.clock, found.side, found.seed) == ("clip", "long", 7)
    assert all(torch.equal(getattr(found, name), getattr(path, name)) for name in ("times", "intrinsics", "shake"))
    torch.testing.assert_close(found.to_world, path.to_world, atol=1e-6, rtol=0)


def test_one_move_to_the_right_as_tum_and_as_realestate(tmp_path):
    tum = read(tmp_path, STILL + "0.5 1 0 0 0 0 0 1\n")
    lens = f"1 {16 / 9} 0.5 0.5 0 0"
    estate = read(
        tmp_path, f"https://a.b/c\n0 {lens} 1 0 0 0 0 1 0 0 0 0 1 0\n500000 {lens} 1 0 0 -1 0 1 0 0 0 0 1 0\n"
    )
    torch.testing.assert_close(*(for_clip(path, 3, 4, SIZE).rays(SIZE) for path in (tum, estate)))
    assert for_clip(estate, 3, 4, SIZE).to_world[:, 0, 3].tolist() == [0, 0.5, 1]


def test_chan_has_y_up_looks_along_minus_z_and_turns_in_nukes_order(tmp_path):
    path = read(tmp_path, "1001 1 2 -3 90 90 0 90\n", "shot.chan")
    assert path.to_world[0, :3, 3].tolist() == [1, -2, 3]
    # Tilted straight up, and then panned to the left: the picture's right edge points forward.
    torch.testing.assert_close(path.to_world[0, :3, [0, 2]].T, torch.tensor([[0.0, 0, 1], [0, -1, 0]]))
    torch.testing.assert_close(path.fitted(Size(200, 100)).intrinsics[0], torch.tensor([0.25, 0.5, 0.5, 0.5]))
    orders = [read(tmp_path, "1 0 0 0 90 0 90\n", "a.chan", name).to_world[0, :3, 2] for name in ("chan", "chan-xyz")]
    torch.testing.assert_close(torch.stack(orders), torch.tensor([[0.0, -1, 0], [-1, 0, 0]]))


@pytest.mark.parametrize(
    ("name", "poses", "clock"),
    [
        ("re10k_cameractrl_0f47577ab3441480.txt", 16, "seconds"),
        ("videoxfun_Pan_Left.txt", 81, "frames"),
        ("humanvid_tum_9943933.txt", 180, "frames"),
        ("tum_freiburg1_xyz_orb_keyframes.txt", 32, "seconds"),
        ("colmap_text", 11, "frames"),
        ("colmap_text/images.txt", 11, "frames"),
        ("blender_nerf_transforms.json", 1, "frames"),
    ],
)
def test_real_files_load_and_convert(shared, tmp_path, name, poses, clock):
    path = read_camera(shared / "cameras" / name)
    assert (len(path), path.clock) == (poses, clock)
    assert main(["camera", str(shared / "cameras" / name), "--out", str(tmp_path / "out.tum")]) == 0
    again = read_camera(tmp_path / "out.tum")
    assert torch.equal(again.stamps, path.stamps)
    torch.testing.assert_close(rays(again), rays(path), atol=1e-4, rtol=0)


def test_real_files_point_the_right_way(shared):
    assert read_camera(shared / "cameras/videoxfun_Pan_Left.txt").to_world[-1, 0, 3] < -1
    lego = read_camera(shared / "cameras/blender_nerf_transforms.json").to_world[0]
    torch.testing.assert_close(lego[:3, 2], -lego[:3, 3] / lego[:3, 3].norm(), atol=1e-3, rtol=0)
    walk = read_camera(shared / "cameras/colmap_text").to_world[:, :3, 3]
    assert (walk.diff(dim=0)[:, 0] > 0).all()  # along the facade, which neither ids nor rows follow


@pytest.mark.parametrize("name", ["nuke_ascii_camTrack_v01.asci", "recammaster_camera_extrinsics.json"])
def test_ambiguous_files_are_refused(shared, name):
    with pytest.raises(InputError, match="ambiguous"):
        read_camera(shared / "cameras" / name)


HABITS = {
    "comments": lambda text: "# clock is wrong, 1 2 3\n" + text.replace("\n", " # note\n  # more\n"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: text.replace(" ", ", "),
    "byte-order mark": lambda text: "\ufeff" + text.rstrip(),
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("format", ["tum", "humanvid", "realestate10k", "chan", "colmap"])
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, format, habit):
    file = tmp_path / f"path{FORMATS[format]}"
    write_camera(file, for_clip(parse_moves("orbit:30"), 4, 24, SIZE), format)
    clean = read_camera(file)
    for part in file.iterdir() if file.is_dir() else [file]:
        part.write_bytes(HABITS[habit](part.read_text()).encode())
    found = read_camera(file)
    assert torch.equal(found.rays(SIZE), clean.rays(SIZE)) and torch.equal(found.stamps, clean.stamps)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no poses"),
        (STILL + "1 0 0 0 0 0 1\n", "line 2 has 7 numbers where 8"),
        (STILL + "1 nan 0 0 0 0 0 1\n", "line 2 should hold only finite"),
        (STILL + "1 1e99 0 0 0 0 0 1\n", "too large"),
        (STILL * 2, "Times must rise"),
        ("1 0 0 0 10 20 30 40\n", "ambiguous"),
        ("when a b c qw qx qy qz\n" + STILL, "ambiguous. Line 1"),
        (STILL + "1 1 0 0 0 0 0 1\n1 9 0 0 0 0 0 1\n", "pose 3 is no later"),
        ("#StructVid:times=1:x\n" + STILL, "line is damaged"),
        ("0 0 0 0 0 0 0 1 900 900\n", "focal lengths"),
        ("0 1 1 .5 .5 0 0 -1 0 0 0 0 1 0 0 0 0 1 0\n", "mirror"),
        ("# StructVid camera 2\n" + STILL, "version 2"),
        ('{"frames": [{"transform_matrix": 1}]}', "4x4"),
        ('{"frames": []}', "needs `frames`"),
        ("{" * 10, "not valid JSON"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, text, reason):
    with pytest.raises(InputError, match=reason):
        read(tmp_path, text)


@given(
    st.lists(st.lists(st.sampled_from(["0", "1", "-1", "1e300", ".5", "#", "x"]), min_size=6, max_size=20), max_size=3)
)
def test_any_table_gives_a_usable_path_or_a_message(tmp_path_factory, rows):
    try:
        path = read(tmp_path_factory.mktemp("any"), "\n".join(map(" ".join, rows)))
    except InputError:
        return
    assert for_clip(path, 3, 24, SIZE).rays(SIZE).isfinite().all()


def test_frames_are_ordered_by_the_numbers_in_their_names(tmp_path):
    frames = [
        {"file_path": f"r_{n}.png", "transform_matrix": rigid(torch.eye(3), torch.tensor(n)).tolist()}
        for n in (10, 2, 1)
    ]
    path = read(tmp_path, json.dumps({"camera_angle_x": 1, "frames": frames}))
    assert for_clip(path, 10, 24, SIZE).to_world[:, 0, 3].tolist() == pytest.approx(range(1, 11))


def test_map_coordinates_keep_their_centimetres(tmp_path):
    path = read(tmp_path, "0 5400000.01 0 0 0 0 0 1\n1 5400000.03 0 0 0 0 0 1\n")
    assert path.to_world[:, 0, 3].diff().item() == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("output", "format", "columns", "size"),
    [
        ("c2w_portrait", "auto", 11, Size(16, 24)),
        ("c2w_landscape", "auto", 11, Size(24, 16)),
        ("c2w_square", "auto", 11, Size(16, 16)),
        ("c2w_ten_columns_portrait", "auto", 10, Size(16, 24)),
        ("w2c_portrait", "humanvid-rendered", 11, Size(16, 24)),
    ],
)
def test_humanvid_lines_give_camanimates_rays(shared, tmp_path, output, format, columns, size):
    golden = load_file(shared / "checkpoints/goldens/camanimate_plucker.safetensors")
    text = "\n".join(" ".join(map(str, row)) for row in golden["in.camera_lines"][:, :columns].tolist())
    path = read(tmp_path, text, format=format)
    found = path.relative_to(path.to_world[1]).square_pixels(size).rays(size)
    torch.testing.assert_close(found.movedim(-1, 1), golden[f"out.{output}"][0], atol=1e-4, rtol=0)


def test_a_static_camera_gives_camanimates_rays(shared):
    golden = load_file(shared / "checkpoints/goldens/camanimate_plucker.safetensors")
    for name, size in (("portrait", Size(16, 24)), ("landscape", Size(24, 16))):
        for path in (CameraPath.static(1, size), for_clip(parse_moves("static"), 1, 24, size)):
            torch.testing.assert_close(path.rays(size).movedim(-1, 1), golden[f"out.static_{name}"][0])


def test_two_viewer_cameras_make_an_orbit():
    views = [
        {"position": dict(zip("xyz", at, strict=True)), "target": dict.fromkeys("xyz", 0)}
        for at in ((0, 0, 4), (4, 0, 0))
    ]
    path = for_clip(from_load3d(*views, "ease in and out"), 9, 24, SIZE)
    orbit = for_clip(parse_moves("orbit:90"), 9, 24, SIZE)
    torch.testing.assert_close(path.relative_to(path.to_world[0]).to_world, orbit.to_world, atol=1e-4, rtol=0)
    with pytest.raises(InputError, match="orthographic"):
        from_load3d({**views[0], "cameraType": "orthographic"}, None, "linear")


def test_depth_anything_cameras_are_world_to_camera_in_its_own_pixels():
    path = for_clip(parse_moves("orbit:30"), 3, 24, SIZE)
    geometry = {"extrinsics": path.to_world.inverse()[None, :, :3], "intrinsics": path.lenses(Size(504, 280))[None]}
    torch.testing.assert_close(from_da3(geometry).rays(SIZE), path.rays(SIZE))
    for without in ({}, {"extrinsics": torch.eye(4)[None, None], "intrinsics": torch.eye(3)[None, None]}):
        with pytest.raises(InputError, match="multiview"):
            from_da3(without)


def test_the_command_exports_a_move_and_overwrites_nothing(tmp_path, capsys):
    command = ["camera", "dolly:2", "--out", str(tmp_path / "a.chan"), "--picture", str(tmp_path / "a.png")]
    assert main(command) == main(command) == 0
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a-2.chan", "a-2.png", "a.chan", "a.png"]
    assert (tmp_path / "a.chan").read_text().splitlines()[-1].split()[:7] == ["120", "0", "0", "-2", "0", "0", "0"]
    assert main(["camera", "nowhere.tum", "--out", str(tmp_path / "b.tum")]) == 2
    assert "neither a camera file nor a move" in capsys.readouterr().err
