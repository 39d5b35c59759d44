"""The cast editor, driven as an artist would in both of ComfyUI's renderers. Screenshots are left in `tmp_path`."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support.browser import RENDERERS, open_canvas
from support.comfy import Graph
from support.figures import crossing, same, standing
from support.props import load, saved, show

from structvid_core.cast.cast import Doubt
from structvid_core.cast.edit import apply_edits, parse_edits
from structvid_core.cast.files import save_cast
from structvid_core.cast.keypoints import NECK
from structvid_core.draw.preview import colour

expect.set_options(timeout=120_000)
TRUTH = crossing(20)


@pytest.fixture(scope="module")
def canvas(comfy):
    with open_canvas(comfy) as opened:
        yield opened


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def point_at(page, cast, frame, person):
    x, y, _ = cast.keypoints[frame, cast.index(person), NECK].tolist()
    picture = page.get_by_label("Frame", exact=True)
    box = picture.bounding_box()
    picture.click(position={"x": x / cast.size.width * box["width"], "y": (y + 12) / cast.size.height * box["height"]})


def applied(page):
    expect(page.get_by_role("button", name="Undo", exact=True)).to_be_enabled()
    expect(page.get_by_role("button", name="Apply", exact=True)).to_be_disabled()


def wait_for_colour(page, cast, frame, person, number):
    """Until the chest of one of `cast` leans toward the main channel of `number`'s colour."""
    x, y, _ = cast.keypoints[frame, cast.index(person), NECK].tolist()
    page.wait_for_function(
        """([x, y, channel]) => {
            const stage = document.querySelector(".structvid-stage");
            const rgb = stage.getContext("2d").getImageData(x * stage.width, y * stage.height, 1, 1).data.slice(0, 3);
            return rgb[channel] === Math.max(...rgb) && rgb[channel] > 0;
        }""",
        arg=[x / cast.size.width, (y + 12) / cast.size.height, colour(number).index(max(colour(number)))],
        polling=200,
    )


@pytest.mark.parametrize("renderer", RENDERERS)
def test_a_swap_is_corrected_and_roles_are_cast_and_the_saved_workflow_keeps_both(canvas, comfy, renderer, tmp_path):
    slipped = apply_edits(TRUTH, parse_edits("swap 1 2 from 17"), print)
    slipped = replace(slipped, doubts=(Doubt(17, 1, "<b>crosses</b> 2"),))
    graph, photo, page = Graph(), standing(80, 240), canvas.page
    video = show(graph, comfy, TRUTH, "truth")
    edit = graph.add("StructVidEditCast", cast=load(graph, comfy, slipped, renderer)[0], video=video[0], edits="")
    people = {
        "reference": load(graph, comfy, photo, "photo")[0],
        "reference_image": show(graph, comfy, photo, "photo")[0],
    }
    roles = graph.add("StructVidAssignRoles", **people, driving=edit[0], video=video[0], roles="")
    save = graph.add("StructVidSaveCast", cast=roles[1], filename_prefix=renderer)
    canvas.use(renderer)
    canvas.load_prompt(graph, renderer)
    canvas.arrange({edit.id: (90, 130), roles.id: (660, 130)})

    press(page, "Show the people")
    press(page, "Next doubt")
    expect(page.get_by_text("Person 1 is doubtful here: <b>crosses</b> 2.")).to_be_visible()
    wait_for_colour(page, TRUTH, 17, 1, 2)
    press(page, "Swap…")
    page.screenshot(path=tmp_path / "before.png")
    point_at(page, TRUTH, 17, 1)
    applied(page)
    wait_for_colour(page, TRUTH, 17, 1, 1)

    press(page, "Reference person 1")
    press(page, "Driving person 2")
    expect(
        page.get_by_text("Roles as given: character 1 plays performer 2, character 2 plays performer 1.")
    ).to_be_visible()
    expect(page.get_by_text("Video failed to load")).to_have_count(0)
    page.screenshot(path=tmp_path / "after.png")

    workflow = canvas.workflow()
    values = {str(node["id"]): node["widgets_values"] for node in workflow["nodes"]}
    assert (values[edit.id], values[roles.id]) == (["swap 1 2 from 17", "", 1024], ["1=2, 2=1", False])
    canvas.load_prompt({}, "empty")
    canvas.load(workflow)
    prompt = canvas.prompt()
    assert set(prompt[roles.id]["inputs"]) == {*graph[roles.id]["inputs"], "fit"}
    assert same(saved(comfy, comfy.run(prompt)[save.id]), TRUTH.only([2, 1]).renumbered([1, 2]))


def test_a_long_clip_is_fetched_a_page_at_a_time_and_can_be_merged_dropped_and_undone(canvas, comfy):
    graph, page, fetched = Graph(), canvas.page, []
    cast = standing(60, 160, 260).at([0] * 1000)
    edit = graph.add("StructVidEditCast", cast=load(graph, comfy, cast, "long")[0], edits="")
    canvas.use("classic")
    canvas.load_prompt(graph, "long")
    canvas.arrange({edit.id: (90, 130)})
    page.on("request", lambda request: "subfolder=structvid-" in request.url and fetched.append(request.url))
    press(page, "Show the cast")
    page.get_by_label("Frame number").fill("990")
    wait_for_colour(page, cast, 990, 3, 3)
    assert len(fetched) == 3  # the timeline, the first page and this one
    assert len(str(comfy.get("/history?max_items=1").popitem()[1]["outputs"])) < 500

    for name in ("Person 3", "Merge…", "Person 2"):
        press(page, name)
    wait_for_colour(page, cast, 990, 3, 2)
    for name in ("Person 1", "Drop"):
        press(page, name)
    expect(page.get_by_text("No longer in the cast: person 1.")).to_be_visible()
    press(page, "Undo")
    expect(page.get_by_role("button", name="Person 1", exact=True)).to_be_visible()
    assert canvas.prompt()[edit.id]["inputs"]["edits"] == "merge 3 into 2 from 990"
    press(page, "Play")
    wait_for_colour(page, cast, 0, 3, 3)  # it has come round to the start
    press(page, "Pause")


def test_a_missed_person_is_added_by_a_click_and_a_later_edit_follows_no_click_again(canvas, comfy, tmp_path):
    graph, page, truth = Graph(), canvas.page, TRUTH.at([0, 1, 2])
    cast, video = load(graph, comfy, truth.only([1]), "missed"), show(graph, comfy, truth, "missed")
    edit = graph.add("StructVidEditCast", cast=cast[0], video=video[0], edits="", size=512)
    save = graph.add("StructVidSaveCast", cast=edit[0], filename_prefix="clicked")
    canvas.load_prompt(graph, "missed")
    canvas.arrange({edit.id: (90, 130)})
    for name in ("Show the cast", "Add person"):
        press(page, name)
    picture = page.get_by_label("Frame", exact=True)
    picture.drag_to(picture, source_position={"x": 20, "y": 20})
    box = [float(word) for word in canvas.prompt()[edit.id]["inputs"]["clicks"].split()]
    assert box == pytest.approx([0, 2, 0.04, 0.05, 0.5, 0.5], abs=0.01)
    press(page, "Undo")
    point_at(page, truth, 0, 2)
    page.screenshot(path=tmp_path / "clicked.png")
    press(page, "Apply")
    applied(page)
    expect(page.get_by_role("button", name="Person 2", exact=True)).to_be_visible()

    prompt = canvas.prompt()
    prompt[edit.id]["inputs"]["edits"] = "keep 2"
    folders = len(list((comfy.base / "temp").glob("structvid-*")))
    found, expected = saved(comfy, comfy.run(prompt)[save.id]).unpacked(), truth.only([2]).unpacked()
    assert (found & expected).sum() / (found | expected).sum() > 0.85
    assert len(list((comfy.base / "temp").glob("structvid-*"))) == folders + 1  # a timeline, and no new masks


def test_a_cast_file_is_uploaded_from_its_loader(canvas, comfy, tmp_path):
    graph, page = Graph(), canvas.page
    loader = load(graph, comfy, TRUTH, "first")
    save_cast(tmp_path / "from elsewhere.cast", standing(99))
    canvas.use("nodes2")
    canvas.load_prompt(graph, "upload")
    canvas.arrange({loader.id: (90, 130)})
    with page.expect_file_chooser() as chooser:
        press(page, "choose file to upload")
    chooser.value.set_files(tmp_path / "from elsewhere.cast")
    expect(page.get_by_text("from elsewhere.cast").first).to_be_visible()
    assert canvas.prompt()[loader.id]["inputs"] == {"file": "from elsewhere.cast"}
    assert (comfy.base / "input/from elsewhere.cast").is_file()
