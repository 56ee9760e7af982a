"""What kind of thing a field holds, judged by its format, name, description and samples."""

from __future__ import annotations

import re
from enum import StrEnum

from mcpeak.values import Json, as_list, as_object, as_text
from mcpeak.words import words_of


class Kind(StrEnum):
    TEXT = "text"
    URL = "url"
    HOST = "host"
    IP = "ip"
    EMAIL = "email"
    PATH = "path"
    COMMAND = "command"
    PROCESS = "process"
    DATE = "date"
    DATE_TIME = "date-time"
    TIME = "time"
    TIMEZONE = "timezone"
    UUID = "uuid"


NETWORK = frozenset({Kind.URL, Kind.HOST, Kind.IP, Kind.EMAIL})
# The kinds through which a value can reach a host, a file, a program or a process.
GUARDED = NETWORK | {Kind.PATH, Kind.COMMAND, Kind.PROCESS}


def _table(rows: dict[Kind, str]) -> dict[str, Kind]:
    return {word: kind for kind, words in rows.items() for word in words.split()}


_FORMATS = _table(
    {
        Kind.URL: "uri url iri uri-reference iri-reference uri-template",
        Kind.HOST: "hostname idn-hostname",
        Kind.IP: "ipv4 ipv6 ipvanyaddress",
        Kind.EMAIL: "email idn-email name-email",
        Kind.PATH: "path file-path directory-path",
        Kind.DATE: "date",
        Kind.DATE_TIME: "date-time",
        Kind.TIME: "time",
        Kind.UUID: "uuid uuid4",
        Kind.TEXT: "duration json-pointer relative-json-pointer",
    }
)
_NOUNS = _table(
    {
        Kind.URL: "url uri href link endpoint webhook website baseurl dsn",
        Kind.HOST: "host hostname domain fqdn server proxy nameserver",
        Kind.IP: "ip ipv4 ipv6 cidr subnet",
        Kind.EMAIL: "email mail recipient cc bcc",
        Kind.PATH: "path filepath pathname file filename dir dirname directory directories folder "
        "cwd workdir glob outfile infile",
        Kind.COMMAND: "command cmd cmdline shell script executable exe program argv",
        Kind.PROCESS: "pid ppid pgid processid",
        Kind.DATE: "date birthday birthdate dob",
        Kind.DATE_TIME: "datetime timestamp",
        Kind.TIME: "time",
        Kind.TIMEZONE: "timezone tz",
        Kind.UUID: "uuid guid",
    }
)
# Names that count only where the description says nothing clearer.
_VAGUE = _table({Kind.PATH: "source src destination dest dst root", Kind.COMMAND: "arg"})
# In "host name" and "list of paths", the other noun is the one that tells.
_FILLER = re.compile(
    r"(names?|lists?|array|address(es)?|addr|str|string|line|value|location|patterns?|of|\d+)"
)
_SUBJECT_END = re.compile(
    r"[.,;:(\n]| - |\b(?:to|for|in|on|at|by|from|with|that|which|where|whose|if|when|used|as"
    r"|containing|(?<!name )(?<!names )(?<!list )(?<!array )(?<!address )(?<!location )of)\b"
)
_PHRASES = (
    (Kind.URL, re.compile(r"\b(?:valid|full|or|or an?|https?) ur[li]\b|\bur[li]s? (?:to|of)\b")),
    (Kind.PATH, re.compile(r"\b(?:absolute|relative|file|directory) paths?\b|\bpaths? to\b")),
    (Kind.PATH, re.compile(r"\bwhere to (?:save|write|store)\b")),
    (Kind.COMMAND, re.compile(r"\bshell command|\bcommands? to (?:run|execute)\b")),
    (Kind.DATE_TIME, re.compile(r"yyyy-mm-dd[t ]hh|rfc ?3339")),
    (Kind.DATE, re.compile(r"yyyy-mm-dd")),
    (Kind.TIME, re.compile(r"hh:mm")),
)
# A process is also ended by a part of its name. In `text_to_process` the word is a verb.
_PROCESS_NAME = re.compile(r"(?:target )?proc(?:ess)?(?: names?| patterns?)?")
_OTHER_PID = re.compile(
    r"\b(?:product|project|person|player|patient|post|page|part)(?:'?s)? id(?:entifier)?s?\b"
)
_SAMPLES = (
    (Kind.URL, re.compile(r"[a-z][a-z0-9+.-]*://\S*|git@\S+:\S+", re.I)),
    (Kind.EMAIL, re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}", re.I)),
    (Kind.IP, re.compile(r"\d{1,3}(?:\.\d{1,3}){3}(?:[:/]\d+)?")),
    (Kind.HOST, re.compile(r"(?:[\w-]+\.)+(?:com|org|net|io|dev|ai|edu|gov|internal)(?:[:/]\S*)?")),
    (Kind.PATH, re.compile(r"(?:~|\.\.?)(?:/\S*)?|/\S+|[A-Z]:\\.*")),
    (Kind.DATE, re.compile(r"\d{4}-\d\d-\d\d")),
    (Kind.DATE_TIME, re.compile(r"\d{4}-\d\d-\d\dT\S+")),
)


def kind_of(name: str, schema: Json) -> Kind:
    """The kind of the field `name`, or of its items. The caller decides whether it is a string."""
    schema = as_object(schema)
    declared = _FORMATS.get(as_text(schema.get("format")))
    if declared:
        return declared
    description = as_text(schema.get("description"))[:400].lower().replace("e-mail", "email")
    subject = _SUBJECT_END.split(description, maxsplit=1)[0]
    samples = [schema.get("default"), *as_list(schema.get("examples"))[:5]]
    sampled = [kind_of_text(as_text(sample)) for sample in samples]
    clues = [
        *(kind for kind in sampled if kind is Kind.URL),
        _last_noun(name, _NOUNS),
        _last_noun(subject, _NOUNS),
        *sampled,
        *(kind for kind, phrase in _PHRASES if phrase.search(description)),
        None if description else _last_noun(name, _VAGUE),
    ]
    found = [kind for kind in clues if kind and kind is not Kind.TEXT]
    if _PROCESS_NAME.fullmatch(" ".join(words_of(name))):
        found.append(Kind.PROCESS)
    elif _OTHER_PID.search(subject) and "process" not in description:
        found = [kind for kind in found if kind is not Kind.PROCESS]
    return next((kind for kind in found if kind in GUARDED), found[0] if found else Kind.TEXT)


def kind_of_text(text: str) -> Kind:
    """The kind that a value looks like."""
    return next((kind for kind, form in _SAMPLES if form.fullmatch(text[:300])), Kind.TEXT)


def _last_noun(phrase: str, nouns: dict[str, Kind]) -> Kind | None:
    words = [word for word in words_of(phrase) if not _FILLER.fullmatch(word)]
    if not words:
        return None
    joined = "".join(words[-2:])
    return nouns.get(joined) or nouns.get(words[-1]) or nouns.get(words[-1].removesuffix("s"))
