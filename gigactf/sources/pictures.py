"""PNG and JPEG files, which can only be decoded whole. Nothing is decoded on opening, and no pixels are kept."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import ExifTags, GifImagePlugin, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from gigactf import storage
from gigactf.grid import Window
from gigactf.sources.base import Pixels
from gigactf.sources.jpeg import decode_jpeg
from gigactf.sources.reader import (
    ICC_DETAIL,
    PIECE_BYTES,
    RGB,
    Header,
    Reader,
    check_block,
    first_plane_notes,
    pyramid,
    validity,
)

MAX_BYTES = 1 << 31
MAX_RATIO = 8300  # pixels per byte of file: Deflate's best, on one bit a pixel
# Unlike `Image.open`, these do not apply Pillow's process-wide limit on pixels.
PARSERS: dict[str, Any] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "GIF": GifImagePlugin.GifImageFile,
    "WEBP": WebPImagePlugin.WebPImageFile,
}
ROLES = {"LA": ("grey", "alpha"), "RGB": RGB, "CMYK": RGB, "RGBA": (*RGB, "alpha"), "P": ("palette index",)}


class PictureReader(Reader):
    def __init__(self, path: str, kind: str) -> None:
        self._path, self._kind = path, kind
        with storage.open_file(path) as file:
            picture = PARSERS[kind](file)
        shape, mode = (picture.height, picture.width), picture.mode
        roles = ROLES.get(mode, ("grey",))
        dtype = np.dtype(np.uint16 if mode.startswith("I") else np.uint8)
        check_block(shape, len(roles) * dtype.itemsize, MAX_BYTES)
        if shape[0] * shape[1] > MAX_RATIO * storage.size_of(path):
            raise ValueError(f"it is far too short for the {shape[1]} x {shape[0]} pixels that it declares")
        # Pillow drops the low byte of 16-bit colour.
        self.is_deep_colour = kind == "PNG" and len(roles) > 1 and ";16" in str(picture.tile[0][3])
        self._clear = picture.info.get("transparency") if mode != "P" else None
        self.header = Header(
            kind,
            pyramid([shape], [shape]),
            dtype,
            roles,
            masked=None if self._clear is None else "the transparent colour",
            palette=_palette(picture) if mode == "P" else None,
            details=dict(ICC_DETAIL) if picture.info.get("icc_profile") else {},
        )
        self.header.has_mask = self._clear is not None
        add_picture_metadata(self.header, picture)

    def read(self, level: int, window: Window) -> Pixels:
        return self._cut(self._decode(), window)

    def read_rows(self, level: int, top: int, bottom: int) -> Iterator[Pixels]:
        picture, width = self._decode(), self.header.levels[0].shape[1]
        for piece in Window(top, 0, bottom, width).split(max(1, PIECE_BYTES // (4 * width)), width):
            yield self._cut(picture, piece)

    def _decode(self) -> Image.Image | np.ndarray:
        stream = storage.read_bytes(self._path)
        picture = PARSERS[self._kind](io.BytesIO(stream))
        if self._kind == "PNG":
            PARSERS["PNG"](io.BytesIO(stream)).verify()  # decoding skips the checksums
        elif picture.mode != "CMYK":
            data = decode_jpeg(stream, (picture.height, picture.width, len(self.header.roles)))
            if data is not None:
                return data
        picture.load()
        return picture.convert("RGB") if picture.mode == "CMYK" else picture

    def _cut(self, picture: Image.Image | np.ndarray, window: Window) -> Pixels:
        if isinstance(picture, np.ndarray):
            return Pixels(picture[window.slices])
        if window.shape != (picture.height, picture.width):
            picture = picture.crop((window.x0, window.y0, window.x1, window.y1))
        data = np.asarray(picture).astype(self.header.dtype, copy=False).reshape(*window.shape, -1)
        return Pixels(data, None if self._clear is None else validity((data != np.array(self._clear)).any(axis=2)))


def add_picture_metadata(header: Header, picture: Image.Image) -> None:
    header.is_photograph = True
    header.notes += first_plane_notes(getattr(picture, "n_frames", 1), "frames")
    try:
        # A PNG's own method would decode the pixels, to look for EXIF behind them.
        header.orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, OSError, struct.error):
        header.notes += ("its EXIF data is unreadable, so it is not turned",)


def _palette(picture: Image.Image) -> np.ndarray:
    table = np.zeros((256, 4), np.uint8)
    table[:, 3] = 255
    colours = np.frombuffer(bytes(picture.palette.palette if picture.palette else b""), np.uint8).reshape(-1, 3)
    table[: len(colours), :3] = colours
    clear = picture.info.get("transparency", b"")
    if isinstance(clear, int):
        table[clear, 3] = 0
    else:
        table[: len(clear), 3] = list(clear)
    return table
