import csv
import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_bundle import RED, make_bundle, photo

from tagmend.cli import main
from tagmend.errors import TagmendError
from tagmend_train.data.corrections import UNSURE, read_corrections
from tagmend_train.data.readers.source import read_labels
from tagmend_train.data.table import LabelTable
from tagmend_train.data.write import write_labels

STORED = Path(__file__).parent / "corrections-format-1.csv"
DECISIONS = {("0.bmp", "red"): 1, ("1.bmp", "blue"): 0, ("2.bmp", "green"): UNSURE}
CLEAN = "image,tag,label\n0.bmp,red,1\n1.bmp,blue,0\n2.bmp,green,unsure\n"


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "labels.csv").write_text("image,labels\n0.bmp,\n1.bmp,blue;red\n2.bmp,green\n")
    return tmp_path / "labels.csv"


def decisions(labels, *contents):
    files = [labels.with_name(f"corrections-{number}.csv") for number in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_labels(str(labels))
    return read_corrections(files, table).named(table)


def test_format_1_is_laid_over_the_labels_and_unsure_changes_nothing(labels):
    table = read_labels(str(labels))
    corrections = read_corrections([STORED], table)
    assert corrections.named(table) == DECISIONS
    assert corrections.apply(table).labels.tolist() == [[0, 0, 1], [0, 0, 1], [0, 1, 0]]
    assert (corrections.answers().rows.tolist(), corrections.answers().columns.tolist()) == ([0, 1], [2, 0])
    assert table.labels.sum() == 3


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Review of March\n\n" + CLEAN.upper().replace(",", " , ") + ",,\nTotal,,1\n",
        CLEAN.replace("1\n", "yes\n").replace("0\n", "FALSE\n") + CLEAN + "0.bmp,blue,\n",
        "note,label,tag,image\nx,1,red,./0.bmp\n,0,blue,.\\1.bmp\n,?,green,2.bmp\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_decisions(labels, content):
    assert decisions(labels, content) == DECISIONS


def test_a_workbook_gives_the_same_decisions(labels):
    workbook, table = openpyxl.Workbook(), read_labels(str(labels))
    for row in csv.reader(CLEAN.splitlines()):
        workbook.active.append([int(cell) if cell.isdecimal() else cell for cell in row])
    workbook.save(file := labels.with_name("corrections.xlsx"))
    assert read_corrections([file], table).named(table) == DECISIONS


@pytest.mark.parametrize("order", [1, -1])
def test_files_merge_and_a_disagreement_is_listed_whatever_their_order(labels, order, caplog):
    other = "image,tag,label\n0.bmp,red,0\n1.bmp,blue,0\n2.bmp,green,1\n"
    assert decisions(labels, *[CLEAN, other][::order]) == {("1.bmp", "blue"): 0, ("2.bmp", "green"): 1}
    assert "disagree on 1 pairs, which stay as they were given: 'red on 0.bmp'" in caplog.text


@pytest.mark.parametrize(
    ("rows", "fair"),
    [
        (["0.bmp,red,1,", "1.bmp,blue,0,"], [False, False]),  # only errors
        (["0.bmp,red,1,", "1.bmp,blue,1,"], [False, False]),  # only the rows with a yes were filled in
        (["0.bmp,red,1,", "2.bmp,blue,0,"], [True, True]),
        (["0.bmp,red,1,questions", "1.bmp,blue,0,", "2.bmp,blue,0,questions"], [True, False, True]),
        (["0.bmp,red,1,noticed", "2.bmp,blue,0,noticed"], [False, False]),
    ],
)
def test_only_pairs_that_were_not_chosen_by_their_answers_calibrate(labels, rows, fair):
    (file := labels.with_name("answers.csv")).write_text("\n".join(["image,tag,label,source", *rows]))
    assert read_corrections(file, read_labels(labels)).answers().fair.tolist() == fair


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "0.bmp,red,0\n", "line 5: 'red' on '0.bmp' was decided otherwise"),
        (CLEAN + "0.bmp,purple,0\n", "line 5: the labels have no tag 'purple'"),
        (CLEAN + "0.bmp,blue,maybe\n", "line 5: a row needs"),
        ("image,tag,label\nother.jpg,red,1\n", "about other images"),
        ("image,tag,label,format\n0.bmp,red,1,2\n", "Upgrade tagmend"),
        ("image,tag,given,suggested,score\n0.bmp,red,0,1,0.9\n", "suggestions, not decisions"),
        ("", "not a corrections file"),
    ],
)
def test_a_fault_is_named(labels, content, message):
    with pytest.raises(TagmendError, match=message):
        decisions(labels, content)


def test_correct_writes_a_copy_and_never_overwrites(labels, tmp_path):
    before, command = labels.read_bytes(), ["correct", str(labels), "--corrections", str(STORED), "--out"]
    main([*command, str(tmp_path / "elsewhere/fixed.csv")])
    copy = read_labels(str(tmp_path / "elsewhere/fixed.csv"))
    assert copy.paths == read_labels(str(labels)).paths
    assert copy.with_tags(["blue", "green", "red"]).labels.tolist() == [[0, 0, 1], [0, 0, 1], [0, 1, 0]]
    with pytest.raises(SystemExit, match="never overwritten"):
        main([*command, str(labels)])
    assert labels.read_bytes() == before


def test_evaluate_scores_against_the_corrected_labels(labels, tmp_path, capsys):
    for number in range(3):
        (tmp_path / f"{number}.bmp").write_bytes(photo(RED))
    command = ["evaluate", str(make_bundle(tmp_path / "model")), str(labels), "--json"]
    for extra, precision in (([], 100 / 3), (["--corrections", str(STORED)], 200 / 3)):
        main(command + extra)
        assert json.loads(capsys.readouterr().out)["OP"] == pytest.approx(precision)


ODD_TAGS = ["=1+1", "'=x", "-a", "@b", 'say "hi"', "red, dark", "a;b", "traffic light", "NA", "007", "group", "<i>"]


@given(st.lists(st.sampled_from(ODD_TAGS), min_size=1, max_size=4, unique=True), st.integers(0, 999), st.booleans())
def test_a_written_table_reads_back_and_runs_no_formula(tmp_path_factory, tags, seed, grouped):
    folder, rng = tmp_path_factory.mktemp("copy"), np.random.default_rng(seed)
    names = ["=a.jpg", "b, c.jpg", "+d/e.jpg", "f.jpg"]
    labels = rng.integers(-(seed % 2), 2, (4, len(tags)), dtype=np.int8)
    groups = np.array([0, 0, 1, 2]) if grouped else None
    write_labels(LabelTable(names, [str(folder / n) for n in names], tuple(tags), labels, groups), folder / "out.csv")
    read = read_labels(str(folder / "out.csv"))
    assert read.names == names
    assert np.array_equal(read.with_tags(tags).labels, labels)
    assert not grouped or read.groups[0] == read.groups[1] != read.groups[2]
    assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader((folder / "out.csv").open()) for cell in row)
