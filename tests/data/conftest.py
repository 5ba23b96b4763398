import pytest

from tagmend_train.data.readers.source import ReadOptions, read_labels


@pytest.fixture
def write(tmp_path):
    def write(name, content=b""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    def read(content, name="labels.csv", split=None, **options):
        return read_labels(str(write(name, content)), split, ReadOptions(**options))

    return read


@pytest.fixture(scope="session")
def tags_of():
    """Image name → its present tags, and its unknown ones with a question mark."""

    def tags_of(table):
        return {
            name: {tag + "?" * int(verdict < 0) for tag, verdict in zip(table.tags, row, strict=True) if verdict}
            for name, row in zip(table.names, table.labels, strict=True)
        }

    return tags_of
