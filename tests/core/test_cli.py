import os
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_bundle import RED, make_bundle, photo

from tagmend.cli import main

ROOT = Path(__file__).parents[2]


def python(code, *flags, **options):
    return subprocess.run([sys.executable, *flags, "-c", code], capture_output=True, text=True, **options)


def test_help_lists_the_commands_and_imports_none_of_them():
    run = python(
        "import atexit, sys; from tagmend.cli import main\n"
        "atexit.register(lambda: print({'numpy', 'torch', 'onnxruntime', 'bentoml'} & set(sys.modules)))\n"
        "main(['--help'])"
    )
    assert "Tag photos and folders of photos." in run.stdout
    assert run.stdout.endswith("set()\n")


@pytest.mark.parametrize(
    ("command", "absent", "extra"),
    [("serve", "bentoml", "serve"), ("tag", "onnxruntime", "cpu"), ("inspect", "numpy", "train")],
)
def test_a_missing_extra_is_named(command, absent, extra, tmp_path):
    (tmp_path / "a.csv").write_text("image,labels\na.jpg,dog\n")
    code = f"import sys; sys.modules[{absent!r}] = None; from tagmend.cli import main; main([{command!r}, 'a.csv'])"
    run = python(code, cwd=tmp_path)
    assert run.returncode == 1
    assert f'"tagmend[{extra}]"' in run.stderr
    assert "Traceback" not in run.stderr


def test_commands_are_found_in_a_checkout_that_is_not_installed():
    run = python("from tagmend.cli import main; main([])", "-S", env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert "compare" in run.stdout


def test_an_unknown_command_is_a_usage_error(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["tga"])
    assert "invalid choice" in capsys.readouterr().err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_gets_a_short_message(tmp_path):
    (tmp_path / "a.png").write_bytes(photo(RED))
    command = [sys.executable, "-m", "tagmend", "tag", make_bundle(tmp_path / "model"), tmp_path / "a.png"]
    with open("/dev/full", "w") as full:
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert run.returncode
    assert "the disk is full" in run.stderr
    assert "Traceback" not in run.stderr
