"""What both front ends rest on: forms, subscriptions and the history."""

import asyncio

import pytest

from mcpeak.api.explore import Explorer
from mcpeak.api.exploring import forms
from mcpeak.errors import FileError, UsageError
from mcpeak.formats import history
from mcpeak.options.settings import Settings
from mcpeak.wire.target import Target
from tests.support.servers import kit_server

SCHEMA = {
    "$defs": {
        "Place": {
            "type": "object",
            "properties": {"city": {"type": "string"}, "near": {"$ref": "#/$defs/Place"}},
            "required": ["city"],
        }
    },
    "properties": {
        "zip": {"type": "string"},
        "count": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "exact": {"type": "boolean"},
        "level": {"enum": [1, "1"]},
        "tags": {"type": "array"},
        "anything": {},
        "place": {"$ref": "#/$defs/Place"},
    },
    "required": ["zip"],
}


def filled(**typed):
    fields = forms.schema_fields(SCHEMA)
    names = [field.name.replace(".", "_") for field in fields]
    return forms.values_of(fields, {str(names.index(name)): text for name, text in typed.items()})


def test_typed_text_takes_the_type_of_its_field():
    assert filled() == {"zip": ""}
    assert filled(zip="007", count=" 9007199254740993 ", exact="false", level='"1"') == {
        "zip": "007",
        "count": 9007199254740993,
        "exact": False,
        "level": "1",
    }
    assert filled(tags="[1]", anything="two words", place_near_city="Oslo") == {
        "zip": "",
        "tags": [1],
        "anything": "two words",
        "place": {"near": {"city": "Oslo"}},
    }
    with pytest.raises(UsageError, match="count must be a number"):
        filled(count="many")
    with pytest.raises(FileError, match="tags"):
        filled(tags="[1")


@pytest.mark.parametrize(
    "schema",
    [
        {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"additionalProperties": {"type": "string"}},
        {"properties": {"a": {"$ref": "https://schemas.invalid/a"}}},
    ],
)
def test_a_schema_that_fits_no_form_gets_json(schema):
    assert forms.schema_fields(schema) is None


def test_a_uri_template_is_expanded():
    values = {"name": "a b/c", "path": "x/y", "q": "1&2"}
    assert forms.template_uri("n://{name}/{+path}{?q,limit}", values) == "n://a%20b%2Fc/x/y?q=1%262"


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def test_a_stateless_server_is_listened_to(tmp_path):
    body = """
    server.resource("note://a")(lambda: "a")
    server.capabilities = {"resources": {"subscribe": True}, "tools": {"listChanged": True}}

    @server.on("subscriptions/listen")
    def listen(request, usual):
        wanted = request["params"]["notifications"]
        tag = {META + "subscriptionId": request["id"]}
        server.notify("notifications/subscriptions/acknowledged", notifications=wanted, _meta=tag)
        for uri in wanted.get("resourceSubscriptions", ()):
            server.tool(name="late")(lambda: "here")
            server.notify("notifications/resources/updated", uri=uri, _meta=tag)
            server.notify("notifications/tools/list_changed", _meta=tag)
        return NO_REPLY
    """

    async def drive():
        explorer = Explorer(Target(command=tuple(kit_server(tmp_path, body))), Settings())
        try:
            await explorer.connect()
            await until(lambda: explorer.items)
            await explorer.subscribe("resource:note://a", on=True)
            await until(lambda: "tool:late" in explorer.items)
            return explorer.timeline.since(0, 0)
        finally:
            await explorer.close()

    rows = asyncio.run(drive())
    assert any(row.title.endswith("/updated") and "note://a" in row.preview for row in rows)
    assert not any(row.violations for row in rows)


STORED = (
    '{"historyVersion":1,"id":"20260801-120000-000000","started":"2026-08-01T12:00:00+00:00",'
    '"command":"test","words":["a.suite.yaml"],"server":"notes","status":"passed",'
    '"tally":"1 of 1 cases passed","seconds":0.5}\n{"cases":[["suites/a/b","b","passed","{}"]]}\n'
)


def test_the_history_opens_version_1_and_stays_bounded(tmp_path, monkeypatch):
    (tmp_path / "20260801-120000-000000.jsonl").write_text(STORED)
    (tmp_path / "20260801-110000-000000.jsonl").write_text("damaged")
    (tmp_path / "mine.txt").write_text("kept")
    store = history.History(str(tmp_path))
    [entry] = store.entries()
    _, result = store.load(entry.id)
    assert result.cases[0].status == "passed"

    monkeypatch.setattr(history, "RUNS_KEPT", 2)
    for day in (2, 3):
        entry.id = f"2026080{day}-120000-000000"
        store.add(entry, result)
    assert [each.id[:8] for each in store.entries()] == ["20260803", "20260802"]
    monkeypatch.setattr(history, "BYTES_KEPT", 1)
    store.add(entry, result)
    assert len(store.entries()) == 1 and (tmp_path / "mine.txt").exists()
