"""The official SDKs' clients and our own `conform`, through the proxy."""

import json
import subprocess

import pytest

from tests.mock.helpers import SHOP
from tests.mock.test_sdks import SEEN, python, python1, typescript
from tests.proxy.helpers import NEW, OLD, overlay_for, served
from tests.support.cli import MCPEAK, mcpeak


def shop(*revisions):
    return ["--", MCPEAK, "mock", str(SHOP), *(f"--spec-version={name}" for name in revisions)]


@pytest.mark.parametrize("sdk", [python, python1, typescript])
def test_the_sdk_client_works(sdk, tmp_path):
    command, modes = sdk(tmp_path)
    overlay = overlay_for(shop(), "lean")
    with served(overlay, *shop()) as both, served(*shop(OLD)) as old, served(*shop(NEW)) as new:
        fronts = [
            ([MCPEAK, "proxy", overlay, *shop()], NEW),
            ([MCPEAK, "proxy", "--url", both], NEW),
            ([both], NEW),
            ([old], NEW),
            ([new], NEW),
        ]
        ways = [(mode, front, newest) for mode in modes for front, newest in fronts]
        ways.append((modes[-1], [both.replace("/mcp", "/sse")], NEW))
        argv = [*command, json.dumps([way[:2] for way in ways])]
        run = subprocess.run(argv, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
    expected = [[newest if mode == "auto" else OLD, *SEEN] for mode, _, newest in ways]
    assert [json.loads(line) for line in run.stdout.splitlines()] == expected


@pytest.mark.parametrize("over_http", [False, True])
@pytest.mark.parametrize("way", ["relay", "lean", "lazy", OLD, NEW])
def test_the_proxy_conforms(way, over_http):
    flags = {"relay": [], OLD: ["--spec-version", OLD], NEW: ["--spec-version", NEW]}.get(way)
    proxy = [MCPEAK, "proxy", *([overlay_for(shop(), way)] if flags is None else flags)]
    target = ["--", *proxy]
    if over_http:
        target = ["--url", "http://127.0.0.1:{port}/mcp", *target, "--port", "{port}"]
    run = mcpeak("conform", "--json", "--fail-on", "low", *target, *shop(*(flags or ())[1:]))
    assert run.status == 0, json.dumps(run.json["findings"], indent=1)
    assert run.json["server"]["revisions"] == [OLD, NEW]
