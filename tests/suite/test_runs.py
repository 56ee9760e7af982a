import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.suite.cases import call, case, statuses, that
from tests.support.cli import MCPEAK, mcpeak
from tests.support.processes import wait_until

ECHO = case("echo", call("echo", text="${HOME}"), that("textContains", text="${HOME}"))
WRONG = case("wrong", call("echo", text=1))
LINKED = [
    case("add", call("add", text="${word}"), capture={"note": "$.id"}),
    case("get", call("get", id="${note}"), that("jsonPath", path="$.text", equals="${word}")),
]


def write(path, *cases):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(
        json.dumps({"schemaVersion": 1, "id": path, "name": path, "cases": cases})
    )


@pytest.mark.parametrize(
    ("bad", "status", "stop"),
    [
        (case("x", call("hang"), timeoutMs=100), "timedOut", {"type": "timeout"}),
        (
            case("x", call("crash")),
            "failed",
            {"type": "connectionLost", "cause": "processExited", "exitCode": 3},
        ),
    ],
)
def test_a_run_stops_unless_told_to_go_on(run, bad, status, stop):
    stopped = run([bad, ECHO], "--json")
    assert (stopped.status, statuses(stopped)) == (1, [status, "notRun"])
    assert stopped.json["stopReason"] == {"caseId": "x", **stop}
    assert "hunter2" not in stopped.stdout
    assert statuses(run([bad, ECHO], "--json", "--keep-going")) == [status, "passed"]


def test_a_server_that_will_not_restart_loses_no_results(server):
    write("a.json", ECHO, case("x", call("crash")), WRONG)
    once = ["sh", "-c", f"mkdir started && exec {shlex.join(server)}"]
    done = mcpeak("test", "a.json", "--json", "--keep-going", "--", *once)
    assert (done.status, statuses(done)) == (1, ["passed", "failed", "notRun"])


def test_jobs_run_together_and_keep_linked_cases_in_order(run):
    cases = [*LINKED, *(case(f"m{n}", call("meet")) for n in range(4))]
    done = run(cases, "--json", "--jobs", "4", variables={"word": "milk"})
    assert statuses(done) == ["passed"] * 6


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"skip": "later"}, ["skipped"] * 2), ({"capture": {"note": "$.no"}}, ["failed", "notRun"])],
)
def test_a_case_without_its_variable_is_not_sent(run, change, expected):
    assert statuses(run([LINKED[0] | change, LINKED[1]], "--json")) == expected


def test_a_sandboxed_case_is_not_sent_outside_the_sandbox(run, tmp_path):
    done = run([case("add", call("add", text="x"), sandboxed=True), ECHO], "--json")
    assert statuses(done) == ["skipped", "passed"]
    assert "add --sandbox" in done.stdout
    assert not (tmp_path / "audit.log").exists()


def test_the_repeat_command_repeats(run):
    failure = run([ECHO, WRONG], "--json").json
    assert failure["spec"]["findings"][0]["code"] == "TYPE_MISMATCH"
    again = mcpeak(*shlex.split(failure["cases"][1]["repeat"])[1:])
    assert again.stdout.endswith("Failed: 1 failed.\n")
    assert 'Did you mean "wrong"?' in run([WRONG], "-k", "wrnog").stderr


def test_determinism_and_reset(run):
    reset = shlex.join([sys.executable, "-c", "open('resets', 'a').write('x')"])
    same = run([ECHO], "--json", "--determinism", "--reset-cmd", reset)
    assert (same.status, same.json["determinism"]["conclusion"]) == (0, "deterministic")
    assert Path("resets").read_text() == "xx"
    other = run([case("a", call("fresh"))], "--json", "--determinism")
    paths = [each["path"] for each in other.json["determinism"]["differences"]]
    assert (other.status, paths) == (1, ["$.content[0].text.pid", "$.content[0].text.id"])
    broken = run([ECHO], "--reset-cmd", shlex.join([sys.executable, "-c", "exit('no db')"]))
    assert broken.status == 2 and "no db" in broken.stderr


def test_the_projects_folder_in_every_revision(server):
    write("t/a.suite.json", ECHO)
    write("t/b.suite.json", WRONG)
    Path("mcpeak.toml").write_text('[test]\nsuites = ["t"]\n')
    report = mcpeak("test", "--json", "--spec-version", "all", "--", *server).json
    assert [each["status"] for each in report["suites"]] == ["passed"] * 5 + ["failed"] * 5


def test_expected_failures_pass_until_they_are_stale(run):
    assert run([ECHO, WRONG], "--update-expected-failures").status == 0
    assert "1 expected to fail" in run([ECHO, WRONG]).stdout
    assert run([ECHO, WRONG], "-k", "echo").status == 0
    stale = run([ECHO | {"id": "wrong"}])
    assert stale.status == 1 and "expected/stale" in stale.stdout


def test_a_fault_intercepts_http_without_a_flag(run):
    done = run([ECHO | {"fault": 502}])
    assert done.status == 0 and "outbound calls" in done.stdout


def test_ctrl_c_reports_and_leaves_no_process(server):
    write("a.json", ECHO, case("hang", call("hang"), timeoutMs=60_000), WRONG)
    command = [MCPEAK, "test", "a.json", "--json", "--", *server]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        wait_until(lambda: os.path.exists("hanging") and Path("hanging").read_text())
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, report["status"]) == (130, "aborted")
    assert [each["status"] for each in report["cases"]] == ["passed", "cancelled", "notRun"]
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("hanging").read_text()), 0)


def test_watch_runs_again_after_an_edit(server):
    write("a.json", WRONG)
    command, log = [MCPEAK, "test", "a.json", "--watch", "--", *server], Path("log")
    with log.open("w") as sink, subprocess.Popen(command, stdout=sink, stderr=sink) as process:
        try:
            wait_until(lambda: "Waiting" in log.read_text())
            write("a.json", ECHO)
            wait_until(lambda: "Passed" in log.read_text())
        finally:
            process.send_signal(signal.SIGINT)
    assert log.read_text().count("Failed") == 1


def test_keep_going_gives_up_on_a_tool_that_never_answers(run):
    hangs = [case(f"hang-{number}", call("hang"), timeoutMs=200) for number in range(4)]
    done = run([*hangs, ECHO], "--json", "--keep-going")
    assert statuses(done) == ["timedOut", "timedOut", "notRun", "notRun", "passed"]
    assert done.json["cases"][2]["operation"]["diagnostic"]["code"] == "TOOL_SILENT"
