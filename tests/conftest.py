"""Every test gets a clean environment, a temporary home and an empty project."""

import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """The user's home folder. oven's own is `.oven` inside it."""
    folder = tmp_path_factory.mktemp("home").resolve()
    for name in list(os.environ):
        if name not in ("PATH", "TMPDIR") and not name.startswith(("PYTEST_", "OVEN_TEST_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("LANG", "C.UTF-8")
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The workspace, which is also the current directory."""
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
