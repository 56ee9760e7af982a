"""The official SDKs' clients, against the mock on every transport and in both eras."""

import json
import subprocess
import sys

import pytest

from mcpeak.api.mock import Mock
from tests.mock.helpers import NEWEST, SHOP
from tests.support import real
from tests.support.cli import MCPEAK

SEEN = ["price", {"cents": 100}, True, "9-5", "Welcome, Ada."]


def python(tmp_path):
    return [sys.executable, SHOP.with_name("sdk_client.py")], ["auto", "legacy"]


def python1(tmp_path):
    return [real.python_sdk1()[0], SHOP.with_name("sdk_client.py")], ["1.x"]


def typescript(tmp_path):
    source = SHOP.with_name("sdk_client.mjs").read_text()
    return real.typescript_script(tmp_path, source), ["auto", "legacy", "1.x"]


@pytest.mark.parametrize("sdk", [python, python1, typescript])
def test_the_sdk_client_works(sdk, tmp_path):
    command, modes = sdk(tmp_path)
    with Mock(SHOP).in_background() as url:
        ways = [(mode, to) for mode in modes for to in ([MCPEAK, "mock", str(SHOP)], [url])]
        ways.append((modes[-1], [url.replace("/mcp", "/sse")]))
        run = subprocess.run(
            [*command, json.dumps(ways)], capture_output=True, text=True, timeout=180
        )
    assert run.returncode == 0, run.stdout + run.stderr
    expected = [[NEWEST if mode == "auto" else "2025-11-25", *SEEN] for mode, _ in ways]
    assert [json.loads(line) for line in run.stdout.splitlines()] == expected
