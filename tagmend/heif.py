"""Finds HEIC files that were cut short. libheif fills the tiles that are missing with one colour, and says nothing."""

import os
from typing import IO

_MAX_BOXES = 1000  # a photo has a handful


def is_cut_short(file: IO[bytes]) -> bool:
    """Whether the file ends inside its image data. It is a row of boxes, each headed by its length and type."""
    position = file.tell()
    try:
        file_length = file.seek(0, os.SEEK_END)
        box_start = 0
        for _ in range(_MAX_BOXES):
            file.seek(box_start)
            box_length, box_type = int.from_bytes(file.read(4)), file.read(4)
            if box_length == 1:  # the true length follows, in 64 bits
                box_length = int.from_bytes(file.read(8))
            if box_length == 0:  # the last box
                break
            box_start += box_length
            if box_start > file_length:
                return box_type == b"mdat"  # anything else is a trailer, such as the video that some phones append
        return False
    finally:
        file.seek(position)
