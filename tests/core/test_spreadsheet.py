from hypothesis import given
from hypothesis import strategies as st

from tagmend.spreadsheet import escape_cell, unescape_cell


@given(st.text("'=+-@ \t\r\na1", max_size=5) | st.text())
def test_a_cell_never_starts_a_formula_and_comes_back_whole(text):
    assert not escape_cell(text).lstrip().startswith(("=", "+", "-", "@"))
    assert unescape_cell(escape_cell(text)) == text


def test_ordinary_text_is_left_alone():
    for text in ("dog", "'tis", "a=b", ""):
        assert escape_cell(text) == unescape_cell(text) == text
