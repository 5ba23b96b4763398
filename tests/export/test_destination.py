import signal
import subprocess
import sys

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


def export_until(stop, bundle):
    code = (
        "import signal, sys; from tagmend_export.destination import staged\n"
        "with staged(sys.argv[1]) as folder:\n"
        "    (folder / 'model.fp32.onnx').write_text('half')\n"
        f"    signal.raise_signal({int(stop)})"
    )
    return subprocess.run([sys.executable, "-c", code, bundle]).returncode


def test_sigterm_leaves_nothing_behind(tmp_path):
    bundle = make_bundle(tmp_path / "model")
    before = contents(tmp_path)
    assert export_until(signal.SIGTERM, bundle) == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == [bundle]
    assert contents(tmp_path) == before


def test_the_next_export_removes_what_a_killed_one_left_and_nothing_else(tmp_path):
    bundle, users_own = tmp_path / "model", tmp_path / ".model-20240101/notes"
    users_own.mkdir(parents=True)
    export_until(signal.SIGKILL, bundle)
    [abandoned] = tmp_path.glob(".model-*/new")
    with staged(bundle) as running:
        assert not abandoned.parent.exists()
        export_until(signal.SIGTERM, bundle)
        assert running.exists()
    assert set(tmp_path.iterdir()) == {bundle, users_own.parent}


def test_a_bundle_that_a_killed_export_had_moved_aside_is_put_back(tmp_path):
    make_bundle(tmp_path / ".model-abcd1234/old")
    with staged(tmp_path / "model"):
        assert (tmp_path / "model/bundle.json").exists()
