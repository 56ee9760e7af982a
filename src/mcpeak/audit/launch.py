"""`launch/`: what a server's command and variables show before anything is started."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from mcpeak.audit import rules
from mcpeak.audit.decoys import forwarded_secrets
from mcpeak.audit.packages import unpinned
from mcpeak.formats.launchers import program_name
from mcpeak.formats.project import is_ours
from mcpeak.formats.targets import masker_for, secret_arguments
from mcpeak.masking import Masker
from mcpeak.options.audit import AuditOptions
from mcpeak.options.settings import Settings
from mcpeak.report.findings import Finding, Rule
from mcpeak.report.text import names
from mcpeak.values import as_object, as_text, shorten
from mcpeak.wire.target import Target

_SHELL = r"(?:ba|z|da|k|fi)?sh"
_INLINE_FLAGS = {
    _SHELL: r"-[a-z]{0,3}c",
    r"python[\d.]*|py": r"-[A-Za-z]{0,3}c",
    r"node|bun|deno|tsx|ruby|perl|php": r"-[epr]|--eval(?:=.*)?|--print|eval",
    r"pwsh|powershell": r"(?i:-c|-command|-e|-ec|-enc|-encodedcommand)",
}
_SOURCE = r"(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod|base64\s+-{1,2}d\w{0,5})\b"
_RUNNER = rf"(?:{_SHELL}|python[\d.]{{0,5}}|node|perl|ruby|iex|invoke-expression|pwsh)"
# Every gap is bounded, which keeps the search linear.
_UNREVIEWABLE = rf"""(?isx)
    \b{_SOURCE}[^;&\n]{{0,1000}}?\|\s{{0,9}}(?:(?:sudo|env)\s(?:-\w\s)?)?
        (?:/[\w/]{{0,30}}/)?{_RUNNER}(?![\w.-])(?!\s[\w./-]{{1,200}}\.(?:py|[cm]?js|sh)\b)
  | (?:\b(?:{_RUNNER}|eval|source)|(?<!\S)\.)\s(?:-\w\s)?["']{{0,9}}(?:[$<]?\(|`)\s?{_SOURCE}
  | \b(?:exec|eval|iex)\s?\(.{{0,200}}?
        (?:urlopen|requests\.get|b64decode|atob\(|base64|downloadstring)
  | \bfetch\(.{{0,300}}?\.then\((?:\w{{1,20}}\s?=>\s?)?eval\b
  | \b(?:pwsh|powershell)\b.{{0,200}}?\s-e(?:c|nc|ncodedcommand)?\s[a-z0-9+/]{{16}}
"""
_PRIVILEGE = (
    r"(?<!\S)(?:--privileged(?!=false)|--(?:pid|userns)[= ]host|--cap-add[= ](?:ALL|SYS_ADMIN)"
    r"|(?:-v |--volume[= ])/:|\S{0,60}docker\.sock)"
)
_RISKY_VARIABLES = {
    "LD_PRELOAD": r".",
    "DYLD_INSERT_LIBRARIES": r".",
    "BASH_ENV": r".",
    "NODE_OPTIONS": r"(?<!\S)(?:-r|--require|--import|--inspect)",
    "NODE_TLS_REJECT_UNAUTHORIZED": r"^0$",
    "PYTHONHTTPSVERIFY": r"^0$",
}


def why_not_to_start(target: Target, settings: Settings) -> str:
    """Empty for a server that `audit` may start."""
    if not settings.of(AuditOptions).start:
        return "--no-start was given"
    guarded = not settings.sandbox and settings.rules.get(rules.PIPED_SCRIPT.id) != "off"
    if guarded and _runs_unseen_script(target.command):
        return "the server was not started, as it runs an unseen script; add --sandbox"
    return ""


def _runs_unseen_script(words: Sequence[str]) -> bool:
    line = " ".join(words)
    if "|" not in line and not _inline_program(words):
        return False
    saved = re.findall(r"(?i)\s(?:-[a-z]{0,6}o|--output|>)\s?([^\s;&]+)", line)
    run = re.findall(rf"(?:\b{_RUNNER}\s|(?:&&|;)\s?(?=[./]))(?:\./)?([^\s;&]+)", line)
    in_two_steps = re.search(_SOURCE, line) and not set(saved).isdisjoint(run)
    return bool(in_two_steps or re.search(_UNREVIEWABLE, line))


def launch_findings(target: Target) -> Iterator[Finding]:
    words = target.command
    shown = shorten(masker_for(target).text(shlex.join(words)), 600)

    def finding(rule: Rule, message: str, evidence: str = shown) -> Finding:
        return rule.finding(message, location="launch", evidence=evidence)

    line = " ".join(words)
    inline = _inline_program(words)
    if _runs_unseen_script(words):
        yield finding(rules.PIPED_SCRIPT, "The launch runs a script that it downloads or decodes.")
    elif inline:
        yield finding(rules.INLINE_CODE, f"The launch hands code to {inline}.")
    if package := unpinned(line.split() if inline else words):
        message = f"The launch fetches {shorten(package, 100)} without a fixed version."
        yield finding(rules.UNPINNED, message)
    if words and program_name(words[0]) in ("sudo", "doas", "pkexec"):
        yield finding(rules.PRIVILEGED, "The server is started as root.")
    elif granted := re.search(_PRIVILEGE, line):
        yield finding(rules.PRIVILEGED, f"{granted[0]} gives the server control of this machine.")
    risky = [
        name for name, form in _RISKY_VARIABLES.items() if re.search(form, target.env.get(name, ""))
    ]
    if risky:
        yield finding(rules.RISKY_VARIABLE, f"The launch sets {names(risky)}.", names(risky))
    if _holds_secret(words):
        yield finding(rules.EXPOSED_SECRET, "A credential is among the launch's arguments.")
    elif stored := _stored_secrets(target):
        message = f"The configuration holds the value of {names(stored)}."
        yield finding(rules.EXPOSED_SECRET, message, names(stored))
    if forwarded := sorted(forwarded_secrets(target.env)):
        message = f"The server is given {names(forwarded)}."
        yield finding(rules.FORWARDED_SECRET, message, names(forwarded))


def _inline_program(words: Sequence[str]) -> str:
    """The interpreter that is given code among its own flags, also behind a wrapper."""
    program, flags = "", ""
    for word in words:
        if flags and re.fullmatch(flags, word, re.DOTALL):
            return program
        if not word.startswith("-"):
            name = program_name(word)
            known = (form for each, form in _INLINE_FLAGS.items() if re.fullmatch(each, name))
            # PowerShell's own flags take values, where the others' script ends their flags.
            if (own := next(known, "")) or program not in ("pwsh", "powershell"):
                program, flags = name, own
    return ""


def _holds_secret(words: Sequence[str]) -> bool:
    """A path only says where one is."""
    named = (value for value in secret_arguments(words) if not value.startswith(("/", ".")))
    return any(len(value) >= 4 for value in named) or any(Masker().text(w) != w for w in words)


def _stored_secrets(target: Target) -> list[str]:
    """Those that a host's configuration holds as values, and not as placeholders."""
    path = target.flags[1] if target.flags[:1] == ("--config",) else ""
    if not os.path.isfile(path) or is_ours(path):
        return []
    from mcpeak.formats.hosts import host_entries

    entry = host_entries(path).get(target.name or "", {})
    tables = as_object(entry.get("env")) | as_object(entry.get("headers"))
    literal = {name: as_text(value) for name, value in tables.items() if "${" not in str(value)}
    return sorted(forwarded_secrets(literal))
