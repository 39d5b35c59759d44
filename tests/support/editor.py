"""Using the cast editor as an artist does, and looking at what it really draws."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from structvid_core.cast.keypoints import NECK
from structvid_core.draw.preview import colour


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, *names):
    for name in names:
        button(page, name).click()


def applied(page):
    expect(button(page, "Undo")).to_be_enabled()
    expect(button(page, "Apply")).to_be_disabled()


def picture(page):
    return page.get_by_label("Frame", exact=True)


def on_screen(page, x, y):
    """A place in the editor's picture, given in fractions of it."""
    box = picture(page).bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def chest(cast, frame, person):
    x, y, _ = cast.keypoints[frame, cast.index(person), NECK].tolist()
    return x / cast.size.width, (y + 12) / cast.size.height


def point_at(page, cast, frame, person):
    page.mouse.click(*on_screen(page, *chest(cast, frame, person)))


def drag(page, left, top, right, bottom):
    page.mouse.move(*on_screen(page, left, top))
    page.mouse.down()
    page.mouse.move(*on_screen(page, right, bottom), steps=2)
    page.mouse.up()


def wait_for_colour(page, cast, frame, person, number):
    """Until the chest of one of `cast` leans toward the main channel of `number`'s colour."""
    page.wait_for_function(
        """([x, y, channel]) => {
            const stage = document.querySelector(".structvid-stage");
            if (!stage) return false;
            const rgb = stage.getContext("2d").getImageData(x * stage.width, y * stage.height, 1, 1).data.slice(0, 3);
            return rgb[channel] === Math.max(...rgb) && rgb[channel] > 0;
        }""",
        arg=[*chest(cast, frame, person), colour(number).index(max(colour(number)))],
        polling=200,
    )


def photograph(page, area):
    """uint8 `[H,W,3]`: the pixels of a part of the screen."""
    return np.array(Image.open(io.BytesIO(page.screenshot(clip=area))).convert("RGB"))
