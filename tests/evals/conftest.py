import os

import pytest

# Read before each test is given a cache folder of its own, so that a model is fetched once.
HUB_HOME = os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")


@pytest.fixture(autouse=True)
def _shared_models(monkeypatch):
    monkeypatch.setenv("HF_HOME", HUB_HOME)
    for name in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
        monkeypatch.delenv(f"{name}_BASE_URL", raising=False)
