"""What a run left behind, read without gigactf where that is possible."""

import csv
import json
import zlib

import tifffile
import zarr

from gigactf import storage
from gigactf.results.folder import PLANES


def summary_of(result):
    return json.loads((result / "summary.json").read_text())


def contents(result):
    """All that must not depend on how a result was made."""
    arrays = {name: zarr.open_array(result / f"{name}.zarr", mode="r")[:] for name in PLANES}
    arrays["tiff"] = tifffile.imread(result / "labels.tif")
    summary = summary_of(result)
    return {
        **{name: (array.shape, zlib.crc32(array.tobytes())) for name, array in arrays.items()},
        **{name: summary[name] for name in ("areas", "nodes_evaluated")},
        "overlay": zlib.crc32((result / "overlay.jpg").read_bytes()),
        "scratch": sorted(result.rglob(f"*{storage.PARTIAL}*")),
    }


def finished_blocks(result):
    """Each block's file, with what would change if it were written again."""
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in result.glob("labels.zarr/c.*")}


def images_in_table(out):
    with (out / "areas.csv").open() as file:
        return sorted({row["image"] for row in csv.DictReader(file)})


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 0x10
    path.write_bytes(data)
