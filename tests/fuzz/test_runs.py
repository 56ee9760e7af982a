"""Policy, determinism, and servers that are slow, odd or broken."""

import asyncio
import json
from unittest.mock import ANY

import pytest

from mcpeak.api.fuzz import fuzz as fuzz_api
from mcpeak.fuzz import waiting
from mcpeak.wire.target import Target
from tests.fuzz.running import found, fuzz, planted, repeated
from tests.support.cli import mcpeak
from tests.support.programs import need
from tests.support.servers import kit_server

LOGGING = """
import json

@server.on("tools/call")
def log(request, usual):
    if isinstance(request.get("params"), dict):
        with open("calls.jsonl", "a") as file:
            print(json.dumps(request["params"].get("name")), file=file)
    return usual()
"""


def calls(tmp_path):
    return [json.loads(line) for line in (tmp_path / "calls.jsonl").read_text().splitlines()]


def test_only_permitted_tools_are_called_and_a_cautious_one_five_times(tmp_path):
    body = """
@server.tool({"word": "string"}, {"readOnlyHint": True})
def cautious(word):
    return word[0]

@server.tool({}, WRITES)
def write():
    return "done"

@server.tool({}, {"readOnlyHint": True, "openWorldHint": True})
def fetch():
    return "done"
"""
    run = fuzz(kit_server(tmp_path, LOGGING + body))
    assert found(run) == [("crash", "high", {"word": ""})]
    assert set(calls(tmp_path)) == {"cautious"} and len(calls(tmp_path)) <= 5
    assert {entry["tool"] for entry in run.json["skipped"]} == {"cautious", "write", "fetch"}


def test_a_run_that_may_call_nothing_is_incomplete(tmp_path):
    run = fuzz(kit_server(tmp_path, "server.tool({}, WRITES, name='write')(lambda: 'done')"))
    assert (run.status, run.json["status"]) == (2, "incomplete")


def test_ids_from_results_never_reach_a_tool_that_writes(tmp_path):
    body = """
@server.tool({})
def list_notes():
    return [{"id": "real-7"}]

@server.tool({"id": "string"}, DESTRUCTIVE)
def delete_note(id):
    assert id != "real-7"
    raise ToolError("No such note. Known: 'real-7'")
"""
    assert found(fuzz(kit_server(tmp_path, body), "--probe", "all")) == []


def test_the_same_seed_gives_the_same_bytes(tmp_path):
    tools = [f"--tool={name}" for name in ("two_crashes", "search", "mean", "calculate")]
    command = planted(tmp_path, "stateless.py")
    first, second = (fuzz(command, *tools, env={"PYTHONHASHSEED": seed}) for seed in "12")
    assert first.stdout == second.stdout and len(found(first)) == 5


def test_saved_cases_fail_until_the_bugs_are_fixed(tmp_path):
    names = ("scale", "page", "tally", "rows", "load_theme", "to_number", "initial")
    flags = [f"--tool={name}" for name in names]
    fuzz(planted(tmp_path, "stateless.py"), *flags, "--save", "found.suite.yaml")
    test = ("test", "found.suite.yaml", "--json", "--keep-going", "--")
    faulty = mcpeak(*test, *planted(tmp_path, "stateless.py"))
    assert faulty.json["summary"]["failed"] == len(names), faulty
    assert mcpeak(*test, *planted(tmp_path, "stateless.py", "--fixed")).status == 0


def test_a_wait_that_is_asked_for_or_reports_progress_is_no_hang(tmp_path):
    body = """
@server.tool({"type": "object", "properties": {"seconds": {"type": "number"}}})
def sleep(seconds=30):
    time.sleep(max(0, seconds))
    return "rested"

@server.tool({"thorough": "boolean"})
def index(thorough):
    token = server.request["params"].get("_meta", {}).get("progressToken")
    for step in range(0 if thorough else 50):
        server.notify("notifications/progress", progressToken=token, progress=step)
        time.sleep(0.1)
    return "indexed"

@server.tool({"cached": "boolean"})
def compute(cached):
    time.sleep(0 if cached else 1.5)
    return "computed"
"""
    run = fuzz(kit_server(tmp_path, body, threads=True), "--examples", "10")
    assert (found(run), run.status) == ([], 0)


def test_a_schema_that_cannot_be_used_costs_only_its_tool(tmp_path):
    body = """
for name, rule in [
    ("remote", {"$ref": "https://a.invalid/schema"}),
    ("impossible", {"type": "integer", "minimum": 2, "maximum": 1}),
    ("vast", {"type": "array", "minItems": 10**9}),
]:
    server.tool({"value": rule}, name=name)(lambda value: "ok")
server.tool({"word": "string"}, name="initial")(lambda word: word[0])
"""
    run = fuzz(kit_server(tmp_path, body))
    assert found(run, "initial") == [("crash", "high", {"word": ""})]
    assert {entry["tool"] for entry in run.json["skipped"]} == {"remote", "impossible", "vast"}


@pytest.mark.parametrize(
    ("body", "rule", "words"),
    [
        (
            "seen = []\n@server.tool({})\ndef tire():\n"
            "    seen.append(1)\n    assert len(seen) < 7\n    return 'ok'",
            "fuzz/crash",
            "earlier calls",
        ),
        (
            "@server.tool({})\ndef once():\n"
            "    if not os.path.exists('mark'):\n        open('mark', 'w')\n        os._exit(1)\n"
            "    return 'ok'",
            "fuzz/flaky",
            "did not show it again",
        ),
        (
            "busy = []\n@server.tool({})\ndef shared():\n    busy.append(1)\n    time.sleep(0.01)\n"
            "    assert len(busy) == 1\n    return busy.pop()",
            "fuzz/crash",
            "overlap",
        ),
        (
            "server.tool({}, name='ok')(lambda: 'ok')\n"
            "server.on('notifications/cancelled')(lambda request, usual: os._exit(1))",
            "fuzz/cancel",
            "cancelled",
        ),
        (
            "import json\nserver.tool({}, name='ok')(lambda: 'ok')\nusual = server.receive\n"
            "server.receive = lambda line: (json.loads(line), usual(line))",
            "fuzz/broken-frame",
            "truncated JSON",
        ),
    ],
    ids=["sequence", "flaky", "overlap", "cancel", "frame"],
)
def test_a_death_is_put_down_to_its_cause(body, rule, words, tmp_path):
    run = fuzz(kit_server(tmp_path, body, threads=True), "--examples", "20")
    (finding,) = [each for each in run.json["findings"] if each["ruleId"].startswith("fuzz/")]
    assert finding["ruleId"] == rule and words in finding["message"]
    assert rule == "fuzz/flaky" or rule in repeated(finding).rules


def test_a_server_that_cannot_start_again_keeps_its_finding(tmp_path):
    body = """
assert not os.path.exists("spoilt")

@server.tool({"word": "string"})
def spoil(word):
    if not word:
        open("spoilt", "w")
    return word[0]
"""
    run = fuzz(kit_server(tmp_path, body))
    assert run.status == 1 and run.rules == {"fuzz/crash"}


def test_buffered_output_is_put_down_to_its_tool(tmp_path):
    body = """
server.tool({}, name="quiet")(lambda: "ok")

@server.tool({"word": "string"})
def chatty(word):
    if not word:
        print("no word")
    return "ok"
"""
    run = fuzz(kit_server(tmp_path, body), "--env", "PYTHONUNBUFFERED=")
    assert found(run) == found(run, "chatty") == [("stdout", "high", {"word": ""})]


def test_a_refused_batch_may_not_keep_its_first_item(tmp_path):
    body = """
stored = set()
server.tool({}, name="list_names")(lambda: sorted(stored))

@server.tool({"names": {"type": "array", "items": {"type": "string", "maxLength": 20}}}, WRITES)
def add(names):
    for name in names if "--fixed" not in sys.argv or all(names) else [""]:
        if not name:
            raise ToolError("A name must not be empty")
        stored.add(name)
    return "added"
"""
    command = kit_server(tmp_path, body)
    assert found(fuzz(command, "--probe", "all")) == [("partial-effect", "medium", ANY)]
    assert found(fuzz([*command, "--fixed"], "--probe", "all")) == []


def test_a_tool_that_lacks_the_network_gets_a_handful_and_is_untested(tmp_path):
    body = """
@server.tool({"city": "string"})
def weather(city):
    raise ToolError("getaddrinfo ENOTFOUND weather.invalid")
"""
    run = fuzz(kit_server(tmp_path, body))
    assert found(run) == [] and run.json["summary"]["calls"] <= 5
    assert run.json["skipped"] == [{"tool": "weather", "reason": "it needs the network"}]


def test_in_the_sandbox_files_show_the_state(tmp_path):
    need("bwrap")
    body = """
@server.tool({})
def look():
    with open("seen.txt", "a") as file:
        file.write("one more")
    return "ok"
"""
    assert found(fuzz(kit_server(tmp_path, body), "--sandbox")) == [("read-only", "medium", {})]
    assert not (tmp_path / "seen.txt").exists()


def test_a_new_timestamp_in_a_file_breaks_no_idempotence(tmp_path):
    need("bwrap")
    body = """
@server.tool({}, WRITES | {"idempotentHint": True})
def touch():
    with open("store.json", "w") as file:
        file.write(str(time.time()))
    return "ok"
"""
    run = fuzz(kit_server(tmp_path, body), "--sandbox")
    assert (found(run), run.status) == ([("idempotent", "low", {})], 0)


def test_a_case_saved_in_the_sandbox_stays_in_it(tmp_path):
    need("bwrap")
    body = "server.tool({'word': 'string'}, WRITES, name='add')(lambda word: word[0])"
    fuzz(kit_server(tmp_path, body), "--sandbox", "--save", "found.suite.json")
    (case,) = json.loads((tmp_path / "found.suite.json").read_text())["cases"]
    assert case["sandboxed"] and case["operation"]["input"] == {"word": ""}


def test_a_command_can_show_the_state(tmp_path):
    body = """
@server.tool({"word": "string"})
def look(word):
    with open("seen.txt", "a") as file:
        file.write("one more\\n")
    return "ok"
"""
    (tmp_path / "seen.txt").touch()
    command = kit_server(tmp_path, body)
    assert found(fuzz(command)) == []
    run = fuzz(command, "--state-cmd", "cat seen.txt")
    assert found(run) == [("read-only", "medium", {"word": ""})]
    assert fuzz(command, "--state-cmd", "cat absent.txt").status == 2


def test_our_own_input_and_honest_refusals_are_no_faults(tmp_path):
    body = """
ECHOED = {"enum": ["NaN", "undefined", "list index out of range", "Error: no", "/srv/a/b.py"]}

@server.tool({"word": ECHOED})
def echo(word):
    return word

@server.tool({"word": ECHOED})
def refuse(word):
    raise ToolError(f"There is no entry called {word}")

@server.tool({"day": "string"})
def parse(day):
    raise ToolError("Invalid day: day is out of range for month")

@server.tool({"query": {"type": "string", "description": "The SQL to run."}})
def select(query):
    raise ToolError('near "a": syntax error')

@server.tool({"key": "string"})
def get(key):
    raise ToolError(repr("No such key"))

@server.tool({})
def last_log_line():
    return "Error: the disk is full"
"""
    assert found(fuzz(kit_server(tmp_path, body))) == []


TEMPORARY = """
import os, tempfile

@server.tool({"keep": "boolean"})
def measure(keep):
    with tempfile.NamedTemporaryFile(delete=keep is False or FIXED):
        return "measured"

@server.tool({})
def export():
    handle, path = tempfile.mkstemp()
    os.close(handle)
    return path
"""


@pytest.mark.parametrize("fixed", [False, True])
def test_temporary_files_pile_up_unless_the_result_names_them(fixed, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    server = kit_server(tmp_path, f"FIXED = {fixed}{TEMPORARY}")
    run = fuzz(server, "--env", f"TMPDIR={scratch}")
    assert found(run) == ([] if fixed else [("leak", "medium", {"keep": True})])


def test_a_slow_tool_is_asked_for_short_spans_only(tmp_path):
    body = """
import time

@server.tool({"seconds": {"type": "number", "minimum": 0, "maximum": 600}})
def rest(seconds):
    open("asked", "a").write(f"{seconds}\\n")
    time.sleep(seconds)
    return "rested"
"""
    assert found(fuzz(kit_server(tmp_path, body))) == []
    first, *others = map(float, (tmp_path / "asked").read_text().split())
    assert max(others) < 1 < first


def test_an_error_without_an_id_is_a_refusal_and_no_hang(tmp_path):
    body = """
import json

@server.tool({"n": "integer"})
def half(n):
    return n // 2

@server.on("tools/call")
def refuse(request, usual):
    if request["params"]["arguments"].get("n") != 1:
        return usual()
    error = {"code": -32602, "message": "n must be even"}
    server.write(json.dumps({"jsonrpc": "2.0", "id": None, "error": error}).encode() + b"\\n")
    return NO_REPLY
"""
    run = fuzz(kit_server(tmp_path, body), "--no-frames")
    assert [each for each in run.json["findings"] if each["ruleId"].startswith("fuzz/")] == []


def test_a_loop_that_fills_the_memory_is_a_hang(tmp_path):
    body = """
import time

@server.tool({"step": {"type": "integer", "minimum": 0, "maximum": 9}})
def pieces(step):
    kept = []
    while not step:
        kept.append(b"x" * 2_000_000)
        time.sleep(0.003)
    return step
"""
    run = fuzz(kit_server(tmp_path, body), "--timeout", "60")
    assert found(run) == [("hang", "high", {"step": 0})]
    assert "memory" in run.json["findings"][0]["message"]


def test_one_large_result_that_was_asked_for_fails_no_run(tmp_path):
    body = """
@server.tool({"times": {"type": "integer", "minimum": 0, "maximum": 2**31}})
def repeat(times):
    return "a" * times if times > 1000 else "a"
"""
    run = fuzz(kit_server(tmp_path, body), "--no-frames", "--max-result-tokens", "9999999")
    assert run.status == 0, run
    assert ("unbounded", "low", ANY) in found(run)


def test_many_writers_that_leave_no_trace_cost_few_readings(tmp_path):
    body = """
for number in range(3):
    server.tool({}, name=f"list_{number}")(lambda: "Empty.")
for number in range(30):
    server.tool({"word": "string"}, WRITES, name=f"send_{number}")(lambda word: "Sent.")
"""
    run = fuzz(kit_server(tmp_path, body + LOGGING), "--probe", "all", "--no-frames")
    assert found(run) == []
    assert calls(tmp_path).count("list_0") < calls(tmp_path).count("send_0") * 30 / 4


def test_a_misspelt_permission_is_pointed_out(tmp_path):
    command = kit_server(tmp_path, "server.tool({}, None, name='search')(lambda: 'None.')")
    assert '"search"' in " ".join(fuzz(command, "--allow-tool", "serch").json["notes"])


def test_a_death_during_a_reading_of_the_state_is_not_lost(tmp_path):
    body = """
sizes = [1]

@server.tool({})
def list_shares():
    return [100 // size for size in sizes]

@server.tool({"size": {"type": "integer", "minimum": 0, "maximum": 9}}, WRITES)
def add_share(size):
    sizes.append(size or int("--fixed" in sys.argv))
    return "Added."
"""
    command = kit_server(tmp_path, body)
    assert [each[:2] for each in found(fuzz(command, "--probe", "all"))] == [("crash", "high")]
    assert found(fuzz([*command, "--fixed"], "--probe", "all")) == []


def test_many_sluggish_tools_get_few_inputs_and_a_quick_one_all(tmp_path, monkeypatch):
    monkeypatch.setattr(waiting, "_BEARABLE_SECONDS", 1)
    monkeypatch.chdir(tmp_path)
    body = """
for number in range(2):
    server.tool({"word": "string"}, name=f"slow_{number}")(lambda word: time.sleep(0.25) or "Done.")
server.tool({"word": "string"}, name="quick")(lambda word: "Done.")
"""
    report = asyncio.run(fuzz_api(Target(command=tuple(kit_server(tmp_path, body + LOGGING)))))
    assert {each.tool for each in report.skipped} == {"slow_0", "slow_1"}
    assert calls(tmp_path).count("slow_1") < 20 < 100 <= calls(tmp_path).count("quick")


def test_a_lock_that_our_own_kill_left_behind_is_no_hang(tmp_path):
    body = """
@server.tool({"word": "string"})
def store(word):
    while os.path.exists("lock"):
        time.sleep(0.05)
    open("lock", "w").close()
    time.sleep(0 if word else 2)
    os.remove("lock")
    return "Stored."
"""
    run = fuzz(kit_server(tmp_path, body), "--timeout", "4", "--jobs", "1", "--no-frames")
    assert found(run) == []
    assert "stale lock" in run.stdout


def test_shrinking_gives_up_when_smaller_inputs_end_the_server(tmp_path):
    body = """
open("starts", "a").write(".")

@server.tool({"rows": {"type": "integer", "minimum": 0, "maximum": 2**40}})
def lay_out(rows):
    if 10**6 < rows < 2**31:
        os._exit(1)
    return "Failed to lay out the table: too large." if rows >= 2**31 else "Done."
"""
    run = fuzz(kit_server(tmp_path, body), "--no-frames", "--jobs", "1")
    assert "false-success" in [rule for rule, *_ in found(run)]
    assert len((tmp_path / "starts").read_text()) < 25


@pytest.mark.parametrize(("reader", "rules"), [("list_processes", []), ("stock", ["read-only"])])
def test_the_processor_time_that_a_call_takes_is_no_write(tmp_path, reader, rules):
    body = f"""
used = [0]
server.tool(name="{reader}")(lambda: f"Entry 1 has {{used[0]}}")

@server.tool({{"word": "string"}})
def spell(word):
    used[0] += 1
    return "Spelt."
"""
    assert [rule for rule, *_ in found(fuzz(kit_server(tmp_path, body)))] == rules


def test_many_writers_share_few_readers_and_a_lost_write_is_still_found(tmp_path):
    body = """
total = [0]
for number in range(6):
    padding = "x" * number
    server.tool(name=f"get_total_{number}")(lambda padding=padding: f"{total[0]} {padding}")

def adding(pause):
    def add():
        seen = total[0]
        time.sleep(pause)
        total[0] = seen + 1
        return "Added."
    return add

import threading
lock, server.threads = threading.Lock(), True

def add_safely():
    with lock:
        return adding(0)()

server.tool({}, WRITES, name="add_racing")(adding(0.01))
for number in range(17):
    server.tool({}, WRITES, name=f"add_{number}")(add_safely)
"""
    run = fuzz(kit_server(tmp_path, LOGGING + body), "--probe", "all")
    assert [(each["ruleId"], each["tool"]) for each in run.json["findings"]] == [
        ("fuzz/lost-write", "add_racing")
    ]
    assert calls(tmp_path).count("get_total_5") < calls(tmp_path).count("get_total_0") / 2
