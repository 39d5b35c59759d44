"""The casting nodes on a real ComfyUI."""

from dataclasses import replace

import pytest
import torch
from support.comfy import Graph, NodeError
from support.figures import crossing, filmed, same, standing
from support.props import load, saved, show, tracked

from structvid_core.cast.cast import Cast
from structvid_core.draw.preview import colour
from structvid_core.media.encode import write_video
from structvid_core.media.image import read_image
from structvid_core.media.video import open_clip
from structvid_core.size import Size


def last_cached(comfy):
    [entry] = comfy.get("/history?max_items=1").values()
    return next(detail["nodes"] for kind, detail in entry["status"]["messages"] if kind == "execution_cached")


def timeline(comfy, shown):
    return comfy.get(f"/api/structvid/editor/{shown['editor'][0]['folder']}/timeline.json")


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
    pages = [timeline(comfy, run[edit.id]) for run in (first, second)]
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
    assert "of their performer's height" in shown[roles.id]["text"][0]
    assert (read_image(comfy.path(shown[roles.id]["images"][0])) == torch.tensor(colour(1))).all(-1).any()


def test_runs_of_edit_cast_leave_nothing_on_disk_and_a_cached_one_can_still_be_shown(comfy):
    graph = Graph()
    video = show(graph, comfy, crossing(), "crossing")
    edit = graph.add("StructVidEditCast", cast=load(graph, comfy, crossing(), "twenty")[0], video=video[0], edits="")
    before = set((comfy.base / "temp").rglob("*"))
    for run in [*range(20), 0]:
        graph[edit.id]["inputs"]["edits"] = f"drop 1 from 3 to {3 + run}"
        shown = comfy.run(graph)
    assert set((comfy.base / "temp").rglob("*")) == before
    assert timeline(comfy, shown[edit.id])["tracks"][0]["becomes"] == [[0, 2, 1], [3, 3, 0], [4, 11, 1]]


@pytest.mark.parametrize("recorded", [True, False], ids=["version 2", "version 1"])
def test_a_trimmed_cast_takes_its_own_frames_of_the_footage(comfy, recorded):
    graph, cast = Graph(), tracked(crossing()) if recorded else crossing()
    video = show(graph, comfy, cast, "crossing")
    source = load(graph, comfy, cast, f"trim {recorded}")
    edit = graph.add("StructVidEditCast", cast=source[0], video=video[0], edits="trim from 2 to 5")
    drawing = {"people": "2", "style": "overlay", "start": 0, "count": 0}
    drawn = graph.add("StructVidRenderCast", cast=edit[0], video=video[0], **drawing)
    posed = graph.add("StructVidAddPoses", cast=edit[0], video=video[0], pose_keypoint=drawn[2])
    save = graph.add("StructVidSaveCast", cast=posed[0], filename_prefix="trimmed")
    preview = graph.add("PreviewImage", images=drawn[0])
    shown = comfy.run(graph)
    assert saved(comfy, shown[save.id]).origin.frames == (2, 3, 4, 5)
    for frame, image in zip(range(2, 6), shown[preview.id]["images"], strict=True):
        clothes = read_image(comfy.path(image))[cast.unpacked(frame)[0]].median(0).values
        assert (clothes - torch.tensor([40, 60, 110])).abs().max() < 12


def test_a_trim_in_edit_cast_trims_the_sound_of_the_result(comfy, shared):
    graph, faults = Graph(), shared / "faults"
    video = graph.add("LoadVideo", file=comfy.put(faults / "beep30.mp4"))[0]
    photo, clip = (
        graph.add("StructVidLoadCast", file=comfy.put(faults / f"{n}.cast")) for n in ("reference", "beep30")
    )
    sockets = {
        "model": graph.add("StructVidLoadModel", model="rehearsal")[0],
        "image": graph.add("LoadImage", image=comfy.put(faults / "reference.png"))[0],
        "reference": photo[0],
        "driving": graph.add("StructVidEditCast", cast=clip[0], video=video, edits="trim from 24 to 35")[0],
    }
    layout = {"width": 96, "height": 64, "every": 1, "framing": "crop or pad"}
    shot = graph.add("StructVidMaskPoseConditioner", **sockets, **layout, video=video)
    drawn = graph.add("StructVidRenderCast", cast=shot[4], people="", style="colours", start=0, count=0)
    made = graph.add("CreateVideo", images=drawn[0], fps=shot[2], audio=shot[3])
    save = graph.add("SaveVideo", video=made[0], filename_prefix="trimmed", format="mp4", codec="h264")
    result = open_clip(comfy.path(comfy.run(graph)[save.id]["images"][0]))
    loudness = result.sound.samples(result.seconds)[0].abs()
    assert len(result) == 12
    assert int((loudness > loudness.max() / 2).nonzero()[0]) / result.sound.rate == pytest.approx(0.2, abs=0.005)


def test_a_click_on_images_keeps_the_rate_of_a_thinned_cast(comfy):
    whole = tracked(replace(crossing(12).at(range(4)), fps=60))
    graph = Graph()
    images = graph.add("GetVideoComponents", video=show(graph, comfy, whole, "sixty")[0])
    cast = load(graph, comfy, whole.every(2).only([1]), "sixty")
    clicked = {"edits": "", "clicks": "0 2 0.72 0.25 0.97 0.88 person", "size": 256}
    edit = graph.add("StructVidEditCast", cast=cast[0], images=images[0], **clicked)
    save = graph.add("StructVidSaveCast", cast=edit[0], filename_prefix="sixty")
    result = saved(comfy, comfy.run(graph)[save.id])
    assert (result.ids, result.fps, result.origin.frames, result.origin.fps) == ((1, 2), 30, (0, 2), 60)


def test_a_saved_cast_is_found_in_a_cut_of_its_clip(comfy):
    graph, cast = Graph(), tracked(crossing())
    write_video(comfy.base / "input" / "cut.mp4", filmed(cast)[4:10], cast.fps)
    sockets = {
        "reference": load(graph, comfy, standing(80, 240), "two")[0],
        "driving": load(graph, comfy, cast, "uncut")[0],
        "video": graph.add("LoadVideo", file="cut.mp4")[0],
    }
    roles = graph.add("StructVidAssignRoles", **sockets, roles="")
    save = graph.add("StructVidSaveCast", cast=roles[1], filename_prefix="cut")
    shown = comfy.run(graph)
    assert same(saved(comfy, shown[save.id]), cast.at(range(4, 10)))
    assert "frames 4 to 9 of the cast are used" in shown[roles.id]["text"][0]


def test_roles_for_a_clip_of_nobody_get_a_plain_message(comfy):
    graph = Graph()
    casts = {"reference": standing(99), "driving": crossing(2).only([])}
    graph.add("StructVidAssignRoles", **{name: load(graph, comfy, c, name)[0] for name, c in casts.items()}, roles="")
    with pytest.raises(NodeError, match="Nobody was found in the clip"):
        comfy.run(graph)


def test_a_deleted_cast_is_saved_again(comfy):
    graph = Graph()
    save = graph.add("StructVidSaveCast", cast=load(graph, comfy, standing(99), "one")[0], filename_prefix="again")
    name = comfy.run(graph)[save.id]["saved"][0].removesuffix(" [output]")
    (comfy.base / "output" / name).unlink()
    assert same(saved(comfy, comfy.run(graph)[save.id]), standing(99))


def test_a_render_too_large_for_memory_is_refused_with_a_remedy(comfy):
    graph, size = Graph(), Size(7680, 4320)
    nobody = Cast((), torch.zeros(2000, 0, 4320, 960, dtype=torch.uint8), torch.zeros(2000, 0, 134, 3), size, 30)
    source = load(graph, comfy, nobody, "vast")
    drawn = graph.add("StructVidRenderCast", cast=source[0], people="", style="colours", start=0, count=0)
    graph.add("PreviewImage", images=drawn[0])
    with pytest.raises(NodeError, match=r"2000 frames of 7680x4320 need .* is free. Use start and count"):
        comfy.run(graph)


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
