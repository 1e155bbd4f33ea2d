"""A trained model, and what can be done with it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gigactf import archive, storage
from gigactf.api.cohorts import Labeller, split_options
from gigactf.api.opening import reading
from gigactf.pipeline.cohort import Member, plan_cohort
from gigactf.pipeline.executor import connect
from gigactf.pipeline.labelling import Region, Settings, TreeWork
from gigactf.pipeline.lazy import LazyResult
from gigactf.smemm.model import FORMAT, FORMAT_VERSION, Smemm
from gigactf.sources import Source, open_image
from gigactf.storage import PathLike

if TYPE_CHECKING:
    from gigactf.api.datasets import Classes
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
        probabilities: bool = False,
        **options: Any,
    ) -> LazyResult:
        """The labels of one image, computed only where they are read, or everywhere by `save`.

        `options` are those of `open_image`.
        """
        settings = Settings(exhaustive, depth, region, block, effort, probabilities)
        return LazyResult(self, _open(image, options), settings, _locate(index))

    def plan(
        self,
        images: Any,
        out: PathLike,
        *,
        part: tuple[int, int] = (1, 1),
        index: PathLike | None = None,
        **options: Any,
    ) -> list[Member]:
        """What `label_all` would do, from headers alone. `options` are those of `label`."""
        own, reading_options = split_options(options, Settings._fields)
        settings, store = Settings(**own), _locate(index)
        return plan_cohort(
            images,
            storage.locate(out),
            self.input_spec,
            lambda image, path: TreeWork.plan(self, image, path, settings, store),
            part,
            alone=None if store is None else "an index belongs to one image; name one, or leave out --index",
            **reading(**reading_options),
        )

    def index(
        self, image: Any, store: PathLike, *, workers: int | None = None, scheduler: Any = None, **options: Any
    ) -> IntegralHistogram:
        """Build the image's complete index. `options` are those of `open_image`."""
        from gigactf.pipeline.indexing import build_index

        with connect(workers, scheduler) as executor:
            return build_index(self, _open(image, options), storage.locate(store), executor)

    def evaluate(
        self,
        images: Any,
        labels: Any = None,
        *,
        classes: Classes = None,
        class_field: str | None = None,
        effort: str | None = None,
        exhaustive: bool = False,
        depth: int | None = None,
        workers: int | None = None,
        scheduler: Any = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Scores against labels, as `gigactf evaluate --json` prints them. `options` are those of `open_image`."""
        from gigactf.api.datasets import open_labelled
        from gigactf.evaluate import evaluate

        naming = {"classes": classes, "class_field": class_field, "known": self.classes}
        dataset = open_labelled(images, labels, reading(**options), may_override=True, **naming)
        with connect(workers, scheduler) as executor:
            return evaluate(self, dataset, Settings(exhaustive, depth, effort=effort), executor)

    def save(self, path: PathLike) -> str | None:
        """Write the model file. A different model that was there is kept, and the path of that is returned."""
        return archive.save(path, FORMAT, FORMAT_VERSION, *self.to_parts())

    def __repr__(self) -> str:
        return f"<Model of {', '.join(c.name for c in self.classes)}; {self.leaf} px leaves>"

    def _repr_html_(self) -> str:
        from gigactf.results.report import render

        return render("model.html", model=self, training=self.training)


def load_model(path: PathLike) -> Model:
    return archive.load(path, FORMAT, FORMAT_VERSION, Model.from_parts)


def _open(image: Any, options: dict[str, Any]) -> Source:
    return open_image(image, **reading(**options)).anew()


def _locate(path: PathLike | None) -> str | None:
    return None if path is None else storage.locate(path)
