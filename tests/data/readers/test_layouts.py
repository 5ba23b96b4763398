import json
import os

import numpy as np
import pytest

from tagmend.errors import TagmendError
from tagmend_train.data.readers.source import ReadOptions, default_test_split, read_labels
from tagmend_train.data.table import PRESENT, UNKNOWN

COCO = {
    "images": [{"id": 9, "file_name": "a.jpg"}, {"id": 4, "file_name": "b.jpg"}],
    "categories": [{"id": 90, "name": "traffic light"}, {"id": 1, "name": "007"}],
    "annotations": [{"image_id": 9, "category_id": 90, "segmentation": [[1.5, 2]]}] * 2,
}


def test_coco(write, tmp_path, tags_of):
    file = write("annotations/instances_train2017.json", json.dumps(COCO))
    write("annotations/instances_val2017.json", json.dumps(COCO | {"annotations": []}).encode("utf-16"))
    photo = write("images/train2017/a.jpg")
    for data in (tmp_path, file):
        table = read_labels(str(data))
        assert tags_of(table) == {"a.jpg": {"traffic light"}, "b.jpg": set()}
        assert (table.tags, table.paths[0]) == (("traffic light", "007"), str(photo))
    assert default_test_split(str(tmp_path)) == "val2017"
    assert not read_labels(str(tmp_path), "val").labels.any()
    write("annotations/instances_train2014.json", json.dumps(COCO))
    with pytest.raises(TagmendError, match="several splits"):
        read_labels(str(tmp_path))
    assert default_test_split(str(tmp_path)) is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"annotations": [{"image_id": 5, "category_id": 1}]}, "refers to the id '5'"),
        ({"annotations": [{"image_id": 9, "caption": "a cat"}]}, "not COCO JSON"),
        ({"images": [{"id": 1, "file_name": "a"}, {"id": 1, "file_name": "b"}]}, "share the id 1"),
        ({"categories": [{"id": 90, "name": None}]}, "empty 'name'"),
        ({"images": [], "annotations": []}, "lists no images"),
    ],
)
def test_broken_coco(read, change, message):
    with pytest.raises(TagmendError, match=message):
        read(json.dumps(COCO | change), "labels.json")


def test_voc_lists(write, tmp_path, tags_of):
    lists = {
        "train": "a\nb\nc",
        "train_train": "a  1\nb 0\nc -1",
        "potted_plant_train": "a -1\r\nb\t1\r\n",
        "val": "d",
        "train_val": "d 1",
    }
    for name, content in lists.items():
        write(f"VOCdevkit/VOC2007/ImageSets/Main/{name}.txt", content)
    photo = write("VOCdevkit/VOC2007/JPEGImages/a.jpg")
    table = read_labels(str(tmp_path))
    assert tags_of(table) == {"a": {"train"}, "b": {"train?", "potted_plant"}, "c": {"potted_plant?"}}
    assert table.paths[0] == str(photo)
    assert default_test_split(str(tmp_path)) == "val"
    write("VOCdevkit/VOC2007/ImageSets/Main/train_val.txt", "\nd 2")
    with pytest.raises(TagmendError, match=r"train_val\.txt, line 2"):
        read_labels(str(tmp_path), "val")


def test_voc_xml(write, tmp_path, tags_of):
    def item(name, difficult):
        return f"<object><part><name>head</name></part><name>{name}</name><difficult>{difficult}</difficult></object>"

    items = item("cat", 0) + item("cat", 1) + item("café", 1)
    write(
        "Annotations/a.xml", f'<?xml version="1.0" encoding="UTF-16"?><annotation>{items}</annotation>'.encode("utf-16")
    )
    write("Annotations/b.xml", "<annotation/>")
    assert tags_of(read_labels(str(tmp_path))) == {"a": {"cat", "café?"}, "b": set()}
    write("ImageSets/Main/train.txt", "a\nlost")
    with pytest.raises(TagmendError, match=r"lost\.xml"):
        read_labels(str(tmp_path))
    write("Annotations/lost.xml", "<annotation>")
    with pytest.raises(TagmendError, match="not valid XML"):
        read_labels(str(tmp_path))


@pytest.mark.parametrize(
    ("file", "content", "images"),
    [
        ("data.yaml", "path: /gone\ntrain: images/train\ntest:\nnames:\n  0: no\n  1: 007\n", "images/train"),
        ("data.yml", "train: ../train/images\nnames: [no, 007]\n", "train/images"),
        ("data.yaml", "train: [train.txt]\nnames: [no, 007]\n", "images/train"),
        ("classes.txt", "no\n007\n", "images"),
    ],
)
def test_yolo(write, tmp_path, tags_of, file, content, images):
    write(file, content)
    write("train.txt", f"./{images}/a.jpg\n{images}/b.png")
    for name in ("a.jpg", "b.png", "._a.jpg"):
        write(f"{images}/{name}")
    labels = write(f"{images.replace('images', 'labels')}/a.txt", "1 0.5 0.5 0.1 0.1\n\n1 0 0 1 1\n")
    table = read_labels(str(tmp_path))
    assert tags_of(table) == {f"{images}/a.jpg": {"007"}, f"{images}/b.png": set()}
    assert table.tags == ("no", "007")
    labels.write_text("0 0 0 1 1\n2 0 0 1 1")
    with pytest.raises(TagmendError, match=r"a\.txt, line 2"):
        read_labels(str(tmp_path))
    labels.unlink()
    with pytest.raises(TagmendError, match="no label file"):
        read_labels(str(tmp_path))


def test_mirflickr(write, tmp_path):
    write("annotations/plant_life.txt", "1\n25000\n")
    write("annotations/structures.txt", "2\r\n")
    write("annotations/README.txt", "Read me")
    photo = write("mirflickr/im1.jpg")
    whole, train, test = (read_labels(str(tmp_path), split) for split in ("all", None, "test"))
    assert np.argwhere(whole.labels).tolist() == [[0, 0], [1, 1], [24999, 0]]
    assert whole.paths[0] == str(photo)
    assert (len(train), len(test), len({*train.names, *test.names})) == (23_300, 1_700, 25_000)
    write("annotations/sky.txt", "0")
    with pytest.raises(TagmendError, match=r"sky\.txt, line 1"):
        read_labels(str(tmp_path))


def test_guillaumin_annotations(write, tmp_path, tags_of):
    write("iaprtc12_dictionary.txt", "sky\ntree\nbike\n")
    write("iaprtc12_train_list.txt", "00/25\n00/26\n")
    matrix = write("iaprtc12_train_annot.hvecs", np.array([3, 1, 0, 1, 3, 0, 0, 0], dtype="<u2").tobytes())
    photo = write("images/00/25.jpg")
    table = read_labels(str(tmp_path))
    assert tags_of(table) == {"00/25": {"sky", "bike"}, "00/26": set()}
    assert table.paths[0] == str(photo)
    matrix.write_bytes(matrix.read_bytes()[:-2])
    with pytest.raises(TagmendError, match="2 rows of 3 values"):
        read_labels(str(matrix))


def test_an_encoding_applies_to_yolo_names(write, tmp_path):
    write("data.yaml", "train: images\nnames: [żółw]\n".encode("cp1250"))
    write("images/a.jpg")
    write("labels/a.txt", "0 0 0 1 1")
    assert read_labels(str(tmp_path), None, ReadOptions(encoding="cp1250")).tags == ("żółw",)


@pytest.mark.parametrize(
    "metainfo",
    [
        {"classes": ["owl", "elk", "ant"]},
        {"categories": [{"id": number, "category_name": name} for number, name in enumerate(["owl", "elk", "ant"])]},
    ],
)
def test_mmpretrain(read, tags_of, metainfo):
    records = [{"img_path": "a.jpg", "gt_label": [0, 1]}, {"img_path": "b.jpg", "gt_label": 1}]
    table = read(json.dumps({"metainfo": metainfo, "data_list": records}), "train.json")
    assert (tags_of(table), table.tags) == ({"a.jpg": {"owl", "elk"}, "b.jpg": {"elk"}}, ("owl", "elk", "ant"))
    records[1]["gt_label"] = [3]
    with pytest.raises(TagmendError, match="names no class 3"):
        read(json.dumps({"metainfo": metainfo, "data_list": records}), "train.json")


def test_label_studio(read, tags_of):
    def task(image, *values, **annotation):
        results = [{"value": value} for value in values]
        return {"annotations": [{"result": results, **annotation}], "data": {"photo": image}}

    tasks = [
        task("a.jpg", {"choices": ["owl"]}, {"x": 1, "rectanglelabels": ["elk"]}),
        task("b.jpg", {"taxonomy": [["bird", "owl"]]}),
        task("c.jpg"),
        task("skipped.jpg", was_cancelled=True),
        {"annotations": [], "data": {"photo": "to-do.jpg"}, "predictions": [{"result": []}]},
    ]
    table = read(json.dumps(tasks), "project.json")
    assert tags_of(table) == {"a.jpg": {"owl", "elk"}, "b.jpg": {"bird|owl"}, "c.jpg": set()}
    assert "3 read, 2 left out" in table.notes[1]
    flat = [{"image": "a.jpg", "choice": {"choices": ["owl", "elk"]}}, {"image": "b.jpg", "choice": "snowy owl"}]
    assert tags_of(read(json.dumps(flat), "min.json")) == {"a.jpg": {"owl", "elk"}, "b.jpg": {"snowy owl"}}


def test_paths_that_hold_no_labels(tmp_path):
    with pytest.raises(TagmendError, match="coco2014"):
        read_labels(str(tmp_path / "coco2041"))
    with pytest.raises(TagmendError, match="holds no label table"):
        read_labels(str(tmp_path))


@pytest.mark.parametrize(
    ("data", "split", "counts", "has_photos"),
    [
        ("coco-6k/train.csv", None, (4948, 80, 14486, 0), True),
        ("coco-6k/test.csv", None, (1220, 80, 3394, 0), True),
        ("voc-3k", None, (2500, 20, 3687, 329), True),
        ("voc-3k", "val", (1000, 20, 1433, 123), True),
        ("labels/coco2014-train.csv", None, (82081, 80, 241035, 0), False),
        ("labels/mirflickr25k", "all", (25000, 38, 117906, 0), False),
        ("labels/iaprtc12-train.csv", None, (17665, 291, 101188, 0), False),
        ("labels/espgame-train.csv", None, (18689, 268, 87553, 0), False),
        ("layouts/coco", None, (50, 80, 136, 0), True),
        ("layouts/yolo", None, (6, 80, 10, 0), True),
        ("layouts/voc-xml", None, (12, 10, 16, 0), True),
        ("layouts/planet.csv", None, (500, 17, 1430, 0), False),
    ],
)
def test_real_samples(real_data, data, split, counts, has_photos):
    table = read_labels(str(real_data / data), split)
    assert (len(table), len(table.tags), table.count(PRESENT).sum(), table.count(UNKNOWN).sum()) == counts
    assert all(map(os.path.exists, table.paths)) == has_photos
