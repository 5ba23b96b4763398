import pytest

from tagmend_train.data.readers.source import default_test_split, read_labels, split_names


@pytest.fixture
def folder(write, tmp_path):
    def folder(*names):
        for name in names:
            write(name)
        return str(tmp_path)

    return folder


@pytest.mark.parametrize(
    "photos",
    [
        ["a.jpg", "b.PNG"],
        ["a.jpg", "cat/b.jpg", "dog/c.jpg"],
        ["photos/a.jpg", "photos/b.jpg"],
        ["test/b.jpg", "train/a.jpg"],
    ],
)
def test_photos_without_labels(folder, tmp_path, photos):
    table = read_labels(folder(*photos, "tags.txt", ".hidden/c.jpg"))
    assert (list(table.names), table.labels.shape, table.cautions) == (photos, (len(photos), 0), ())
    assert list(table.paths) == [str(tmp_path / photo) for photo in photos]


def test_a_folder_per_class(folder, tags_of):
    table = read_labels(folder("bus/a.jpg", "bus/2024/b.jpg", "train/a.jpg", "tags.txt"))
    assert tags_of(table) == {"bus/a.jpg": {"bus"}, "bus/2024/b.jpg": {"bus"}, "train/a.jpg": {"train"}}
    assert "folder per class" in table.notes[0]


def test_splits_of_class_folders(folder, tags_of):
    data = folder("train/cat/a.jpg", "train/dog/b.jpg", "val/cat/a.jpg", "test/unlabelled.jpg")
    assert (split_names(data), default_test_split(data)) == (["train", "val"], "val")
    assert tags_of(read_labels(data)) == {"train/cat/a.jpg": {"cat"}, "train/dog/b.jpg": {"dog"}}
    assert tags_of(read_labels(data, "val")) == {"val/cat/a.jpg": {"cat"}}


def test_a_file_that_may_hold_the_labels_is_named(folder):
    assert "'meta/labels.csv'" in read_labels(folder("a.jpg", "meta/labels.csv")).cautions[0]
