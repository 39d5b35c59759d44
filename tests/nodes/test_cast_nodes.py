"""The casting nodes on a real ComfyUI."""

import json

import pytest
import torch
from support.comfy import Graph, NodeError
from support.figures import crossing, same, standing
from support.props import load, saved, show

from structvid_core.draw.preview import colour
from structvid_core.media.image import read_image


def last_cached(comfy):
    [entry] = comfy.get("/history?max_items=1").values()
    return next(detail["nodes"] for kind, detail in entry["status"]["messages"] if kind == "execution_cached")


def test_a_saved_cast_is_edited_and_recast_without_redoing_what_came_before(comfy):
    graph = Graph()
    source = load(graph, comfy, crossing(), "crossing")
    edit = graph.add("StructVidEditCast", cast=source[0], video=show(graph, comfy, crossing(), "crossing")[0], edits="")
    save = graph.add("StructVidSaveCast", cast=edit[0], filename_prefix="takes/é 1")
    first = comfy.run(graph)
    graph[edit.id]["inputs"]["edits"] = "drop 2 from 3 to 3"
    second = comfy.run(graph)
    assert source.id in last_cached(comfy)
    assert same(saved(comfy, first[save.id]), crossing())  # and not overwritten
    pages = [
        json.loads((comfy.base / "temp" / run[edit.id]["reel"][0]["folder"] / "timeline.json").read_text())
        for run in (first, second)
    ]
    assert [pages[0][kind] for kind in ("pictures", "masks")] == [pages[1][kind] for kind in ("pictures", "masks")]

    graph = Graph()
    driving = graph.add("StructVidLoadCast", file=second[save.id]["saved"][0])
    roles = graph.add(
        "StructVidAssignRoles",
        reference=load(graph, comfy, standing(99), "one")[0],
        driving=driving[0],
        roles="1=2",
        fit=True,
    )
    save = graph.add("StructVidSaveCast", cast=roles[1], filename_prefix="takes/recast")
    shown = comfy.run(graph)
    assert saved(comfy, shown[save.id]).present().flatten().tolist() == [frame != 3 for frame in range(12)]
    assert "character 1 plays performer 2" in shown[roles.id]["text"][0]
    assert "of their dancer's height" in shown[roles.id]["text"][0]
    assert (read_image(comfy.path(shown[roles.id]["images"][0])) == torch.tensor(colour(1))).all(-1).any()


def test_a_cast_survives_the_stock_types(comfy):
    graph, cast = Graph(), crossing(4)
    source = load(graph, comfy, cast, "short")
    first, second, both = (
        graph.add("StructVidRenderCast", cast=source[0], people=people, style=style, start=1, count=2)
        for people, style in (("1", "overlay"), ("2", "colours"), ("", "camanimate"))
    )
    masks = {"masks.person_1": first[1], "masks.person_2": second[1]}
    bare = graph.add("StructVidCastFromMasks", **masks, batch="frames", fps=8)
    posed = graph.add("StructVidAddPoses", cast=bare[0], pose_keypoint=both[2], smoothing=0)
    save = graph.add("StructVidSaveCast", cast=posed[0], filename_prefix="round")
    photo = graph.add("StructVidCastFromMasks", **{"masks.person_1": first[1]}, batch="people", fps=8)
    photo_save = graph.add("StructVidSaveCast", cast=photo[0], filename_prefix="round")
    skeletons = graph.add("PreviewImage", images=both[0])
    shown = comfy.run(graph)
    assert same(saved(comfy, shown[save.id]), cast.at([1, 2]))
    assert saved(comfy, shown[photo_save.id]).masks[0].equal(cast.masks[1:3, 0])
    assert [read_image(comfy.path(image)).any() for image in shown[skeletons.id]["images"]] == [True, True]


def test_every_keypoint_file_loads_and_the_stock_drawer_takes_it(comfy, shared):
    graph, previews = Graph(), []
    drawing = {f"draw_{part}": True for part in ("body", "head", "hands", "face", "feet")}
    for path in sorted((shared / "poses").glob("*.json")):
        poses = graph.add("StructVidLoadKeypoints", file=comfy.put(path), width=0, height=0, pose="")
        drawn = graph.add(
            "SDPoseDrawKeypoints", keypoints=poses[0], **drawing, stick_width=4, face_point_size=2, score_threshold=0.3
        )
        previews.append(graph.add("PreviewImage", images=drawn[0]))
    shown = comfy.run(graph)
    assert [len(shown[preview.id]["images"]) for preview in previews] == [1, 1, 1, 7]
    assert all(read_image(comfy.path(shown[preview.id]["images"][0])).any() for preview in previews)


def test_a_reference_is_composed_from_two_photos(comfy):
    graph, sockets = Graph(), {}
    for number, cast in ((1, standing(100)), (3, standing(200, height=90))):
        sockets[f"photo_{number}"] = show(graph, comfy, cast, f"solo{number}")[0]
        sockets[f"cast_{number}"] = load(graph, comfy, cast, f"solo{number}")[0]
    composed = graph.add("StructVidComposeReference", **sockets, width=256, height=192, heights="")
    save = graph.add("StructVidSaveCast", cast=composed[1], filename_prefix="composed")
    preview = graph.add("PreviewImage", images=composed[0])
    shown = comfy.run(graph)
    cast, picture = saved(comfy, shown[save.id]), read_image(comfy.path(shown[preview.id]["images"][0]))
    assert cast.ids == (1, 2)
    assert [picture[mask].median(0).values.tolist() for mask in cast.unpacked(0)] == [[40, 60, 110]] * 2


@pytest.mark.parametrize(
    ("node", "inputs", "message"),
    [
        ("StructVidSaveCast", {"filename_prefix": "../beside"}, "not inside ComfyUI's output folder"),
        ("StructVidEditCast", {"edits": "", "clicks": "0 1 0.5 0.5"}, "Clicks need the footage"),
        ("StructVidEditCast", {"edits": "swap 1 5"}, "names person 5"),
    ],
)
def test_a_mistake_gets_a_plain_message(comfy, node, inputs, message):
    graph = Graph()
    graph.add(node, cast=load(graph, comfy, standing(99), "one")[0], **inputs)
    with pytest.raises(NodeError, match=message):
        comfy.run(graph)


@pytest.mark.parametrize(("name", "message"), [("../server.log", "not inside"), ("gone.cast", "There is no file")])
def test_loaders_take_only_files_of_comfyuis_folders(comfy, name, message):
    graph = Graph()
    graph.add("StructVidSaveCast", cast=graph.add("StructVidLoadCast", file=name)[0], filename_prefix="never")
    with pytest.raises(NodeError, match=message):
        comfy.run(graph)
