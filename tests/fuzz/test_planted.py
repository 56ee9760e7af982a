"""Every planted bug is found once, as its smallest input, and no correct twin gives anything."""

from unittest.mock import ANY

import pytest

from tests.fuzz.running import found, fuzz, on_sdk, planted, repeated


def unhandled(value):
    return "internal-error", "medium", value


def chain(depth):
    return {"child": chain(depth - 1)} if depth > 1 else {}


STATELESS = {
    "initial": [("crash", "high", {"word": ""})],
    "two_crashes": [("crash", "high", {"a": 0, "b": 0}), ("crash", "high", {"a": -1, "b": 0})],
    "countdown": [("hang", "high", {"n": -1})],
    "forgotten": [("hang", "high", {"zone": ""})],
    "build": [("unbounded", "medium", {"times": 2**31})],
    "search": [("stdout", "high", {"query": " "})],
    "mean": [("invalid-json", "high", {"values": []})],
    "sign": [("malformed-result", "high", {"n": -1})],
    "scale": [unhandled({"low": 0, "high": 0})],
    "anniversary": [unhandled({"day": "2024-02-29"})],
    "tomorrow": [unhandled({"day": "9999-12-31"})],
    "next_month": [unhandled({"month": 12})],
    "greet": [unhandled({"name": "%s"})],
    "matches": [unhandled({"expression": "("})],
    "encode": [unhandled({"label": "😀"})],
    "tagged": [unhandled({"tag": None})],
    "span": [unhandled({"end": 0})],
    "calculate": [unhandled({"op": "modulo", "a": 0, "b": 0})],
    "metres": [unhandled({"unit": "mile"})],
    "two_errors": [unhandled({"title": "", "items": []}), unhandled({"title": "a", "items": []})],
    "runner_up": [unhandled({"values": [0, 0]})],
    "depth": [unhandled({"tree": chain(21)})],
    "lookup": [unhandled({"name": "'"})],
    "root": [unhandled({"n": -1})],
    "order_total": [unhandled({"order_id": "ord-9c2"})],
    "to_number": [("traceback", "medium", {"number": ANY})],
    "load_theme": [("internal-path", "medium", {"theme": ""})],
    "tally": [("output-schema", "high", {"items": []})],
    "total": [("output-schema", "high", {"brief": False})],
    "profile": [("false-success", "medium", {"user": ""})],
    "page": [("accepts-invalid", "medium", {"size": 51})],
    "double": [("coercion", "low", ANY)],
    "redeem": [("unhelpful-error", "medium", {"code": ""})],
    "rows": [("result-size", "medium", {"everything": True})],
    "digest": [("crash", "high", ANY)],
    "snippet": [("mangled-text", "low", {"name": "😀"})],
    "shout": [("mangled-text", "medium", {"line": "😀"})],
    "stars": [("refuses-valid", "low", {"rating": 0.5})],
    "version": [("leak", "medium", {})],
    "spawn": [("leak", "medium", {"fast": False})],
    "order_list": [],
}
STATEFUL = {
    "peek": [("read-only", "medium", {})],
    "show_page": [("read-only", "medium", {"page": "", "preview": False})],
    "inbox": [("read-only", "medium", ANY)],
    "set_tag": [("idempotent", "medium", {"tag": "example"})],
    "add_note": [("lost-write", "high", ANY)],
    "hit": [("lost-write", "high", {})],
    "ship": [("partial-effect", "medium", {"amount": 1, "address": ""})],
    "migrate": [("partial-effect", "medium", ANY)],
    "get_state": [],
    "length": [],
}
NODE = {
    "group": [unhandled({"key": "constructor"})],
    "average": [("nonsense", "medium", {"values": []})],
    "ratio": [("nonsense", "medium", {"a": 0, "b": 0})],
    "welcome": [("nonsense", "medium", {})],
    "describe": [("nonsense", "medium", {"item": {}})],
    "rule": [unhandled({"width": -1})],
    "unescape": [unhandled({"encoded": "%"})],
    "preview": [("mangled-text", "low", {"body": "😀" * 5})],
    "first_word": [unhandled({"line": ""})],
    "is_slug": [("hang", "high", ANY)],
    "notify": [("crash", "high", {"count": -1})],
}
GUARDED = {
    "last_line": [unhandled({"document": "empty.txt"})],
    "cite": [unhandled({"isbn": "9780000000026"})],
    "renew": [unhandled({"start": "2024-02-29"})],
    "lines_a_day": [unhandled({"document": "empty.txt", "start": "2000-01-15"})],
    "to_number": [unhandled({"text": "²"})],
    "blue": [unhandled({"color": "#fff"})],
    "count_settings": [unhandled({"settings": "[]"})],
    "sorted_names": [unhandled({"order": "created"})],
    "order_status": [("false-success", "medium", {"order": 0})],
    "owner": [("false-success", "medium", {"ticket": 0})],
    "get_message": [],
    "remainder": [],
}
UNANNOTATED = {
    "add_todo": [("lost-write", "high", ANY)],
    "spend": [("partial-effect", "medium", {"reason": ""})],
    "get_ticket": [],
}
PYTHON_SDK = {
    "initials": [unhandled({"name": "", "parts": 0}), unhandled({"name": "a", "parts": 0})],
    "price": [unhandled({"plan": "enterprise"})],
    "summary": [("output-schema", "high", {"values": []})],
}
TYPESCRIPT_SDK = {
    "city": [unhandled({})],
    "last": [("malformed-result", "high", {"items": []})],
    "share": [("output-schema", "high", {"parts": 0})],
    "trace": [("stdout", "high", {"step": 9})],
}
HAND_WRITTEN = {
    "stateless.py": STATELESS,
    "stateful.py": STATEFUL,
    "node.js": NODE,
    "guarded.py": GUARDED,
    "unannotated.py": UNANNOTATED,
}
ON_SDKS = {"python1": PYTHON_SDK, "python2": PYTHON_SDK, "typescript": TYPESCRIPT_SDK}


@pytest.mark.parametrize("name", HAND_WRITTEN)
def test_planted_bugs_are_found_and_shrunk(name, tmp_path):
    run = fuzz(planted(tmp_path, name), "--probe", "all", "--timeout", "3")
    expected = HAND_WRITTEN[name]
    assert {tool: found(run, tool) for tool in expected} == expected
    assert len(found(run)) == sum(map(len, expected.values()))
    assert run.status == 1


@pytest.mark.parametrize("name", HAND_WRITTEN)
def test_correct_twins_give_nothing(name, tmp_path):
    run = fuzz(planted(tmp_path, name, "--fixed"), "--probe", "all")
    assert (found(run), run.status) == ([], 0)


@pytest.mark.parametrize("sdk", ON_SDKS)
def test_bugs_behind_an_sdk_are_found(sdk, tmp_path):
    run = fuzz(on_sdk(sdk, tmp_path))
    tools = {each.get("tool") for each in run.json["findings"] if each["severity"] != "low"}
    grave = {tool: [each for each in found(run, tool) if each[1] != "low"] for tool in tools}
    assert grave == ON_SDKS[sdk]


@pytest.mark.parametrize("sdk", ON_SDKS)
def test_what_an_sdk_does_by_itself_fails_no_run(sdk, tmp_path):
    run = fuzz(on_sdk(sdk, tmp_path, "--fixed"))
    assert run.status == 0, run
    assert found(run, "echo") == []


@pytest.mark.parametrize(
    ("name", "tools"),
    [("stateless.py", ["order_list", "order_total"]), ("stateful.py", ["get_state", "show_page"])],
)
def test_a_repeat_command_brings_the_tools_that_the_fault_needs(name, tools, tmp_path):
    run = fuzz(planted(tmp_path, name), *(f"--tool={tool}" for tool in tools))
    (finding,) = run.json["findings"]
    assert repeated(finding).json["findings"] == [finding]
