"""Try it all on generated scenes: corrupt their labels, train, audit, export, serve and tag over HTTP."""

import argparse
import http.client
import itertools
import json
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tagmend import cli
from tagmend.errors import TagmendError
from tagmend_train.data.corruption import Corruption
from tagmend_train.data.readers.source import read_labels
from tagmend_train.data.table import PRESENT
from tagmend_train.data.write import write_labels
from tagmend_train.demo.scenes import write_scenes

_TRAINING_SCENES, _TEST_SCENES, _NOISE, _IMAGE_SIZE = 400, 100, "swap:0.3", "112"
_START_SECONDS = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder (default: one under runs/)")


def run(args: argparse.Namespace) -> None:
    if not find_spec("bentoml"):
        raise TagmendError('`demo` needs bentoml, from the `serve` extra: pip install "tagmend[serve]"')
    out = args.out or next(path for n in itertools.count(1) if not (path := Path(f"runs/demo-{n}")).exists())
    if out.exists() and any(out.iterdir()):
        raise TagmendError(f"{out} is not empty. Choose another --out.")

    _say(f"Generating {_TRAINING_SCENES + _TEST_SCENES:,} scenes in {out}. They are drawings, not photos.")
    clean, test = write_scenes(out, "train", _TRAINING_SCENES, 0), write_scenes(out, "test", _TEST_SCENES, 1)
    table, noisy = read_labels(str(clean)), out / "noisy.csv"
    write_labels(replace(table, labels=Corruption.parse(_NOISE).apply(table.labels, 0)), noisy)
    _say(f"In {noisy}, 30% of the tags are swapped for wrong ones. Nothing below is told so.")
    _tagmend("train", noisy, "--test", test, "--image-size", _IMAGE_SIZE, "--run", out / "run", "--out", out / "model")
    _tagmend("audit", noisy, "--image-size", _IMAGE_SIZE, "--out", out / "audit")

    table = read_labels(str(test))
    with _serving(out / "model", out / "serve.log") as port:
        for row in np.flatnonzero(table.tagged())[:3]:
            answer = json.loads(_request(port, "POST", "/v1/tag", Path(table.paths[row]).read_bytes()))
            found = ", ".join(f"{entry['tag']} {entry['score']:.2f}" for entry in answer["results"][0]["tags"])
            drawn = ", ".join(table.tags[tag] for tag in np.flatnonzero(table.labels[row] == PRESENT))
            print(f"POST /v1/tag {table.names[row]}: {found or 'no tag'} (drawn: {drawn})")
    _say(f"Done. Open {out / 'run/report.html'} and {out / 'audit/review.html'} in a browser.")


def _say(text: str) -> None:
    print(f"\n{text}", flush=True)


def _tagmend(*arguments: str | Path) -> None:
    _say(f"$ tagmend {shlex.join(map(str, arguments))}")
    cli.main(list(map(str, arguments)))


@contextmanager
def _serving(bundle: Path, log: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = ["serve", str(bundle), "--port", str(port)]
    _say(f"$ tagmend {shlex.join(arguments)}")
    with (
        log.open("w") as output,
        subprocess.Popen([sys.executable, "-m", "tagmend", *arguments], stderr=output) as server,
    ):
        try:
            _wait_until_ready(server, port, log)
            yield port
        finally:
            server.terminate()


def _wait_until_ready(server: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError, TagmendError):
            _request(port, "GET", "/readyz")
            return
        time.sleep(0.2)
    raise TagmendError(f"The service did not start. Its log is {log}.")


def _request(port: int, method: str, path: str, body: bytes | None = None) -> bytes:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=_START_SECONDS)) as connection:
        connection.request(method, path, body)
        response = connection.getresponse()
        if response.status != 200:
            raise TagmendError(f"The service answered {path} with status {response.status}: {response.read()!r}")
        return response.read()
