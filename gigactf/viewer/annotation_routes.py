"""The viewer's addresses, and those with which its page draws on a project."""

from __future__ import annotations

import json
import threading
from contextlib import AbstractContextManager, nullcontext
from http import HTTPStatus
from typing import Any

import numpy as np
import shapely

from gigactf.annotations.text import parse_json
from gigactf.archive import digest
from gigactf.errors import GigactfError, StoreError
from gigactf.features.cache import Cache
from gigactf.session.session import Session
from gigactf.viewer.edits import apply_edit
from gigactf.viewer.live_layer import PREFIX, LiveLayer
from gigactf.viewer.project_catalogue import PREVIEW, ProjectCatalogue
from gigactf.viewer.routes import IMAGE, VERSION, Refusal, Reply, Routes, json_reply

PREVIEWS_AT_ONCE = 2
REMEMBERED_EDITS, REMEMBERED_KEYS = 10_000, 200_000


class AnnotationRoutes(Routes):
    script = "annotate.js"

    def __init__(self, session: Session) -> None:
        self._session, self._project = session, ProjectCatalogue(session)
        super().__init__(self._project)
        self._handlers |= {
            "/project": self._state,
            "/doubtful": lambda: json_reply({"places": self._project.doubtful_places()}),
            f"{IMAGE}/marks/{VERSION}": self._marks,
            f"{IMAGE}/exact-zoom": self._exact_zoom,
        }
        self._previewing, self._editing = threading.Semaphore(PREVIEWS_AT_ONCE), threading.Lock()
        self._applied: Cache[str, bool] = Cache(REMEMBERED_EDITS, int)  # by id
        self._sent: Cache[str, frozenset[str]] = Cache(REMEMBERED_KEYS, lambda keys: len(keys) + 1)  # by version

    def turn(self, path: str) -> AbstractContextManager[Any]:
        """Saving waits for no tile, and no picture for the preview's training."""
        if f"/layers/{PREFIX}" in path:
            return self._previewing
        return super().turn(path) if "/picture/" in path or "/layers/" in path else nullcontext()

    def post(self, path: str, body: bytes) -> Reply:
        """503 tells the page to keep the edit and send it again. One that comes twice is applied once."""
        if path != "/edits":
            raise Refusal
        try:
            edit = parse_json("the edit", body)
            name = edit.get("id") if isinstance(edit, dict) else None
            with self._editing:
                if name is None or not self._applied.get(digest(name)):
                    apply_edit(self._session, edit)
                    if name is not None:
                        self._applied.put(digest(name), True)
        except StoreError as error:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
        except (GigactfError, shapely.errors.ShapelyError) as error:
            raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
        self._session.warm_up()
        return json_reply({})

    def _state(self) -> Reply:
        session = self._session
        run = session.run and session.run.status()  # first, so that a run that is done has its results in the scan
        return json_reply({"id": digest(session.folder.path), "version": self._project.scan(), "run": run})

    def _marks(self, image: str, known_version: str) -> Reply:
        """The keys of all marks, and the shapes of those that a page with `known_version` lacks."""
        file = self._session.files[self._scene(image).name]
        with self._session.folder.guard:
            version, marks, known = file.version, file.marks, self._sent.get(known_version) or frozenset()
            if self._sent.get(version) is None:
                self._sent.put(version, frozenset(mark.key for mark in marks))
        new = {
            mark.key: {"class": mark.label.name, "geometry": _geometry(mark.shape)}
            for mark in marks
            if mark.label and mark.key not in known
        }
        return json_reply({"version": version, "keys": [mark.key for mark in marks], "marks": new})

    def _exact_zoom(self, image: str) -> Reply:
        layer = self._scene(image).layers.get(PREVIEW)
        return json_reply({"zoom": layer.exact_zoom() if isinstance(layer, LiveLayer) else None})


def _geometry(shape: Any) -> Any:
    return json.loads(shapely.to_geojson(shapely.transform(shape, lambda points: np.round(points, 2))))
