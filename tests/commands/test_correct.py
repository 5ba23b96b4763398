import pytest

from tagmend.cli import main


@pytest.fixture
def corrected(tmp_path):
    def corrected(labels, decisions, *flags):
        (tmp_path / "labels.csv").write_text(labels)
        (tmp_path / "decisions.csv").write_text("image,tag,label\n" + decisions)
        files = ["--corrections", str(tmp_path / "decisions.csv"), "--out", str(tmp_path / "fixed.csv")]
        main(["correct", str(tmp_path / "labels.csv"), *files, *flags])
        return (tmp_path / "fixed.csv").read_text().splitlines()

    return corrected


@pytest.mark.parametrize("flags", [(), ("--split", "train")])
def test_the_rows_of_every_split_are_kept(corrected, flags):
    labels = "image,labels,group,split\na.jpg,owl,x,train\nb.jpg,elk,y,test\nc.jpg,owl,x,\n"
    assert corrected(labels, "a.jpg,elk,1\n", *flags) == [
        "image,labels,group,split",
        "a.jpg,elk;owl,0,train",
        "b.jpg,elk,1,test",
        "c.jpg,owl,0,",
    ]


def test_split_tells_two_photos_of_one_name_apart(corrected, tmp_path):
    for split in ("train", "val"):
        (tmp_path / split).mkdir()
        (tmp_path / split / "1.jpg").touch()
    labels = "image,labels,split\n1.jpg,owl,train\n1.jpg,elk,val\n"
    assert corrected(labels, "1.jpg,owl,1\n", "--split", "val")[1:] == [
        "train/1.jpg,owl,train",
        "val/1.jpg,elk;owl,val",
    ]
