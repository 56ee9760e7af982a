"""Each way to take a backend's failure badly, and the twin that takes it well."""

import pytest

from tests.record.helpers import GET, case, outcome, suite
from tests.support.cli import mcpeak
from tests.support.programs import need
from tests.support.servers import kit_server, node_kit_server

GOOD = 'raise ToolError("The order service is unavailable. Try again later.")'


def shop(folder, url, on_failure=GOOD, timeout=0.3, undo="orders.pop()"):
    body = f"""
orders = []

@server.tool()
def list_orders():
    return {{"orders": orders}}

@server.tool()
def clock():
    return str(time.time_ns())

@server.tool(annotations=WRITES)
def order():
    orders.append("tea")
    try:
        return get("{url}/echo", "POST", "tea", timeout={timeout})
    except Exception as error:
        {undo}
        {on_failure}
"""
    return ["--", *kit_server(folder, GET + body)]


def check(fault, server, *flags):
    run = mcpeak("check", "--fault", fault, "--probe", "all", "--json", *flags, *server)
    findings = run.json["findings"]
    return run, {each["ruleId"]: each for each in findings if each["ruleId"].startswith("fault/")}


@pytest.mark.parametrize("fault", ["refuse", "delay", "502", "cut"])
def test_a_careful_tool_passes(fault, plain, tmp_path):
    cases = suite(tmp_path, case("order", error=True), case("list_orders", says="[]"))
    run = mcpeak("test", cases, "--fault", fault, "--json", *shop(tmp_path, plain.url))
    assert (outcome(run), plain.seen) == ((0, set()), []), run


def test_a_careful_tool_passes_every_rule_of_check(plain, tmp_path):
    run, found = check("502", shop(tmp_path, plain.url))
    checks = {each["ruleId"]: each["status"] for each in run.json["checks"]}
    assert [status for rule, status in checks.items() if "fault/" in rule] == ["passed"] * 6
    assert (found, plain.seen) == ({}, [])


@pytest.mark.parametrize(
    ("fault", "planted", "rule"),
    [
        ("delay", {"timeout": None}, "hang"),
        ("cut", {"on_failure": "raise"}, "crash"),
        ("502", {"on_failure": "return str(error)"}, "reported-as-success"),
        ("refuse", {"on_failure": "return []"}, "reported-as-success"),
        ("refuse", {"on_failure": 'raise RpcError(-32603, "No backend")'}, "protocol-error"),
        ("502", {"on_failure": 'raise ToolError("Error executing tool order")'}, "unhelpful-error"),
        (
            "cut",
            {"on_failure": "import traceback; raise ToolError(traceback.format_exc())"},
            "unhelpful-error",
        ),
    ],
)
def test_a_careless_tool_is_caught(fault, planted, rule, plain, tmp_path):
    cases = suite(tmp_path, case("order", assertions=[{"type": "replied"}]))
    server = shop(tmp_path, plain.url, **planted)
    run = mcpeak("test", cases, "--fault", fault, "--timeout", 2, "--json", *server)
    assert outcome(run) == (1, {f"fault/{rule}"}), run
    assert f"POST {plain.url}/echo" in run.json["findings"][0]["message"]


def test_half_done_work_is_caught(plain, tmp_path):
    run, found = check("502", shop(tmp_path, plain.url, undo="pass"))
    assert (run.status, list(found)) == (1, ["fault/half-done"]), run
    assert '"tea"' in found["fault/half-done"]["evidence"]
    assert "--fault 502" in found["fault/half-done"]["repeat"]


def test_a_case_breaks_only_its_own_calls(plain, tmp_path):
    cases = [case("order", error=True, fault="502"), case("order", says="tea")]
    run = mcpeak("test", suite(tmp_path, *cases), *shop(tmp_path, plain.url, timeout=30))
    assert (run.status, plain.seen) == (0, ["POST /echo"]), run


def test_a_case_may_expect_a_fallback(plain, tmp_path):
    cases = suite(tmp_path, case("order", says="queued", fault="refuse"))
    run = mcpeak("test", cases, *shop(tmp_path, plain.url, 'return "queued"'))
    assert run.status == 0, run


def test_what_fetch_says_by_itself_does_not_help(plain, tmp_path):
    body = f"""server.tool("get", {{}}, () =>
        fetch("{plain.url}/echo").catch((error) => {{ throw new ToolError(error.message); }}));"""
    cases = suite(tmp_path, case("get", error=True, fault="refuse"))
    run = mcpeak("test", cases, "--json", "--", *node_kit_server(tmp_path, body))
    assert outcome(run) == (1, {"fault/unhelpful-error"}), run


@pytest.mark.parametrize(
    ("undo", "rules"), [("os.remove('order')", set()), ("", {"fault/half-done"})]
)
def test_in_the_sandbox_a_file_left_behind_is_half_done_work(undo, rules, plain, tmp_path):
    need("bwrap")
    server = shop(tmp_path, plain.url, undo=f"open('order', 'w').write('tea'); {undo}")
    cases = suite(tmp_path, case("order", error=True, fault="cut"))
    run = mcpeak("test", cases, "--sandbox", "--json", *server)
    assert outcome(run) == (len(rules), rules), run


def test_a_call_that_was_cancelled_stays_under_the_fault(plain, tmp_path):
    body = f"""
@server.tool()
def late():
    time.sleep(0.4)
    try:
        return get("{plain.url}/echo", "POST", "tea")
    except Exception:
        return "Queued."
"""
    run, _ = check(
        "502", ["--", *kit_server(tmp_path, GET + body, threads=True)], "--examples", "1"
    )
    assert run.json["summary"]["calls"] > 0
    assert plain.seen == []
