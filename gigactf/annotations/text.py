"""Text files from users, read within limits of size and depth."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from gigactf import storage
from gigactf.errors import LabelError

MAX_BYTES = 256 << 20
MAX_ITEMS = 16_000_000
MAX_DEPTH = 64


def refusal(path: str, cause: str) -> LabelError:
    """An error on one line, whatever a file's content or a library's message put into `cause`."""
    return LabelError(" ".join(storage.public(f"{path}: {cause}").splitlines()))


def listing(names: Iterable[object], most: int = 6) -> str:
    # A long one loses its middle, since a path ends with the file's name.
    texts = [text if len(text) <= 80 else f"{text[:20]}...{text[-57:]}" for text in map(str, names)]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def first_of(names: Iterable[str]) -> str:
    first, *others = dict.fromkeys(names)
    return f"{first} and {len(others)} more" if others else first


def too_large(path: str, limit: str) -> LabelError:
    return refusal(path, f"is past the limit of {limit}; export the annotations without detections, or as a mask")


def too_deep(path: str) -> LabelError:
    return refusal(path, f"is nested deeper than the limit of {MAX_DEPTH} levels; export it again")


def unreadable(path: str, error: Exception) -> LabelError:
    reason = getattr(error, "strerror", None) or error
    return refusal(path, f"cannot read it ({reason}); check the path and that the file is whole")


def read_limited(path: str, source: str | None = None) -> bytes:
    """The file's bytes, unpacked if it is gzipped. `source` is a copy to read in its place."""
    data = io.BytesIO()
    try:
        with storage.open_file(source or path) as file:
            packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            stream = gzip.GzipFile(fileobj=file) if packed else file
            while chunk := stream.read(1 << 20):
                if data.tell() + len(chunk) > MAX_BYTES:
                    raise too_large(path, f"{MAX_BYTES >> 20} MB of text")
                data.write(chunk)
    except (OSError, EOFError, zlib.error) as error:
        raise unreadable(path, error) from None
    return data.getvalue()


def decode(path: str, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise refusal(path, f"is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None


def _check_json_limits(path: str, data: bytes) -> None:
    """Parsed JSON takes many times the memory of its text, so its values and depth are counted first."""
    if data.count(b",") + data.count(b"[") + 2 * data.count(b"{") > MAX_ITEMS:
        raise too_large(path, f"{MAX_ITEMS:,} JSON values")
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(data.translate(None, bytes(set(range(256)) - set(b'"[]{}'))), np.uint8)
    depth, quoted = 0, False
    for start in range(0, len(marks), 1 << 20):
        part = marks[start : start + (1 << 20)]
        in_string = np.logical_xor.accumulate(part == ord('"')) ^ quoted
        steps = np.isin(part, list(b"[{")).astype(np.int8) - np.isin(part, list(b"]}"))
        depths = depth + np.cumsum(steps * ~in_string)
        if depths.max() > MAX_DEPTH:
            raise too_deep(path)
        depth, quoted = depths[-1], in_string[-1]


def parse_json(path: str, data: bytes, **options: Any) -> Any:
    _check_json_limits(path, data)
    try:
        return json.loads(decode(path, data), **options)
    except ValueError as error:
        raise refusal(path, f"is not valid JSON ({error}); correct it or export it again") from None


def parse_table(path: str, data: bytes) -> list[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row that is not blank, without columns that are blank throughout."""
    if sum(map(data.count, (b"\t", b";", b",", b"\n", b"\r"))) > MAX_ITEMS:
        raise too_large(path, f"{MAX_ITEMS:,} cells")
    text = decode(path, data)

    def split(delimiter: str) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        return [(line, row) for line, row in rows if any(row) and not row[0].startswith(("sep=", "# "))]

    try:
        # Names hold commas more often than semicolons or tabs, so commas lose a tie.
        rows = max(map(split, "\t;,"), key=lambda rows: sum(len(row) > 1 for _, row in rows))
    except csv.Error as error:
        raise refusal(path, f"is not a table ({error}); save it as CSV") from None
    used = {column for _, row in rows for column, cell in enumerate(row) if cell}
    return [(line, [cell for column, cell in enumerate(row) if column in used]) for line, row in rows]
