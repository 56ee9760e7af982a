import json

import jsonschema
import pytest

from mcpeak.formats.suite.loading import load_suite
from tests.support.cli import mcpeak
from tests.support.programs import need
from tests.support.servers import kit_server

ORDER = {
    "type": "object",
    "properties": {
        "item": {"type": "string", "minLength": 2, "maxLength": 8},
        "qty": {"type": "integer", "minimum": 1, "maximum": 5},
        "speed": {"enum": ["slow", "fast"]},
        "gift": {"type": "boolean"},
    },
    "required": ["item", "qty"],
    "additionalProperties": False,
}
SHOP = f"""
@server.tool({ORDER!r}, validate=VALIDATES)
def quote(**order):
    return "ok"

@server.tool({{"id": "string"}})
def find(id):
    if id != "n-1":
        raise ToolError("No such order.")
    return "found"

@server.tool({{"id": "string"}}, DESTRUCTIVE)
def cancel(id):
    open("cancelled", "w").close()
    return "gone"
"""


@pytest.fixture
def shop(tmp_path):
    return lambda validates=True: kit_server(tmp_path, SHOP.replace("VALIDATES", str(validates)))


def cases_of(path):
    return {case["id"]: case for case in load_suite(path).cases}


def test_a_baseline_covers_every_axis_and_is_the_same_each_time(tmp_path, shop):
    run = mcpeak("generate", "--out", "shop.suite.yaml", "--baseline-only", "--", *shop())
    assert run.status == 0, run
    assert "Axes covered" in run.stdout
    suite = load_suite("shop.suite.yaml")
    assert (suite.id, suite.approval) == ("shop", {"fingerprint": suite.fingerprint})
    suffixes = (
        "success branch-with-speed branch-enum-speed bound-upper-qty bound-lower-item "
        "missing-item type-qty enum-speed range-lower-qty range-upper-item undeclared"
    )
    assert {f"quote-{suffix}" for suffix in suffixes.split()} <= suite.positions.keys()
    first = (tmp_path / "shop.suite.yaml").read_bytes()
    flags = ["--out", "shop.suite.yaml", "--baseline-only"]
    assert "--force" in mcpeak("generate", *flags, "--", *shop()).stderr
    assert mcpeak("generate", *flags, "--force", "--", *shop()).status == 0
    assert (tmp_path / "shop.suite.yaml").read_bytes() == first


def test_a_suite_from_the_sandbox_writes_nothing_outside_it(tmp_path, shop):
    need("bwrap")
    made = mcpeak("generate", "--sandbox", "--out", "shop.json", "--yes", "--", *shop())
    assert made.status == 0, made

    def verdicts(*flags):
        run = mcpeak("test", "shop.json", "--json", *flags, "--", *shop())
        passed = {case["spec"]["id"] for case in run.json["cases"] if case["status"] == "passed"}
        return "quote-success" in passed, "cancel-success" in passed

    assert (verdicts(), verdicts("--sandbox")) == ((True, False), (True, True))
    assert not (tmp_path / "cancelled").exists()


def test_yes_gives_a_green_suite_that_catches_a_later_fault(tmp_path, shop):
    assert mcpeak("generate", "--out", "shop.json", "--yes", "--", *shop()).status == 0
    cases = cases_of("shop.json")
    assert "fixtures" in cases["find-success"]["skip"]
    assert all("Not permitted" in cases[name]["skip"] for name in cases if "cancel" in name)
    green = mcpeak("test", "shop.json", "--json", "--", *shop())
    assert (green.status, green.json["spec"]["approval"]) == (0, "matched")
    assert mcpeak("test", "shop.json", "--", *shop(validates=False)).status == 1
    assert not (tmp_path / "cancelled").exists()


def test_yes_marks_accepted_bad_input_as_a_defect(shop):
    mcpeak("generate", "--out", "shop.json", "--yes", "--", *shop(validates=False))
    statuses = {entry["id"]: entry["status"] for entry in load_suite("shop.json").approval["cases"]}
    assert (statuses["quote-success"], statuses["quote-type-qty"]) == ("passed", "serverDefect")


def test_fixtures_supply_the_inputs(tmp_path, shop):
    fixtures = {"schemaVersion": 1, "tools": {"find": {"id": "n-1"}, "quote": {"qty": 99}}}
    (tmp_path / "mcpeak.fixtures.json").write_text(json.dumps(fixtures))
    run = mcpeak("generate", "--out", "shop.json", "--", *shop())
    assert run.status == 0, run
    assert cases_of("shop.json")["find-success"]["operation"]["input"] == {"id": "n-1"}
    assert "fixtures of quote break its schema" in run.stdout


def test_the_user_corrects_an_input_which_is_then_tried(shop):
    answers = 'c\n{"id": 5}\nc\n{"id": "n-1"}\n'
    run = mcpeak("generate", "--out", "shop.json", "--", *shop(), stdin=answers)
    assert run.status == 0, run
    assert "No such order." in run.stderr and "breaks the tool's schema" in run.stderr
    suite = load_suite("shop.json")
    assert {"id": "find-success", "status": "passed"} in suite.approval["cases"]


def test_without_an_answer_nothing_is_saved_but_earlier_answers_are_kept(tmp_path, shop):
    run = mcpeak("generate", "--out", "shop.json", "--", *shop(validates=False), stdin="d\n")
    assert run.status == 2
    assert "--yes" in run.stderr
    assert not (tmp_path / "shop.json").exists()
    assert "serverDefect" in (tmp_path / "shop.draft.json").read_text()


def test_a_tool_that_may_reach_outside_is_tried_five_times(tmp_path):
    body = f"""
    @server.tool({ORDER!r}, {{"readOnlyHint": True}})
    def quote(**order):
        return "ok"
    """
    mcpeak("generate", "--out", "shop.json", "--yes", "--", *kit_server(tmp_path, body))
    assert len(load_suite("shop.json").approval["cases"]) == 5


def test_no_tool_is_left_out(tmp_path):
    tools = [
        {"name": "Café Menu", "inputSchema": {"type": "object"}},
        {"name": "cafe_menu", "inputSchema": {"type": "object"}},
        {"name": "검색", "inputSchema": {"$ref": "https://schemas.invalid/a.json"}},
    ]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    run = mcpeak("generate", "--out", "s.json", "--tools", "tools.json")
    ids = list(cases_of("s.json"))
    assert ids[:2] == ["cafe-menu-success", "cafe-menu-2-success"]
    assert ids[2].startswith("tool-") and ids[2].endswith("-listed")
    assert "outside it" in run.stdout


def test_every_real_tool_gets_cases_that_are_what_they_claim(test_data):
    for catalog in sorted((test_data / "catalogs").glob("*.json")):
        flags = ["--tools", catalog, "--probe", "all", "--force"]
        assert mcpeak("generate", "--out", "s.json", *flags).status == 0
        validators = {
            tool["name"]: jsonschema.validators.validator_for(schema)(schema)
            for tool in json.loads(catalog.read_text())["tools"]
            for schema in [tool["inputSchema"]]
        }
        cases = load_suite("s.json").cases
        assert {case["operation"].get("tool") for case in cases} == validators.keys()
        for case in cases:
            operation, claims_valid = case["operation"], case["assertions"][0]["type"] == "isError"
            assert validators[operation["tool"]].is_valid(operation["input"]) == claims_valid, case


def test_each_case_is_tried_once_however_many_revisions_are_named(tmp_path):
    body = """
        @server.tool({"text": "string"}, {"readOnlyHint": True})
        def echo(text):
            with open("calls", "a") as calls:
                calls.write(".")
    """
    flags = ["--out", "a.suite.json", "--yes", "--spec-version", "all"]
    assert mcpeak("generate", *flags, "--", *kit_server(tmp_path, body)).status == 0
    assert (tmp_path / "calls").read_text() == "."


def test_a_tool_that_waits_as_told_is_told_to_be_brief_and_has_no_defect(tmp_path):
    body = """
SECONDS = {"type": "number", "default": 30, "maximum": 60}

@server.tool({"type": "object", "properties": {"duration": SECONDS}})
def long_running_job(duration=30):
    time.sleep(duration)
    return "Done."
"""
    server = kit_server(tmp_path, body)
    assert mcpeak("generate", "--out", "s.suite.json", "--yes", "--", *server).status == 0
    assert "serverDefect" not in (tmp_path / "s.suite.json").read_text()
    assert mcpeak("test", "s.suite.json", "--", *server).status == 0


@pytest.mark.parametrize(
    ("code", "message", "skipped_for"),
    [
        (-32602, "The unit must be a length or a weight.", "fixtures"),
        (-32000, "Rate limit exceeded.", "rate limit"),
        (-32603, "connect ECONNREFUSED", "fixtures"),
        (-32603, "list index out of range", None),
    ],
)
def test_a_refusal_by_protocol_error_is_no_defect_but_an_internal_one_is(
    tmp_path, code, message, skipped_for
):
    body = f"""
@server.tool({{"unit": "string"}})
def convert(unit):
    raise RpcError({code}, {message!r})
"""
    mcpeak("generate", "--out", "s.json", "--yes", "--", *kit_server(tmp_path, body))
    assert ("serverDefect" in (tmp_path / "s.json").read_text()) == (skipped_for is None)
    assert (skipped_for or "") in cases_of("s.json")["convert-success"].get("skip", "")
