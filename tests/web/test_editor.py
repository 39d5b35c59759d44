"""The cast editor, driven as an artist would in both of ComfyUI's renderers. Screenshots are left in `tmp_path`."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support.browser import RENDERERS, open_canvas
from support.comfy import Graph
from support.editor import applied, button, drag, on_screen, photograph, picture, point_at, press, wait_for_colour
from support.figures import cast_of, crossing, figure, same, standing
from support.props import load, saved, show, tracked

from structvid_core.cast.cast import Doubt
from structvid_core.cast.edit import apply_edits, parse_edits
from structvid_core.cast.files import save_cast

PATIENCE = 40_000  # milliseconds
expect.set_options(timeout=PATIENCE)
TRUTH = tracked(crossing(20))
LEFT, RIGHT = (90, 130), (660, 130)  # where nodes are put on the screen


@pytest.fixture(scope="module")
def browser(comfy):
    with open_canvas(comfy) as opened:
        opened.page.set_default_timeout(PATIENCE)
        yield opened


@pytest.fixture(scope="module", params=RENDERERS)
def renderer(request, browser):
    browser.use(request.param)
    return request.param


@pytest.fixture
def canvas(browser, renderer, tmp_path):
    yield browser
    browser.page.screenshot(path=tmp_path / "end.png")
    browser.page.keyboard.press("Escape")


def with_roles(graph, comfy, edit, video):
    """Assign Roles and Save Cast after an Edit Cast."""
    photo = tracked(standing(80, 240))
    reference = load(graph, comfy, photo, "photo")
    image = show(graph, comfy, photo, "photo")
    sockets = {"reference": reference[0], "reference_image": image[0], "driving": edit[0], "video": video[0]}
    roles = graph.add("StructVidAssignRoles", **sockets, roles="")
    return roles, graph.add("StructVidSaveCast", cast=roles[1], filename_prefix="canvas")


def clothes(card):
    """Which of the clip's two figures a thumbnail shows: 1 wears blue, and 2 brown."""
    pixels = photograph(card.page, card.locator("img").first.bounding_box()).astype(int)
    height, width, _ = pixels.shape
    red, _, blue = pixels[height * 2 // 5, width // 2]
    return 1 if blue > red else 2


def pictures_on(canvas, node):
    """The addresses of the pictures that a node draws, and the part of the screen that it covers."""
    return canvas.page.evaluate(
        """id => {
            const node = app.graph.getNodeById(id);
            const inside = document.querySelector(`[data-node-id="${id}"]`);
            const frames = inside ? [inside] : node.widgets.flatMap(widget => widget.element ?? []);
            const elements = frames.flatMap(frame => [...frame.querySelectorAll("img")]);
            const shown = [...elements.filter(image => image.checkVisibility()), ...(inside ? [] : (node.imgs ?? []))];
            const [x, y] = node.pos, [width, height] = node.size;
            const area = inside?.getBoundingClientRect() ?? { x, y, width, height };
            return [shown.map(image => image.src), { x: area.x, y: area.y, width: area.width, height: area.height }];
        }""",
        node,
    )


def wait_for_another_sheet(canvas, node, old=None):
    """The file name of the one preview that a node draws, once that is not `old`. Pictures load after their text."""
    for _ in range(PATIENCE // 200):
        addresses, _ = pictures_on(canvas, node)
        names = re.findall(r"filename=([^& ]+)", " ".join(addresses))
        if len(names) == 1 and names != [old]:
            return names[0]
        canvas.page.wait_for_timeout(200)
    pytest.fail(f"The node draws {names}, after {old}.")


def test_a_swap_is_corrected_and_roles_are_cast_and_the_saved_workflow_keeps_both(canvas, comfy, renderer, tmp_path):
    slipped = apply_edits(TRUTH, parse_edits("swap 1 2 from 17"), print)
    slipped = replace(slipped, doubts=(Doubt(17, 1, "<b>crosses</b> 2"),))
    graph, page = Graph(), canvas.page
    video = show(graph, comfy, TRUTH, "truth")
    edit = graph.add("StructVidEditCast", cast=load(graph, comfy, slipped, "slipped")[0], video=video[0], edits="")
    roles, save = with_roles(graph, comfy, edit, video)
    canvas.load_prompt(graph, f"swap {renderer}")
    canvas.arrange({edit.id: LEFT, roles.id: RIGHT})

    press(page, "Show the people", "Next doubt")
    expect(page.get_by_text("Person 1 is doubtful here: <b>crosses</b> 2.")).to_be_visible()
    wait_for_colour(page, TRUTH, 17, 1, 2)
    press(page, "Swap…")
    point_at(page, TRUTH, 17, 1)
    applied(page)
    wait_for_colour(page, TRUTH, 17, 1, 1)

    press(page, "Refresh")
    expect(button(page, "Refresh")).to_be_hidden()
    press(page, "Character 1", "Performer 2")
    expect(page.get_by_text("Roles as given: character 1 plays performer 2, character 2 plays")).to_be_visible()
    expect(page.get_by_text("Video failed to load")).to_have_count(0)
    expect(page.get_by_text("memo", exact=True)).to_have_count(0)
    page.screenshot(path=tmp_path / "cast.png")

    workflow = canvas.workflow()
    values = {str(node["id"]): node["widgets_values"][:-1] for node in workflow["nodes"] if node.get("widgets_values")}
    assert (values[edit.id], values[roles.id]) == (["swap 1 2 from 17", "", 1024], ["1=2, 2=1", False])
    canvas.load_prompt({}, "empty")
    canvas.load(workflow)
    assert same(saved(comfy, comfy.run(canvas.prompt())[save.id]), TRUTH.only([2, 1]).renumbered([1, 2]))


def test_old_thumbnails_are_marked_and_still_cast_the_person_whom_they_show(canvas, comfy, renderer, tmp_path):
    graph, page = Graph(), canvas.page
    video = show(graph, comfy, TRUTH, "truth")
    edit = graph.add("StructVidEditCast", cast=load(graph, comfy, TRUTH, "truth")[0], video=video[0], edits="")
    roles, save = with_roles(graph, comfy, edit, video)
    canvas.load_prompt(graph, f"thumbnails {renderer}")
    canvas.arrange({edit.id: LEFT, roles.id: RIGHT})
    press(page, "Show the people")
    expect(button(page, "Performer 2")).to_be_visible()
    press(page, "Person 1", "Swap…", "Person 2")
    applied(page)
    expect(page.locator(".structvid-old .structvid-roles")).to_be_visible()
    page.screenshot(path=tmp_path / "old.png")

    assert clothes(button(page, "Performer 2")) == 2
    press(page, "Character 1", "Performer 2")
    expect(page.get_by_text("person 2 of the clip is now 1")).to_be_visible()
    expect(button(page, "Performer 1")).to_contain_text("played by 1")
    assert clothes(button(page, "Performer 1")) == 2
    assert canvas.texts(roles.id)["roles"] == "1=1, 2=2"
    assert same(saved(comfy, comfy.run(canvas.prompt())[save.id]).only([1]), TRUTH.only([2]).renumbered([1]))


def test_corrections_and_roles_follow_new_numbers_and_stop_at_another_clip(canvas, comfy, renderer, tmp_path):
    first = tracked(cast_of(*([figure(x + step, 220, 150) for x in (50, 150, 250)] for step in range(6))))
    other = tracked(cast_of(*([figure(x - 3 * step, 200, 110) for x in (100, 190, 280)] for step in range(6))))
    graph, page = Graph(), canvas.page
    load(Graph(), comfy, first.only([3, 1, 2]).renumbered([1, 2, 3]), "recounted")
    load(Graph(), comfy, other, "other")
    show(Graph(), comfy, other, "other")
    cast, video = load(graph, comfy, first, "first"), show(graph, comfy, first, "first")
    edit = graph.add("StructVidEditCast", cast=cast[0], video=video[0], edits="")
    roles, save = with_roles(graph, comfy, edit, video)
    canvas.load_prompt(graph, f"another {renderer}")
    canvas.arrange({edit.id: LEFT, roles.id: RIGHT})
    press(page, "Show the people", "Person 3", "Drop")
    applied(page)
    press(page, "Character 1", "Performer 2")
    expect(page.get_by_text("Roles as given")).to_be_visible()

    canvas.choose(cast.id, "file", "recounted.cast")
    canvas.run()
    expect(page.get_by_text("The corrections follow their people: person 3 is now 1.")).to_be_visible()
    expect(button(page, "Performer 3")).to_contain_text("played by 1")
    applied(page)
    assert (canvas.texts(edit.id)["edits"], canvas.texts(roles.id)["roles"]) == ("drop 1", "1=3, 2=2")
    assert same(saved(comfy, comfy.run(canvas.prompt())[save.id]), first.only([2, 1]).renumbered([1, 2]))

    old_sheet = wait_for_another_sheet(canvas, roles.id)
    before = set((comfy.base / "output").glob("canvas*"))
    canvas.choose(cast.id, "file", "other.cast")
    canvas.choose(video.id, "file", "other.mp4")
    canvas.run()
    expect(page.get_by_text("Your corrections were made on another cast.")).to_be_visible()
    for person in other.ids:
        wait_for_colour(page, other, 0, person, person)
    page.screenshot(path=tmp_path / "stopped.png")
    press(page, "Keep")
    expect(page.get_by_text("No longer in the cast: person 1.")).to_be_visible()
    canvas.run()
    expect(page.get_by_text("Your roles were made on another cast.")).to_be_visible()
    page.screenshot(path=tmp_path / "stopped roles.png")
    assert set((comfy.base / "output").glob("canvas*")) == before
    wait_for_another_sheet(canvas, roles.id, old_sheet)
    press(page, "Clear")
    expect(page.get_by_text("No roles given")).to_be_visible()
    assert [canvas.texts(roles.id)[name] for name in ("roles", "memo")] == ["", ""]


def test_undo_takes_back_the_last_correction_after_reopening_and_names_it(canvas, comfy, renderer):
    graph, page, truth = Graph(), canvas.page, TRUTH.at([0, 1])
    cast, video = load(graph, comfy, truth, "short"), show(graph, comfy, truth, "short")
    edit = graph.add("StructVidEditCast", cast=cast[0], video=video[0], edits="", size=256)
    canvas.load_prompt(graph, f"undo {renderer}")
    canvas.arrange({edit.id: LEFT})
    press(page, "Show the cast", "Person 1", "Swap…", "Person 2")
    applied(page)
    press(page, "+ Mark")
    point_at(page, truth, 0, 2)
    workflow = canvas.workflow()
    canvas.load_prompt({}, "empty")
    canvas.load(workflow)
    canvas.arrange({edit.id: LEFT})
    canvas.run()
    press(page, "Undo")
    expect(page.get_by_text("Undid the click on number 2, frame 0.")).to_be_visible()
    assert [canvas.texts(edit.id)[name] for name in ("edits", "clicks")] == ["swap 1 2 from 0", ""]
    press(page, "Undo")
    expect(page.get_by_text("Undid “swap 1 2 from 0”.")).to_be_visible()
    wait_for_colour(page, truth, 0, 1, 1)

    page.evaluate("app.extensionManager.command.execute('Comfy.Undo')")  # which builds every node anew
    press(page, "Apply")
    wait_for_colour(page, truth, 0, 1, 2)
    assert canvas.texts(edit.id)["edits"] == "swap 1 2 from 0"


def test_small_slips_of_the_hand_do_what_was_meant(canvas, comfy, renderer):
    truth = tracked(standing(60, 160, 260, frames=2))
    graph, page = Graph(), canvas.page
    cast, video = load(graph, comfy, truth.only([1, 2]), "slips"), show(graph, comfy, truth, "slips")
    texts = {"edits": "keep 1 2 # the leads", "clicks": "# 0 1 0.5 0.5"}
    edit = graph.add("StructVidEditCast", cast=cast[0], video=video[0], **texts, size=256)
    canvas.load_prompt(graph, f"slips {renderer}")
    canvas.arrange({edit.id: LEFT})
    press(page, "Show the cast")
    wait_for_colour(page, truth, 0, 2, 2)

    above_the_head = (0.5, (float(truth.boxes()[0, 1, 1]) - 7) / 240)
    page.mouse.click(*on_screen(page, *above_the_head))
    expect(button(page, "Person 2")).to_have_attribute("aria-pressed", "true")
    button(page, "Drop").dblclick()
    expect(page.get_by_text("No longer in the cast: person 2.")).to_be_visible()

    press(page, "Add person")
    drag(page, 0.7, 0.5, 0.727, 0.59)
    box = [float(word) for word in canvas.texts(edit.id)["clicks"].splitlines()[-1].split()]
    assert box == pytest.approx([0, 3, 0.7, 0.5, 0.727, 0.59], abs=0.004)
    press(page, "Undo")
    assert canvas.texts(edit.id)["edits"] == "keep 1 2 # the leads\ndrop 2"
    drag(page, 0.68, 0.27, 0.95, 0.95)
    press(page, "Apply")
    expect(button(page, "Person 3")).to_be_visible()
    wait_for_colour(page, truth, 0, 3, 3)
    assert canvas.texts(edit.id)["edits"] == "keep 1 2 3 # the leads\ndrop 2"


@pytest.mark.parametrize("renderer", ["classic"], indirect=True)
def test_a_long_clip_is_fetched_a_page_at_a_time_and_can_be_merged_dropped_and_undone(canvas, comfy):
    graph, page, fetched = Graph(), canvas.page, []
    cast = standing(60, 160, 260).at([0] * 1000)
    edit = graph.add("StructVidEditCast", cast=load(graph, comfy, cast, "long")[0], edits="")
    canvas.load_prompt(graph, "long")
    canvas.arrange({edit.id: LEFT})
    page.on("request", lambda request: "/structvid/editor/" in request.url and fetched.append(request.url))
    press(page, "Show the cast")
    page.get_by_label("Frame number").fill("990")
    wait_for_colour(page, cast, 990, 3, 3)
    assert len(fetched) == 3  # the timeline, the first page and this one
    assert len(str(comfy.get("/history?max_items=1").popitem()[1]["outputs"])) < 500

    press(page, "Person 3", "Merge…", "Person 2")
    wait_for_colour(page, cast, 990, 3, 2)
    press(page, "Person 1", "Drop")
    expect(page.get_by_text("No longer in the cast: person 1.")).to_be_visible()
    press(page, "Undo")
    expect(button(page, "Person 1")).to_be_visible()
    assert canvas.texts(edit.id)["edits"] == "merge 3 into 2 from 990"
    press(page, "Play")
    wait_for_colour(page, cast, 0, 3, 3)  # it has come round to the start
    press(page, "Pause")


@pytest.mark.parametrize("renderer", ["nodes2"], indirect=True)
def test_a_box_corrects_a_still_and_someone_is_made_a_named_prop(canvas, comfy):
    truth = tracked(standing(80, 240))
    legless = replace(truth, masks=truth.masks.clone())
    legless.masks[:, 0, 150:] = 0
    graph, page = Graph(), canvas.page
    cast, image = load(graph, comfy, legless, "still"), show(graph, comfy, truth, "still")
    edit = graph.add("StructVidEditCast", cast=cast[0], images=image[0], edits="", size=512)
    save = graph.add("StructVidSaveCast", cast=edit[0], filename_prefix="still")
    canvas.load_prompt(graph, "still")
    canvas.arrange({edit.id: LEFT})
    press(page, "Show the cast", "Person 1", "+ Mark")
    expect(page.get_by_label("Frame number")).to_be_hidden()
    drag(page, 0.12, 0.27, 0.38, 0.95)
    press(page, "Apply")
    applied(page)
    press(page, "Person 2", "Is a prop")
    page.get_by_label("Name of the prop").fill("shop dummy")
    page.keyboard.press("Enter")
    expect(button(page, "Prop 2")).to_have_text("2 shop dummy")
    expect(picture(page)).to_be_visible()
    result = saved(comfy, comfy.run(canvas.prompt())[save.id])
    found, expected = result.unpacked(0)[0], truth.unpacked(0)[0]
    assert (found & expected).sum() / (found | expected).sum() > 0.85
    assert result.props == {2: "shop dummy"}


@pytest.mark.parametrize("renderer", ["nodes2"], indirect=True)
def test_a_cast_file_is_uploaded_from_its_loader(canvas, comfy, tmp_path):
    graph, page = Graph(), canvas.page
    loader = load(graph, comfy, TRUTH, "truth")
    save_cast(tmp_path / "from elsewhere.cast", standing(99))
    canvas.load_prompt(graph, "upload")
    canvas.arrange({loader.id: LEFT})
    with page.expect_file_chooser() as chooser:
        press(page, "choose file to upload")
    chooser.value.set_files(tmp_path / "from elsewhere.cast")
    expect(page.get_by_text("from elsewhere.cast").first).to_be_visible()
    assert canvas.texts(loader.id) == {"file": "from elsewhere.cast"}
    assert (comfy.base / "input/from elsewhere.cast").is_file()


def green_pixels(page, area):
    """Those inside `area`, and away from its sockets."""
    red, green, blue = photograph(page, area)[:, 30:-30].astype(int).transpose(2, 0, 1)
    return ((green > red + 40) & (green > blue + 10)).sum()


def test_after_a_run_the_tracker_and_add_poses_show_their_final_sheets_once(canvas, comfy, renderer):
    truth = standing(80, 240, frames=2 + RENDERERS.index(renderer))  # so that neither run is cached
    graph, page = Graph(), canvas.page
    video = show(graph, comfy, truth, f"sheet {renderer}")
    clicks = "0 3 0.12 0.27 0.38 0.95 person\n0 2 0.62 0.27 0.88 0.95 person"
    tracker = graph.add("StructVidIDMaskTracker", video=video[0], size=256, detect=False, clicks=clicks)
    poses = graph.add("StructVidAddPoses", cast=tracker[0], video=video[0], estimator="mediapipe")
    canvas.load_prompt(graph, f"sheet {renderer}")
    canvas.arrange({tracker.id: LEFT, poses.id: RIGHT})
    page.evaluate("window.ended = false; app.api.addEventListener('execution_success', () => window.ended = true)")
    canvas.run()
    page.wait_for_function("window.ended", polling=500)
    [entry] = comfy.get("/history?max_items=1").values()
    for node in (tracker, poses):
        [sheet] = entry["outputs"][node.id]["images"]
        for _ in range(20):
            page.wait_for_timeout(500)
            addresses, area = pictures_on(canvas, node.id)
            if green_pixels(page, area) > 100:
                break
        assert [sheet["filename"] in address for address in addresses] == [True]
        assert green_pixels(page, area) > 100  # the mask of person 3, which no picture on the way has
