"""What was left out or guessed while reading labels. A remark that fits many files is made once."""

from gigactf import storage
from gigactf.annotations.text import first_of, listing
from gigactf.sources.base import Source


class Notes:
    def __init__(self) -> None:
        self._sentences: list[str] = []
        self._remarks: dict[str, list[str]] = {}  # the files that each is about
        self._left_out: dict[str, dict[str, tuple[int, int]]] = {}  # by reason and file: shapes left out, of how many

    def add(self, sentence: str) -> None:
        self._sentences.append(sentence)

    def about(self, path: str, remark: str) -> None:
        self._remarks.setdefault(remark, []).append(storage.public(path))

    def of_image(self, image: Source) -> None:
        for note in image.info.notes:
            self.about(image.name, note)

    def left_out(self, path: str, reason: str, count: int, total: int) -> None:
        """`reason` continues "3 of 10 shapes"."""
        if count:
            self._left_out.setdefault(reason, {})[storage.public(path)] = count, total

    def lines(self) -> list[str]:
        lines = [f"{first_of(paths)}: {remark}." for remark, paths in self._remarks.items()]
        for reason, files in self._left_out.items():
            count, total = map(sum, zip(*files.values(), strict=True))
            lines.append(f"{listing(files, 3)}: {count:,} of {total:,} shapes {reason}; left out.")
        return list(dict.fromkeys(lines + self._sentences))
