from dataclasses import replace
from functools import cache

import pytest

import gigactf
from gigactf.sources.stored import StoredSource
from gigactf.training import committee, context, course, paper
from tests.scenes import NAMES, deepened, scene


def limit_steps(patch, steps):
    for name in ("FEWEST_STEPS", "MOST_STEPS", "MOST_FROM_MARKS"):
        patch.setattr(context, name, steps)
    patch.setattr(course, "GATE_WINDOWS", 4)
    patch.setattr(course, "PLACES_OF_MARKS", min(steps // 2, course.PLACES_OF_MARKS))
    patch.setattr(committee, "STEPS", min(steps, committee.STEPS))


@pytest.fixture(scope="session")
def model():
    """For `scene` images, with no pixel size. Leaves of 4 px give labels of 1 px, and sections of only 1,024 px."""
    return gigactf.train(*scene((640, 640)), classes=NAMES, leaf=4)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "scene.model"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def model_of_leaf():
    """Briefly trained models, by leaf. Their efforts read full resolution nowhere, in places and everywhere."""

    @cache
    def train(leaf, deep=False):
        image, truth = scene((max(48 * leaf, 128),) * 2, region=max(12 * leaf, 40))
        with pytest.MonkeyPatch.context() as patch:
            limit_steps(patch, 240 if leaf == 16 else 60)
            trained = gigactf.train(deepened(image) if deep else image, truth, leaf=leaf)
        gates = {"fast": 1.0, "balanced": 0.01, "thorough": 0.0}
        return replace(trained, automata={e: trained.automata[e]._replace(resolution_gate=gates[e]) for e in gates})

    return train


@pytest.fixture(scope="session")
def paper_model():
    return gigactf.train(*scene((640, 640)), classes=NAMES, leaf=4, preset="paper")


@pytest.fixture
def decoded(monkeypatch):
    """The level, row and column of each tile that is read."""
    tiles, read = [], StoredSource.read_tile
    monkeypatch.setattr(StoredSource, "read_tile", lambda self, *place: tiles.append(place) or read(self, *place))
    return tiles


@pytest.fixture
def briefly(monkeypatch):
    """Training for tests that need a model, but not a good one."""
    limit_steps(monkeypatch, 30)
    monkeypatch.setattr(course, "HELD_OUT_LEAVES", 8000)
    monkeypatch.setattr(context, "COARSENINGS", ())
    monkeypatch.setattr(paper, "AREA", 1 << 20)
