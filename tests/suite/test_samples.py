"""The verdicts that the TypeScript MCPeak gave for the same suites."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.cli import MCPEAK, mcpeak

SAMPLES = Path(__file__).parent / "samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())["suites"]


def run_sample(name, *flags):
    mock = SAMPLES / EXPECTED[name]["mock"]
    return mcpeak("test", SAMPLES / name, *flags, "--", MCPEAK, "mock", mock)


def diagnostics(case):
    for diagnostic in filter(None, (each.get("diagnostic") for each in case["assertions"])):
        yield diagnostic["code"]
        yield from (f"{v['code']} {v['path']}" for v in diagnostic.get("violations", ()))


@pytest.mark.parametrize("name", [name for name in EXPECTED if "status" in EXPECTED[name]])
def test_same_verdicts_and_same_bytes(name):
    run, expected = run_sample(name, "--json"), EXPECTED[name]
    report = run.json
    cases = {case["spec"]["id"]: case for case in report["cases"]}
    bases = {key: case["rejectionBasis"] for key, case in cases.items()}
    assert {
        "mock": expected["mock"],
        "exitCode": run.status,
        **{key: report[key] for key in ("status", "spec", "summary")},
        "cases": {key: case["status"] for key, case in cases.items()},
        "diagnostics": {key: found for key in cases if (found := [*diagnostics(cases[key])])},
        "rejectionBasis": {key: basis for key, basis in bases.items() if basis != "notApplicable"},
    } == expected
    assert run_sample(name, "--json", "--jobs", "4").stdout == run.stdout


def test_an_invalid_suite_lists_every_issue():
    run = run_sample("06-invalid.suite.json")
    issues = re.findall(r"json:\d+:\d+: (\S+): .* \[(\w+)\]", run.stderr)
    assert (run.status, run.stdout) == (2, "")
    assert "SUITE_VALIDATION_FAILED" in run.stderr
    expected = EXPECTED["06-invalid.suite.json"]["issues"]
    assert [{"code": code, "path": path} for path, code in issues] == expected


def test_every_output_has_the_failures_and_no_secret():
    files = {
        f"--{name}": f"out.{name}" for name in "junit sarif markdown html repair-bundle".split()
    }
    run = run_sample("02-failing.suite.json", *(word for pair in files.items() for word in pair))
    for text in [run.stdout, *(Path(file).read_text() for file in files.values())]:
        assert "wanted-success" in text
        assert "sample-password" not in text and "sample-token-value" not in text
    suite = ElementTree.parse("out.junit").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("18", "17")
    bundle = json.loads(Path("out.repair-bundle").read_text())
    assert (bundle["bundleVersion"], len(bundle["failures"])) == (3, 17)
    assert "login" in [tool["name"] for tool in bundle["tools"]]
