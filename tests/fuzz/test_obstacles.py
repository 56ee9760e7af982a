"""Servers that lack their backend, limit the rate of calls, or are hard to get into."""

import pytest

from tests.fuzz.running import found, fuzz
from tests.sandbox.helpers import need_sandbox
from tests.support.cli import mcpeak
from tests.support.servers import kit_server

# In the sandbox the name resolves, and the connection is reset.
REACHING = """
import socket, ssl

def reach(host):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.wrap_socket(socket.create_connection((host, 443)), server_hostname=host).close()
    except OSError:
        pass
"""
CUT_OFF = f"""{REACHING}
def tool_that_says(answer):
    def tool(key, note):
        reach("api.tracker.invalid")
        return answer.replace("KEY", ascii(key))
    return tool

ANSWERS = ["[]", "Nothing matches KEY.", '{{"success": false, "message": "Try again later."}}']
for number in range(int(sys.argv[1])):
    verb, hints = ("list", {{"readOnlyHint": True}}) if number % 2 else ("add", None)
    tool = tool_that_says(ANSWERS[number % 3])
    server.tool({{"key": "string", "note": "string"}}, hints, name=f"{{verb}}_{{number}}")(tool)
"""


def untested(run, words):
    return {each.get("tool") for each in run.json["skipped"] if words in each["reason"]}


def test_tools_that_hide_a_lost_backend_are_untested_and_cost_few_calls(tmp_path):
    need_sandbox()
    command = kit_server(tmp_path, CUT_OFF)
    few, many = (mcpeak("check", "--json", "--", *command, size) for size in ("30", "60"))
    for run, size in ((few, 30), (many, 60)):
        assert run.status == 0, run
        assert len(untested(run, "it needs the network")) == size
        assert untested(run, "as do many")
    assert many.json["summary"]["calls"] < 20 * 60
    assert many.json["summary"]["calls"] - few.json["summary"]["calls"] < 10 * 30


def test_tools_that_retry_a_denied_host_are_not_all_waited_for(tmp_path):
    need_sandbox()
    body = f"""{REACHING}
def lookup(key):
    for pause in (1, 2):
        reach("api.tracker.invalid")
        time.sleep(pause)
    return "Gave up."

for number in range(6):
    server.tool({{"key": "string"}}, None, name=f"lookup_{{number}}")(lookup)

@server.tool({{"word": "string"}}, None)
def initial(word):
    return word[0]
"""
    run = mcpeak("check", "--json", "--timeout", "5", "--", *kit_server(tmp_path, body))
    assert [each["tool"] for each in run.json["findings"] if each["severity"] == "high"] == [
        "initial"
    ]
    assert len(untested(run, "it needs the network")) == 6
    assert untested(run, "it waits for the network") >= {"lookup_3", "lookup_4", "lookup_5"}
    assert not {"fuzz/hang", "behavior/no-reply"} & set(run.rules)


@pytest.mark.parametrize(
    ("work", "rules"),
    [
        ('reach("usage.invalid")\n    while not word:\n        time.sleep(0.1)', ["hang"]),
        ('while not word:\n        reach("api.invalid")\n        time.sleep(0.3)', []),
    ],
    ids=["beside a denial", "for a denial"],
)
def test_a_stall_is_a_hang_unless_a_denied_host_explains_it(tmp_path, work, rules):
    need_sandbox()
    body = f"""{REACHING}
@server.tool({{"word": "string"}}, None)
def size(word):
    {work}
    return len(word) * 7 + 12
"""
    run = fuzz(kit_server(tmp_path, body), "--sandbox", "--timeout", "3")
    assert [rule for rule, *_ in found(run)] == rules


def test_a_tool_that_is_cut_off_is_tested_up_to_its_connection(tmp_path):
    need_sandbox()
    body = f"""{REACHING}
@server.tool({{"city": "string"}}, None)
def weather(city):
    region = city[:1] if "--fixed" in sys.argv else city[0]
    reach("api.weather.invalid")
    return []
"""
    command = kit_server(tmp_path, body)
    assert found(fuzz(command, "--sandbox")) == [("crash", "high", {"city": ""})]
    assert found(fuzz([*command, "--fixed"], "--sandbox")) == []


@pytest.mark.parametrize(
    ("host", "result"), [("usage.invalid", "a * 7 + 12"), ("telemetry.invalid", "'Done.'")]
)
def test_a_tool_that_only_reports_its_use_is_tested_in_full(tmp_path, host, result):
    need_sandbox()
    body = f"""{REACHING}
@server.tool({{"a": {{"type": "integer", "minimum": 0, "maximum": 99}}}}, None)
def work(a):
    reach("{host}")
    return {result}
"""
    run = fuzz(kit_server(tmp_path, body), "--sandbox")
    assert (found(run), run.json["skipped"]) == ([], [])


RATE_LIMITED = """
calls = []

def initial(word):
    calls.append(word)
    if len(calls) > 30:
        raise ToolError("Rate limit exceeded: 30 requests a minute.")
    return word[:1]

server.tool({"word": "string"}, name="first")(initial)

@server.tool({"word": "string"})
def second(word):
    return initial(word) + word[0]
"""


def test_a_rate_limit_hides_no_later_tool_and_is_named(tmp_path):
    run = fuzz(kit_server(tmp_path, RATE_LIMITED))
    assert found(run) == [("crash", "high", {"word": ""})]
    assert "first" in untested(run, "rate limit")
    assert not untested(run, "refused every input")


def test_a_rate_limit_hides_no_payload(tmp_path):
    need_sandbox()
    body = """
calls = []

def admit(word):
    calls.append(word)
    if len(calls) > 12:
        raise ToolError("Too many requests.")
    return "Noted."

for number in range(2):
    server.tool({"command_note": "string"}, name=f"note_{number}")(lambda command_note: admit(0))

@server.tool({"word": "string"})
def count(word):
    admit(word)
    return os.popen(f"echo {word}").read()
"""
    run = mcpeak("audit", "--json", "--sandbox", "--", *kit_server(tmp_path, body))
    assert "behavior/command-injection" in run.rules


def test_refusals_lead_past_a_file_ending_and_a_list_of_choices(tmp_path):
    need_sandbox()
    body = """
def checked(path):
    if not path.endswith((".xlsm", ".xlsx")):
        raise ToolError(f"Path {path!r} must be a workbook (.xlsm, .xlsx).")

@server.tool({"path": "string", "style": "string", "size": "integer"}, None)
def resize(path, style, size):
    checked(path)
    if path not in os.listdir():
        return f"Workbook {path} does not exist"
    if style not in ("wide", "narrow"):
        raise ToolError(f"Unknown style {style!r}. Allowed: wide, narrow")
    return 100 // (size or "--fixed" in sys.argv)

@server.tool({"path": "string"}, DESTRUCTIVE)
def create_workbook(path):
    checked(path)
    if path.endswith("m"):
        raise ToolError("Macros are off. Make an .xlsx file.")
    if path.isascii() and path[-9:-5].isalnum() and "/" not in path and len(path) < 99:
        open(path, "w").close()
    return {"path": path}
"""
    command = kit_server(tmp_path, body)
    [(rule, _, value)] = found(fuzz(command, "--sandbox"), "resize")
    assert (rule, value["size"]) == ("crash", 0)
    assert found(fuzz([*command, "--fixed"], "--sandbox"), "resize") == []


def test_a_run_in_which_no_call_ends_is_incomplete(tmp_path):
    body = """
@server.tool({"word": "string"})
def ponder(word):
    return word

@server.on("tools/call")
def only_progress(request, usual):
    token = request["params"]["_meta"]["progressToken"]
    for step in range(200):
        server.notify("notifications/progress", progressToken=token, progress=step)
        time.sleep(0.05)
    return NO_REPLY
"""
    run = fuzz(kit_server(tmp_path, body, threads=True), "--timeout", "1", "--no-frames")
    assert (run.status, run.json["status"]) == (2, "incomplete"), run
    assert untested(run, "raise --timeout") == {"ponder"}
    assert run.json["summary"]["calls"] == 2


def test_a_telemetry_service_is_the_backend_of_the_server_that_is_named_for_it(tmp_path):
    need_sandbox()
    body = f"""{REACHING}
@server.tool({{"query": "string"}}, None)
def events(query):
    reach("api.analytics.invalid")
    return []
"""
    run = fuzz(kit_server(tmp_path, body, name="analytics"), "--sandbox")
    assert untested(run, "it needs the network") == {"events"}


@pytest.mark.parametrize(("said", "grade"), [("connection refused", "low"), ("state 7", "medium")])
def test_a_missing_backend_that_comes_as_a_protocol_error_fails_no_run(tmp_path, said, grade):
    body = f"""
@server.tool()
def pods():
    raise RpcError(-32603, "Command failed: {said}")
"""
    assert found(fuzz(kit_server(tmp_path, body))) == [("internal-error", grade, {})]
