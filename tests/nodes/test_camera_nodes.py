import pytest
import torch
from support.browser import open_canvas
from support.comfy import Graph, NodeError

from structvid_core.camera.formats import FORMATS, read_camera, write_camera
from structvid_core.camera.moves import parse_moves
from structvid_core.camera.timing import for_clip
from structvid_core.cast.cast import Cast
from structvid_core.cast.files import load_cast, save_cast
from structvid_core.size import Size

SIZE = Size(32, 48)


def move(graph, kind, amount, **inputs):
    usual = {"easing": "ease in and out", "focal_length": 36, "distance": 4}
    return graph.add("StructVidPluckerCamera", move=kind, amount=amount, **usual | inputs)


def load(graph, file, **inputs):
    return graph.add(
        "StructVidLoadCamera", file=file, **{"format": "auto", "fps": 0, "stretch": False, "scale": 1} | inputs
    )


def frames(graph, count):
    return graph.add("EmptyImage", width=SIZE.width, height=SIZE.height, batch_size=count, color=0)[0]


def saved(comfy, graph, camera, format="tum", **inputs):
    node = graph.add("StructVidSaveCamera", camera=camera, filename_prefix="cameras/a", format=format, **inputs)
    return comfy.run(graph)[node.id]["saved"][0]


def file_of(comfy, name):
    return comfy.base / "output" / name.removesuffix(" [output]")


@pytest.mark.parametrize("format", FORMATS)
def test_chained_moves_survive_saving_and_loading(comfy, format):
    graph = Graph()
    path = move(
        graph, "zoom", 2, earlier=move(graph, "dolly", 1, earlier=move(graph, "orbit", 30)[0], join="together")[0]
    )
    name = saved(comfy, graph, path[0], format, images=frames(graph, 7))
    graph = Graph()
    loaded = load(graph, name.replace(" [", "/images.txt [") if format == "colmap" else name)
    found = read_camera(file_of(comfy, saved(comfy, graph, loaded[0])))
    expected = for_clip(parse_moves("orbit:30+dolly:1,zoom:2"), 7, 24, SIZE)
    torch.testing.assert_close(found.fitted(SIZE).rays(SIZE), expected.rays(SIZE), atol=1e-4, rtol=0)


def test_a_move_shows_itself_and_warns_of_losing_the_people(comfy):
    graph = Graph()
    node = move(graph, "dolly", 30, reference_image=frames(graph, 1))
    shown = comfy.run(graph)[node.id]
    assert "loses sight" in shown["text"][0] and "poses stay" in shown["text"][0]
    assert comfy.path(shown["images"][0]).is_file()


def test_the_distance_travels_and_an_unused_amount_is_named(comfy):
    masks = torch.zeros(3, 1, 48, 32, dtype=torch.bool)
    masks[..., 20:28, 14:18] = True
    save_cast(comfy.base / "input/far.cast", Cast.from_masks(masks, 24))
    graph = Graph()
    dolly = move(graph, "dolly", 1, keyframes="100%: 5", earlier=move(graph, "orbit", 30, distance=10)[0])
    moved = graph.add(
        "StructVidMoveCast", cast=graph.add("StructVidLoadCast", file="far.cast")[0], camera=dolly[0], distance=4
    )
    node = graph.add("StructVidSaveCast", cast=moved[0], filename_prefix="far")
    shown = comfy.run(graph)
    text = shown[dolly.id]["text"][0]
    assert "10 m away" in text and "amount of 1 is not used" in text and "loses sight" not in text
    assert load_cast(file_of(comfy, shown[node.id]["saved"][0])).boxes()[-1, 0].tolist() == [12, 16, 20, 32]


def test_a_deleted_camera_is_saved_again_and_load_camera_alone_shows_it(comfy):
    graph = Graph()
    node = graph.add("StructVidSaveCamera", camera=move(graph, "pan", 7)[0], filename_prefix="again", format="chan")
    file_of(comfy, comfy.run(graph)[node.id]["saved"][0]).unlink()
    name = comfy.run(graph)[node.id]["saved"][0]
    graph = Graph()
    node = load(graph, name)
    shown = comfy.run(graph)[node.id]
    assert "turns up to 7.0 degrees" in shown["text"][0] and comfy.path(shown["images"][0]).is_file()


def test_loading_sets_rate_and_scale_and_stays_in_its_folders(comfy, tmp_path):
    (tmp_path / "slide.chan").write_text("1 0 0 0 0 0 0\n3 100 0 0 0 0 0\n")
    graph = Graph()
    camera = load(graph, comfy.put(tmp_path / "slide.chan"), fps=12, scale=0.01)
    path = read_camera(file_of(comfy, saved(comfy, graph, camera[0], images=frames(graph, 3), fps=24)))
    assert path.to_world[:, 0, 3].tolist() == pytest.approx([0, 0.25, 0.5])
    graph = Graph()
    with pytest.raises(NodeError, match="not inside"):
        saved(comfy, graph, load(graph, str(tmp_path / "slide.chan"))[0])


def test_the_viewers_cameras_become_a_move(comfy):
    graph, rest = Graph(), {"target_x": 0, "target_y": 0, "target_z": 0, "roll": 0, "fov": 90, "zoom": 1}
    start, end = (
        graph.add(
            "CreateCameraInfo",
            **{"mode": "orbit", "mode.yaw": yaw, "mode.pitch": 0, "mode.distance": 4, "camera_type": "perspective"},
            **rest,
        )[0]
        for yaw in (0, 60)
    )
    camera = graph.add("StructVidCameraFromLoad3D", start=start, end=end, easing="ease in and out")
    path = read_camera(file_of(comfy, saved(comfy, graph, camera[0], images=frames(graph, 5))))
    orbit = for_clip(parse_moves("orbit:60"), 5, 24, SIZE)
    torch.testing.assert_close(path.relative_to(path.to_world[0]).to_world, orbit.to_world, atol=1e-4, rtol=0)
    assert path.intrinsics[0].tolist() == pytest.approx([0.75, 0.5, 0.5, 0.5])


def test_the_estimate_says_how_sure_it_is(comfy, shared):
    graph = Graph()
    video = graph.add("LoadVideo", file=comfy.put(shared / "clips/judo/video.mp4", "judo-camera.mp4"))
    node = graph.add("StructVidEstimateCamera", video=video[0])
    assert "camera stands still." in comfy.run(graph)[node.id]["text"][0]


def test_the_cast_follows_a_truck(comfy):
    masks = torch.zeros(3, 1, 48, 32, dtype=torch.bool)
    masks[..., 20:28, 14:18] = True
    save_cast(comfy.base / "input/trucked.cast", Cast.from_masks(masks, 24))
    graph = Graph()
    cast = graph.add("StructVidLoadCast", file="trucked.cast")
    moved = graph.add("StructVidMoveCast", cast=cast[0], camera=move(graph, "truck", 0.5)[0], distance=4)
    node = graph.add("StructVidSaveCast", cast=moved[0], filename_prefix="trucked")
    assert load_cast(file_of(comfy, comfy.run(graph)[node.id]["saved"][0])).boxes()[:, 0, 0].tolist() == [14, 11, 8]


@pytest.mark.slow
def test_choosing_a_move_on_the_canvas_sets_its_amount_and_opening_a_workflow_does_not(comfy):
    graph = Graph()
    node = move(graph, "truck", 0.25)
    with open_canvas(comfy, "nodes2") as canvas:
        canvas.load_prompt(graph)
        canvas.load(canvas.workflow())
        assert canvas.prompt()[node.id]["inputs"]["amount"] == 0.25
        canvas.arrange({node.id: (400, 200)})
        canvas.page.get_by_text("truck", exact=True).click()
        canvas.page.get_by_role("option", name="zoom").click()
        assert canvas.prompt()[node.id]["inputs"]["amount"] == 1.5
        canvas.page.get_by_text("amount (times)").wait_for()
        assert not any(canvas.page.get_by_text(name, exact=True).is_visible() for name in ("wobble", "join"))


@pytest.mark.slow
def test_each_uploaded_colmap_model_is_loaded_as_itself(comfy, tmp_path):
    graph = Graph()
    node = load(graph, "none yet")
    with open_canvas(comfy, "nodes2") as canvas:
        canvas.load_prompt(graph)
        canvas.arrange({node.id: (400, 200)})
        for metres in (1, 2):
            write_camera(tmp_path / str(metres), parse_moves(f"truck:{metres}"), "colmap")
            before = canvas.texts(node.id)["file"]
            with canvas.page.expect_file_chooser() as chooser:
                canvas.page.get_by_text("choose file to upload").click()
            chooser.value.set_files(sorted((tmp_path / str(metres)).iterdir()))
            canvas.page.wait_for_function("name => app.graph.nodes[0].widgets[0].value !== name", arg=before)
            assert f"travels {metres}.00 m" in comfy.run(canvas.prompt())[node.id]["text"][0]
