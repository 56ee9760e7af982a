import os
import sys
from pathlib import Path

import pytest

from tests.support.cli import mcpeak
from tests.support.network import free_port, http_server
from tests.support.programs import need


@pytest.fixture
def url():
    port = free_port()
    script = Path(__file__).with_name("protected_server.py")
    with http_server([sys.executable, script, port], port) as address:
        yield address


def test_the_browser_flow_is_remembered_refreshed_and_private(url):
    browser = {"BROWSER": f"{need('curl')} --silent --location --output /dev/null %s"}

    def call(tool, *flags):
        return mcpeak("inspect", "call", tool, "--url", url, *flags, env=browser)

    assert "--oauth" in call("whoami").stderr
    first = call("whoami", "--oauth")
    assert "Sign in at http://127.0.0.1" in first.stderr
    assert first.stdout == "1 sign-ins, machine=False, holding [REDACTED]\n"
    assert call("expire", "--oauth").status == 0
    later = call("whoami", "--oauth")
    assert (later.stdout, later.stderr) == (first.stdout, "")
    folder = Path(os.environ["XDG_STATE_HOME"], "mcpeak", "oauth")
    assert [path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())][:2] == [0, 0]


def test_client_credentials(url):
    flags = ["--url", url, "--oauth-client-id", "ci", "--oauth-secret-env", "CI_SECRET"]
    issuer = ["--oauth-issuer", url.removesuffix("/mcp")]

    def whoami(secret, *more):
        return mcpeak("inspect", "call", "whoami", *flags, *more, env={"CI_SECRET": secret})

    assert whoami("open-sesame", *issuer).stdout == "0 sign-ins, machine=True, holding [REDACTED]\n"
    wrong = whoami("wrong-secret", *issuer)
    assert wrong.status == 2
    assert "Signing in failed" in wrong.stderr and "wrong-secret" not in wrong.stderr
    assert "--oauth-issuer" in whoami("open-sesame").stderr
