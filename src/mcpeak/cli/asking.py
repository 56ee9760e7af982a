"""Questions for the user, on stderr and stdin."""

from __future__ import annotations

import sys

from mcpeak.cli import output
from mcpeak.errors import UsageError
from mcpeak.models.opening import check_provider
from mcpeak.options.model import ModelOptions
from mcpeak.report.terminal import inert


class NoAnswer(UsageError):
    def __init__(self) -> None:
        super().__init__("There is no one to ask.", hint="Add --yes to take the suggested answers.")


def ask(question: str) -> str:
    print(f"{question} ", end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline() if sys.stdin else ""):
        print(file=sys.stderr)
        raise NoAnswer
    return line.strip()


def choose(choices: list[str], default: str) -> str:
    """One of `choices`, by any start of its first word."""
    menu = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    while answer := ask(f"{menu}? (Enter: {default})").lower():
        for choice in choices:
            if choice.startswith(answer):
                return choice
    return default


def confirm(question: str) -> bool:
    return ask(f"{question} [y/N]").lower() in ("y", "yes")


def may_send(text: str, model: ModelOptions, approved: bool) -> bool:
    """Show what would go to a language model, and ask unless it is `approved` already."""
    check_provider(model)
    output.warn(inert(text))
    where = " ".join(filter(None, [model.provider, model.model]))
    return approved or confirm(f"Send the text above to {where}?")
