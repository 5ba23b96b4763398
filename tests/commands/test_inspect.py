import json

import pytest
from PIL import Image

from tagmend.cli import main
from tagmend_train.data.inspection import likely_misspelt


@pytest.fixture
def labels(tmp_path):
    for name, colour in {"a.png": "red", "copy.png": "red", "b.png": "blue"}.items():
        Image.new("RGB", (8, 8), colour).save(tmp_path / name)
    (tmp_path / "cut.png").write_bytes((tmp_path / "b.png").read_bytes()[:45])
    (tmp_path / "empty.png").touch()
    rows = "a.png,giraffe;007\ncopy.png,giraffe\nb.png,girafe\ncut.png,007\nempty.png,007\ngone.png,\n"
    (tmp_path / "labels.csv").write_text("image,labels\n" + rows)
    return str(tmp_path / "labels.csv")


def inspected(capsys, *arguments):
    main(["inspect", *arguments, "--json"])
    return json.loads(capsys.readouterr().out)


def test_json(labels, capsys):
    report = inspected(capsys, labels)
    assert (report["images"], report["positives"], report["untagged"]) == (6, 6, 1)
    assert report["tags"] == {"007": 3, "girafe": 1, "giraffe": 2}
    assert report["missing_files"] == ["gone.png"]
    assert report["duplicates"] == [["a.png", "copy.png"]]
    assert report["likely_misspelt"] == {"girafe": "giraffe"}
    assert list(report["unreadable_files"]) == ["empty.png"]
    assert list(inspected(capsys, labels, "--decode")["unreadable_files"]) == ["cut.png", "empty.png"]


def test_text(labels, capsys):
    main(["inspect", labels])
    shown = capsys.readouterr().out
    for part in ("separated by ';'", "6 images, 3 tags", "a.png = copy.png", "girafe → giraffe", "no tag (1)"):
        assert part in shown


def test_labels_without_photos_or_tags(tmp_path, capsys):
    (tmp_path / "labels.csv").write_text("image,labels\na.jpg,\n")
    main(["inspect", str(tmp_path / "labels.csv")])
    assert "--images" in capsys.readouterr().out


def test_a_mistake_exits_with_a_message(tmp_path):
    with pytest.raises(SystemExit, match=r"There is no .*nothing\.csv"):
        main(["inspect", str(tmp_path / "nothing.csv")])


def test_misspellings_are_told_from_similar_tags():
    counts = {"dog": 90, "dgo": 1, "dogs": 40, "cat": 80, "car": 3, "class1": 50, "class2": 1, "horse": 60, "house": 50}
    counts |= {"traffic light": 30, "traffic_light": 20, "bear": 70, "beer": 2, "beard": 1, "plane": 50, "planet": 1}
    assert likely_misspelt(counts) == {"dgo": "dog", "dogs": "dog", "traffic_light": "traffic light"}


def test_slips_in_long_words_are_found():
    counts = {"person": 90, "persn": 1, "elephant": 40, "elefhant": 2}
    assert likely_misspelt(counts) == {"persn": "person", "elefhant": "elephant"}


def test_warnings_come_before_a_shortened_list_of_tags(tmp_path, capsys):
    (tmp_path / "labels.csv").write_text("image,labels\n" + "".join(f"{n}.jpg,all;t{n}\n" for n in range(1400)))
    main(["inspect", str(tmp_path / "labels.csv")])
    shown = capsys.readouterr().out
    assert shown.index("Tags with one positive") < shown.index("Tags (1,401)")
    assert len(shown.splitlines()) < 150


def test_mirflickr_is_shown_whole(real_data, capsys):
    report = inspected(capsys, str(real_data / "labels/mirflickr25k"))
    assert (report["images"], report["positives"], report["untagged"]) == (25_000, 117_906, 25_000 - 24_581)
