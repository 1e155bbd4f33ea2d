import os
from dataclasses import replace

import pytest

from gigactf import storage
from tests.pipeline.outputs import contents
from tests.pipeline.processes import Cluster
from tests.pipeline.web import Web
from tests.scenes import scene, write_slide


@pytest.fixture(scope="package", autouse=True)
def environment():
    """For this process and those it starts: no proxy, and no AWS account, settings or metadata service."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "no_proxy": "127.0.0.1",
            "AWS_ACCESS_KEY_ID": "dummy-id",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            patch.setenv(name, value)
        yield patch


@pytest.fixture(scope="session")
def slide(tmp_path_factory):
    """Nine blocks for `model`."""
    return write_slide(tmp_path_factory.mktemp("slide") / "slide.tif", scene((2100, 2200), seed=1)[0])


@pytest.fixture(scope="session")
def expected(model, slide, tmp_path_factory):
    """The `contents` of an undisturbed run on one thread."""
    result = tmp_path_factory.mktemp("expected")
    model.label(slide).save(result, workers=1)
    return contents(result)


@pytest.fixture(scope="session")
def other_model(model):
    """The same features, so that even the index fits both, but each class has the id of the next."""
    ids = [c.id for c in model.classes]
    classes = [c._replace(id=new) for c, new in zip(model.classes, ids[1:] + ids[:1], strict=True)]
    return replace(model, classes=classes)


@pytest.fixture
def images(tmp_path):
    """A folder of three small ones."""
    (tmp_path / "images").mkdir()
    for seed, stem in enumerate("abc"):
        write_slide(tmp_path / "images" / f"{stem}.tif", scene((256, 320), seed)[0])
    return tmp_path / "images"


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Two workers, for the tests that do them no harm."""
    with Cluster(tmp_path_factory.mktemp("cluster"), workers=2) as cluster:
        yield cluster


@pytest.fixture
def web(slide, monkeypatch):
    monkeypatch.setattr(storage, "RETRY_DELAYS", (0, 0, 0))
    with Web(slide.parent) as web:
        web.slide = f"{web.url}/{slide.name}"
        yield web
