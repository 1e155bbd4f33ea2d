"""The pixels of one TIFF page: the bytes of a tile go straight to its codec."""

from __future__ import annotations

from typing import IO

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFrame, TiffPage

from gigactf import storage
from gigactf.grid import Window, ceil_div
from gigactf.sources.base import Pixels, assemble
from gigactf.sources.complaints import failing_on
from gigactf.sources.handles import Handles
from gigactf.sources.jpeg import END, START, decode_jpeg, preamble
from gigactf.sources.lerc import decode_lerc
from gigactf.sources.reader import MAX_BLOCK_BYTES, TILE, check_block, check_size

LARGE_BLOCK = 1 << 26
MAX_RATIO = 1 << 16  # beyond what zstd makes of a blank image


class File:
    """Ranges of a file's bytes, for any thread."""

    def __init__(self, path: str) -> None:
        self.path, self.size = path, storage.size_of(path)
        self.is_remote = storage.is_remote(path)
        self._handles = Handles(lambda: open(path, "rb", buffering=0))  # noqa: SIM115 - the pool closes it

    def read(self, start: int, size: int) -> bytes:
        def from_disk(file: IO[bytes]) -> bytes:
            file.seek(start)
            return file.read(size)

        data = storage.read_range(self.path, start, size) if self.is_remote else self._handles.use(from_disk)
        if len(data) != size:
            raise ValueError("the file is cut short")
        return data

    def spans(self, frame: TiffPage | TiffFrame) -> tuple[np.ndarray, np.ndarray]:
        """The offset and size of each tile or strip of a page, all inside the file. A missing one has size 0."""
        count = min(len(frame.dataoffsets), len(frame.databytecounts))
        offsets, sizes = (np.fromiter(values, np.uint64, count) for values in (frame.dataoffsets, frame.databytecounts))
        sizes[offsets == 0] = 0
        past = (sizes > 0) & (offsets.astype(float) + sizes > self.size)
        if past.any():
            raise ValueError(f"it is cut short: tile {past.argmax()} of a page lies past its end; copy it again")
        return offsets, sizes


class Page:
    def __init__(self, file: File, frame: TiffPage | TiffFrame) -> None:
        page = frame.keyframe or frame.aspage()
        if page.dtype is None:
            raise ValueError(f"its samples have {page.bitspersample} bits in a form that is not supported")
        if page.imagedepth != 1:
            raise ValueError("it is a volume, not a flat image")
        if page.compression not in TIFF.DECOMPRESSORS:
            raise ValueError(f"its compression, number {int(page.compression)}, is not supported")
        self._file, self._decode, self._tables = file, page.decode, frame.jpegtables
        self.shape, self.bands, self.dtype = (page.imagelength, page.imagewidth), page.samplesperpixel, page.dtype
        check_size(self.shape, self.bands, self.dtype)
        self._planes = self.bands if page.planarconfig == 2 else 1
        self._samples = self.bands // self._planes
        self._stored_dtype = self.dtype.newbyteorder(page.parent.byteorder)
        self.is_tiled, self._fill = page.is_tiled, page.nodata
        self.segment = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
        self._across = ceil_div(self.shape[1], self.segment[1])
        self._per_plane = ceil_div(self.shape[0], self.segment[0]) * self._across
        self._read_spans(frame)
        self.missing_is_zero = False  # and not no-data

        # Uncompressed strips are addressed by row. Over a network that would be a request for each.
        self._by_row = (
            not page.is_tiled
            and (page.compression, page.predictor, page.fillorder) == (COMPRESSION.NONE, 1, 1)
            and page.bitspersample == 8 * self.dtype.itemsize
            and not self.is_sparse
        )
        self.block = self.segment
        if self._by_row:
            self.block = (min(TILE, self.shape[0]), self.shape[1]) if file.is_remote else (TILE, 2 * TILE)
        self.block_bytes = self.block[0] * self.block[1] * self.bands * self.dtype.itemsize
        self._check_plausible()
        self._is_jpeg = page.compression == COMPRESSION.JPEG
        self._is_lerc = page.compression == COMPRESSION.LERC
        self._preamble = None
        self._largest = (self.segment[0] + 15, self.segment[1] + 15, self._samples)  # some pad to whole JPEG blocks
        if self._is_jpeg and page.bitspersample == 8 and self._samples in (1, 3):
            self._preamble = preamble(self._tables, self._samples == 3 and page.photometric != PHOTOMETRIC.YCBCR)

    def _read_spans(self, frame: TiffPage | TiffFrame) -> None:
        offsets, sizes = self._file.spans(frame)
        needed = self._per_plane * self._planes
        if len(sizes) < needed:
            raise ValueError(
                f"it is damaged or cut short: the {self.shape[1]} x {self.shape[0]} pixels that it declares "
                f"need {needed:,} {'tiles' if self.is_tiled else 'strips'}, and it lists {len(sizes):,}"
            )
        self._offsets, self._sizes = offsets[:needed], sizes[:needed]
        self.is_sparse = not self._sizes.all()

    def present(self) -> np.ndarray:
        """Whether each tile or strip is in the file, in their grid."""
        return self._sizes.reshape(self._planes, -1, self._across).max(axis=0) > 0

    def _check_plausible(self) -> None:
        """A few bytes must not make us allocate or unpack gigabytes."""
        if self._by_row:
            tops = np.arange(0, self.shape[0], self.segment[0])
            rows = np.tile(np.minimum(self.segment[0], self.shape[0] - tops), self._planes)
            too_short = (self._sizes < rows * self.shape[1] * self._samples * self.dtype.itemsize).any()
        else:
            too_short = self.block_bytes > LARGE_BLOCK and self.block_bytes > MAX_RATIO * self._file.size
        if too_short:
            raise ValueError(f"it is too short for the {self.shape[1]} x {self.shape[0]} pixels that it declares")

    def check_block(self) -> None:
        if not self._by_row:
            check_block(self.block, self.bands * self.dtype.itemsize)
            if self._sizes.max() > 2 * MAX_BLOCK_BYTES:
                raise ValueError(f"it declares a tile of {self._sizes.max():,} bytes")

    def read(self, window: Window) -> Pixels:
        if self._by_row:
            planes = [self._read_rows(window, plane) for plane in range(self._planes)]
            return Pixels(planes[0] if self._planes == 1 else np.concatenate(planes, axis=2))
        rows, columns = self.block
        y, x, bottom, right = window
        if y % rows == 0 and x % columns == 0 and bottom - y <= rows and right - x <= columns:
            return self._read_block(y // rows, x // columns, bottom - y, right - x)
        return assemble(window, self.shape, self.block, self._whole_block, np.empty((0, 0, self.bands), self.dtype))

    def _whole_block(self, row: int, column: int) -> Pixels:
        return self._read_block(row, column, *Window.tile(row, column, *self.block).clip(Window.of(self.shape)).shape)

    def _read_block(self, row: int, column: int, height: int, width: int) -> Pixels:
        first = row * self._across + column
        if self._planes == 1 and self._sizes[first]:
            return Pixels(self._read_segment(first, height, width))
        data = np.full((height, width, self.bands), self._fill, self.dtype)
        present = [plane for plane in range(self._planes) if self._sizes[first + plane * self._per_plane]]
        for plane in present:
            data[..., plane] = self._read_segment(first + plane * self._per_plane, height, width)[..., 0]
        return Pixels(data, None if present or self.missing_is_zero else np.zeros((height, width), bool))

    def _read_segment(self, index: int, height: int, width: int) -> np.ndarray:
        stream = self._file.read(self._offsets.item(index), self._sizes.item(index))
        data = None
        if self._is_jpeg and not stream.startswith(START):
            raise ValueError("its JPEG data is damaged")
        if self._preamble is not None:
            data = decode_jpeg(self._preamble + stream[2:], self._largest)
        elif self._is_lerc:
            data = decode_lerc(stream, self.segment, self._samples, self.dtype)
        if data is None:
            if self._is_jpeg and END not in stream:
                raise ValueError("its JPEG data is cut short")
            with failing_on(("truncated",), "its data is cut short"):
                data = self._decode(stream, index, jpegtables=self._tables)[0][0]  # type: ignore[index]
        if data.shape[0] < height or data.shape[1] < width:
            raise ValueError(f"it holds {data.shape[1]} x {data.shape[0]} pixels, not {width} x {height}")
        return data[:height, :width]

    def _read_rows(self, window: Window, plane: int) -> np.ndarray:
        height, width = window.shape
        pixel = self._samples * self.dtype.itemsize
        strip, row = np.divmod(np.arange(window.y0, window.y1), self.segment[0])
        strip += plane * self._per_plane
        starts = self._offsets[strip].astype(np.int64) + (row * self.shape[1] + window.x0) * pixel
        # Full-width rows mostly follow one another, and are then one read.
        runs = np.flatnonzero(np.diff(starts, prepend=-width * pixel - 1) != width * pixel)
        sizes = np.diff(runs, append=height) * width * pixel
        stream = b"".join(map(self._file.read, starts[runs].tolist(), sizes.tolist()))
        return np.frombuffer(stream, self._stored_dtype).reshape(height, width, -1).astype(self.dtype, copy=False)
