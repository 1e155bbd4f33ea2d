"""What both kinds of model do with many images."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any

from gigactf import storage
from gigactf.pipeline.cohort import Member, Outcome, run_cohort
from gigactf.pipeline.executor import connect
from gigactf.storage import PathLike


def split_options(options: dict[str, Any], names: Collection[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those with these names, and the rest, which are for `reading`."""
    named = {name: value for name, value in options.items() if name in names}
    return named, {name: value for name, value in options.items() if name not in names}


class Labeller(ABC):
    @abstractmethod
    def plan(self, images: Any, out: PathLike, *, part: tuple[int, int] = (1, 1), **options: Any) -> list[Member]:
        """What `label_all` would do, from headers alone."""

    def label_all(
        self,
        images: Any,
        out: PathLike,
        *,
        part: tuple[int, int] = (1, 1),
        workers: int | None = None,
        scheduler: Any = None,
        **options: Any,
    ) -> list[Outcome]:
        """Label files and folders into `out`, with the table and the report. `options` are those of `plan`.

        An image that fails does not raise: its outcome has an `error` and no `summary`.
        """
        members = self.plan(images, out, part=part, **options)
        with connect(workers, scheduler) as executor:
            return run_cohort(self, members, storage.locate(out), executor, part)
