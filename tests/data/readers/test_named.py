"""Named data sets, fetched from a server on the loopback interface."""

import hashlib
import io
import json
import shutil
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tagmend.errors import TagmendError
from tagmend_train.data.readers import download
from tagmend_train.data.readers.named import NAMED_SETS
from tagmend_train.data.readers.source import ReadOptions, default_test_split, read_labels

INSTANCES = json.dumps(
    {
        "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "untagged.jpg"}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1}],
    }
)
VOC = "VOCdevkit/VOC2007"


def voc_files(split):
    lists = {f"{VOC}/ImageSets/Main/{split}.txt": split, f"{VOC}/ImageSets/Main/cat_{split}.txt": f"{split} 1"}
    return lists | {f"{VOC}/JPEGImages/{split}.jpg": "photo"}


CONTENTS = {
    **{f"{split}{year}.zip": {f"{split}{year}/a.jpg": "photo"} for split in ("train", "val") for year in (2014, 2017)},
    **{
        f"annotations_trainval{year}.zip": {
            f"annotations/instances_{s}{year}.json": INSTANCES for s in ("train", "val")
        }
        for year in (2014, 2017)
    },
    "mirflickr25k.zip": {f"mirflickr/im{number}.jpg": "photo" for number in range(1, 60)},
    "mirflickr25k_annotations_v080.zip": {"plant_life.txt": "1", "structures.txt": "2", "README.txt": "Read me"},
    "VOCtrainval_06-Nov-2007.tar": voc_files("trainval"),
    "VOCtest_06-Nov-2007.tar": voc_files("test"),
}


def packed(name, files):
    buffer = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w") as zipped:
            for path, text in files.items():
                zipped.writestr(path, text)
    else:
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for path, text in files.items():
                member = tarfile.TarInfo(path)
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, start = self.path[1:], int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        self.server.requests.append((name, start))
        if name not in self.server.files:
            return self.send_error(404)
        body = self.server.files[name][start if self.server.resumes else 0 :]
        self.send_response(206 if self.server.resumes else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cuts.pop(0)] if self.server.cuts else body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Every named data set points here, so that no test can reach the real addresses."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TAGMEND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(download, "RETRY_PAUSES", (0.0,))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {name: packed(name, files) for name, files in CONTENTS.items()}
        server.requests, server.cuts, server.resumes = [], [], True

        def served(archive):
            body, algorithm = server.files[archive.name], archive.checksum.partition(":")[0]
            url = f"http://127.0.0.1:{server.server_port}/{archive.name}"
            return replace(
                archive, url=url, size=len(body), checksum=f"{algorithm}:{hashlib.new(algorithm, body).hexdigest()}"
            )

        for name, named in NAMED_SETS.items():
            archives = {split: tuple(map(served, needed)) for split, needed in named.archives.items()}
            monkeypatch.setitem(NAMED_SETS, name, replace(named, archives=archives))
        server.served = served
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "test_split", "sizes", "downloads"),
    [
        ("coco2014", "val2014", (1, 1), 3),
        ("coco2017", "val2017", (1, 1), 3),
        ("mirflickr25k", "test", (23_300, 1_700), 2),
        ("voc2007", "test", (1, 1), 2),
    ],
)
def test_each_archive_is_fetched_once_however_many_ask(server, tmp_path, name, test_split, sizes, downloads):
    assert default_test_split(name) == test_split
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(lambda split: read_labels(name, split), [None, test_split] * 2))
    assert tuple(map(len, tables)) == sizes * 2
    assert all(Path(table.paths[0]).read_text() == "photo" for table in tables)
    assert len(server.requests) == downloads
    assert not list(tmp_path.rglob("*.part"))


def test_an_existing_copy_is_only_read(server, write, tmp_path, monkeypatch):
    write("coco2014/annotations/instances_train2014.json", INSTANCES)
    photo = write("coco2014/images/train2014/a.jpg")
    before = set(tmp_path.rglob("*"))
    assert list(read_labels("coco2014", None, ReadOptions(data_dir=str(tmp_path / "coco2014"))).paths) == [str(photo)]
    monkeypatch.chdir(tmp_path)
    assert list(read_labels("coco2014").paths) == [str(photo)]
    assert (server.requests, set(tmp_path.rglob("*"))) == ([], before)


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_transfer_goes_on_in_the_next_run(server, resumes):
    server.cuts, server.resumes = [700, 0, 0], resumes
    with pytest.raises(TagmendError, match="Run again to resume"):
        read_labels("voc2007")
    assert read_labels("voc2007").tags == ("cat",)
    assert [start for _, start in server.requests] == [0, 700, 700, 700]


def test_a_wrong_checksum_is_not_unpacked(server, tmp_path):
    name = "VOCtrainval_06-Nov-2007.tar"
    good = server.files[name]
    server.files[name] = good.replace(b"photo", b"fault")
    with pytest.raises(TagmendError, match="checksum"):
        read_labels("voc2007")
    assert not list(tmp_path.rglob("*.jpg"))
    server.files[name] = good
    assert len(read_labels("voc2007")) == 1


def test_a_missing_archive_can_be_put_in_place(server, write):
    body = server.files.pop("VOCtest_06-Nov-2007.tar")
    with pytest.raises(TagmendError, match="404"):
        read_labels("voc2007", "test")
    placed = write("cache/datasets/voc2007/VOCtest_06-Nov-2007.tar", body)
    assert len(read_labels("voc2007", "test")) == 1
    assert placed.exists()


def test_interrupted_unpacking_is_finished(server, monkeypatch):
    extract = zipfile.ZipFile.extract

    def interrupted(zipped, member, target):
        if member.filename == "mirflickr/im30.jpg":
            raise KeyboardInterrupt
        extract(zipped, member, target)

    monkeypatch.setattr(zipfile.ZipFile, "extract", interrupted)
    with pytest.raises(KeyboardInterrupt):
        read_labels("mirflickr25k")
    monkeypatch.setattr(zipfile.ZipFile, "extract", extract)
    assert Path(read_labels("mirflickr25k", "all").paths[58]).exists()
    assert len(server.requests) == 2


def test_disk_space_is_checked_first(server, monkeypatch, tmp_path):
    usage = shutil.disk_usage(tmp_path)._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(TagmendError, match="Make room"):
        read_labels("coco2017")
    assert server.requests == []


def test_members_stay_inside_the_folder(server, tmp_path):
    def provide(name):
        server.files[name] = packed(name, {"../outside.txt": "text"})
        download.provide([server.served(download.Archive(f"/{name}", 0, "sha256:", "x"))], tmp_path / "inside")

    provide("odd.zip")
    with pytest.raises(TagmendError, match="Cannot unpack"):
        provide("odd.tar")
    assert not (tmp_path / "outside.txt").exists()
