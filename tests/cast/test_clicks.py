import pytest

from structvid_core.cast.clicks import Click, parse_clicks, parse_rounds
from structvid_core.errors import InputError


def test_a_hash_starts_a_comment_and_only_a_blank_line_ends_a_round():
    text = "# the leads\r\n0 1 0.4 0.6 # her; not him\r\n# and\r\n0 2 0.1 0.2 no\r\n\r\n3 1 0.5 0.5"
    assert parse_rounds(text) == [(Click(0, 1, 0.4, 0.6), Click(0, 2, 0.1, 0.2, False)), (Click(3, 1, 0.5, 0.5),)]


@pytest.mark.parametrize(
    ("ending", "prop"), [("", None), (" person", ""), (" prop", "prop"), (" Prop red ball", "red ball")]
)
def test_a_click_may_say_what_it_is_on(ending, prop):
    assert parse_clicks(f"0 3 0.6 0.7{ending}; 0 3 0.1 0.1 0.2 0.3{ending}") == (
        Click(0, 3, 0.6, 0.7, prop=prop),
        Click(0, 3, 0.1, 0.1, corner=(0.2, 0.3), prop=prop),
    )


@pytest.mark.parametrize("text", ["0 3 0.6 0.7 ball", "0 3 0.6 0.7 prop a/b", "0 3 0,6 0,7", "prop"])
def test_a_click_that_cannot_be_read_is_named(text):
    with pytest.raises(InputError, match="Cannot read the click"):
        parse_clicks(text)
