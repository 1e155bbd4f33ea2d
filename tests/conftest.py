import pytest

import gigactf
from gigactf.training import context, paper
from tests.scenes import NAMES, scene


@pytest.fixture(scope="session")
def model():
    """For `scene` images, with 4 px leaves and labels of 1 px: a section is 1,024 px, so small images have several. No pixel size."""
    return gigactf.train(*scene((640, 640)), classes=NAMES, leaf=4)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "scene.model"
    model.save(path)
    return path


@pytest.fixture
def briefly(monkeypatch):
    """Training for tests that need a model, but not a good one."""
    monkeypatch.setattr(context, "STEPS", (30, 30))
    monkeypatch.setattr(paper, "AREA", 1 << 20)
