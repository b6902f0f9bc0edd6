from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def importable_toys(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
