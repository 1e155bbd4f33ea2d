"""Bare samples that a .hdr file describes, in ENVI's manner or ESRI's."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence

from gigactf import storage
from gigactf.sources.gdal import GdalReader, open_dataset


class RawReader(GdalReader):
    def __init__(self, path: str, header_path: str) -> None:
        driver = "ENVI" if storage.read_range(header_path, 0, 4) == b"ENVI" else "EHdr"
        super().__init__(path, driver)
        with open_dataset(path, driver) as dataset:
            self._files, tags = dataset.files, dataset.tags(ns="ENVI")
            needed = math.prod(dataset.shape) * dataset.count * self.header.dtype.itemsize
        needed += int(tags.get("header_offset", 0))
        # GDAL would give zeros for what an ENVI file lacks.
        if driver == "ENVI" and tags.get("file_compression", "0") == "0" and os.path.getsize(path) < needed:
            raise ValueError(
                f"it is cut short: {storage.name_of(header_path)} declares {needed:,} bytes; copy it again"
            )

    def other_files(self) -> Sequence[str]:
        return self._files
