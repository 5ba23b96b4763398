import pytest

from tagmend.errors import TagmendError


@pytest.mark.parametrize(
    ("name", "file", "images"),
    [
        ("a.jpg", "a.jpg", None),
        ("a.jpg", "images/a.jpg", None),
        ("x\\a.jpg", "x/a.jpg", None),
        ("x/../y/./a.jpg", "y/a.jpg", None),
        ("Trip\\Day 1\\A.JPG", "trip/day 1/a.jpg", None),
        ("cafe\u0301.jpg", "café.jpg", None),
        ("007", "007.PNG", None),
        ("v1.2", "v1.2.jpg", None),
        ("{root}/x/a.jpg", "x/a.jpg", None),
        ("C:\\Users\\me\\x\\a.jpg", "x/a.jpg", None),
        ("a", "elsewhere/a.webp", "elsewhere"),
        ("/old/disk/x/a.jpg", "elsewhere/x/a.jpg", "elsewhere"),
    ],
)
def test_names_find_their_files(read, write, tmp_path, name, file, images):
    name, photo = name.format(root=tmp_path), write(file)
    table = read(f"image,labels\n{name},cat\n", images=images and str(tmp_path / images))
    assert (list(table.names), list(table.paths)) == ([name], [str(photo)])


def test_a_missing_file_keeps_an_absolute_path(read, tmp_path):
    assert list(read("image,labels\nx/a.jpg,cat\n").paths) == [str(tmp_path / "x/a.jpg")]


def test_a_folder_is_not_taken_for_the_photo_beside_it(read, write):
    write("a/notes.txt")
    photo = write("a.jpg")
    assert list(read("image,labels\na,cat\n").paths) == [str(photo)]


def test_unclear_names_are_refused(read, write, tmp_path):
    write("a.jpg")
    write("a.png")
    with pytest.raises(TagmendError, match=r"a\.jpg or .*a\.png"):
        read("image,labels\na,cat\n")
    with pytest.raises(TagmendError, match="is not a folder"):
        read("image,labels\na.jpg,cat\n", images=str(tmp_path / "nowhere"))


@pytest.mark.parametrize(
    ("table", "photo"),
    [
        ("val_labels.csv", "val/1.jpg"),
        ("Validation.csv", "val/1.jpg"),
        ("train_v2.csv", "train/1.jpg"),
        ("labels-test.csv", "images/test_set/1.jpg"),
    ],
)
def test_a_table_finds_the_folder_of_its_own_split(read, write, tmp_path, table, photo):
    for name in ("train/1.jpg", "train/2.jpg", "val/1.jpg", "images/test_set/1.jpg"):
        write(name)
    assert read("image,labels\n1.jpg,cat\n2.jpg,dog\n", table).paths[0] == str(tmp_path / photo)


def test_a_table_of_no_split_takes_a_splits_folder_only_if_one_fits_best(read, write, tmp_path):
    content, photo = "image,labels\n1.jpg,cat\n", write("train/1.jpg")
    assert read(content).paths == read(content, "test.csv").paths == [str(photo)]
    photo = write("val/1.jpg")
    with pytest.raises(TagmendError, match="--images"):
        read(content)
    assert read(content, images=str(tmp_path / "val")).paths == [str(photo)]


def test_dropped_folders_never_merge_two_photos(read, write, tmp_path):
    content = "image,labels\n2023/IMG_1.jpg,cat\n2024/IMG_1.jpg,dog\n"
    photos = [str(write(f"all/{year}/IMG_1.jpg")) for year in (2023, 2024)]
    with pytest.raises(TagmendError, match=r"would be one photo.*--images"):
        read(content, images=str(tmp_path / "all/2023"))
    assert read(content, images=str(tmp_path / "all")).paths == photos
