import csv
import json
import os
from pathlib import Path

import pytest
from filelock import FileLock
from tiny_bundle import GREEN, RED, YELLOW, make_bundle, photo

from tagmend import Tagger
from tagmend.cli import main

PHOTOS = {"=sum.png": RED, "a/b.PNG": GREEN, 'a/line\nbreak, "quoted".png': YELLOW, "é.jpg": RED}


@pytest.fixture(autouse=True)
def album(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_bundle(tmp_path / "model", tags=["=red", "green", "blue"])
    (tmp_path / "album/a").mkdir(parents=True)
    for name, colour in PHOTOS.items():
        (tmp_path / "album" / name).write_bytes(photo(colour))
    for name in ("broken.jpg", "notes.txt", "._fork.jpg"):
        (tmp_path / "album" / name).write_text("no image")
    (tmp_path / "album/a/loop").symlink_to("..")
    return tmp_path / "album"


def printed(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_one_record_per_photo_the_same_as_from_python(capsys):
    main(["tag", "model", "album", "album/a", "./album/é.jpg", "album", "gone.jpg", "--scores"])
    records = printed(capsys)
    expected = [*(f"album/{name}" for name in [*PHOTOS, "broken.jpg"]), "gone.jpg"]
    assert sorted(os.path.normpath(record["image"]) for record in records) == sorted(expected)
    assert records == Tagger("model").tag([record["image"] for record in records], scores=True)
    assert sum("error" in record for record in records) == 2


def test_a_file_name_that_is_not_utf8_survives(album, capsys):
    name = os.fsdecode(b"caf\xe9.png")
    (album / name).write_bytes(photo(RED))
    main(["tag", "model", f"album/{name}"])
    assert printed(capsys)[0]["image"] == f"album/{name}"


def test_csv_cells_stay_text(album, monkeypatch):
    monkeypatch.chdir(album)
    main(["tag", "../model", "=sum.png", "broken.jpg", "--out", "tags.csv", "--scores"])
    with open("tags.csv", newline="") as file:
        good, bad = csv.DictReader(file)
    assert (good["image"], good["labels"], good["error"]) == ("'=sum.png", "'=red", "")
    assert float(good["score:=red"]) > 0.9
    assert bad["error"].startswith("unreadable_image: ")


@pytest.mark.parametrize("name", ["tags.jsonl", "tags.csv"])
def test_a_run_cut_off_anywhere_continues_to_the_same_file(tmp_path, name):
    command, out = ["tag", "model", "album", "--out", name], tmp_path / name
    main(command)
    whole = out.read_bytes()
    for length in [*range(0, len(whole), 7), whole.index(b"break"), len(whole)]:
        out.write_bytes(whole[:length])
        main(command)
        assert out.read_bytes() == whole


def test_continuing_tags_only_the_photos_that_are_new(album, tmp_path):
    command, out = ["tag", "model", "album", "--out", "tags.jsonl"], tmp_path / "tags.jsonl"
    main(command)
    before = out.read_text()
    (album / "a/added.png").write_bytes(photo(GREEN))
    (album / "broken.jpg").unlink()
    main(command)
    assert json.loads(out.read_text().removeprefix(before))["image"] == "album/a/added.png"


def rows(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.reader(file) if row][1:]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(b"b.PNG,green", b'b.PNG,12" ruler'),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\r\n", b"\n") + b"\n",
        lambda text: text.removesuffix(b"'=red,\r\n") + b"typed,",
    ],
    ids=["a quote", "saved by a spreadsheet", "no final line break"],
)
def test_continuing_keeps_what_was_typed(album, edit):
    command, out = ["tag", "model", "album", "--out", "tags.csv"], Path("tags.csv")
    main(command)
    assert edit(out.read_bytes()) != out.read_bytes()
    out.write_bytes(edit(out.read_bytes()))
    before = rows(out)
    (album / "added.png").write_bytes(photo(GREEN))
    main(command)
    assert rows(out) == [*before, ["album/added.png", "green", ""]]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("tags.csv", b"b.PNG,green", b'b.PNG,"12 ruler', "line 3"),
        ("tags.csv", "album/é".encode(), '"album/é'.encode(), "line 7"),
        ("tags.csv", "é.jpg,'=red,\r\n".encode(), "é.jpg,typed".encode(), "last line"),
        ("tags.csv", b"image,", b"photo,", "header"),
        ("tags.jsonl", b'b.PNG"', b"b.PNG", "line 2"),
    ],
)
def test_an_edit_that_cannot_be_read_stops_the_run_and_is_kept(name, old, new, message):
    command, out = ["tag", "model", "album", "--out", name], Path(name)
    main(command)
    out.write_bytes(edited := out.read_bytes().replace(old, new))
    with pytest.raises(SystemExit, match=message):
        main(command)
    assert out.read_bytes() == edited


@pytest.mark.parametrize("name", ["tags.jsonl", "tags.csv", "results/tags.jsonl", "results/tags.csv"])
def test_a_photo_has_one_record_however_its_path_is_written(album, tmp_path, monkeypatch, name):
    out = tmp_path / name
    main(["tag", "model", "album", "--out", name])
    before = out.read_bytes()
    (tmp_path / "link").symlink_to(album)
    for path in ("./album", "album/", "link", "model/../album", str(album)):
        main(["tag", "model", path, "--out", name])
    monkeypatch.chdir(album)
    main(["tag", "../model", ".", "--out", str(out)])
    assert out.read_bytes() == before


def test_a_csv_names_its_photos_from_its_own_folder(album):
    main(["tag", "model", "album/é.jpg", str(album / "a/b.PNG"), "--out", "results/tags.csv"])
    assert [row[0] for row in rows("results/tags.csv")] == ["../album/é.jpg", str(album / "a/b.PNG")]


def test_a_file_written_by_version_0_1_is_continued():
    tagger, out = Tagger("model"), Path("results/tags.csv")
    out.parent.mkdir()
    out.write_bytes(b"image,labels,error\r\nalbum/a/b.PNG,green,\r\n")
    job = {"model": tagger.manifest.id, "precision": tagger.precision, "top_k": None, "threshold": None}
    Path("results/.tags.csv.tagmend").write_text(json.dumps(job | {"scores": False}))
    main(["tag", "model", "album/a/b.PNG", "album/é.jpg", "--out", str(out)])
    assert [row[0] for row in rows(out)] == ["album/a/b.PNG", "album/é.jpg"]


@pytest.mark.parametrize("name", ["tags.jsonl", "tags.csv"])
def test_a_failed_photo_is_tried_again(album, name):
    command, out = ["tag", "model", "album/broken.jpg", "--out", name], Path(name)
    for _ in range(2):
        with pytest.raises(SystemExit, match="no photo could be tagged"):
            main(command)
        assert out.read_text().count("unreadable_image") == 1
    main(["tag", "model", "album", "--out", name])
    others = [line for line in out.read_text().splitlines() if "broken.jpg" not in line]
    (album / "broken.jpg").write_bytes(photo(GREEN))
    main(command)
    *kept, mended = out.read_text().splitlines()
    assert kept == others
    assert "broken.jpg" in mended
    assert "green" in mended


def test_labels_typed_for_a_failed_photo_are_kept(album):
    command, out = ["tag", "model", "album", "--out", "tags.csv"], Path("tags.csv")
    main(command)
    out.write_bytes(edited := out.read_bytes().replace(b"broken.jpg,,", b"broken.jpg,typed,"))
    (album / "broken.jpg").write_bytes(photo(GREEN))
    main(command)
    assert out.read_bytes() == edited


def test_a_file_from_elsewhere_or_from_other_options_is_kept(tmp_path):
    out = tmp_path / "labels.csv"
    out.write_text("image,labels\nmine.jpg,dog\n")
    command = ["tag", "model", "album", "--out", "labels.csv"]
    with pytest.raises(SystemExit, match="--overwrite"):
        main(command)
    assert "mine.jpg" in out.read_text()
    main([*command, "--overwrite"])
    with pytest.raises(SystemExit, match="these options"):
        main([*command, "--top-k", "1"])
    with FileLock(".labels.csv.tagmend.lock"), pytest.raises(SystemExit, match="another"):
        main(command)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["model"], "found no photos"),
        (["album/broken.jpg"], "no photo could be tagged"),
        (["album", "--out", "album/é.jpg", "--overwrite"], "must end in"),
        (["x.csv", "album", "--out", "x.csv", "--overwrite"], "also an input"),
    ],
)
def test_mistakes_get_a_short_message(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["tag", "model", *arguments])


def test_compare_counts_what_each_tag_gains_and_loses(tmp_path, capsys):
    make_bundle(tmp_path / "new", tags=["=red", "green", "navy"], thresholds=[0.5, 0.98, 0])
    main(["compare", "model", "new", "album", "--json"])
    report = json.loads(capsys.readouterr().out)
    assert (report["images"], report["changed"], report["failed"]) == (4, 4, 1)
    counts = {tag["tag"]: [tag[key] for key in ("old", "new", "gained", "lost", "only_in")] for tag in report["tags"]}
    assert counts == {
        "navy": [0, 4, 4, 0, "new"],
        "green": [2, 1, 0, 1, None],
        "=red": [3, 3, 0, 0, None],
        "blue": [0, 0, 0, 0, "old"],
    }
    main(["compare", "model", "new", "album"])
    assert "line\\nbreak" in capsys.readouterr().out
    main(["compare", "model", "model", "album"])
    assert capsys.readouterr().out.startswith("0 of 4 photos")
