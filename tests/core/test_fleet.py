"""Twenty servers, checked at once, in shards and on remote pytest workers."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from execnet.script import socketserver

from tests.support.cli import mcpeak
from tests.support.network import free_port
from tests.support.processes import stop, wait_until
from tests.support.servers import kit_server

BODY = """
if sys.argv[1] == "broken":
    sys.exit("No database.")

@server.tool({"word": "string"})
def first(word):
    "Give the first letter of a word."
    return word[0] if sys.argv[1] == "buggy" else word[:1]
"""
KINDS = {3: "buggy", 11: "buggy", 7: "broken"}


@pytest.fixture
def fleet(tmp_path):
    command = kit_server(tmp_path, BODY)
    tables = [
        f"[servers.s{number:02}]\ncommand = {json.dumps([*command, KINDS.get(number, 'sound')])}\n"
        for number in range(20)
    ]
    (tmp_path / "mcpeak.toml").write_text("[fuzz]\nexamples = 20\n" + "".join(tables))


def on_two_socket_workers(tmp_path):
    (tmp_path / "test_fleet.py").write_text("import mcpeak\ntest_check = mcpeak.check_tests()\n")
    with ExitStack() as stack:
        flags = []
        for port in (free_port(), free_port()):
            log = tmp_path / f"{port}.log"
            command = [sys.executable, "-u", socketserver.__file__, f"127.0.0.1:{port}"]
            output = stack.enter_context(log.open("w"))
            stack.callback(stop, subprocess.Popen(command, stdout=output, start_new_session=True))
            wait_until(lambda log=log: "Entering Accept loop" in log.read_text())
            flags += ["--tx", f"socket=127.0.0.1:{port}//chdir={tmp_path}"]
        command = [sys.executable, "-m", "pytest", "--dist", "load", "-v", *flags]
        done = subprocess.run(
            [*command, "--mcpeak-report", "remote.json"], capture_output=True, text=True
        )
    assert "3 failed, 17 passed" in done.stdout, done.stdout + done.stderr
    assert "[gw0]" in done.stdout and "[gw1]" in done.stdout
    return json.loads(Path("remote.json").read_text())


def test_every_way_of_running_a_fleet_gives_the_same_report(tmp_path, fleet):
    local = mcpeak("check", "--json", timeout=600)
    assert local.status == 1
    assert {
        (f["server"], f["ruleId"]) for f in local.json["findings"] if f["severity"] == "high"
    } == {
        ("s03", "fuzz/crash"),
        ("s11", "fuzz/crash"),
        ("s07", "fleet/unreachable"),
    }
    shards = [f"{number}.json" for number in (1, 2, 3)]
    for number, name in enumerate(shards, 1):
        Path(name).write_text(mcpeak("check", "--json", "--shard", f"{number}/3").stdout)
    merged = mcpeak("merge", "--json", *reversed(shards))
    assert (merged.status, merged.stdout) == (1, local.stdout)
    assert on_two_socket_workers(tmp_path)["findings"] == local.json["findings"]

    assert "shard 2/3 is missing" in mcpeak("merge", shards[0], shards[2]).stderr
    assert "more than one" in mcpeak("merge", *shards, shards[0]).stderr
