"""Normalizes an image from a phone or a camera to a JPEG of bounded size."""

import io
import struct
from pathlib import Path
from typing import IO

import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from cuecard.errors import InvalidArgumentError

SUPPORTED_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "BMP", "GIF", "TIFF", "PPM")
MAX_MEGAPIXELS = 70
MAX_SIDE_PIXELS = 1024
TOO_LARGE_MESSAGE = f"it would decode to more than {MAX_MEGAPIXELS} megapixels"

pillow_heif.register_heif_opener()


def convert_to_jpeg(source: Path | IO[bytes]) -> bytes:
    """Return the image as a downscaled JPEG, with its EXIF rotation applied and no metadata."""
    try:
        with Image.open(source, formats=SUPPORTED_FORMATS) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 10**6:
                raise InvalidArgumentError(TOO_LARGE_MESSAGE)
            resized = ImageOps.exif_transpose(_downscale(image)).convert("RGBA")
    except Image.DecompressionBombError:
        raise InvalidArgumentError(TOO_LARGE_MESSAGE) from None
    except UnidentifiedImageError:
        raise InvalidArgumentError(
            "it is truncated, or is not a picture in JPEG, PNG, WebP or HEIC"
        ) from None
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError, struct.error) as error:
        cause = getattr(error, "strerror", None)
        raise InvalidArgumentError(cause or f"the file is truncated or damaged ({error})") from None
    opaque = Image.new("RGB", resized.size, "white")
    opaque.paste(resized, mask=resized)
    opaque.save(jpeg := io.BytesIO(), "JPEG", quality=92)
    return jpeg.getvalue()


def _downscale(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grayscale would be clipped to white.
        image = image.convert("I").point(lambda level: level / 256).convert("L")
    image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
    return image
