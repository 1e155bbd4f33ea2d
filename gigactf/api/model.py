"""A trained model, and what can be done with it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gigactf import archive, storage
from gigactf.api.cohorts import Labeller
from gigactf.api.opening import Bands, Length, open_image, reading
from gigactf.pipeline.cohort import Member, plan_cohort
from gigactf.pipeline.executor import connect
from gigactf.pipeline.labelling import Region, Settings, TreeWork
from gigactf.pipeline.lazy import LazyResult
from gigactf.smemm.model import FORMAT, FORMAT_VERSION, Smemm
from gigactf.storage import PathLike

if TYPE_CHECKING:
    from gigactf.index.histogram import IntegralHistogram


class Model(Smemm, Labeller):
    """Keyword arguments are named as the options of the commands. Work runs on the active Dask Client, if any."""

    def label(
        self,
        image: Any,
        *,
        effort: str | None = None,
        exhaustive: bool = False,
        depth: int | None = None,
        region: Region | None = None,
        block: int | None = None,
        index: PathLike | None = None,
        mosaic: bool = False,
        bands: Bands = None,
        pixel_size: Length = None,
    ) -> LazyResult:
        """The labels of one image, computed only where they are read, or everywhere by `save`."""
        source = open_image(image, mosaic=mosaic, bands=bands, pixel_size=pixel_size)
        return LazyResult(self, source, Settings(exhaustive, depth, region, block, effort), _locate(index))

    def plan(
        self,
        images: Any,
        out: PathLike,
        *,
        part: tuple[int, int] = (1, 1),
        index: PathLike | None = None,
        mosaic: bool = False,
        bands: Bands = None,
        pixel_size: Length = None,
        **settings: Any,
    ) -> list[Member]:
        """What `label_all` would do, from headers alone. `settings` are those of `label`."""
        chosen, store = Settings(**settings), _locate(index)
        return plan_cohort(
            images,
            storage.locate(out),
            lambda image, path: TreeWork.plan(self, image, path, chosen, store),
            part,
            alone=None if store is None else "an index belongs to one image; name one, or leave out --index",
            **reading(mosaic, bands, pixel_size),
        )

    def index(
        self, image: Any, store: PathLike, *, workers: int | None = None, scheduler: Any = None, **options: Any
    ) -> IntegralHistogram:
        """Build the image's complete index. `options` are those of `open_image`."""
        from gigactf.pipeline.indexing import build_index

        with connect(workers, scheduler) as executor:
            return build_index(self, open_image(image, **options), storage.locate(store), executor)

    def evaluate(
        self,
        images: Any,
        labels: Any = None,
        *,
        classes: PathLike | Mapping[Any, str] | None = None,
        class_field: str | None = None,
        effort: str | None = None,
        exhaustive: bool = False,
        depth: int | None = None,
        workers: int | None = None,
        scheduler: Any = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Scores against labels, as `gigactf evaluate --json` prints them. `options` are those of `open_image`."""
        from gigactf.annotations import open_dataset
        from gigactf.evaluate import evaluate

        known = self.classes
        dataset = open_dataset(
            images, labels, classes=classes, class_field=class_field, known=known, **reading(**options)
        )
        with connect(workers, scheduler) as executor:
            return evaluate(self, dataset, Settings(exhaustive, depth, effort=effort), executor)

    def save(self, path: PathLike) -> str | None:
        """Write the model file. A different model that was there is kept, and the path of that is returned."""
        return archive.save(path, FORMAT, FORMAT_VERSION, *self.to_parts())

    def __repr__(self) -> str:
        return f"<Model of {', '.join(c.name for c in self.classes)}; {self.leaf} px leaves>"

    def _repr_html_(self) -> str:
        from gigactf.results.report import render
        from gigactf.sources import format_length

        size = self.input_spec.pixel_size
        return render("model.html", model=self, training=self.training, pixel_size=size and format_length(size))


def load_model(path: PathLike) -> Model:
    return archive.load(path, FORMAT, FORMAT_VERSION, Model.from_parts)


def _locate(path: PathLike | None) -> str | None:
    return None if path is None else storage.locate(path)
