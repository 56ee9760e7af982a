"""`optimize`, through the command, on planted and on real catalogues."""

import asyncio
import json
from statistics import median

import pytest

from mcpeak.api.optimize import optimize_catalog
from mcpeak.formats.catalog import load_catalog
from mcpeak.models.tokens import exact
from mcpeak.optimize import plan
from mcpeak.optimize.proof import doubt
from mcpeak.options.optimize import OptimizeOptions
from mcpeak.options.settings import Settings
from mcpeak.schema.walk import subschemas
from tests.support.cli import mcpeak

DRAFT7 = "http://json-schema.org/draft-07/schema#"
TEXT = {"type": "string"}


def tool(name="add", description="Add.", schema=None, **properties):
    schema = {"type": "object", "properties": properties, **(schema or {})}
    return {"name": name, "description": description, "inputSchema": schema}


def optimize(tmp_path, tools, *flags):
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    return mcpeak("optimize", "--tools", "tools.json", "--out", "overlay.json", *flags)


def shrunk(*tools):
    return [draft.tool for draft in plan.lossless(list(tools))]


def trimmed(*tools):
    return [draft.tool for draft in plan.lean(plan.lossless(list(tools)))]


def test_lossless_keeps_parameters_named_like_keywords(tmp_path):
    names = ("title", "$schema", "$comment", "$defs", "required", "additionalProperties")
    fields = {name: {"type": "string", "title": name} for name in names}
    fields["data"] = {"title": "Payload", "default": {"title": "Data", "required": []}}
    noise = {"$schema": DRAFT7, "title": "addArguments", "required": [], "$defs": {"idle": TEXT}}
    given = {"name": "add", "inputSchema": {"type": "object", "properties": fields, **noise}}
    run = optimize(tmp_path, [given], "--json")
    kept = dict.fromkeys(names, TEXT) | {"data": fields["data"]}
    assert run.json["tools"] == [
        {"name": "add", "inputSchema": {"type": "object", "properties": kept}}
    ]
    assert run.json == json.loads((tmp_path / "overlay.json").read_text())
    assert run.json["tokens"]["after"] < run.json["tokens"]["before"]


@pytest.mark.parametrize(
    "schema",
    [
        {"$schema": DRAFT7, "properties": {"pair": {"type": "array", "items": [TEXT, TEXT]}}},
        {"$schema": DRAFT7, "dependencies": {"a": ["b"]}},
        {"$schema": DRAFT7, "dependentRequired": {"a": ["b"]}},
        {
            "$schema": DRAFT7,
            "definitions": {"t": TEXT},
            "properties": {"a": {"$ref": "#/definitions/t", "minLength": 3}},
        },
        {"$schema": "http://json-schema.org/draft-04/schema#"},
        {"allOf": [{"additionalProperties": True}], "unevaluatedProperties": False},
        {
            "$defs": {"a/b": {"$ref": "#/$defs/c"}, "c": TEXT},
            "properties": {"a": {"$ref": "#/$defs/a~1b"}},
        },
        {"$defs": {"t": {"$anchor": "t", **TEXT}}, "properties": {"a": {"$ref": "#t"}}},
        {"properties": {"a": {"anyOf": [TEXT, {"type": "null"}], "default": None}}},
    ],
)
def test_what_has_meaning_stays(schema):
    assert shrunk(tool(schema=schema)) == [tool(schema=schema)]


@pytest.mark.parametrize("field", [{"$ref": "https://schema.invalid/a"}, {"type": "text"}])
def test_a_tool_that_cannot_be_proven_stays_as_it_was(tmp_path, field):
    given = tool(schema={"required": []}, a=field)
    overlay = optimize(tmp_path, [given], "--json").json
    assert overlay["tools"] == [given]
    assert overlay["diff"][0]["kept"].startswith("Not proven")


def test_the_proof_catches_a_wrong_rewrite():
    before = tool(a={"type": "integer", "maximum": 9})["inputSchema"]
    assert "disagree" in doubt(before, tool(a={"type": "integer"})["inputSchema"])
    assert "canonical" in doubt(before, before | {"x-unknown": 1})
    assert doubt(before, before | {"title": "Any"}) == ""


DOCSTRING = """Delete a branch from the repository.

    WARNING: the commits on it are lost, and this
    cannot be undone. Use this when a branch has been merged.
    See https://docs.invalid/branches

    Args:
        branch: The branch to delete
        force: Must be true for a protected branch
        remote: Where it lives

    Example:
        ```
        delete_branch(branch="old")
        ```

    Returns:
        A summary
"""


def test_lean_cuts_boilerplate_and_keeps_what_matters():
    (lean,) = trimmed(
        tool(
            "delete_branch",
            DOCSTRING,
            branch=TEXT | {"description": "The name of the branch"},
            force={"type": "boolean", "description": "Skip checks. Default is false."},
            remote=TEXT,
            depth={"type": "integer", "maximum": 50, "description": "Generations kept (max 100)"},
            user=TEXT | {"description": "The ID of the user"},
            wait={"type": "number", "description": "The wait, in milliseconds."},
        )
    )
    assert lean["description"].splitlines() == [
        "Delete branch from repository.",
        "WARNING: the commits on it are lost, and this cannot be undone. "
        "Use this when a branch has been merged.",
        "Args:",
        "force: Must be true for a protected branch",
        "remote: Where it lives",
    ]
    said = {
        name: field.get("description") for name, field in lean["inputSchema"]["properties"].items()
    }
    assert said == {
        "branch": None,
        "force": "Skip checks.",
        "remote": None,
        "depth": "Generations kept (max 100)",
        "user": "ID of user",
        "wait": "The wait, in milliseconds.",
    }


def test_a_repeat_stays_once_and_a_repeated_warning_everywhere():
    text = "Act. Powered by Acme. Only works offline."
    first, second, _ = trimmed(*(tool(name, text) for name in "abc"))
    assert (first["description"], second["description"]) == (text, "Act. Only works offline.")


def test_text_in_another_language_stays():
    tools = [tool(name, path=TEXT | {"description": "必须是绝对路径"}) for name in "abc"]
    assert trimmed(*tools) == tools


def test_the_diff_is_shown_inert(tmp_path):
    run = optimize(tmp_path, [tool(description="Add a note \x1b[31m")], "--level", "lean")
    assert "- Add a note \\x1b[31m\n    + Add note \\x1b[31m" in run.stdout


@pytest.mark.parametrize("harmful", ["wanted", "t5"])
def test_a_cut_that_hurts_is_refused(harmful):
    names = ["wanted", *(f"t{n}" for n in range(8))]
    whole = plan.lossless([tool(name, "Add a note.") for name in names])

    async def judge(tools):
        return [tools[names.index(harmful)]["description"] == "Add a note.", False]

    drafts, accuracy = asyncio.run(
        plan.refuse_harm(whole, plan.lean(whole), judge, [["wanted"], ["t1"]])
    )
    assert [draft.tool["name"] for draft in drafts if draft.kept] == [harmful]
    assert sum(draft.tool["description"] == "Add note." for draft in drafts) == 8
    assert (accuracy.before, accuracy.after) == (0.5, 0.5)


@pytest.mark.parametrize(
    ("tools", "flags", "complaint"),
    [
        ([tool(), tool()], [], "same name"),
        ([tool()], ["--eval", "cases.yaml"], "--level lean"),
        ([tool()], ["--out", "tools.json"], "would replace"),
    ],
)
def test_mistakes_write_nothing(tmp_path, tools, flags, complaint):
    run = optimize(tmp_path, tools, *flags)
    assert run.status == 2 and complaint in run.stderr
    assert not (tmp_path / "overlay.json").exists()


def test_the_savings_on_real_catalogues(test_data):
    assert exact()
    catalogs = [load_catalog(path) for path in sorted((test_data / "catalogs").glob("*.json"))]

    def at(level):
        settings = Settings().including(OptimizeOptions(level=level))
        overlays = [asyncio.run(optimize_catalog(each, settings)) for each in catalogs]
        counts = [overlay.tokens for overlay in overlays]
        in_all = 1 - sum(each.after for each in counts) / sum(each.before for each in counts)
        return overlays, in_all, median(each.saving for each in counts)

    overlays, in_all, middle = at("lossless")
    assert in_all >= 0.101 and middle >= 0.017
    for catalog, overlay in zip(catalogs, overlays, strict=True):
        for old, new in zip(catalog.tools, overlay.tools, strict=True):
            schemas = dict.fromkeys(plan.SCHEMAS)
            assert old | schemas == new | schemas
            parts = dict(subschemas(old["inputSchema"]))
            for path, part in subschemas(new["inputSchema"]):
                assert part.get("description") == parts[path].get("description")
    assert at("lean")[2] >= 0.25
    assert at("lazy")[1] >= 0.92
