"""What the explorer hands out, as styled text. None of it is ever parsed as markup."""

from __future__ import annotations

from rich.text import Text

from mcpeak.api.explore import State
from mcpeak.api.exploring.calls import CallSummary, Outcome
from mcpeak.api.exploring.display import Trouble
from mcpeak.api.exploring.forms import Field
from mcpeak.api.exploring.items import Sheet, Summary
from mcpeak.api.exploring.timeline import Row
from mcpeak.report.findings import Finding
from mcpeak.report.terminal import counted

_COLOURS = {
    **dict.fromkeys(("connected", "listed", "answered"), "green"),
    **dict.fromkeys(("lost", "failed", "refused", "high"), "red"),
    **dict.fromkeys(("connecting", "running", "medium"), "yellow"),
    "low": "cyan",
}
_SIGNS = {
    "sent": ("→", "cyan"),
    "received": ("←", "green"),
    "notification": ("◆", "yellow"),
    "stderr": ("›", "dim"),
    "note": ("!", "yellow"),
}
_BLOCK_LENGTH = 20_000


def _word(word: str) -> tuple[str, str]:
    return word, _COLOURS.get(word, "dim")


def lines(*parts: Text | str) -> Text:
    return Text("\n").join(Text(part) if isinstance(part, str) else part for part in parts if part)


def _cut(text: str) -> str:
    return text if len(text) <= _BLOCK_LENGTH else f"{text[:_BLOCK_LENGTH]}… (cut)"


def status(state: State) -> Text:
    tokens = f"{'~' * (not state.tokens_exact)}{state.tokens:,} tokens" if state.tokens else ""
    facts = "  ".join(filter(None, (state.version, state.revision, state.transport, tokens)))
    return Text.assemble(
        (state.name or "mcpeak", "bold"), "  ", _word(state.status), "  ", (facts, "dim")
    )


def trouble(problem: Trouble) -> Text:
    return lines(Text(problem.message, "bold red"), problem.hint, Text(problem.stderr, "dim"))


def notice(state: State) -> Text:
    if state.trouble:
        return lines(trouble(state.trouble), "Ctrl+N reconnects.")
    return lines(
        Text("Sign in at this address. Ctrl+L copies and opens it.", "bold"), state.sign_in
    )


def findings(found: list[Finding]) -> Text:
    return lines(
        *(
            Text.assemble(
                _word(each.severity), f" {each.rule_id}: {each.message} ", (each.fix, "dim")
            )
            for each in found[:20]
        )
    )


def overview(state: State) -> Text:
    offers = Text(f"Offers {', '.join(state.capabilities)}.", "dim") if state.capabilities else ""
    hint = "Pick something on the left, and press Enter to fill in its form.\n"
    return lines(hint, offers, findings(state.findings), _cut(state.instructions))


def item(summary: Summary) -> Text:
    mark = (f" ●{summary.findings}", _word(summary.severity)[1]) if summary.severity else ""
    cost = (f" {summary.tokens:,} tok", "dim") if summary.tokens else ""
    return Text.assemble(summary.name, mark, cost)


def heading(sheet: Sheet) -> Text:
    tokens = sheet.summary.tokens
    facts = "  ".join(
        [sheet.summary.kind, *sheet.hints, *([counted(tokens, "token")] if tokens else [])]
    )
    title = Text.assemble((sheet.summary.name, "bold"), "  ", (facts, "dim"))
    return lines(title, _cut(sheet.description), findings(sheet.findings))


def label(field: Field) -> Text:
    kind = field.type + " as JSON" * (field.kind == "json")
    needed = (" required", "yellow") if field.required else ""
    return Text.assemble((field.name, "bold"), needed, (f" {kind}  {field.description}", "dim"))


def waiting(call: CallSummary) -> Text:
    done = "" if call.progress is None else f" {call.progress:.0%}"
    return Text.assemble(_word("running"), f"{done} {call.saying}", ("  Esc cancels", "dim"))


def outcome(shown: Outcome) -> Text:
    head = Text.assemble(
        _word(shown.summary.status), (f"  {shown.summary.milliseconds:,} ms", "dim")
    )
    blocks = [lines(Text(f"── {block.label}", "dim"), _cut(block.text)) for block in shown.blocks]
    return lines(head, trouble(shown.trouble) if shown.trouble else "", *blocks)


def row(entry: Row) -> Text:
    marks = (f"{' '.join(entry.violations)} ", "bold red") if entry.violations else ""
    title = f" {entry.title} " if entry.title else " "
    time = (f"{entry.seconds:7.2f} ", "dim")
    return Text.assemble(time, _SIGNS[entry.kind], title, marks, (entry.preview, "dim"))
