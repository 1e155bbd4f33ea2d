"""gigactf.annotate and gigactf.open_project"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from gigactf import archive, sources, storage
from gigactf.api.opening import reading
from gigactf.pipeline.cohort import Outcome, list_images, run_cohort
from gigactf.pipeline.executor import Executor, connect
from gigactf.pipeline.progress import Progress
from gigactf.session.files import MODEL
from gigactf.session.runs import Watched
from gigactf.session.session import Session
from gigactf.sources.several import for_images, open_member
from gigactf.storage import PathLike
from gigactf.viewer.annotation_routes import AnnotationRoutes
from gigactf.viewer.server import Viewer

if TYPE_CHECKING:
    from gigactf.api.model import Model


class AnnotationSession(Session):
    """An open project. See `open_project`."""

    def __init__(
        self, path: PathLike, images: Mapping[str, sources.Source], workers: int | None, scheduler: Any
    ) -> None:
        super().__init__(path, images)
        self._workers, self._scheduler = workers, scheduler
        self.notes: list[str] = []  # what was left out or guessed when labels were brought in

    def label(self, stems: Sequence[str] | None = None, progress: Progress | None = None) -> list[Outcome]:
        """Train in full, unless the marks are those of the saved model, and label images into the project.

        Parameters
        ----------
        stems
            The images to label. By default, all.
        progress
            Takes the place of the bar in the terminal.

        Returns
        -------
        list of Outcome
            As from `Model.label_all`: an image that fails has an `error`.
        """
        chosen = list(self.images if stems is None else stems)
        for stem in chosen:
            self.file_of(stem)
            self.folder.inside(stem)
        with connect(self._workers, self._scheduler) as connected:
            executor = Watched(connected, progress) if progress else connected
            model = self._model(executor)
            members = model.plan([self.images[stem] for stem in chosen], self.folder.path)
            return run_cohort(model, members, self.folder.path, executor)

    def _model(self, executor: Executor) -> Model:
        from gigactf.annotations import open_dataset
        from gigactf.api.model import Model, load_model
        from gigactf.api.training import classes_in
        from gigactf.training.fit import fit
        from gigactf.training.options import Options

        path = self.folder.inside(MODEL)
        archive.check_target(path)
        self.check_readable()
        snapshot, trained = self.snapshot(), self.settings()["trained"]
        snapshot.check_teachable(self.folder.path)
        saved = load_model(path) if trained.get("marks") == snapshot.version and storage.exists(path) else None
        if saved and saved.fingerprint == trained.get("model"):
            return saved
        marked = list(dict.fromkeys(stem for stem, _, _ in snapshot.marks))
        # Classes keep the ids that older results hold, but take the colours that they have now.
        colours = {c.name: c.colour for c in snapshot.classes}
        earlier = [old._replace(colour=colours.get(old.name, old.colour)) for old in classes_in(path)]
        images, files = [self.images[stem] for stem in marked], [self.files[stem].path for stem in marked]
        dataset = open_dataset(images, files, earlier=earlier)
        model = fit(Model, dataset, Options(), executor)
        model.save(path)
        self.change_settings(trained={"marks": snapshot.version, "model": model.fingerprint})
        return model


class Annotator(Viewer):
    """A running page, at `url`, that works on `session`."""

    def __init__(self, session: AnnotationSession, port: int) -> None:
        super().__init__(AnnotationRoutes(session), port)
        self.session = session
        # A preview and a full run each set this limit, and the first to end would lift it for the other.
        self._limits = threadpool_limits(1)

    def close(self) -> None:
        super().close()
        self.session.close()
        self._limits.restore_original_limits()


def open_project(
    images: Any,
    project: PathLike,
    *,
    labels: PathLike | None = None,
    class_field: str | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    **options: Any,
) -> AnnotationSession:
    """Open or start a project of marks on images, without a page.

    Parameters
    ----------
    images
        A file, a folder or an array, or a list of them. Each goes by its stem.
    project
        The folder for the marks, the model and the results.
    labels, class_field
        A file of shapes, or a folder of them, to copy into the project; and the attribute that holds their class.
    workers, scheduler
        Where full training and labelling run.
    **options
        Those of `open_image`.

    Returns
    -------
    AnnotationSession
        It has `paint`, `erase`, `undo`, `redo`, `preview` and `label`.

    Raises
    ------
    GigactfError
        If an image or the labels cannot be read, or one model could not label all the images.

    Examples
    --------
    >>> session = gigactf.open_project("slide.svs", "project")
    >>> session.paint("slide", "Tumour", shapely.box(100, 100, 400, 300))
    >>> session.paint("slide", "Stroma", shapely.box(600, 600, 900, 800))
    >>> positions, confidence = session.preview().read("slide", (0, 0, 256, 256))
    """
    how = reading(**options)
    found = list_images(images, how["mosaic"])
    opened = {stem: open_member(image, **for_images(len(found), how)) for stem, _, image in found}
    session = AnnotationSession(project, opened, workers, scheduler)
    if labels is not None:
        from gigactf.session.importing import import_labels

        session.notes = import_labels(session, labels, class_field)
    return session


def annotate(images: Any, project: PathLike, *, port: int = 0, browser: bool = True, **options: Any) -> Annotator:
    """Serve a page on loopback on which marks are drawn, and the labels follow each stroke. Returns at once.

    Parameters
    ----------
    images, project, **options
        Those of `open_project`.
    port
        0 takes any free one.
    browser
        Whether to open the page in the default browser.

    Returns
    -------
    Annotator
        It has `url`, `session`, `wait()` and `close()`, and works in a `with` block.
    """
    annotator = Annotator(open_project(images, project, **options), port)
    if browser:
        annotator.open_in_browser()
    return annotator
