"""Lists that programs write into a cell, and tables that are separated in other ways."""

import csv
import io

import pytest


def table_of(*cells):
    text = io.StringIO()
    csv.writer(text).writerows([["image", "labels"], *([f"{number}.jpg", cell] for number, cell in enumerate(cells))])
    return text.getvalue()


@pytest.mark.parametrize(
    ("both", "empty"),
    [
        ('["it\'s", "red fox"]', "[]"),
        ("{'red fox', \"it's\"}", "set()"),
        ("frozenset({'red fox', \"it's\"})", "frozenset()"),
        ("('red fox', 'it\\'s')", "()"),
        ("['red fox'\n \"it's\"]", "[]"),
        ("array(['red fox', \"it's\"], dtype=object)", "array([], dtype=object)"),
        ("[np.str_('red fox'), np.str_(\"it's\")]", ""),
        ('c("red fox", "it\'s")', "c()"),
        ('{"red fox",it\'s}', "{}"),
        ("ARRAY['red fox','it''s']", "{NULL}"),
        ("[red fox, it's]", "[ ]"),
        ('{"choices": ["red fox", "it\'s"]}', ""),
        ('[{"name": "red fox", "id": 4}, {"label": "it\'s", "score": 1}]', '[{"label": "red fox", "score": 0}]'),
        ("{'red fox': True, \"it's\": 1}", "{'red fox': False}"),
        ("red fox、it's", ""),
    ],
)
def test_lists_in_a_cell(read, tags_of, both, empty):
    table = read(table_of(both, empty))
    assert (tags_of(table), table.tags) == ({"0.jpg": {"it's", "red fox"}, "1.jpg": set()}, ("it's", "red fox"))


@pytest.mark.parametrize(
    "cells",
    [
        ("[1, 0, 1]", "[0, 1, 0]"),
        ("[1. 0. 1.]", "[0. 1. 0.]"),
        ("{1,0,1}", "{0,1,0}"),
        ("[True, False, True]", "[False, True, False]"),
        ("1 0 1", "0 1 0"),
        ("1;-1;1", "-1;1;-1"),
        ("[0, 2]", "[1]"),
        ("0.0;2.0", "1"),
    ],
)
def test_vectors_and_class_numbers(read, tags_of, cells):
    assert tags_of(read(table_of(*cells))) == {"0.jpg": {"0", "2"}, "1.jpg": {"1"}}


def test_punctuation_inside_a_name_is_kept(read):
    names = ("'70s", "1.0", '12" pizza', "16:9", "apple (fruit)", "rating:1", "red, dark", "red, light")
    assert read(table_of(";".join(names), ";".join(names[::2]))).tags == names


@pytest.mark.parametrize(
    "content",
    [
        "2\nowl elk \na.jpg  1 -1\nb.jpg -1  1\n",
        "image   owl elk\na.jpg   1   0\nb.jpg   0   1\n",
        "id owl elk\na.jpg 1 0\n# checked\nb.jpg 0 1\n",
        '"owl","elk"\n"a.jpg",1,0\n"b.jpg",0,1\n',
        "a.jpg owl\nb.jpg elk\n",
    ],
)
def test_spaces_between_columns_and_an_untitled_first_column(read, tags_of, content):
    assert tags_of(read(content, "labels.txt")) == {"a.jpg": {"owl"}, "b.jpg": {"elk"}}
