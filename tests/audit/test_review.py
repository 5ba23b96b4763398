import csv
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from tiny_run import COLOURS, TINY_FLAGS, write_squares

from tagmend.cli import main
from tagmend.spreadsheet import unescape_cell
from tagmend_train.audit.page import Question, write_page
from tagmend_train.data.corrections import UNSURE, read_corrections
from tagmend_train.data.corruption import Corruption
from tagmend_train.data.readers.source import read_labels

TAGS = ("</script><img src=x>", '=cmd|"x"', "café, noir", "{{ 7*7 }}")


def audit(home, out="audit", *extra):
    data = [home / "labels.csv", "--out", home / out, "--noise", "flip:0.1,0.1", *extra]
    main(["audit", *map(str, data), *TINY_FLAGS])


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


@pytest.fixture
def page(browser, home):
    page, errors = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((home / "audit/review.html").as_uri())
    yield page
    assert not errors


def download(page, file):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(file)
    return file


def test_issues_are_the_corrupted_labels_most_suspect_first(home):
    table, issues = read_labels(str(home / "labels.csv")), rows_of(home / "audit/issues.csv")
    changed = np.argwhere(Corruption.parse("flip:0.1,0.1").apply(table.labels, 0) != table.labels)
    corrupted = {(table.names[row], table.tags[tag]) for row, tag in changed}
    assert list(issues[0]) == ["image", "tag", "given", "suggested", "score"]
    assert np.mean([(issue["image"], issue["tag"]) in corrupted for issue in issues[: len(corrupted)]]) > 0.9
    scores = [float(issue["score"]) for issue in issues]
    assert scores == sorted(scores, reverse=True)
    assert {int(issue["given"]) + int(issue["suggested"]) for issue in issues} == {1}


def test_rates_duplicates_and_skipped_photos_are_listed_with_no_formula(home):
    assert all(0.03 < float(row["missing_rate"]) < 0.2 for row in rows_of(home / "audit/tags.csv"))
    pairs = {(row["image"], row["other_image"]): row["same_file"] for row in rows_of(home / "audit/duplicates.csv")}
    assert (pairs['=<b>"0".bmp', "copy.bmp"], pairs['=<b>"1".bmp', "recoded.jpg"]) == ("1", "0")
    assert [row["image"] for row in rows_of(home / "audit/skipped.csv")] == ["gone.bmp"]
    for file in (home / "audit").glob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(file.open(encoding="utf-8")) for cell in row)


def test_the_heat_map_peaks_on_the_missing_object(home):
    text = (home / "audit/review.html").read_text(encoding="utf-8")
    content = json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])
    missing = [question for question in content["questions"] if question[2] == 1][:20]
    assert len(missing) > 5
    for photo, tag, _, _, heat in missing:
        down, across = divmod(heat.index(max(heat)), 3)
        colour = Image.open(home / content["photos"][photo][0]).getpixel((16 * across + 8, 16 * down + 8))
        assert colour == pytest.approx(list(COLOURS.values())[TAGS.index(content["tags"][tag])], abs=12)


def test_names_stay_text_and_thumbnails_load_from_disk(page, home):
    issues = rows_of(home / "audit/issues.csv")[:40]
    assert page.locator("article .tag").all_inner_texts() == [issue["tag"] for issue in issues]
    assert page.locator("article .name").all_inner_texts() == [issue["image"] for issue in issues]
    assert page.locator("img[src=x], .name b, td b").count() == 0
    expect(page.locator("article img").first).to_have_js_property("naturalWidth", 48)


def test_filters_choose_a_tag_and_a_kind(page):
    page.select_option("#tag", index=1)
    page.select_option("#kind", label="Wrong tags")
    assert len(set(page.locator("article .tag").all_inner_texts())) == 1
    assert set(page.locator("article .verb").all_inner_texts()) == {"Remove"}


def test_decisions_survive_a_reload_flow_back_and_are_not_asked_again(page, home, tmp_path):
    for key in "aruaaz":
        page.keyboard.press(key)
    page.reload()
    expect(page.locator("#progress")).to_contain_text("4 of")
    issues, table = rows_of(home / "audit/issues.csv"), read_labels(str(home / "labels.csv"))
    labels = [int(issues[0]["suggested"]), int(issues[1]["given"]), UNSURE, int(issues[3]["suggested"])]
    decided = {(issue["image"], issue["tag"]): label for issue, label in zip(issues, labels, strict=False)}
    first = download(page, tmp_path / "first.csv")
    assert read_corrections([first], table).named(table) == decided

    audit(home, "again", "--corrections", first)
    assert not decided.keys() & {(issue["image"], issue["tag"]) for issue in rows_of(home / "again/issues.csv")}
    page.evaluate("localStorage.clear()")
    page.goto((home / "again/review.html").as_uri())
    page.locator("article button[value=accept]").first.click()
    both = read_corrections([download(page, tmp_path / "second.csv")], table).named(table)
    assert len(both) == 5
    assert decided.items() <= both.items()


def test_fifty_thousand_suspects_put_only_one_page_of_cards_on_screen(browser, home, tmp_path):
    table = read_labels(str(home / "labels.csv")).with_tags([f"tag {number}" for number in range(1000)])
    heat = np.arange(256, dtype=np.uint8) % 10
    write_page(tmp_path, table, [Question(n % 50, n // 50, 1, 0.5, heat) for n in range(50_000)], "many")
    page = browser.new_page()
    page.goto((tmp_path / "review.html").as_uri())
    for _ in range(45):
        page.keyboard.press("a")
    expect(page.locator("#progress")).to_have_text("45 of 50,000 decided")
    assert page.locator("article").count() == 40


def test_an_audit_never_replaces_someone_elses_file(home):
    (home / "mine").mkdir()
    (home / "mine/tags.csv").write_text("mine")
    with pytest.raises(SystemExit, match="did not write it"):
        audit(home, "mine")
    assert (home / "mine/tags.csv").read_text() == "mine"
