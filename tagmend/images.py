"""The one decoder: training, evaluation and serving all get their pixels here."""

import io
import os

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from tagmend.errors import TagmendError

ImageSource = str | os.PathLike[str] | bytes | Image.Image

# Part of every cache key: raise it whenever the same file would give other pixels.
DECODER_VERSION = 1

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .gif .tif .tiff .bmp .avif .heic .heif .hif".split()
)


class UnreadableImageError(TagmendError):
    code = "unreadable_image"


class ImageTooLargeError(UnreadableImageError):
    code = "image_too_large"


def load_pixels(source: ImageSource, size: int) -> NDArray[np.uint8]:
    """Upright RGB pixels, [size, size, 3]. The photo is squashed, since a crop can remove the tagged object."""
    try:
        if not isinstance(source, Image.Image):
            source = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)
        upright = ImageOps.exif_transpose(source).convert("RGB")
        return np.asarray(upright.resize((size, size), Image.Resampling.BICUBIC))
    except OSError as error:
        raise UnreadableImageError(str(error)) from error
