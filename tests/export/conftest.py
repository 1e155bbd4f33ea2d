import pytest

from gigactf.export import grids, objects


@pytest.fixture(autouse=True)
def thin_bands(monkeypatch):
    """Small results then have as many seams as large ones."""
    monkeypatch.setattr(grids, "BAND", 1)
    monkeypatch.setattr(grids, "BAND_STEP", 16)
    monkeypatch.setattr(objects, "KEPT_RUNS", 500)
