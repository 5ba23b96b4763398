"""How many pixels a photo may have. A file of a few bytes can claim any size, so the limit follows its decoder's cost.

No photo within its limit takes much over 1.5 GB. The costs are peak memory, measured with Pillow 13 and libheif 1.23.
"""

from PIL import Image, TiffImagePlugin

MAX_SIDE = 65_535
MAX_PIXELS = 250_000_000  # at up to 4 bytes a pixel
_PHONE_PIXELS = 200_000_000  # at up to 8 bytes a pixel. A "200 MP" phone photo is 16320 × 12240.
_TIFF_PIXELS = 178_000_000  # at up to 8 bytes a pixel, and where Pillow's TIFF reader stops by itself
_COSTLY_PIXELS = 65_000_000  # at up to 21 bytes a pixel
_FEW_STRIPS = 8


def pixel_limit(image: Image.Image) -> int:
    """For an image whose header alone has been read."""
    if image.format in ("WEBP", "AVIF"):  # their decoders hold up to four whole copies
        return _COSTLY_PIXELS
    if image.format == "HEIF":
        as_phones_write = image.info.get("bit_depth") == 8 and image.info.get("chroma") == 420 and image.mode == "RGB"
        return _PHONE_PIXELS if as_phones_write else _COSTLY_PIXELS
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return _COSTLY_PIXELS if _is_unpacked_in_bulk(image) else _TIFF_PIXELS
    if image.info.get("progressive"):  # such a JPEG is held whole, even when it is decoded at reduced size
        return _PHONE_PIXELS
    return MAX_PIXELS


def _is_unpacked_in_bulk(image: TiffImagePlugin.TiffImageFile) -> bool:
    """Each compressed strip or tile is unpacked whole, beside the image."""
    strips = image.tag_v2.get(TiffImagePlugin.STRIPOFFSETS) or image.tag_v2.get(TiffImagePlugin.TILEOFFSETS, ())
    return image.info.get("compression") != "raw" and len(strips) < _FEW_STRIPS
