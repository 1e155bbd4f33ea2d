"""Which labels belong to which image."""

import os
import re
from typing import Any, NamedTuple

from gigactf import sources, storage
from gigactf.annotations.endings import TABLE_ENDINGS, is_frame, is_vector
from gigactf.annotations.names import fold
from gigactf.annotations.notes import Notes
from gigactf.annotations.text import listing, parse_table, read_limited, refusal
from gigactf.errors import ImageError, LabelError
from gigactf.sources.paths import is_plain_folder

_LABEL_WORDS = r"(?:label|mask|annotation|segmentation|seg|gt|groundtruth|ground[ _]truth|class|classe|roi)s?"
_MARKED = re.compile(rf"(.+?)[-_. ]+{_LABEL_WORDS}|{_LABEL_WORDS}[-_. ]+(.+)")


class Pair(NamedTuple):
    images: list[Any]  # several where they share a georeferenced vector file
    labels: Any


def as_path(thing: Any) -> str | None:
    return os.fspath(thing) if isinstance(thing, str | os.PathLike) else None


def find_pairs(images: Any, labels: Any, mosaic: bool, notes: Notes) -> list[Pair]:
    image_path, label_path = as_path(images), as_path(labels)
    if labels is None:
        if image_path and image_path.lower().endswith((".csv", ".tsv", ".txt")):
            return _from_table(image_path, notes)
        raise refusal(image_path or "images", "no labels were given; give them too, or one CSV of image,labels pairs")
    if isinstance(labels, list | tuple):
        if not isinstance(images, list | tuple) or len(images) != len(labels) or not labels:
            number = len(images) if isinstance(images, list | tuple) else 1
            raise LabelError(f"{number} images and {len(labels)} labels were given; give one of each for every example")
        pairs = []
        for image, own in zip(images, labels, strict=True):
            is_stack = isinstance(image, list | tuple)  # a list in the list is one image, with a file for each band
            pairs += [Pair([image], own)] if is_stack else find_pairs(image, own, mosaic, notes)
        return pairs

    listed = isinstance(images, list | tuple) and not mosaic
    several = listed or (not mosaic and _is_collection(image_path))
    if _is_missing(image_path):
        raise ImageError(f"{image_path}: no such file or folder; check the path of the images")
    if label_path and _is_missing(label_path):
        raise refusal(label_path, "no such file or folder; check the path of the labels")
    members = list(images) if listed else [images]
    if image_path and several and not (members := [os.fspath(path) for path in sources.find_images(image_path)]):
        raise refusal(image_path, "holds no images; check the path")
    if label_path and _is_collection(label_path):
        if not members or not all(map(as_path, members)):
            raise refusal(label_path, "a folder of labels is paired by file name; give arrays a list of labels instead")
        return _by_stem([os.fspath(member) for member in members], label_path, several, notes)
    if len(members) != 1 and not (members and (is_frame(labels) or is_vector(label_path or ""))):
        cause = f"one set of labels was given for {len(members)} images"
        raise refusal(label_path or "labels", f"{cause}; give a folder or list of labels, or one georeferenced vector")
    return [Pair(members, labels)]


def _is_missing(path: str | None) -> bool:
    return path is not None and not storage.is_remote(path) and not os.path.exists(path)


def _is_collection(path: str | None) -> bool:
    """A folder of files, not a folder that is itself one image."""
    return path is not None and is_plain_folder(path)


def _stem(path: str) -> str:
    if is_vector(path):
        return fold(os.path.splitext(re.sub(r"(?i)\.gz$", "", storage.name_of(path)))[0])
    return fold(sources.stem_of(path))


def _unmarked(path: str) -> str | None:
    """`a` for `a_mask.png`, `a.labels.tif` or `mask_a.png`."""
    match = _MARKED.fullmatch(_stem(path))
    return match and (match[1] or match[2])


def _by_stem(images: list[str], folder: str, several: bool, notes: Notes) -> list[Pair]:
    vectors = [
        storage.join(folder, name)
        for name in storage.list_folder(folder)
        if is_vector(name) and not name.startswith(".") and not name.lower().endswith(".aux.xml")
    ]
    candidates = [os.fspath(path) for path in sources.find_images(folder)] + vectors
    # Where both share a folder, what is named as labels is no image, and no image is labels.
    shared = set(map(storage.locate, candidates))
    if several:
        images = [path for path in images if not (storage.locate(path) in shared and _unmarked(path))] or images
    taken = set(map(storage.locate, images))
    candidates = [path for path in candidates if storage.locate(path) not in taken]
    exact: dict[str, list[str]] = {}
    marked: dict[str | None, list[str]] = {}
    for path in candidates:
        exact.setdefault(_stem(path), []).append(path)
        marked.setdefault(_unmarked(path), []).append(path)

    pairs, lacking = [], []
    for image in images:
        stem, name = _stem(image), fold(storage.name_of(image))
        bare = re.sub(r"^(?:image|img)[-_. ]+|[-_. ]+(?:image|img|sat)$", "", stem)
        ranked = [exact.get(stem), exact.get(name), marked.get(stem), marked.get(name), marked.get(bare)]
        # A table or an archive is often something else, so it counts only where nothing else fits.
        sure = [
            [path for path in paths or () if not path.lower().endswith((*TABLE_ENDINGS, ".zip"))] for paths in ranked
        ]
        matches = next(filter(None, [*sure, *ranked]), None)
        if not matches:
            lacking.append(storage.name_of(image))
        elif len(matches) > 1:
            cause = f"{listing(map(storage.name_of, matches))} could each be the labels of {storage.name_of(image)}"
            raise refusal(folder, f"{cause}; keep one, or list the pairs in a CSV")
        else:
            pairs.append(Pair([image], matches[0]))
    if lacking:
        raise refusal(
            folder, f"holds no labels for {listing(lacking)}; add a file of the same stem, or list the pairs in a CSV"
        )
    used: dict[str, str] = {}
    for (image,), labels in pairs:
        if used.setdefault(labels, image) != image:
            raise refusal(labels, f"fits both {used[labels]} and {image} by name; list the pairs in a CSV")
    spare = [storage.name_of(path) for path in candidates if path not in used and _stem(path) != "classes"]
    if spare and several:
        notes.add(f"{storage.public(folder)}: no image takes {listing(spare)} as its labels; left out.")
    return pairs


def _from_table(path: str, notes: Notes) -> list[Pair]:
    folder = storage.locate(path).rsplit("/", 1)[0] if storage.is_remote(path) else os.path.dirname(path)

    def resolve(cell: str) -> str:
        if storage.is_remote(cell) or os.path.isabs(cell):
            return cell
        return storage.join(folder, cell.replace("\\", "/"))

    def is_file_name(cell: str) -> bool:
        # A bare word may be the title of a column and also the name of a folder.
        return bool(re.search(r"\.[A-Za-z]\w{1,11}$", cell)) or ("/" in cell and storage.exists(resolve(cell)))

    def lists_files(row: list[str]) -> bool:
        return any(map(is_file_name, row)) and (sum(map(bool, row)) > 1 or storage.exists(resolve(max(row))))

    rows = parse_table(path, read_limited(path))
    # Titles and a header come before the first row that names files.
    first = next((n for n, (_, row) in enumerate(rows) if lists_files(row)), None)
    if first is None:
        raise refusal(path, "lists no pairs; write one image and its labels on each line: slide.svs,slide.geojson")
    files = [column for column, cell in enumerate(rows[first][1]) if is_file_name(cell)]
    columns = _columns(rows[first - 1][1] if first else [], files)
    if unused := [rows[first][1][column] for column in files if column not in columns]:
        notes.about(path, f"a line gives one image and its labels, so the column of {listing(unused)} is left out")
    pairs = []
    for line, row in rows[first:]:
        if first and row == rows[first - 1][1]:
            continue
        cells = [row[column] if column < len(row) else "" for column in columns]
        for cell, role in zip(cells, ("image", "labels"), strict=True):
            if not cell:
                raise refusal(path, f"line {line} names no {role}; fill it in or delete the line")
            if not storage.is_remote(cell) and not storage.exists(resolve(cell)):
                raise refusal(
                    path, f"line {line} names {cell!r:.200}, which does not exist; paths start at the CSV's folder"
                )
        pairs.append(Pair([resolve(cells[0])], resolve(cells[1])))
    return pairs


def _columns(header: list[str], files: list[int]) -> tuple[int, int]:
    """The columns of images and of labels: by the header where it tells, else the first two that name files."""
    files = files if len(files) > 1 else [0, 1]
    titles = {n: fold(header[n]) for n in files if n < len(header)}
    labels = next((n for n in titles if re.search(rf"(?<![a-z]){_LABEL_WORDS}(?![a-z])", titles[n])), None)
    others = [n for n in files if n != labels]
    image = next((n for n in others if re.search("image|slide", titles.get(n, ""))), others[0])
    return image, next(n for n in files if n != image) if labels is None else labels
