"""Times are only ever bounded from below, by sleeps that the servers and origins plant."""

import json

import pytest

from tests.record.helpers import GET, case, need_namespace, recording, suite
from tests.record.origin import origin
from tests.support.cli import mcpeak
from tests.support.servers import kit_server, node_kit_server

TOOLS = """
from concurrent.futures import ThreadPoolExecutor
URL = os.environ.get("URL")
calls = []

@server.tool({"text": "string"})
def echo(text):
    time.sleep(float(os.environ.get("PAUSE", 0)))
    if "BROKEN" in os.environ:
        raise ToolError("It is broken.")
    return text

@server.tool(annotations=WRITES)
def add():
    with open("added", "a") as file:
        file.write("x")
    return {"id": "n1"}

@server.tool()
def fragile():
    calls.append(1)
    time.sleep(0.2)
    crowded = len(calls) > 1
    calls.pop()
    if crowded:
        raise ToolError("The database is locked.")
    return "fine"

@server.tool({"paths": "array"})
def in_turn(paths):
    return [get(URL + path) for path in paths * int(os.environ.get("TIMES", 1))][-1]

@server.tool({"paths": "array"})
def together(paths):
    with ThreadPoolExecutor(4) as pool:
        return "".join(pool.map(get, [URL + path for path in paths]))

@server.tool()
def chained():
    return get(URL + "/echo?id=" + json.loads(get(URL + "/slow"))["next"])

@server.tool()
def paged():
    return "".join(get(f"{URL}/echo?page={page}") for page in (1, 2, 3))

@server.tool()
def polled():
    return "".join(get(URL + "/count") for _ in range(3))
"""


@pytest.fixture
def perf(tmp_path):
    server = kit_server(tmp_path, GET + TOOLS, threads=True)

    def run(cases, *flags, **env):
        variables = [word for name, value in env.items() for word in ("--env", f"{name}={value}")]
        return mcpeak("perf", suite(tmp_path, *cases), *flags, *variables, "--", *server)

    return run


@pytest.fixture
def backend():
    need_namespace()
    with origin() as running:
        yield running


def test_figures_for_each_tool_and_case(perf, tmp_path):
    cases = [
        case("add", capture={"note": "$.id"}),
        case("echo", {"text": "${note} and some more words"}, "n1"),
        case("echo", {}, error=True),
    ]
    run = perf(cases, "--json", "--repeat", 3, PAUSE=0.02)
    assert (run.status, run.rules) == (0, set()), run
    summary = run.json["summary"]
    add, echo = summary["cases"]
    assert summary["coldStartMs"] > 0 and len(echo["samples"]) == 3
    assert 20 <= echo["p50"] <= echo["p95"] <= echo["p99"]
    assert 4 <= echo["resultTokens"] <= 8
    assert (echo["load"]["calls"], echo["load"]["failed"]) == (24, 0)
    assert 0 < summary["tools"][1]["callsPerSecond"] <= 8 / 0.02
    assert (add["load"], (tmp_path / "added").read_text()) == (None, "xxx")

    text = perf(cases, "--jobs", 2, "--repeat", 1, "--tool", "add", "--no-outbound").stdout
    assert "p99" in text and "Cold start" in text and "echo" not in text
    assert len((tmp_path / "added").read_text()) == 3 + 1 + 1 + 2


def test_a_tool_that_fails_beside_itself(perf):
    run = perf([case("fragile")], "--json", "--repeat", 1, "--no-outbound")
    assert (run.status, run.rules) == (1, {"perf/fails-under-load"}), run


def test_waste_is_found_and_needed_order_is_not(perf, backend):
    two = {"paths": ["/slow?seconds=0.2&a=1", "/slow?seconds=0.2&b=1"]}
    careful = [case("together", two), case("chained"), case("paged"), case("polled")]
    run = perf(careful, "--json", "--repeat", 1, URL=backend.url)
    assert (run.status, run.rules) == (0, set()), run
    together = run.json["summary"]["cases"][0]
    assert together["requestsP50"] == 2 and 200 <= together["externalP50"] <= together["p50"]
    assert together["insideP50"] + together["externalP50"] == pytest.approx(together["p50"], abs=1)
    assert len(backend.seen) == 10

    run = perf([case("in_turn", two)], "--json", "--repeat", 1, URL=backend.url)
    assert (run.status, run.rules) == (0, {"perf/sequential-independent"}), run
    twice = case("in_turn", {"paths": ["/echo", "/echo"]})
    assert perf([twice], "--json", URL=backend.url).rules == {"perf/repeated-request"}


def test_node_over_tls(tmp_path):
    need_namespace()
    with origin(tmp_path) as tls:
        tool = f'server.tool("get", {{}}, async () => (await fetch("{tls.url}/slow")).text());'
        server = node_kit_server(tmp_path, tool)
        run = mcpeak("perf", suite(tmp_path, case("get")), "--json", *tls.flags, "--", *server)
    assert run.json["summary"]["cases"][0]["externalP50"] >= 50, run


def test_a_recording_serves_every_repeat(perf, backend, tmp_path):
    kept = recording(tmp_path, (f"{backend.url}/echo", {}))
    run = perf([case("in_turn", {"paths": ["/echo"]})], "--session", kept, URL=backend.url)
    assert (run.status, backend.seen) == (0, []), run


def test_a_baseline(perf, backend):
    cases = [case("echo", {"text": "a"}), case("in_turn", {"paths": ["/count"]})]

    def compare(*flags, **env):
        words = ["--json", "--repeat", 1, "--baseline", "b.json", "--threshold-ms", 400]
        run = perf(cases, *words, *flags, URL=backend.url, **env)
        return run.status, run.rules

    assert compare("--update-baseline") == compare() == (0, set())
    assert compare(PAUSE=0.8) == (1, {"perf/slower"})
    assert compare(TIMES=2) == (1, {"perf/more-requests"})
    assert compare(BROKEN=1) == (1, {"perf/unmeasurable"})
    cases[1] = case("in_turn", {"paths": ["/slow?seconds=0.8"]})
    assert compare() == (0, set())


def test_a_baseline_of_the_typescript_mcpeak(perf, tmp_path):
    row = {"id": "c0", "tool": "echo", "n": 5, "insideP50": 1, "externalP50": 0, "totalP50": 1}
    baseline = {
        "schemaVersion": 1,
        "generator": {"name": "mcpeak", "version": "0.11.0"},
        "settings": {"repeat": 5, "intervalMs": 0},
        "cases": [row | {"requestsP50": 0}],
    }
    (tmp_path / "b.json").write_text(json.dumps(baseline))
    run = perf([case("echo", {"text": "a"})], "--baseline", "b.json", "--repeat", 1, PAUSE=0.05)
    assert run.status == 1 and "rose from 1.0 ms" in run.stdout, run


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--update-baseline"], "needs --baseline"),
        (["--baseline", "b.json"], "There is no baseline"),
        (["--baseline", "b.json", "--update-baseline", "--tool", "echo"], "other tools"),
        (["--baseline", "calls.suite.json", "--update-baseline"], "missing required field"),
        (["--tool", "ecko"], 'Did you mean "echo"'),
        (["--repeat", 0], "at least 1"),
    ],
)
def test_mistakes(perf, flags, says):
    run = perf([case("echo", {"text": "a"})], *flags)
    assert run.status == 2 and says in run.stderr, run


def test_nothing_timed_is_not_a_pass(perf):
    run = perf([case("echo", {"text": "a"})], "--json", BROKEN=1)
    assert (run.status, run.json["status"]) == (2, "incomplete"), run
    assert "It is broken." in run.stdout


def test_a_tool_that_never_answers_is_given_up(perf):
    cases = [case("echo", {"text": "a"}, timeoutMs=200)] * 9
    run = perf([*cases, case("add")], "--json", "--no-outbound", "--repeat", "1", PAUSE=600)
    assert [each["tool"] for each in run.json["summary"]["cases"]] == ["add"]
    assert run.json["summary"]["calls"] == 3
    assert sum("got no answer" in each["reason"] for each in run.json["skipped"]) == 7
