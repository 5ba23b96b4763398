import pyarrow as pa
import pytest

from tagmend.errors import TagmendError
from tagmend_train.data.readers.source import (
    ReadOptions,
    default_test_split,
    name_of,
    open_labels,
    read_labels,
    read_test_labels,
    split_names,
)


@pytest.fixture
def table_with(write):
    def table_with(*splits):
        rows = "".join(f"{number}.jpg,owl,{split}\n" for number, split in enumerate(splits))
        return write("labels.csv", "image,labels,split\n" + rows)

    return table_with


@pytest.mark.parametrize(
    ("splits", "tested"),
    [(("train", "Val", "test"), "2.jpg"), (("train", "val"), "1.jpg"), (("tr", "test"), "1.jpg"), (("test",), "0.jpg")],
)
def test_scores_are_taken_on_the_test_rows(table_with, splits, tested):
    assert read_test_labels(table_with(*splits)).names == [tested]


@pytest.mark.parametrize("splits", [("train", "holdout"), ("train", "test2014", "test2015")])
def test_training_rows_never_stand_in_for_test_rows(table_with, splits):
    with pytest.raises(TagmendError, match=f"--split {splits[1]}"):
        read_test_labels(table_with(*splits))
    assert read_test_labels(table_with(*splits), splits[1]).names == ["1.jpg"]


def test_a_layout_without_a_test_split_is_not_scored_on_its_training_split(write, tmp_path):
    for name in ("train.csv", "holdout.csv"):
        write(name, "image,labels\na.jpg,owl\n")
    with pytest.raises(TagmendError, match="--split"):
        read_test_labels(tmp_path)


def test_the_splits_of_a_table_are_listed(table_with):
    path, options = table_with("", "Test"), ReadOptions(blank_split="train")
    assert (split_names(path, options), default_test_split(path, options)) == (["test", "train"], "test")
    assert read_labels(path, "all").names == ["0.jpg", "1.jpg"]
    frame = pa.table({"image": ["a", "b"], "labels": ["owl", "elk"], "split": ["train", "val"]})
    assert default_test_split(frame) == "val"
    assert read_test_labels(frame.to_reader()).names == ["b"]


def test_each_split_finds_its_own_folder(write):
    photos = [str(write(f"{split}/1.jpg")) for split in ("train", "val")]
    path = write("labels.csv", "image,labels,split\n1.jpg,owl,train\n1.jpg,elk,val\n")
    assert [*read_labels(path).paths, *read_test_labels(path).paths] == read_labels(path, "all").paths == photos


def test_an_opened_table_is_not_read_again(table_with):
    path = table_with("train", "test")
    opened = open_labels(path)
    path.unlink()
    assert (name_of(opened), default_test_split(opened)) == (str(path), "test")
    assert (read_labels(opened).names, read_test_labels(opened).names) == (["0.jpg"], ["1.jpg"])


def test_each_split_has_its_own_tags_and_negatives(read, tags_of):
    content = "image,tag,verdict,split\na,owl,1,train\nb,elk,1,train\na,owl,0,test\nc,ant,1,test\n"
    assert tags_of(read(content)) == {"a": {"owl"}, "b": {"elk"}}
    assert tags_of(read(content, split="test")) == {"a": {"ant?"}, "c": {"ant", "owl?"}}
