"""The stated limits of a label source, checked before the memory is spent."""

from pathlib import Path

from tagmend.errors import TagmendError

MAX_FILE_BYTES = 2**30
MAX_TAGS = 20_000
MAX_CELLS = 4 * 10**9  # images × tags, at one byte each


def check_file_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TagmendError(
            f"{path} holds {size / 2**30:.1f} GiB, and the limit for a label file is {MAX_FILE_BYTES / 2**30:g} GiB. "
            "Keep only the image names and tags, or save the table as Parquet."
        )


def check_table_size(path: Path, images: int, tags: int) -> None:
    if tags > MAX_TAGS:
        raise TagmendError(
            f"{path} has more than {MAX_TAGS:,} different tags, which is the limit. "
            "Check --tags-column and --tag-separator, or drop the rarest tags."
        )
    if images * tags > MAX_CELLS:
        raise TagmendError(
            f"{path} has {images:,} images × {tags:,} tags, and the limit is {MAX_CELLS:,} pairs. Drop the rarest tags."
        )
