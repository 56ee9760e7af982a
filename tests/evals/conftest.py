import pytest


@pytest.fixture(autouse=True)
def _no_real_provider(monkeypatch, shared_models):
    for name in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
        monkeypatch.delenv(f"{name}_BASE_URL", raising=False)
