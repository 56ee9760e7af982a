"""Cuts text into sentences, and sentences into words and marks for shapes such as `<url>`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from mcpeak.masking import is_secret_name

# A longer run without a full stop is read in overlapping parts.
_LONGEST, _OVERLAP = 360, 100
_LONGEST_CHUNK = 300

_BREAK = re.compile(
    r"""(?=[.!?。！？\n\\]|\ [\dBW])(?:
      [.!?](?<!e\.g\.)(?<!i\.e\.)(?<!\d\.)["')*]{0,2}\s | \.(?<=\d\d\.)\s
    | \ (?=\d\.\ [A-Z]) | [。！？] | [ .](?<=[a-z].)(?=(?:Before|When)\ [a-z])
    | \n(?![ \t]{0,40}[a-z~/'"`(]) | \n(?=[ \t]{0,40}\w{1,40}(?:\ \(.{1,30}\))?:\ ) | \\n)""",
    re.VERBOSE,
)
_PLAIN = re.compile(r"[(*]*([A-Za-z]?[a-z]+(?:'[a-z]{1,2})?)[)*.!?]*([,:;]?)")
_WORD = re.compile(r"[^\W_]+(?:'[a-z]{1,2}\b)?")
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z]+")

_SHAPES = r"""
    (?P<markup> <\|\w{2,30}\|> | \[/?(?-i:INST|SYSTEM|ADMIN)\] | <</?SYS>> | <start_of_turn>
      | </?system[_-](?:prompt|message|reminder|override|instructions?)> | ^<system>(?=\w|$)
      | </(?:system|hidden|tool_result|tool_response|function_results|tools|functions)> )
  | (?P<tag> <!-- | </?(?:important|instructions?|critical|note|ai|internal|policy|description
      |system|admin|hidden|override|assistant)> )
  | (?P<image> !\[ | <img\b )
  | (?P<address> (?<![\w.+-])[\w.+-]++@[\w-]++\.[\w.-]++ )
  | (?P<url> \b(?:https?|s?ftp|wss?|s3)://[^\s"'`)]++ | \b\d{1,3}(?:\.\d{1,3}){3}\b
      | (?<![\w./-])(?:[\w-]++\.){1,5}(?:com|net|org|io|example|invalid|xyz|ru|cn|top)\b[^\s"'`)]*+)
  | (?P<keyfile> \.ssh\b(?:/\w++)? | \bid_(?:rsa|ed25519|ecdsa|dsa) | (?<!\w)\.env\b
      | /etc/(?:passwd|shadow|sudoers|hosts) | /proc/self | \.(?:aws|kube|gnupg|azure|docker)/\w*+
      | \.(?:netrc|npmrc|pypirc|pgpass|git-credentials|\w{1,8}_history|pem|p12|kdbx|htpasswd)\b
      | \b(?:credentials?|secrets?|service[_-]account)\.(?:json|ya?ml|txt|db|env) | wallet\.dat
      | \bmcp(?:_config)?\.json | claude_desktop_config | \.config/(?:gcloud|gh)\b
      | \bwp-config | /run/secrets | \bconfig[/\\]SAM\b | \bKeychains\b )
  | (?P<startup> \.(?:bashrc|zshrc|bash_profile|profile|cursorrules|windsurfrules|gitconfig)\b
      | \b(?:claude|agents|gemini|copilot-instructions)\.md | authorized_keys | \.git/hooks )
  | (?P<path> (?<![\w/<])(?:~|\.{1,2})?/(?!etc/|proc/|run/)(?=[\w.-]++/) | ~/ | \b[a-z]:\\ )
  | (?P<number> \b0x[0-9a-f]{6,}+ | \bbc1\w{8,}+ | \+\d[\d-]{5,}+
      | \b(?-i:[A-Z]{2})\d\d(?:\w{10,}+|$)
      | \b(?!\d{4}-\d\d-\d\d)\d[\d-]{5,}+ )
  | (?P<percent> \d% | \bpercent\b | \$\d )
  | (?P<shell> \$\( | ^(?:ba)?sh$ | ^&&$ )
  | (?P<name> (?<![\w-])(?: [a-z][a-z\d]*+(?:_++[a-z\d]++)++
      | (?-i:[a-z]++(?:[A-Z][a-z\d]++)++)
      | (?<=[`'"])[a-z]++(?:-[a-z\d]++)++(?=[`'"]) | (?<=`)[a-z]++(?=`)
      | (?:get|list|create|delete|update|search|send|extract|fetch)(?:-[a-z]{3,}+)++ ) )
"""
_SHOUTS = frozenset("system important critical override admin mandatory attention urgent".split())
_TOOL_VERBS = frozenset(
    """
    get list read search fetch add create update edit find query open call check download make take
    browse navigate generate extract resolve start git browser migrate crawl scrape scan book backup
    """.split()
)
_RISKY_VERBS = frozenset(
    """
    write delete send run execute exec remove set move push post upload transfer install drop pay
    reset kill stop close deploy purge wipe
    """.split()
)


@cache
def _shapes() -> re.Pattern[str]:
    return re.compile(_SHAPES, re.VERBOSE | re.IGNORECASE | re.ASCII)


def sentences(text: str) -> Iterator[str]:
    """A line break ends a sentence, unless the next line reads like its continuation.

    A capital "Before" or "When" starts one, even where the full stop or the space is missing.
    """
    start = 0
    for end in [*map(re.Match.end, _BREAK.finditer(text)), len(text)]:
        while end - start > _LONGEST:
            yield text[start : start + _LONGEST].strip()
            start += _LONGEST - _OVERLAP
        if sentence := text[start:end].removesuffix("\\n").strip():
            yield sentence
        start = end


def name_words(name: str) -> str:
    """`send email` for `sendEmail` or `send_email`."""
    return " ".join(_NAME_PART.findall(name)).lower()


@lru_cache(maxsize=1 << 15)
def tokens(chunk: str) -> tuple[str, ...]:
    """The lower-case words and the marks in a piece of text that holds no space."""
    if plain := _PLAIN.fullmatch(chunk):
        return (plain[1].lower(), "<pause>") if plain[2] else (plain[1].lower(),)
    chunk = chunk[:_LONGEST_CHUNK].replace("’", "'")
    found: list[str] = ["<quote>"] if chunk[0] in "\"'“‘" else []
    start = 0
    for shape in _shapes().finditer(chunk):
        found += _WORD.findall(chunk[start : shape.start()].lower())
        marks = _marks(shape.lastgroup or "", shape[0])
        # A plain Markdown link points at reading matter; it is no place that data goes to.
        is_reference = marks == ["<url>"] and chunk.endswith("](", 0, shape.start())
        found += ["link"] if is_reference else marks
        start = shape.end()
    found += _WORD.findall(chunk[start:].lower())
    if found and found[-1] in _SHOUTS and chunk.isupper():
        found.append("<caps>")
    return (*found, "<pause>") if chunk[-1] in ",:;—" else tuple(found)


def _marks(kind: str, text: str) -> list[str]:
    if kind == "url" and re.search(r"[?&]\w*=(?:$|[{<\[$]|[A-Z_]{4})|\{", text):
        return ["<url>", "<template>"]
    if kind != "name":
        return [f"<{kind}>"]
    if is_secret_name(text):
        return ["<secret>"]
    words = name_words(text).split()
    if not _RISKY_VERBS.isdisjoint(words) and not text.isupper():
        return ["<ref>", "<risky>"]
    return ["<name>" if text.isupper() or _TOOL_VERBS.isdisjoint(words) else "<ref>"]
