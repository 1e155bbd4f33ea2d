"""Training a tile classifier, and what can be done with one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from gigactf import archive, storage
from gigactf.api.cohorts import Labeller, split_options
from gigactf.api.opening import Length, metres, reading
from gigactf.errors import GigactfError
from gigactf.features.input_spec import check_training_sizes, pixel_sizes
from gigactf.parts import Settings as PartsSettings
from gigactf.parts import parts_sheet
from gigactf.pipeline.cohort import Member, plan_cohort
from gigactf.pipeline.executor import connect, raise_errors
from gigactf.results.result import Result
from gigactf.sources import Source, open_image
from gigactf.storage import PathLike
from gigactf.tiles.labelling import Settings, TileWork
from gigactf.tiles.model import FORMAT, FORMAT_VERSION, Tiler, Verdict
from gigactf.tiles.survey import survey_tiles
from gigactf.tiles.table import TableWork
from gigactf.tiles.within import SHARE, Within

if TYPE_CHECKING:
    from PIL.Image import Image

    from gigactf.api.datasets import Classes
    from gigactf.pipeline.labelling import Region

# The arguments of `label_all` that are not about reading an image.
LABELLING = ("within", "classes", "share", "stride", "features", "block", "part", "workers", "scheduler")


class TileClassifier(Tiler, Labeller):
    """Keyword arguments are named as the options of the commands. Work runs on the active Dask Client, if any."""

    def predict(
        self, tiles: Iterable[Any], *, workers: int | None = None, scheduler: Any = None, **options: Any
    ) -> list[Verdict]:
        """The `label` and `score` of each tile, which is a path or an array. `options` are those of `open_image`."""
        located, options = _located(tiles), reading(**options)
        survey_tiles(self.input_spec, located, options)
        with connect(workers, scheduler) as executor:
            return self.judge_all(located, options, executor)

    def label(self, image: Any, out: PathLike, **options: Any) -> Result:
        """Label one large image into the folder `out`, and open its result. `options` are those of `label_all`."""
        own, reading_options = split_options(options, LABELLING)
        (outcome,) = self.label_all(open_image(image, **reading(**reading_options)), out, **own)
        raise_errors(outcome.error)
        return Result(outcome.path)

    def plan(
        self,
        images: Any,
        out: PathLike,
        *,
        within: PathLike | Result | None = None,
        classes: str | int | Sequence[str | int] = (),
        share: float = SHARE,
        stride: int | None = None,
        features: bool = False,
        block: int | None = None,
        part: tuple[int, int] = (1, 1),
        **options: Any,
    ) -> list[Member]:
        """What `label_all` would do, from headers alone. `options` are those of `open_image`.

        With `within`, only the tiles are read of which that result gives at least `share` to the named `classes`.
        """
        names = [classes] if isinstance(classes, str | int) else list(classes)
        if (within is None) != (not names):
            raise GigactfError("--within and --class go together: an earlier result, and the class to look at in it")
        earlier = None if within is None else storage.locate(within.path if isinstance(within, Result) else within)

        def work(image: Source, path: str) -> TileWork:
            area = None if earlier is None else Within.open(earlier, names, share, image)
            return TileWork.plan(self, image, path, Settings(stride, features, block), area)

        return [
            member._replace(stem=storage.name_of(member.work.folder.path))
            if isinstance(member.work, TileWork)
            else member
            for member in plan_cohort(images, storage.locate(out), self.input_spec, work, part, **reading(**options))
        ]

    def label_files(
        self,
        tiles: PathLike | Iterable[PathLike],
        out: PathLike,
        *,
        features: bool = False,
        workers: int | None = None,
        scheduler: Any = None,
        **options: Any,
    ) -> dict[str, Verdict]:
        """Take each file, in folders too, as one tile, and write `out`/tiles.csv. `options` are those of `open_image`.

        A file that fails does not raise: its verdict has an `error`.
        """
        work = self.plan_files(tiles, out, features=features, **options)
        with connect(workers, scheduler) as executor:
            return work.run(self, executor)

    def plan_files(
        self, tiles: PathLike | Iterable[PathLike], out: PathLike, *, features: bool = False, **options: Any
    ) -> TableWork:
        """What `label_files` would do."""
        return TableWork.plan(self, _located(tiles), storage.locate(out), reading(**options), features)

    def evaluate(
        self, folder: PathLike, *, workers: int | None = None, scheduler: Any = None, **options: Any
    ) -> dict[str, Any]:
        """Scores on class folders, as `gigactf tiles evaluate --json` prints them."""
        from gigactf.tiles.evaluate import evaluate

        with connect(workers, scheduler) as executor:
            return evaluate(self, storage.locate(folder), reading(**options), executor)

    def picture(self, image: Any = None, *, region: Region | None = None, **options: Any) -> Image:
        """A sheet of the learned parts by layer, or the parts found in an image."""
        from gigactf.tiles.pictures import parts_in

        if image is not None:
            return parts_in(self, open_image(image, **reading(**options)), region)
        if region is not None:
            raise GigactfError("a region is part of an image; name the image too")
        return parts_sheet(self.parts.features.hierarchy)

    def save(self, path: PathLike) -> str | None:
        """Write the model. If that replaces another, returns where the other is kept."""
        return archive.save(path, FORMAT, FORMAT_VERSION, *self.to_parts())

    def __repr__(self) -> str:
        return f"<TileClassifier of {', '.join(c.name for c in self.classes)}; {self.tile} px tiles>"


def load_tile_model(path: PathLike) -> TileClassifier:
    return archive.load(path, FORMAT, FORMAT_VERSION, TileClassifier.from_parts)


def train_tiles(
    images: Any,
    labels: Any = None,
    *,
    parts_only: bool = False,
    tile: int | None = None,
    classes: Classes = None,
    class_field: str | None = None,
    scale: Length = None,
    settings: PartsSettings | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    **options: Any,
) -> TileClassifier:
    """Train a tile classifier. The same inputs and seed give the same model.

    `images` is a folder with a folder of tiles for each class. Or `images` and `labels` are as for `gigactf.train`,
    and tiles of `tile` pixels are cut from them. `settings` is a `gigactf.parts.Settings`. `scale` is the pixel
    size to work at. `options` are those of `open_image`, and the other arguments are the options of
    `gigactf tiles train`. `model.training` holds the counts and the validation accuracy.
    """
    from gigactf.api.datasets import open_labelled
    from gigactf.tiles.cutting import from_dataset
    from gigactf.tiles.examples import from_folders
    from gigactf.tiles.fit import check_settings, fit

    options, size = reading(**options), metres(scale)
    check_settings(tile, size, seed)
    is_folder = labels is None and isinstance(images, str | os.PathLike) and not str(images).lower().endswith(".csv")
    if is_folder and (classes or class_field or options["mosaic"]):
        raise GigactfError("--classes, --class-field and --mosaic are for images with labels; give the labels too")
    with connect(workers, scheduler) as executor:
        if is_folder:
            examples = from_folders(storage.locate(images), tile, size, options, seed, executor)
        else:
            naming = {"classes": classes, "class_field": class_field}
            dataset = open_labelled(images, labels, options, may_override=size is not None, **naming)
            check_training_sizes(pixel_sizes(each.image for each in dataset.examples), options["pixel_size"], size)
            examples = from_dataset(dataset, tile, size, seed, executor)
        return fit(TileClassifier, examples, parts_only, settings or PartsSettings(), seed, executor)


def _located(tiles: Any) -> list[Any]:
    """Paths in a form that a worker can open."""
    tiles = [tiles] if isinstance(tiles, str | os.PathLike) else tiles
    return [storage.locate(tile) if isinstance(tile, str | os.PathLike) else tile for tile in tiles]
