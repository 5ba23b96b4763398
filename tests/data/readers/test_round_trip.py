"""Random tables, written in each shape and saved in each way, come back as they were."""

import csv
import io
import json

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagmend.errors import TagmendError
from tagmend_train.data.readers.source import ReadOptions, read_labels
from tagmend_train.data.table import tag_key, tidy_tag

AWKWARD = ["NA", "007", "10", "café", "red, dark", "traffic light", "null", "1e3", '12" pizza', "it's", "#1", "=A1"]
WESTERN = st.sampled_from(AWKWARD)
# A tag that opens with a quote is refused, as the remains of a list.
ANY_SCRIPT = WESTERN | st.text("abé猫ж😀 ,-'\"", max_size=6).map(tidy_tag).filter(lambda tag: tag[:1] not in "'\"")
VERDICT_WORDS = st.sampled_from([("0", "1"), ("no", "yes"), ("FALSE", "TRUE"), ("0.0", "1.0"), ("N", "Y")])


@st.composite
def tables(draw, shape, tag_names):
    """The rows to write, and each image's expected tags."""
    tags = draw(st.lists(tag_names, min_size=2, max_size=5, unique_by=tag_key))
    verdicts = st.integers(-1 if shape in ("wide", "verdicts") else 0, 1)
    row = st.lists(verdicts, min_size=len(tags), max_size=len(tags))
    # The first image has every tag, so that the separator shows and every tag occurs.
    labels = np.array([[1] * len(tags), *draw(st.lists(row, max_size=6))])
    pattern = draw(st.sampled_from(["{}.jpg", "my photos/a {}.PNG", "00{}", "x\\{}.jpeg", "a,{}.jpg"]))
    names = [pattern.format(number) for number in range(len(labels))]
    words = (*draw(VERDICT_WORDS), "")
    cells = {name: dict(zip(tags, row, strict=True)) for name, row in zip(names, labels.tolist(), strict=True)}
    present = {name: [tag for tag in tags if row[tag] == 1] for name, row in cells.items()}
    separator = draw(st.sampled_from([";", "; ", "|"]))
    rows = {
        "list": [["image", "labels"], *([name, separator.join(own)] for name, own in present.items())],
        "wide": [["image", *tags], *([name, *(words[v] for v in row.values())] for name, row in cells.items())],
        "pairs": [["image", "tag"], *([name, tag] for name, own in present.items() for tag in own or [""])],
        "verdicts": [["image", "tag", "verdict"], *([n, t, words[v]] for n in cells for t, v in cells[n].items())],
    }[shape]
    expected = {name: {tag + "?" * (v < 0) for tag, v in row.items() if v} for name, row in cells.items()}
    return rows, expected, tuple(tags if shape == "wide" else sorted(tags)), separator


def read_answering(path, separator, **options):
    """A few cells may fit two separators. The reader must then ask, and the answer must lead to the right result."""
    try:
        return read_labels(path, None, ReadOptions(**options))
    except TagmendError as error:
        if "--tag-separator" not in str(error):
            raise
    return read_labels(path, None, ReadOptions(**options, tag_separator=separator.strip()))


SHAPES = pytest.mark.parametrize("shape", ["list", "wide", "pairs", "verdicts"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trip")


@SHAPES
@given(data=st.data())
def test_text_files(folder, tags_of, shape, data):
    def choose(*choices):
        return data.draw(st.sampled_from(choices))

    encoding = choose("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
    named = encoding if encoding in ("cp1252", "utf-16-le") else None
    rows, expected, tags, separator = data.draw(tables(shape, WESTERN if encoding == "cp1252" else ANY_SCRIPT))
    rows[0][0] = choose("image", "IMAGE", "File name")
    padding, extra_cells = choose("{}", " {} "), choose([], [""])
    rows = [[*map(padding.format, row), *extra_cells] for row in rows]
    rows.insert(data.draw(st.integers(0, len(rows))), choose([], [""] * len(rows[0])))
    title = choose([], [["Labels, spring survey"], []], [["Exported", "2024-01-02"]])
    quoting = choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    text = io.StringIO()
    csv.writer(text, delimiter=choose(*",;\t"), lineterminator=choose("\n", "\r\n"), quoting=quoting).writerows(
        title + rows
    )
    (folder / "labels.csv").write_bytes(text.getvalue().encode(encoding))
    table = read_answering(folder / "labels.csv", separator, encoding=named)
    assert (tags_of(table), table.tags) == (expected, tags)


@SHAPES
@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "xlsx"])
@given(data=st.data())
def test_typed_files(folder, tags_of, shape, suffix, data):
    (header, *rows), expected, tags, separator = data.draw(tables(shape, ANY_SCRIPT))
    records = [{key: cell or None for key, cell in zip(header, row, strict=True)} for row in rows]
    if shape == "list" and suffix != "xlsx":
        records = [{"image": name, "labels": sorted(own)} for name, own in expected.items()]
    path = folder / f"labels.{suffix}"
    if suffix == "jsonl":
        path.write_text("\n".join(json.dumps(record, ensure_ascii=False) for record in records), encoding="utf-8")
    elif suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    else:
        book = openpyxl.Workbook()
        for line, row in enumerate([["A title"], header, *rows], start=1):
            for column, cell in enumerate(row, start=1):
                book.active.cell(line, column, cell).data_type = "s"
        book.save(path)
    table = read_answering(path, separator)
    assert (tags_of(table), table.tags) == (expected, tags)


def test_parquet_column_types(folder, tags_of):
    columns = {
        "id": pa.array([7, 8]),
        "flag": pa.array([True, None]),
        "number": pa.array([float("nan"), 1.0]),
        "category": pa.array(["no", "yes"]).dictionary_encode(),
        "empty": pa.nulls(2),
    }
    pq.write_table(pa.table(columns), folder / "typed.parquet")
    table = read_labels(str(folder / "typed.parquet"))
    assert tags_of(table) == {"7": {"flag", "number?", "empty?"}, "8": {"flag?", "number", "category", "empty?"}}
