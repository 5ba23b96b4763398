"""The review page, in a real browser."""

import csv
import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tagmend.spreadsheet import unescape_cell
from tagmend_train.audit import page as page_module
from tagmend_train.audit.page import (
    DOWNLOAD_COLUMNS,
    PAGE,
    ConfusedPair,
    Decision,
    DuplicatePair,
    Question,
    Review,
    Suspect,
    write_page,
)
from tagmend_train.data.table import LabelTable

TAGS = ("dog", "cat", "car", "rug")
DOG, CAT, CAR, RUG = range(4)
PHOTOS, PANORAMA = 40, 39
HEAT = np.arange(16, dtype=np.uint8) % 10
LAPTOP, PHONE = {"width": 1280, "height": 680}, {"width": 360, "height": 700}


def name(row):
    return f"secret-{row}.png"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Even rows were given `cat`."""
    folder = tmp_path_factory.mktemp("photos")
    names = [name(row) for row in range(PHOTOS)]
    for row, file in enumerate(names):
        Image.new("RGB", (2000, 200) if row == PANORAMA else (48, 32), (6 * row, 90, 200)).save(folder / file)
    labels = np.zeros((PHOTOS, len(TAGS)), dtype=np.int8)
    labels[::2, CAT] = 1
    paths = [str(folder / file) for file in names]
    return LabelTable(names, paths, TAGS, labels, descriptions={"dog": "a living one, not a toy"})


@pytest.fixture
def review(table, request):
    """Each test has an identity of its own, and so its own part of the browser's storage."""
    return Review(
        table,
        identity=request.node.name,
        questions=[Question(row, DOG) for row in range(3)] + [Question(row, RUG) for row in range(2)],
        suspects=[Suspect(row, CAR, 1, 0.9, HEAT) for row in range(14)] + [Suspect(20, CAT, 0, 0.5)],
        confusions=[ConfusedPair(DOG, CAT, [10, 12, 14]), ConfusedPair(RUG, CAT, [16])],
        duplicates=[DuplicatePair(30, 31, True, [CAT]), DuplicatePair(32, 33, False, [CAT])],
        next_command="tagmend train labels.csv --corrections corrections.csv",
    )


@pytest.fixture(scope="module")
def tab(browser):
    """One for all tests, since opening a tab is slow. Its clock stands still until a test moves it."""
    context = browser.new_context(offline=True, viewport=LAPTOP)
    context.clock.install(time=1_800_000_000)
    context.clock.pause_at(1_800_001_000)
    return context.new_page()


@pytest.fixture
def page(tab):
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    tab.set_viewport_size(LAPTOP)
    tab.emulate_media(color_scheme="light")
    assert not errors


@pytest.fixture
def show(page, tmp_path):
    def show(review, view=None):
        write_page(tmp_path, review)
        page.goto((tmp_path / PAGE).as_uri())
        if view:
            open_view(page, view)

    return show


def open_view(page, view):
    page.click(f"#tabs [value={view}]")


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def look(page):
    """A screen can be confirmed only after it has been there for a moment."""
    page.clock.run_for(1000)
    expect(page.locator("#confirm")).to_be_enabled()


def confirm(page):
    look(page)
    press(page, "Enter")


def card(page, index):
    return page.locator("article").nth(index)


def choices(page):
    return page.locator("article").evaluate_all("cards => cards.map(card => card.dataset.choice ?? null)")


def download(page, expected_name="corrections.csv"):
    with page.expect_download() as started:
        page.click("#download")
    assert started.value.suggested_filename == expected_name
    with Path(started.value.path()).open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert tuple(header) == DOWNLOAD_COLUMNS
    assert not any(cell.startswith("=") for row in rows for cell in row)
    return [dict(zip(header, map(unescape_cell, row), strict=True)) for row in rows]


def summary(rows):
    return {(row["image"], row["tag"]): (row["label"], row["source"]) for row in rows}


def as_decided(rows, table):
    """What the next audit makes of a download."""
    labels = {"1": 1, "0": 0, "unsure": -1}
    return [
        Decision(
            table.names.index(row["image"]),
            TAGS.index(row["tag"]),
            labels[row["label"]],
            row["source"],
            int(row["time"]),
        )
        for row in rows
    ]


def test_marks_become_answers_only_once_confirmed(page, show, review):
    show(review)
    expect(page.locator("#heading")).to_have_text("Which photos show dog?")
    expect(page.locator("#explanation")).to_have_text("a living one, not a toy")
    card(page, 0).locator(".photos").click()
    press(page, "2 z 3 u")
    assert choices(page) == ["yes", None, "unsure"]
    assert download(page) == []

    confirm(page)
    expect(page.locator("#unsaved")).to_be_visible()
    page.reload()
    expect(page.locator("#heading")).to_have_text("Which photos show rug?")
    expect(page.locator("#progress")).to_have_text("3 of 5 answered")
    rows = download(page)
    assert summary(rows) == {(name(row), "dog"): (label, "questions") for row, label in enumerate(["1", "0", "unsure"])}
    assert all(row["format"] == "1" and int(row["time"]) > 1.8e12 for row in rows)
    expect(page.locator("#unsaved")).to_be_hidden()


def test_the_finish_comes_only_after_a_skipped_screen_is_answered(page, show, review):
    show(review)
    page.click("#next")
    confirm(page)
    expect(page.locator("#heading")).to_contain_text("dog")
    confirm(page)
    press(page, "1 y Enter")
    expect(page.locator("#outcome")).to_contain_text("Finished")
    expect(page.locator("#next-command")).to_have_text(review.next_command)
    assert [row["label"] for row in download(page)] == ["0"] * 5
    page.click("#further >> text=Suspects")
    expect(page.locator("#progress")).to_have_text("0 of 15 decided")


def test_a_second_enter_or_click_does_not_confirm_an_unseen_screen(page, show, review):
    show(replace(review, questions=[Question(0, column) for column in range(4)]))
    look(page)
    press(page, "Enter Enter")
    expect(page.locator("#progress")).to_have_text("1 of 4 answered")
    look(page)
    page.dblclick("#confirm")
    expect(page.locator("#progress")).to_have_text("2 of 4 answered")
    look(page)
    page.keyboard.down("Enter")
    look(page)
    page.keyboard.down("Enter")  # still held
    page.keyboard.up("Enter")
    expect(page.locator("#progress")).to_have_text("3 of 4 answered")


def test_a_confirmed_screen_can_be_changed_cleared_and_undone(page, show, review):
    show(review)
    press(page, "1")
    confirm(page)
    press(page, "PageUp 1 2")
    assert choices(page) == ["yes", "no", "no"]
    card(page, 1).locator(".photos").click()
    assert [row["image"] for row in download(page) if row["label"] == "1"] == [name(0), name(1)]
    page.click("#reopen")
    expect(page.locator("#progress")).to_have_text("0 of 5 answered")
    assert choices(page) == ["yes", "yes", "no"]
    press(page, "z")
    expect(page.locator("#progress")).to_have_text("3 of 5 answered")


@pytest.mark.parametrize("is_spot_check", [False, True])
def test_the_questions_show_nothing_that_could_sway_the_answer(page, show, review, is_spot_check):
    show(replace(review, is_spot_check=is_spot_check))
    if not is_spot_check:
        open_view(page, "suspects")
        press(page, "Space Space")
        open_view(page, "questions")
    press(page, "Space")
    readable = page.evaluate(
        """() => [document.body.innerText, ...[...document.body.querySelectorAll("*")].flatMap(
            node => ["title", "alt", "aria-label", "href"].map(name => node.getAttribute(name)))].join(" ")"""
    )
    assert "Does it show dog?" in readable
    assert not [word for word in ("secret", "Given", "%", "file:") if word in readable]
    assert page.locator("canvas").count() == 0
    assert page.locator(".original").count() == (not is_spot_check)


def test_a_spot_check_has_only_questions_and_downloads_answers(page, show, table):
    show(Review(table, "spot check", [Question(0, DOG)], is_spot_check=True))
    assert page.locator("#tabs button").count() == 0
    press(page, "1")
    confirm(page)
    assert summary(download(page, "answers.csv")) == {(name(0), "dog"): ("1", "spot check")}


def test_parts_share_out_whole_tags_and_are_remembered(page, show, review):
    sizes = {DOG: 1, CAT: 21, CAR: 10, RUG: 9}
    show(replace(review, questions=[Question(row, tag) for tag, size in sizes.items() for row in range(size)]))
    page.select_option("#parts", "2")
    screens = {}
    for part in "12":
        page.select_option("#part", part)
        screens[part] = []
        while page.locator("#finish").is_hidden():
            screens[part].append((page.inner_text("#heading .tag"), page.locator("article").count()))
            press(page, "PageDown")
    assert screens == {"1": [("cat", 7)] * 3, "2": [("dog", 1), ("car", 10), ("rug", 9)]}
    page.reload()
    expect(page.locator("#progress")).to_have_text("0 of 20 answered")
    assert download(page, "corrections-2-of-2.csv") == []


def test_a_change_after_a_download_wins_in_the_next_round(page, show, review, table):
    show(review, "suspects")
    press(page, "a a")
    first = download(page)
    card(page, 0).locator("[value=reject]").click()
    card(page, 1).locator(".clear").click()
    show(replace(review, suspects=review.suspects[2:], decided=as_decided(first, table)))
    assert summary(download(page)) == {(name(0), "car"): ("0", "suspects")}
    open_view(page, "decided")
    expect(card(page, 0)).to_contain_text("replaces the corrections file's Yes")


def test_a_file_edited_after_the_download_wins_and_the_page_says_so(page, show, review, table):
    show(review, "suspects")
    press(page, "a")
    edited = [decision._replace(label=0) for decision in as_decided(download(page), table)]
    show(replace(review, decided=edited), "decided")
    assert choices(page) == ["no"]
    expect(card(page, 0)).to_contain_text("replaced this browser's Yes")
    assert summary(download(page)) == {(name(0), "car"): ("0", "suspects")}


def test_earlier_decisions_can_be_seen_changed_and_cleared(page, show, review):
    from_a_fast_clock = Decision(25, DOG, 1, "questions", 4_000_000_000_000)
    decided = [from_a_fast_clock, Decision(26, DOG, 0, "noticed", 5), Decision(27, CAT, -1, "by mail", 0)]
    show(replace(review, decided=decided), "decided")
    assert choices(page) == ["yes", "no", "unsure"]
    card(page, 0).locator("[value=no]").click()
    card(page, 1).locator(".clear").click()
    page.reload()
    rows = download(page)
    assert summary(rows) == {(name(25), "dog"): ("0", "questions"), (name(27), "cat"): ("unsure", "by mail")}
    assert [int(row["time"]) for row in rows] == [0, from_a_fast_clock.time + 1]


def test_decisions_stored_by_the_first_release_are_kept(page, show, review):
    show(review)
    prefix = hashlib.sha256(review.identity.encode()).hexdigest()[:10]
    for row, label in ((0, "1"), (1, "unsure"), (38, "0")):
        key = prefix + json.dumps([name(row), "car"], separators=(",", ":"))
        page.evaluate("([key, label]) => localStorage.setItem(key, label)", [key, label])
    show(review, "suspects")
    assert choices(page)[:3] == ["accept", "unsure", None]
    card(page, 1).locator(".clear").click()
    page.reload()
    assert summary(download(page)) == {(name(0), "car"): ("1", "suspects"), (name(38), "car"): ("0", "suspects")}


def test_with_full_storage_the_page_warns_and_still_works(page, show, review):
    show(review, "suspects")
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    press(page, "a")
    expect(page.locator("#warning")).to_contain_text("cannot keep decisions")
    assert len(download(page)) == 1


def test_another_tabs_decisions_appear(page, show, review):
    show(review, "suspects")
    with page.context.new_page() as other:
        other.goto(page.url)
        open_view(other, "suspects")
        press(other, "r")
        expect(card(page, 0)).to_have_attribute("data-choice", "reject")


def test_a_double_click_decides_one_card_and_moves_nothing(page, show, review):
    show(review, "suspects")
    for index in (3, 11):  # the end of a row, and of the screen
        accept = card(page, index).locator("[value=accept]")
        accept.hover()
        before = accept.bounding_box()
        accept.dblclick()
        assert accept.bounding_box() == before
    assert [row["image"] for row in download(page)] == [name(3), name(11)]


def test_a_key_never_replaces_a_decision_or_reaches_an_unseen_card(page, show, review):
    show(review, "suspects")
    press(page, "a " * 12 + "r r")
    expect(page.locator("#advice")).to_contain_text("Already decided")
    expect(page.locator("#progress")).to_have_text("12 of 15 decided")
    press(page, "Enter a a a r ArrowLeft u")
    assert choices(page) == ["accept"] * 3
    press(page, "c r")
    assert choices(page) == ["accept", "reject", "accept"]
    press(page, "z z")
    assert choices(page) == ["accept"] * 3
    assert summary(download(page))[name(20), "cat"] == ("0", "suspects")


def test_typing_in_the_filter_decides_nothing(page, show, review):
    show(review, "suspects")
    page.focus("#tag")
    page.keyboard.type("car")
    expect(page.locator("#tag")).to_have_value("car")
    expect(page.locator("#progress")).to_have_text("0 of 14 decided")
    press(page, "Escape a")
    expect(page.locator("#progress")).to_have_text("1 of 14 decided")


def test_the_filters_and_the_cards_agree_after_back(page, show, review, table):
    show(replace(review, questions=[]))
    page.select_option("#kind", label="Wrong tags")
    assert page.locator("article .ask").all_inner_texts() == ["Remove cat?"]
    page.goto(Path(table.paths[0]).as_uri())
    page.go_back()
    verbs = set(page.locator("article .verb").all_inner_texts())
    assert (page.input_value("#kind"), verbs) in [("", {"Add"}), ("remove", {"Remove"})]


def test_the_page_says_to_stop_when_few_of_the_last_suspects_were_accepted(page, show, review):
    show(replace(review, suspects=[Suspect(row, CAR, 1, 0.5) for row in range(30)]), "suspects")
    press(page, "a " * 5 + "r " * 7 + "Enter " + "r " * 8)
    expect(page.locator("#advice")).to_have_text("You accepted 5 of the last 20. Keep going.")
    press(page, "r")
    expect(page.locator("#advice")).to_contain_text("4 of the last 20. You can stop here")
    page.click("#stop")
    expect(page.locator("#outcome")).to_contain_text("21 of 30")


def test_the_enlarged_view_works_by_mouse_and_leads_to_the_original(page, show, review, table):
    show(replace(review, suspects=[Suspect(0, CAR, 1, 0.9), Suspect(PANORAMA, DOG, 1, 0.8, HEAT)]), "suspects")
    card(page, 0).locator(".photos").click()
    expect(page.locator("#enlarged-question")).to_have_text("Add car?")
    page.click("dialog [value=reject]")
    page.click("#next-photo")
    expect(page.locator("#enlarged-note")).to_contain_text("not a toy")
    expect(page.locator("dialog img")).to_have_js_property("naturalWidth", 2000)
    page.click("dialog [value=accept]")
    with page.context.expect_page() as opened:
        page.click(".original")
    expect(opened.value).to_have_url(Path(table.paths[PANORAMA]).as_uri())
    opened.value.close()
    page.click("#close")
    assert choices(page) == ["reject", "accept"]


def test_a_panorama_and_its_heat_map_keep_their_shape(page, show, review):
    show(replace(review, suspects=[Suspect(PANORAMA, DOG, 1, 0.8, HEAT)]), "suspects")
    press(page, "Space")
    expect(page.locator("canvas")).to_have_count(2)
    shapes = page.locator("img, canvas").evaluate_all(
        """nodes => nodes.map(node => [
            getComputedStyle(node).objectFit,
            Math.round(node.naturalWidth ? node.naturalWidth / node.naturalHeight : node.width / node.height)])"""
    )
    assert shapes == [["contain", 10]] * 4
    press(page, "h")
    expect(page.locator("dialog canvas")).to_be_hidden()


def test_no_key_in_the_enlarged_view_answers_for_the_hidden_photos(page, show, review):
    show(review)
    look(page)
    press(page, "Space y 2 Enter")
    expect(page.locator("dialog")).to_be_hidden()
    assert choices(page) == ["yes", None, None]
    expect(page.locator("#progress")).to_have_text("0 of 5 answered")


def test_tab_and_enter_reach_the_buttons(page, show, review):
    show(review)
    look(page)
    press(page, "Tab Enter Tab Tab Tab Tab Space")
    assert choices(page) == ["yes", "unsure", None]
    expect(page.locator("#progress")).to_have_text("0 of 5 answered")


def test_a_confusion_decides_both_tags_and_leaves_a_blind_answer_its_source(page, show, review):
    show(replace(review, decided=[Decision(12, DOG, 1, "questions", 7)]), "confusions")
    expect(page.locator("#heading")).to_have_text("cat is often given in place of dog")
    press(page, "a b")
    page.select_option("#pair", index=1)
    card(page, 0).locator("text=Only cat").click()
    assert summary(download(page)) == {
        (name(10), "dog"): ("1", "confusions"),
        (name(10), "cat"): ("0", "confusions"),
        (name(12), "dog"): ("1", "questions"),
        (name(12), "cat"): ("1", "confusions"),
        (name(16), "rug"): ("0", "confusions"),
        (name(16), "cat"): ("1", "confusions"),
    }


def test_duplicates_are_decided_together(page, show, review):
    show(replace(review, duplicates=[*review.duplicates, DuplicatePair(34, 36, True, [])]), "duplicates")
    assert page.locator("article img").count() == 6
    press(page, "y g")
    expect(page.locator("#progress")).to_have_text("2 of 2 decided")
    labels = {30: "1", 31: "1", 32: "1", 33: "0"}
    assert summary(download(page)) == {(name(row), "cat"): (label, "noticed") for row, label in labels.items()}


def test_users_text_stays_text(page, show, review, table):
    markup = "</script><img src=x><i>{{ 7*7 }}"
    tags = tuple(f'={markup}, "é" {number}' for number in range(4))
    names = [f"={markup}{row}" for row in range(PHOTOS)]
    hostile = replace(table, tags=tags, names=names, descriptions=dict.fromkeys(tags, markup))
    show(replace(review, table=hostile, next_command=markup))
    confirm(page)
    for view in ("questions", "suspects", "confusions", "duplicates", "decided"):
        open_view(page, view)
        press(page, "Space")
        expect(page.locator("#enlarged-question")).to_contain_text(markup)
        assert page.locator("img[src=x], i").count() == 0
        press(page, "Escape")
    page.click("#stop")
    expect(page.locator("#next-command")).to_have_text(markup)
    assert set(summary(download(page))) == {(names[row], tags[DOG]) for row in range(3)}


def test_a_deleted_or_damaged_photo_gets_a_placeholder_and_is_not_taken_for_a_no(page, show, review, table, tmp_path):
    (tmp_path / "damaged.png").write_text("no image")
    paths = [str(tmp_path / "gone.png"), str(tmp_path / "damaged.png"), *table.paths[2:]]
    show(replace(review, table=replace(table, paths=paths)))
    expect(page.locator(".placeholder")).to_have_count(2)
    expect(page.locator("article img")).to_have_js_property("naturalWidth", 48)
    confirm(page)
    assert [row["label"] for row in download(page)] == ["unsure", "unsure", "0"]


def test_a_page_with_nothing_to_review_says_so(page, show, table):
    show(Review(table, "empty", []))
    press(page, "a Space Enter z")
    expect(page.locator("#outcome")).to_contain_text("nothing to show")


def test_only_a_screen_of_a_long_list_exists(page, show, review, table):
    wide = table.with_tags([f"tag {number}" for number in range(500)])
    rows, columns = np.divmod(np.arange(20_000), 500)  # NumPy's integers, as an audit has them
    suspects = [Suspect(row, column, 1, 0.5) for row, column in zip(rows, columns, strict=True)]
    show(Review(wide, review.identity, [], suspects))
    press(page, "a")
    expect(page.locator("#progress")).to_have_text("1 of 20,000 decided")
    assert page.locator("article").count() == 12


def test_thumbnails_are_limited_and_reused(review, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "MOST_DUPLICATES", 1)
    monkeypatch.setattr(page_module, "MOST_DECIDED_THUMBNAILS", 3)
    decided = [Decision(row, DOG, 1, "", 0) for row in range(10)]
    limited = replace(review, questions=[], suspects=[], confusions=[], decided=decided)

    def written():
        write_page(tmp_path, limited)
        return {file.name: file.stat().st_ino for file in (tmp_path / "thumbnails").iterdir()}

    first = written()
    assert len(first) == 2 + 3
    assert written() == first


def test_a_full_screen_fits_a_laptop_and_every_view_fits_a_phone(page, show, review):
    show(replace(review, questions=[Question(row, DOG) for row in range(10)]))
    assert page.evaluate("document.documentElement.scrollHeight") == LAPTOP["height"]
    page.set_viewport_size(PHONE)
    for view in ("questions", "suspects", "confusions", "duplicates"):
        open_view(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        press(page, "Space")
        expect(page.locator("dialog [value=unsure]")).to_be_in_viewport(ratio=1)
        press(page, "Escape")


def test_the_page_follows_a_dark_theme(page, show, review):
    show(review)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 30)")
