import pytest
from hypothesis import given
from hypothesis import strategies as st

from structvid_core.cast.frame_lists import format_frames, parse_frames
from structvid_core.errors import InputError


@given(st.sets(st.integers(0, 40)))
def test_printed_frames_are_read_back(frames):
    assert parse_frames(format_frames(frames), 41) == sorted(frames)


@pytest.mark.parametrize("text", ["4-6, 9", "9;4 - 6", "\ufeff4\u20136 9,", "4 to 6,\r\n9", "5-6, 4-5, 9, 5"])
def test_frames_as_people_type_them(text):
    assert format_frames(parse_frames(text, 10)) == "4-6, 9"


@pytest.mark.parametrize(
    ("text", "message"),
    [("6-4", "Write 4-6"), ("3-10", "the last is 9"), ("-3", "Cannot read"), ("1.5", "Cannot read"), ("4-", "Cannot")],
)
def test_bad_frames_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_frames(text, 10)
