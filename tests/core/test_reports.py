"""Every report format, fed with text that tries to be more than text."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from mcpeak.masking import Masker
from mcpeak.options.settings import Settings
from mcpeak.report.findings import Rule, Table
from mcpeak.report.html import render_html
from mcpeak.report.junit import render_junit
from mcpeak.report.ledger import Ledger
from mcpeak.report.markdown import render_markdown
from mcpeak.report.sarif import render_sarif
from mcpeak.report.terminal import Style
from mcpeak.report.text import render_text
from mcpeak.values import encode

HOSTILE = "<script>x</script>\x1b[2J\x00\u202e ![i](http://a.invalid/i) @team | ``` ]]>\n# Big"
RULE = Rule("fuzz/crash", "high", "It never crashes.", "Catch the error.")


@pytest.fixture
def ledger():
    return Ledger(Settings(), Masker())


@pytest.fixture
def report(ledger):
    ledger.add(RULE.finding(HOSTILE, tool=HOSTILE, evidence=HOSTILE, input={HOSTILE: HOSTILE}))
    ledger.check("conform/ping", "untested", reason=HOSTILE)
    ledger.skip(HOSTILE, tool=HOSTILE)
    ledger.tables.append(Table(HOSTILE, [HOSTILE], [[HOSTILE]]))
    ledger.notes.append(HOSTILE)
    return ledger.report("check", HOSTILE, HOSTILE)


def test_text_holds_no_control_character(report):
    for verbose in (False, True):
        assert render_text(report, Style(), verbose=verbose).replace("\n", "").isprintable()


def test_html_holds_only_our_own_tags(report):
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.feed(render_html(report))
    assert "details" in tags
    assert not tags & {"script", "img", "a", "src", "href"}


def test_markdown_makes_no_link_tag_or_heading(report):
    prose = re.sub(r"(?ms)^````text$.*?^````$", "", render_markdown(report))
    assert "fuzz/crash" in prose
    assert not re.search(r"<|!\[|://|@team|\n# Big|```|\x1b", prose)


def test_junit_and_sarif_parse(report):
    assert ElementTree.fromstring(render_junit(report)).get("failures") == "1"
    [result] = json.loads(render_sarif(report))["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("fuzz/crash", "error")
    assert "![i](" not in result["message"]["text"]


def test_one_fault_is_one_finding_whatever_the_order():
    sightings = [
        RULE.finding("Died.", tool="a", input={"q": "long"}, revisions=("2026-07-28",)),
        RULE.finding("Died.", tool="a", input={"q": ""}, revisions=("2025-11-25",)),
    ]
    for ordered in (sightings, sightings[::-1]):
        ledger = Ledger(Settings(), Masker())
        for finding in ordered:
            ledger.add(finding)
        [kept] = ledger.report("fuzz").findings
        assert (kept.input, kept.revisions) == ({"q": ""}, ("2025-11-25", "2026-07-28"))


def test_a_finding_covers_another_layers_view_of_the_same_fault(ledger):
    other = Rule("conform/other", "high", "", "")
    ledger.add(RULE.finding("Died.", tool="a", covers=(other.id,)))
    ledger.add(other.finding("Seen too.", tool="a"))
    ledger.add(other.finding("Seen elsewhere.", tool="b"))
    assert [finding.message for finding in ledger.report("check").findings] == [
        "Seen elsewhere.",
        "Died.",
    ]


def test_bodies_are_cut_and_verdicts_are_not(ledger):
    for number in range(200):
        body = "x " * 100_000
        ledger.add(RULE.finding("Died.", tool=f"t{number}", evidence=body, input={"q": body}))
    report = ledger.report("fuzz")
    assert report.counts["high"] == len(report.findings) == 200
    assert all("[cut: " in finding.evidence for finding in report.findings)
    assert max(len(encode(finding)) for finding in report.findings) < 66 * 1024
    assert len(encode(report)) < 1.1 * 2**20
