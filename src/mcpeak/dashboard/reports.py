"""Results and recordings, arranged for the page."""

from __future__ import annotations

import msgspec

from mcpeak.api.exploring.display import Display
from mcpeak.api.rules import all_rules
from mcpeak.formats.history import Entry, Result
from mcpeak.formats.recording.model import Body, Call
from mcpeak.report.layers import LAYERS, layer_of
from mcpeak.report.terminal import inert
from mcpeak.report.text import untested
from mcpeak.suite.parts import parsed
from mcpeak.values import Json, JsonObject


def visible(value: Json) -> Json:
    """With escapes for the characters that hide from a reader."""

    def walk(item: Json) -> Json:
        if type(item) is dict:
            return {inert(key): walk(each) for key, each in item.items()}
        if type(item) in (list, tuple):
            return [walk(each) for each in item]
        return inert(item) if type(item) is str else item

    return walk(msgspec.to_builtins(value))


def run_page(entry: Entry, result: Result) -> Json:
    report = result.report
    rule_ids = {finding.rule_id for finding in report.findings} if report else set()
    rule_ids.update(check.rule_id for check in (report.checks if report else ()))
    known = all_rules()
    rules = {
        name: {"layer": layer_of(name)}
        | ({"text": known[name].text, "source": known[name].source} if name in known else {})
        for name in rule_ids
    }
    gaps = list(untested(report, checks=True).items()) if report else []
    page = {"entry": entry, "rules": rules, "layers": LAYERS, "untested": gaps}
    return visible(page | msgspec.structs.asdict(result))


def recorded_call(call: Call, display: Display) -> JsonObject:
    def shown(headers: list[str], body: Body | None) -> str:
        text = body.data.decode(errors="replace") if body else ""
        if body and body.base64 is not None:
            text = f"{len(body.data):,} bytes that are not text"
        elif (value := parsed(text)) is not text:
            text = display.json(display.masker.value(value))
        return display.text("\n\n".join(filter(None, ("\n".join(headers), text))))

    request, response = call.request, call.response
    headers = display.masker.value(request.headers)
    return {
        "request": shown([f"{name}: {value}" for name, value in headers.items()], request.body),
        "response": shown(response.headers, response.body) if response else "",
    }


def recorded_row(call: Call, display: Display) -> tuple[str, str, str]:
    unanswered = "silent" if call.silent else "unreachable"
    status = str(call.response.status) if call.response else unanswered
    return display.line(call.request.method), display.line(call.request.url, 400), status
