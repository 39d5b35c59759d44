from dataclasses import replace

import pytest
from support.figures import cast_of, figure, filmed, same

from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.scene.framing import Framing
from structvid_core.scene.result import laid_on
from structvid_core.size import Size

CAST = cast_of(*([figure(50 + frame, 220, 150), figure(150 - frame, 200, 120)] for frame in range(30)), fps=30)


def result_of(cast, fps=None):
    return Clip.from_images(filmed(cast), fps or cast.fps)


@pytest.mark.parametrize("size", [Size(160, 120), Size(96, 120), Size(64, 160)], ids=["scaled", "cropped", "padded"])
@pytest.mark.parametrize("rows", [range(30), range(0, 30, 3), [*range(30), 29, 29, 29], [*range(0, 30, 2), 28, 28]])
@pytest.mark.parametrize("has_rate", [True, False])
def test_a_cast_lies_on_what_the_pack_made_of_it(size, rows, has_rate):
    timed = CAST.at(rows, 30 / rows[1])
    made = Framing.around(timed, size).cast(timed)
    laid = laid_on(CAST, result_of(made, None if has_rate else 24), has_rate=has_rate)
    assert same(laid, made)
    assert laid.origin.frames == tuple(rows)


def test_another_model_may_crop_at_the_centre_drop_frames_or_change_the_rate():
    made = Framing.cover(CAST.size, Size(96, 120)).cast(CAST.at(range(29)))
    assert same(laid_on(CAST, result_of(made)), made)
    slower = CAST.at([round(frame * 30 / 16) for frame in range(16)], 16)
    assert same(laid_on(CAST, result_of(slower)), slower)


def test_a_video_of_another_length_is_refused():
    with pytest.raises(InputError, match="must last equally long"):
        laid_on(CAST, result_of(replace(CAST.at(range(15)), fps=30)))
