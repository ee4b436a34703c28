import importlib
import os
import sys
from pathlib import Path

import pytest

PACKAGE = Path(os.environ.get("SLUICE", Path(__file__).parents[2] / "build" / "sluice")).resolve().parent / "python"


@pytest.fixture
def package(monkeypatch):
    """The Python package, which the fixture `sluice` is not. Child processes find it too."""
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE))
    monkeypatch.setattr(sys, "path", [str(PACKAGE), *sys.path])
    return importlib.import_module("sluice")
