"""Public sample data, which is kept outside the repository."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("GIGACTF_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="set GIGACTF_DATA to the folder of public sample data")
