"""Faults on our own side: a full disk, closed streams, and interruptions."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.hostile.harness import REQUESTS, processes_in, server, suite
from tests.support.cli import MCPEAK, mcpeak
from tests.support.network import can_go_offline
from tests.support.processes import wait_until

# Interrupts the command at the Nth import, or inside that of a module, in a finalizer or not.
DURING_IMPORT = """
import itertools, signal, sys
from mcpeak.cli.main import main
imports = itertools.count(1)
moment, in_finalizer = sys.argv.pop(1), sys.argv.pop(1) == "True"
class Interrupter:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
def hear(event, _):
    global moment
    if event == "import" and (str(next(imports)) == moment or moment in sys.modules):
        moment = None
        Interrupter() if in_finalizer else signal.raise_signal(signal.SIGTERM)
sys.addaudithook(hear)
main()
"""


def shell(script):
    return ["sh", "-c", script, "sh"]


def test_an_unwritable_report_costs_neither_the_verdict_nor_the_other_reports():
    Path("file").touch()
    run = mcpeak("lint", "--junit", "file/r.xml", "--sarif", "r.sarif", *server("none"))
    assert run.status == 2
    assert "Passed" in run.stdout
    assert "Cannot write file/r.xml" in run.stderr
    assert "The run itself passed." in run.stderr
    assert Path("r.sarif").exists()


def test_a_full_stdout_costs_no_report():
    words = ("test", suite(), "--junit", "r.xml", *server("none"))
    run = mcpeak(*words, prefix=shell('"$@" > /dev/full'))
    assert run.status == 2
    assert "No space left" in run.stderr
    assert Path("r.xml").exists()


def test_the_proxy_says_when_its_replies_cannot_be_written():
    Path("requests").write_text(REQUESTS)
    run = mcpeak("proxy", *server("none"), prefix=shell('"$@" < requests > /dev/full'))
    assert run.status == 2
    assert "Cannot write the output: No space left" in run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.skipif(not can_go_offline(), reason="needs user namespaces")
def test_a_full_disk_leaves_the_old_file_and_no_draft():
    script = (
        "mkdir disk && mount -t tmpfs -o size=4k none disk && echo old > disk/r.html && "
        '"$@"; echo "exit $?"; ls -A disk; cat disk/r.html'
    )
    words = ("lint", "--html", "disk/r.html", *server("none"))
    run = mcpeak(*words, prefix=["unshare", "-rm", *shell(script)])
    assert run.stdout.endswith("exit 2\nr.html\nold\n")
    assert "No space left" in run.stderr


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_closed_stream_changes_no_verdict(closing):
    run = mcpeak("test", suite(), *server("none"), prefix=shell(f'"$@" {closing}'))
    assert (run.status, run.stderr) == (0, "")


def test_a_reader_that_has_gone_changes_no_verdict():
    gone, pipe = os.pipe()
    os.close(gone)
    command = [MCPEAK, "test", suite(), *server("deep_text")]
    done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    os.close(pipe)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize("in_finalizer", [False, True])
@pytest.mark.parametrize("moment", [1, 5, 25, 60, 100, "threading", "logging", "asyncio"])
def test_an_interruption_during_imports(tmp_path, moment, in_finalizer):
    driver = [sys.executable, "-c", DURING_IMPORT, str(moment), str(in_finalizer)]
    words = ["check", "--no-sandbox", "--timeout", "60", *server("deaf")]
    done = subprocess.run([*driver, *words], capture_output=True, text=True, timeout=50)
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")
    assert not processes_in(tmp_path)


@pytest.mark.parametrize("is_repeated", [False, True], ids=["once", "often"])
@pytest.mark.parametrize(
    "words",
    [("check",), ("fuzz",), ("conform",), ("audit",), ("generate", "--out", "s.yaml", "--yes")],
    ids=lambda words: words[0],
)
def test_an_interruption_leaves_nothing(tmp_path, words, is_repeated):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [MCPEAK, *words, "--timeout", "60", *server("deaf")]
    variables = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE) as process:
        wait_until(lambda: Path("deaf").exists() or process.poll() is not None, "a call")
        Path("deaf").unlink()
        process.terminate()
        deadline = time.monotonic() + 50
        while is_repeated and process.poll() is None and time.monotonic() < deadline:
            process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=50)[1], process.wait()) == (b"Interrupted.\n", 130)
    wait_until(lambda: not processes_in(tmp_path), "the servers' end", timeout=20)
    assert not list(scratch.iterdir())
    assert not Path("s.yaml").exists()
