"""Fixtures that every test shares."""

import os
from pathlib import Path

import pytest

from tests.support.paths import ROOT

pytest_plugins = ["tests.support.skips"]

USER_FOLDERS = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
HUB_HOME = os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")


@pytest.fixture(scope="session")
def test_data():
    """The folder of real inputs, which the repository does not hold."""
    folder = Path(ROOT, os.environ.get("MCPEAK_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip("test data is absent: set MCPEAK_TEST_DATA, or put it in ../shared/data")
    return folder


@pytest.fixture
def shared_models(monkeypatch):
    """Use the user's own cache of models, so that each is fetched once."""
    monkeypatch.setenv("HF_HOME", HUB_HOME)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, tmp_path_factory, monkeypatch):
    """Run in `tmp_path`, away from the checkout and from the user's own settings."""
    monkeypatch.chdir(tmp_path)
    home = tmp_path_factory.mktemp("home")
    for variable in USER_FOLDERS:
        monkeypatch.setenv(variable, str(home / variable.lower()))
