from pathlib import Path

import pytest

from tests.suite.cases import call, case, codes, statuses, that

ECHO = call("echo", text='{"n": [1, 2], "s": "abc"}')
READ = {"type": "readResource", "uri": "note://one"}
GREET = {"type": "getPrompt", "prompt": "greet", "input": {"name": "Ada"}}
UNKNOWN = {"type": "request", "method": "no/such"}
PROGRESS = "notifications/progress"
# An operation and an assertion that holds, then a change that breaks it, and the code for that.
TWINS = [
    (
        ECHO,
        that("jsonPath", path="$.n", equals=[1, 2.0]),
        {"equals": [True, 2]},
        "JSON_PATH_MISMATCH",
    ),
    (ECHO, that("jsonPath", path="$.s", matches="^a"), {"matches": "^b"}, "JSON_PATH_MISMATCH"),
    (ECHO, that("jsonPath", path="$.n[*]", count=2), {"count": 0}, "JSON_PATH_COUNT"),
    (READ, that("jsonPath", path="$.a"), {"path": "$.a.b"}, "JSON_PATH_NOT_FOUND"),
    (
        ECHO,
        that("matchesJsonSchema", schema={"minProperties": 2}),
        {"schema": {"not": {}}},
        "JSON_SCHEMA_MISMATCH",
    ),
    (ECHO, that("textNotContains", text="xyz"), {"text": "abc"}, "TEXT_FORBIDDEN"),
    (ECHO, that("maxSize", bytes=900), {"bytes": 9}, "SIZE_EXCEEDED"),
    (
        ECHO,
        that("bodyMatchesSchema", schema={"type": "object"}),
        {"type": "structuredContentMatchesSchema"},
        "STRUCTURED_CONTENT_EXTRACTION_FAILED",
    ),
    (GREET, that("textContains", text="Ada"), {"text": "Bo"}, "TEXT_MISMATCH"),
    (GREET, that("textMatches", pattern="^Hel+o"), {"pattern": "^Ada"}, "TEXT_MISMATCH"),
    (UNKNOWN, that("errorCode", expected=-32601), {"expected": -32602}, "ERROR_CODE_MISMATCH"),
    (UNKNOWN, that("rejected"), {"expected": False}, "REJECTION_MISMATCH"),
    (call("echo"), that("rejected"), {"expected": False}, "REJECTION_MISMATCH"),
    (call("ghost"), that("replied"), {"type": "isError", "expected": True}, "OPERATION_FAILED"),
    (
        {"type": "listPrompts"},
        that("promptExists", prompt="greet"),
        {"prompt": "x"},
        "PROMPT_NOT_FOUND",
    ),
    (
        {"type": "listResources"},
        that("resourceExists", uri="note://one"),
        {"uri": "x"},
        "RESOURCE_NOT_FOUND",
    ),
    (
        call("report"),
        that("notified", method=PROGRESS),
        {"min": 2, "withinMs": 20},
        "NOTIFICATION_MISMATCH",
    ),
    (
        call("add", text="a"),
        that("logContains", file="audit.log", pattern="^add a"),
        {"pattern": "^del", "withinMs": 20},
        "LOG_LINE_MISSING",
    ),
]
ERAS = pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])


@ERAS
def test_each_assertion_passes_and_fails(run, revision):
    cases = [case(f"good-{n}", twin[0], twin[1]) for n, twin in enumerate(TWINS)]
    cases += [case(f"bad-{n}", twin[0], twin[1] | twin[2]) for n, twin in enumerate(TWINS)]
    results = run(cases, "--json", "--spec-version", revision).json["cases"]
    assert [codes(each) for each in results] == [[]] * len(TWINS) + [[twin[3]] for twin in TWINS]
    assert run(cases, "-v").stdout.count("  repeat    mcpeak test") == len(TWINS)


def test_an_old_log_line_does_not_count(run):
    Path("audit.log").write_text("add a\n")
    logged = that("logContains", file="audit.log", pattern="add a", withinMs=20)
    assert statuses(run([case("a", ECHO, logged)], "--json")) == ["failed"]


@ERAS
def test_scripted_answers(run, revision):
    cases = [
        case(
            "own",
            call("confirm"),
            that("textContains", text="accept"),
            answers={"elicitation": {"action": "accept"}},
        ),
        case("shared", call("confirm"), that("textContains", text="decline")),
    ]
    done = run(cases, "--spec-version", revision, answers={"elicitation": {"action": "decline"}})
    assert done.status == 0, done


def test_cancellation(run):
    cases = [
        case("slow", call("hang"), that("cancelled", quietMs=20), cancelAfterMs=20),
        case("fast", ECHO, that("cancelled"), cancelAfterMs=20_000),
    ]
    assert statuses(run(cases, "--json")) == ["passed", "failed"]


def test_concurrent_steps_find_lost_writes(run):
    together = {"type": "concurrent", "times": 10, "operations": [call("add", text="n${index}")]}
    counted = that("jsonPath", "structuredContent", path="$.all[*]", count=10)
    cases = [case("add", together), case("count", call("get", id=0), counted, after=["add"])]
    assert statuses(run(cases, "--json", "-k", "count")) == ["passed", "passed"]
    assert statuses(run(cases, "--json", args=["racy"])) == ["passed", "failed"]


def test_snapshots(run):
    cases = [case("a", call("fresh"), that("snapshot", ignore=["$.pid", "$.id"]))]
    assert codes(run(cases, "--json").json["cases"][0]) == ["SNAPSHOT_MISSING"]
    assert run(cases, "--update-snapshots").status == run(cases).status == 0
    stored = Path("s.snapshots.json")
    stored.write_text(stored.read_text().replace('"fixed": 1', '"fixed": 2'))
    assert "$.fixed: expected integer 2, found integer 1" in run(cases).stdout


def test_an_echoed_secret_is_masked_and_text_stays_text(run):
    cases = [case("a", call("login", password="opensesame"), that("textContains", text="bye"))]
    for output in (run(cases).stdout, run(cases, "--json").stdout):
        assert "hello [REDACTED]" in output
        assert not any(leak in output for leak in ("opensesame", "abcdef123456789", "\x1b"))
