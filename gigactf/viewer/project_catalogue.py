"""The scenes of a project: each image with its marks, the live preview, and its result if it has one."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any

import shapely

from gigactf import storage
from gigactf.archive import digest
from gigactf.errors import GigactfError
from gigactf.results.folder import SUMMARY
from gigactf.session.session import Session, Snapshot
from gigactf.viewer.frame import Frame
from gigactf.viewer.gathering import Failure
from gigactf.viewer.layer import Layer
from gigactf.viewer.live_layer import LiveLayer
from gigactf.viewer.picture import Picture
from gigactf.viewer.planes import Sampler
from gigactf.viewer.scene import AnyLayer, Opened, Scene

PREVIEW, RESULT = "Preview", "Result"


class MarkedScene(Scene):
    def __init__(self, marking: dict[str, Any], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._marking = marking

    def entry(self) -> dict[str, Any]:
        result = self.layers.get(RESULT)
        own = {"marks": self._marking["count"], "result": result and result.version}
        return super().entry() | (result.entry() if result else {}) | own

    def details(self) -> dict[str, Any]:
        return super().details() | {"marking": self._marking}


class ProjectCatalogue:
    def __init__(self, session: Session) -> None:
        self._session, self._sampler, self._scanning = session, Sampler(), threading.Lock()
        self._fingerprints = {stem: image.fingerprint() for stem, image in session.images.items()}
        self._pictures: Mapping[str, Callable[[], Opened]] = {
            stem: cache(partial(self._open_picture, stem)) for stem in session.images
        }
        self._results: dict[str, Layer] = {}
        self._live: dict[str, LiveLayer] = {}
        self._scenes: dict[str, Scene] = {}

    def listing(self) -> tuple[list[Scene], list[Failure]]:
        self.scan()
        return list(self._scenes.values()), []

    def find(self, name: str) -> Scene | None:
        """As of the last scan, which the page asks for every second; a tile need not look at every file."""
        if not self._scenes:
            self.scan()
        return self._scenes.get(name)

    def scan(self) -> str:
        """Take up the project as it is now, and return a version of all that the page shows of it."""
        session = self._session
        with self._scanning, session.folder.guard:
            snapshot, trained = session.snapshot(), session.settings()["trained"]
            self._results = {stem: result for stem in session.images if (result := self._result(stem))}
            self._update_previews(snapshot)
            markings = {stem: self._marking(stem, snapshot, trained) for stem in session.images}
            self._scenes = {stem: self._scene(stem, marking) for stem, marking in markings.items()}
            return digest(snapshot.version, markings, [result.version for result in self._results.values()])

    def doubtful_places(self) -> list[dict[str, Any]]:
        """Those of every result, the least confident first, without the ones that have been marked since."""
        self.scan()
        places = []
        for stem, result in self._results.items():
            marks = shapely.STRtree([mark.shape for mark in self._session.files[stem].marks])
            for place in result.doubtful_places():
                square = shapely.box(place["left"], place["top"], place["right"], place["bottom"])
                if not len(marks.query(square, "intersects")):
                    places.append({"name": stem, **place})
        return sorted(places, key=lambda place: place["confidence"])

    def _update_previews(self, snapshot: Snapshot) -> None:
        """A layer whose marks have not changed stays the same object, and so keeps its classifiers and tiles."""
        make, making = cache(partial(self._session.preview, snapshot)), threading.Lock()

        def preview() -> Any:
            with making:
                return make()

        layers = {stem: LiveLayer(stem, snapshot, preview) for stem in self._session.images if snapshot.teachable}
        if [layer.details() for layer in layers.values()][:1] != [old.details() for old in self._live.values()][:1]:
            self._live = layers

    def _result(self, stem: str) -> Layer | None:
        if (known := self._results.get(stem)) and known.is_current():
            return known
        if storage.exists(storage.join(path := storage.join(self._session.folder.path, stem), SUMMARY)):
            with suppress(GigactfError):  # a run is replacing it
                layer = Layer(path, self._sampler)
                return layer if layer.result.image_shape == self._session.images[stem].shape else None
        return None

    def _marking(self, stem: str, snapshot: Snapshot, trained: dict[str, str]) -> dict[str, Any]:
        file, result = self._session.files[stem], self._results.get(stem)
        model = result and result.result.summary["model"]["fingerprint"]
        return {
            "version": file.version,
            "count": len(file.marks),
            "classes": [{"name": c.name, "colour": c.colour, "marks": snapshot.counts[c.id]} for c in snapshot.classes],
            "canUndo": bool(file.done),
            "canRedo": bool(file.undone),
            "note": file.problem or file.notice,
            "resultIsCurrent": trained == {"marks": snapshot.version, "model": model},
        }

    def _scene(self, stem: str, marking: dict[str, Any]) -> Scene:
        """The first layer is the one that is shown, unless the user has chosen."""
        found: dict[str, AnyLayer | None] = {PREVIEW: self._live.get(stem), RESULT: self._results.get(stem)}
        order = (RESULT, PREVIEW) if marking["resultIsCurrent"] else (PREVIEW, RESULT)
        layers = {name: layer for name in order if (layer := found[name])}
        image = self._session.images[stem]
        frame = Frame(image.shape, image.info.pixel_size, image.info.geo)
        return MarkedScene(marking, stem, frame, self._fingerprints[stem], self._pictures[stem], layers)

    def _open_picture(self, stem: str) -> Opened:
        result = self._results.get(stem)
        return Picture(self._session.images[stem], [result.result] if result else []), None
