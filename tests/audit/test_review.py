import csv
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from tiny_run import COLOURS, TINY_FLAGS, write_squares

from tagmend.cli import main
from tagmend.spreadsheet import unescape_cell
from tagmend_train.data.corrections import read_corrections
from tagmend_train.data.corruption import Corruption
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.source import read_labels
from tagmend_train.runtime.files import write_table

TAGS = ("</script><img src=x>", '=cmd|"x"', "café, noir", "{{ 7*7 }}")


def audit(home, out="audit", *extra):
    data = [home / "labels.csv", "--out", home / out, "--noise", "flip:0.1,0.1", "--literal-tags", *extra]
    main(["audit", *map(str, data), *TINY_FLAGS])


def labels_in(home):
    return read_labels(home / "labels.csv", options=ReadOptions(literal_tags=True))


def rows_of(file):
    with file.open(encoding="utf-8") as lines:
        return [{name: unescape_cell(cell) for name, cell in row.items()} for row in csv.DictReader(lines)]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("review")
    labels = write_squares(home, 700, tags=TAGS, name='=<b>"{}".bmp')
    shutil.copy(home / '=<b>"0".bmp', home / "copy.bmp")
    Image.open(home / '=<b>"1".bmp').save(home / "recoded.jpg", quality=95, subsampling=0)
    with labels.open("a", encoding="utf-8") as file:
        file.write("copy.bmp,\nrecoded.jpg,\ngone.bmp,\n")
    audit(home)
    return home


def test_issues_are_the_corrupted_labels_most_suspect_first(home):
    table, issues = labels_in(home), rows_of(home / "audit/issues.csv")
    changed = np.argwhere(Corruption.parse("flip:0.1,0.1").apply(table.labels, 0) != table.labels)
    corrupted = {(table.names[row], table.tags[tag]) for row, tag in changed}
    assert list(issues[0]) == ["image", "tag", "given", "suggested", "score"]
    assert np.mean([(issue["image"], issue["tag"]) in corrupted for issue in issues[: len(corrupted)]]) > 0.9
    assert len(issues) >= 1000
    scores = [float(issue["score"]) for issue in issues]
    assert scores == sorted(scores, reverse=True)
    assert {int(issue["given"]) + int(issue["suggested"]) for issue in issues} == {1}


def test_tags_duplicates_and_skipped_photos_are_listed_with_no_formula(home):
    assert {row["missing_rate"] for row in rows_of(home / "audit/tags.csv")} == {""}  # nobody has answered yet
    pairs = {(row["image"], row["other_image"]): row["same_file"] for row in rows_of(home / "audit/duplicates.csv")}
    assert (pairs['=<b>"0".bmp', "copy.bmp"], pairs['=<b>"1".bmp', "recoded.jpg"]) == ("1", "0")
    assert [row["image"] for row in rows_of(home / "audit/skipped.csv")] == ["gone.bmp"]
    for file in (home / "audit").glob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(file.open(encoding="utf-8")) for cell in row)


def test_the_heat_map_peaks_on_the_missing_object(home):
    audit(home, "unasked", "--questions", "0")  # a pair that is asked about is not shown as a suspect
    text = (home / "unasked/review.html").read_text(encoding="utf-8")
    content = json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])
    missing = [suspect for suspect in content["suspects"] if suspect[2] == 1 and suspect[3] > 0.9][:20]
    assert len(missing) > 5
    for photo, tag, _, _, heat in missing:
        down, across = divmod(heat.index(max(heat)), 3)
        colour = Image.open(home / content["photos"][str(photo)]["name"]).getpixel((16 * across + 8, 16 * down + 8))
        assert colour == pytest.approx(list(COLOURS.values())[TAGS.index(content["tags"][tag])], abs=12)


def test_the_pages_answers_flow_back_and_are_not_asked_again(browser, home, tmp_path):
    page = browser.new_context(offline=True).new_page()
    page.goto((home / "audit/review.html").as_uri())
    page.keyboard.press("1")
    page.click("#confirm")
    page.click("#tabs [value=suspects]")
    page.keyboard.press("a")
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(download := tmp_path / "corrections.csv")
    table = labels_in(home)
    decided = read_corrections(download, table).named(table)
    assert len(decided) == 11

    audit(home, "again", "--corrections", download, "--questions", "40", "--epochs", "2")
    questions, issues = (rows_of(home / f"again/{name}.csv") for name in ("questions", "issues"))
    assert len(questions) == 40
    assert not decided.keys() & {(row["image"], row["tag"]) for row in questions + issues}


def test_questions_answered_in_a_spreadsheet_give_intervals_and_survive_the_next_audit(home, capsys):
    table, out = labels_in(home), shutil.copytree(home / "audit", home / "answered")
    answers = [
        [row["image"], row["tag"], table.labels[table.names.index(row["image"]), table.tags.index(row["tag"])]]
        for row in rows_of(out / "questions.csv")
    ]
    write_table(out / "questions.csv", [["image", "tag", "label"], *answers])
    filled_in = (out / "questions.csv").read_bytes()
    audit(home, "answered", "--corrections", out / "questions.csv")
    assert "Corrections  300 pairs from" in capsys.readouterr().out
    missing = json.loads((out / "audit.json").read_text())["estimates"]["missing"]
    assert missing["low"] <= 0.1 <= missing["high"] < 0.2
    assert (out / "answered-1.csv").read_bytes() == filled_in
    assert {row["label"] for row in rows_of(out / "questions.csv")} == {""}


def test_an_audit_never_replaces_someone_elses_file(home):
    (home / "mine").mkdir()
    (home / "mine/tags.csv").write_text("mine")
    with pytest.raises(SystemExit, match="did not write it"):
        audit(home, "mine")
    assert (home / "mine/tags.csv").read_text() == "mine"
