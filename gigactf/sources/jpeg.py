"""JPEG decoding that fails on damage, where most decoders fill in grey."""

import numpy as np
import simplejpeg

START, END = b"\xff\xd8", b"\xff\xd9"
# Adobe's marker with transform 0, which tells the decoder that the components are R, G and B.
RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
DAMAGE = ("Corrupt JPEG", "Premature end", "too small")


def preamble(tables: bytes | None, rgb_coded: bool) -> bytes:
    """What replaces the first two bytes of a TIFF tile to make it a whole JPEG."""
    return START + (RGB_MARKER if rgb_coded else b"") + (tables[2:-2] if tables else b"")


def decode_jpeg(stream: bytes, shape: tuple[int, int, int]) -> np.ndarray | None:
    """At most `shape` of grey or RGB; None for a stream that looks whole but needs a more general decoder."""
    try:
        # Our own buffer keeps a damaged header from asking for gigabytes.
        buffer = np.empty(shape, np.uint8)
        return simplejpeg.decode_jpeg(stream, "RGB" if shape[2] == 3 else "GRAY", buffer=buffer, strict=True)
    except ValueError as error:
        # Stray bytes between the segments of the header are harmless; those in the picture's data are not.
        harmless = "extraneous bytes" in str(error) and "marker 0xd9" not in str(error)
        if END not in stream or (any(sign in str(error) for sign in DAMAGE) and not harmless):
            raise
        return None
