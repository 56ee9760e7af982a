"""The hostile server as a target, and what the tests ask of a run."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.suite.cases import OK, call, case, that
from tests.support.cli import mcpeak

SECRET_PART = "a1B2a1B2"
CALL = ("inspect", "call", "echo", "text=a")
REPORTS = {"junit": "r.xml", "sarif": "r.sarif", "markdown": "r.md", "html": "r.html"}
REPORT_FLAGS = [word for name, file in REPORTS.items() for word in (f"--{name}", file)]
REQUESTS = "".join(
    json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}) + "\n"
    for method, params in {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {}},
        "tools/call": {"name": "echo", "arguments": {"text": "a"}},
    }.items()
)
_PEAK = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
open("peak", "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024))
sys.exit(status)
"""


def server(*words, http=False):
    command = ["--", sys.executable, str(Path(__file__).with_name("server.py")), *words]
    if http:
        return ["--url", "http://127.0.0.1:{port}/mcp", *command, "--port", "{port}"]
    return command


def capped(*words, megabytes=400, **options):
    """A run that must stay under the cap on memory."""
    run = mcpeak(*words, prefix=[sys.executable, "-c", _PEAK], **options)
    assert int(Path("peak").read_text()) < megabytes
    return run


def side_by_side(*commands):
    """Runs that only wait."""
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda words: mcpeak(*words), commands))


def suite(count=1, *assertions, text="a"):
    checks = assertions or (OK, that("jsonPath", "text", path="$", equals=text))
    cases = [case(f"c{number}", call("echo", text=text), *checks) for number in range(count)]
    value = {"schemaVersion": 1, "id": "s", "name": "S", "cases": cases}
    Path("s.suite.json").write_text(json.dumps(value))
    return "s.suite.json"


def processes_in(folder):
    """Whatever a test starts has the test's own folder as its working one."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == folder and process != Path("/proc/self").resolve():
                found.append((process / "cmdline").read_text())
        except OSError:
            continue
    return found
