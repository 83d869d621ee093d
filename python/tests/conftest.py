"""The package's tests need it installed; `scripts/test` builds and installs it."""

from pathlib import Path

import pytest
from support import Scan, simulate


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scan() -> Scan:
    return simulate()
