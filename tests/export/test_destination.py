import pytest
from tiny_bundle import make_bundle

from tagmend.errors import TagmendError
from tagmend_export import check_destination
from tagmend_export.destination import staged


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("file", "out", "message"),
    [
        ("thesis.txt", "thesis.txt", "not a bundle"),
        ("thesis.txt", "thesis.txt/model", "not a writable folder"),
        ("album/a.jpg", "album", "not a bundle"),
        ("other/bundle.json", "other", "not a bundle"),
        ("model/notes.txt", "model", "notes.txt"),
    ],
)
def test_nothing_but_a_bundle_is_replaced(tmp_path, file, out, message):
    make_bundle(tmp_path / "model")
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("{}")
    with pytest.raises(TagmendError, match=message):
        check_destination(tmp_path / out)


def test_the_old_bundle_stays_until_the_new_one_is_whole(tmp_path):
    bundle = make_bundle(tmp_path / "model")
    before = contents(tmp_path)

    def interrupted():
        with staged(bundle) as folder:
            (folder / "bundle.json").write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert contents(tmp_path) == before
    with staged(bundle) as folder:
        (folder / "bundle.json").write_text("new")
    assert contents(tmp_path) == {bundle / "bundle.json": b"new"}
