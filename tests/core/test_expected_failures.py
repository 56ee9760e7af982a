"""Known findings pass; new, stale and expired ones fail."""

import pytest

from mcpeak.formats.documents import load_document
from tests.support.cli import mcpeak
from tests.support.servers import kit_server

TOOL = """
@server.tool(name={name!r}, description="Count the {name}.",
             outputSchema={{"type": "object", "required": ["total"]}})
def tool():
    return {{{key!r}: 1}}
"""
RULE = "conform/output-schema"
REVISIONS = ("2025-11-25", "2026-07-28")


@pytest.fixture
def conform(tmp_path):
    def run(*flags, broken=("apples",), sound=()):
        body = "".join(
            TOOL.format(name=name, key="totl" if name in broken else "total")
            for name in (*broken, *sound)
        )
        return mcpeak("conform", "--json", *flags, "--", *kit_server(tmp_path, body, name="shop"))

    return run


def expect(tmp_path, **fields):
    entry = {"server": "shop", "rule": RULE, "tool": "apples", "reason": "Fix is due."} | fields
    lines = "".join(f"    {key}: {value}\n" for key, value in entry.items() if value)
    (tmp_path / "expected-failures.yaml").write_text(f"# Ours.\nfailures:\n  -{lines[3:]}")


def failing(run):
    return {
        (finding["ruleId"], finding.get("tool"))
        for finding in run.json["findings"]
        if finding["severity"] in ("high", "medium") and "expected" not in finding
    }


def test_a_known_finding_passes_and_a_new_one_fails(tmp_path, conform):
    assert conform().status == 1
    expect(tmp_path, expires="2999-01-01")
    run = conform()
    assert (run.status, run.json["counts"]["high"]) == (0, 0)
    assert run.json["findings"][0]["expected"] == "Fix is due."
    assert failing(conform(broken=("apples", "pears"))) == {(RULE, "pears")}


@pytest.mark.parametrize("other", [{"server": "bakery"}, {"revision": REVISIONS[0]}])
def test_an_entry_excuses_only_what_it_names(tmp_path, conform, other):
    expect(tmp_path, **other)
    assert failing(conform()) == {(RULE, "apples")}


def test_an_expired_entry_fails(tmp_path, conform):
    expect(tmp_path, expires="2020-01-01")
    assert failing(conform()) == {(RULE, "apples"), ("expected/expired", None)}


def test_an_entry_is_stale_only_where_its_check_ran(tmp_path, conform):
    expect(tmp_path)
    fixed = {"broken": (), "sound": ("apples", "pears")}
    assert failing(conform(**fixed)) == {("expected/stale", None)}
    assert conform("--tool", "pears", **fixed).status == 0
    assert conform("--probe", "none", **fixed).status == 0


def test_update_keeps_reasons_comments_and_what_did_not_run(tmp_path, conform):
    file = tmp_path / "expected-failures.yaml"
    expect(tmp_path)
    file.write_text(
        file.read_text()
        + f"  - {{rule: {RULE}, tool: plums, reason: Fixed by now.}}\n"
        + "  # Slow on purpose.\n  - {rule: fuzz/hang, tool: pears, reason: Not run here.}\n"
    )
    state = {"broken": ("apples", "pears"), "sound": ("plums",)}
    assert conform("--update-expected-failures", **state).status == 0
    entries = load_document(file).value["failures"]
    assert [(entry["tool"], entry["reason"]) for entry in entries[:2]] == [
        ("apples", "Fix is due."),
        ("pears", "Not run here."),
    ]
    assert {(entry["tool"], entry["revision"]) for entry in entries[2:]} == {
        ("pears", revision) for revision in REVISIONS
    }
    written = file.read_text()
    assert "# Ours." in written and "# Slow on purpose." in written
    assert conform("--update-expected-failures", **state).status == 0
    assert file.read_text() == written


def test_update_makes_the_file(conform):
    flags = ["--expected-failures", "ci/known.yaml"]
    assert "Cannot read ci/known.yaml" in conform(*flags).stderr
    assert conform(*flags, "--update-expected-failures").status == 0
    assert conform(*flags).status == 0


def test_mistakes_are_reported_before_the_server_starts(tmp_path):
    expect(tmp_path, reason=None, expires="01/02/2027", tol="apples")
    run = mcpeak("conform", "--", "touch", "started")
    assert run.status == 2
    for complaint in ("needs a reason", "YYYY-MM-DD", 'Did you mean "tool"?', ".yaml:6:5"):
        assert complaint in run.stderr
    assert not (tmp_path / "started").exists()
