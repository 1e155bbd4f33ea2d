import pytest

import gigactf
from tests.parts.samples import SMALL
from tests.tiles.samples import write_classes


@pytest.fixture(scope="session")
def class_folders(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("classes"), 12)


@pytest.fixture(scope="session")
def tiler(class_folders):
    return gigactf.train_tiles(class_folders, settings=SMALL, workers=1)


@pytest.fixture(scope="session")
def tiler_path(tiler, tmp_path_factory):
    path = tmp_path_factory.mktemp("tiler") / "shapes.model"
    tiler.save(path)
    return path
