import pytest

import oven_app.features.diagnostics.checking as checking


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """A folder on the path. Servers get the time that they need, however busy the machine is."""
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    monkeypatch.setattr(checking, "WAIT_SECONDS", 60)
    (tmp_path / "bin").mkdir()
    return tmp_path / "bin"
