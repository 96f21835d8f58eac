"""Opens a photo as a person sees it: upright, in RGB, with the place where it was taken."""

import io
import math
import os
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps

from streetgraph.errors import UserError

pillow_heif.register_heif_opener()

MOST_PIXELS = 120_000_000
# Other formats that Pillow knows can start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "BMP", "TIFF")

# Our own limit applies between Pillow's warning and its refusal.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL.Image")


class Photo(NamedTuple):
    """`width` and `height` are the upright photo's; `image` may be smaller, and has no metadata."""

    image: Image.Image
    width: int
    height: int
    location: dict[str, float] | None


PhotoSource = str | os.PathLike[str] | bytes | Image.Image | np.ndarray | Photo


def open_photo(
    source: PhotoSource, longest_side: int = 960, most_pixels: int = MOST_PIXELS
) -> Photo:
    """Reads a file, its bytes, a PIL image or an array. The error does not name the file."""
    if isinstance(source, Photo):
        return source
    try:
        if isinstance(source, np.ndarray):
            if source.dtype != np.uint8:
                raise UserError(f"the array holds {source.dtype}: give uint8 pixels")
            source = Image.fromarray(source)
        if isinstance(source, Image.Image):
            return _decode(source, source.size, longest_side, most_pixels)
        stream = io.BytesIO(source) if isinstance(source, bytes) else Path(source)
        with Image.open(stream, formats=_FORMATS) as image:
            scale = min(1, longest_side / max(image.size))
            size = image.size
            # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
            image.draft(None, (math.ceil(size[0] * scale), math.ceil(size[1] * scale)))
            return _decode(image, size, longest_side, most_pixels)
    except UserError:
        raise
    except Image.UnidentifiedImageError as error:
        raise UserError("not a JPEG, PNG, WebP, HEIC, BMP or TIFF photo") from error
    except Image.DecompressionBombError as error:
        raise _too_large(most_pixels) from error
    except Exception as error:  # Decoders raise many kinds of error on damaged bytes.
        raise UserError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from error


def open_named_photo(file: Path) -> Photo:
    """`open_photo` for a file that a command cannot do without."""
    try:
        return open_photo(file)
    except UserError as error:
        raise UserError(f"{file}: {error}") from error


def jpeg_bytes(image: Image.Image, quality: int = 92) -> bytes:
    """The image as a JPEG file."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def _too_large(most_pixels: int) -> UserError:
    return UserError(f"larger than {most_pixels / 10**6:g} megapixels: scale it down")


def _decode(
    image: Image.Image, size: tuple[int, int], longest_side: int, most_pixels: int
) -> Photo:
    width, height = size
    if width * height > most_pixels:
        raise _too_large(most_pixels)
    location = _location(image.getexif())
    upright = _rgb(ImageOps.exif_transpose(image))
    # Some formats state their size before the EXIF rotation, and some after.
    width, height = sorted((width, height), reverse=upright.width > upright.height)
    upright.thumbnail((longest_side, longest_side))
    upright.info.clear()  # Pillow would copy a comment into any file that is made from it.
    return Photo(upright, width, height, location)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _location(exif: Image.Exif) -> dict[str, float] | None:
    gps, tags = exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS

    def degrees(angle: int, hemisphere: int, negative: str) -> float:
        value = sum(float(part) / 60**place for place, part in enumerate(gps[angle]))
        return round(-value if gps[hemisphere].upper().startswith(negative) else value, 7)

    try:
        lat = degrees(tags.GPSLatitude, tags.GPSLatitudeRef, "S")
        lon = degrees(tags.GPSLongitude, tags.GPSLongitudeRef, "W")
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError):
        return None
    # A camera without a fix writes zeros, or 0/0.
    is_place = abs(lat) <= 90 and abs(lon) <= 180 and (lat, lon) != (0, 0)
    return {"lat": lat, "lon": lon} if is_place else None
