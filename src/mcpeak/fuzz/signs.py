"""Reading a reply's text: an exception that nobody handled, or a refusal that somebody wrote.

SDKs pass on an exception's message without its class, so the messages of the runtimes themselves
are listed here. Some are also what an author would write; those count only as the whole message.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

# By the exception that each belongs to. No author writes these.
_RUNTIME = {
    "TypeError": r"'\w+' object (?:is not \w+|has no len|does not support|cannot be interpreted)"
    r"|unsupported operand type|not supported between instances|can only (?:concatenate|join)"
    r"|can't multiply sequence|indices must be integers|unhashable type|bad operand type"
    r"|object of type '\w+' has no len|is not JSON serializable|argument of type '\w+' is not"
    r"|missing \d+ required (?:positional|keyword)|got an unexpected keyword argument"
    r"|\w+\(\) argument (?:\S+ )?must be|must be real number, not \w+|cannot unpack non-"
    r"|expected str(?:ing)? (?:instance|or bytes-like)|offset-naive and offset-aware"
    r"|not (?:enough|all) arguments (?:for format|converted)|format: a (?:real )?number is required"
    r"|unsupported format string passed|reduce\(\) of empty|a bytes-like object is required"
    r"|Cannot (?:read|set|destructure) propert(?:y|ies) (?:of|')|Cannot convert undefined or null"
    r"|[\w$)\]] is not (?:a function|a constructor|iterable)\b|Reduce of empty array"
    r"|Converting circular structure|Do not know how to serialize|Cannot mix BigInt"
    r"|Assignment to constant variable|Cannot use 'in' operator|Cannot create property '"
    r"|Cannot convert object to primitive|argument must be (?:of type|a string, Uint8Array)",
    "AttributeError": r"(?:object|module '[\w.]+') has no attribute '",
    "NameError": r"name '\w+' is not defined|cannot access local variable|before (?:assignment|init"
    r"ialization)",
    "IndexError": r"\b(?:list|string|tuple|assignment|pop|object) index out of range"
    r"|pop from (?:an )?empty|Cannot choose from an empty sequence|Replacement index \d+ out of"
    r"|cannot fit 'int' into an index|index out of range \[|slice bounds out of range",
    "ZeroDivisionError": r"float (?:floor )?division by zero|float modulo|integer (?:division or )?"
    r"modulo by zero|cannot be raised to a negative power|integer divide by zero",
    "OverflowError": r"int too large to convert|too large to convert to C|Numerical result out of"
    r"|cannot convert float (?:infinity|NaN) to integer|integer division result too large"
    r"|repeated string is too long|must have magnitude <=|signed integer is (?:greater|less) than"
    r"|Exceeds the limit \(\d+ digits\)|out of range for platform time_t",
    "ValueError": r"\w\(\) (?:arg is an empty sequence|iterable argument is empty)"
    r"|values to unpack \(expected|arg 3 must not be zero|slice step cannot be zero"
    r"|list\.remove\(x\)|empty range (?:for|in) randrange|unsupported format character"
    r"|Single '[{}]' encountered in format|Out of range float values are not JSON"
    r"|<class 'decimal\.\w+'>",
    "UnicodeEncodeError": r"codec can't encode character",
    "RecursionError": r"maximum recursion depth exceeded|Maximum call stack size exceeded",
    "RuntimeError": r"changed size during iteration|(?:coroutine|generator) raised StopIteration"
    r"|nil pointer dereference|called `\w+::unwrap\(\)`",
    "RangeError": r"Invalid (?:array|string|typed array) length|Invalid count value"
    r"|to(?:Fixed|Precision|String|Exponential)\(\) (?:digits |radix )?argument must be"
    r"|Invalid code point|cannot be converted to a BigInt|Maximum BigInt size",
    "SQL error": r"unrecognized token: |near \".{0,80}\": syntax error|syntax error at or near"
    r"|unterminated quoted string|error in your SQL syntax|Incorrect number of bindings"
    r"|Error binding parameter",
}
# A handler that caught one of these and said what it was about has refused on purpose.
_LIBRARY = {
    "ZeroDivisionError": r"division by zero$",
    "ValueError": r"invalid literal for int\(\)|could not convert string to float|math domain error"
    r"|expected a (?:positive|nonnegative) input|time data .* does not match format"
    r"|Invalid isoformat string|day (?:is out of range for month|\d+ must be in range)"
    r"|(?:month|hour|minute|second) must be in \d+\.\.\d+|year -?\d+ is out of range"
    r"|unconverted data remains|substring not found$|.{1,80} is not in list$|embedded null"
    r"|empty separator$|Sample larger than population|(?:mean|variance|stdev) requires at least"
    r"|no median for empty data|Expecting (?:value|property name).*: line \d|Extra data: line \d"
    r"|Incorrect padding|Invalid base64-encoded string|string argument should contain only ASCII"
    r"|non-hexadecimal number found|chr\(\) arg not in|negative shift count|badly formed hexadec"
    r"|factorial\(\) (?:not defined|argument)|isqrt\(\) argument|'[\w-]+' codec can't decode"
    r"|Unknown format code|Invalid format specifier|Format specifier missing|incomplete format"
    r"|expected '}' before end|unmatched '{' in format|Invalid placeholder in string"
    r"|invalid width -?\d+ \(must|bad month number|Indices for islice|Total of weights must"
    r"|int\(\) base must be|ordinal must be >= 1|ZoneInfo keys m|ord\(\) expected a character"
    r"|The fill character must be|bytes? must be in range\(|zip\(\) argument \d is"
    r"|(?:Expecting '.' delimiter|Unterminated string starting|Invalid control char).*: line \d"
    r"|new-line character seen in unquoted|field larger than field limit|unknown encoding: "
    r"|dict contains fields not in|attempt to assign sequence of size|[rk] must be (?:a )?non-neg",
    "SQL error": r"(?:UNIQUE|NOT NULL|FOREIGN KEY|CHECK) constraint failed|no such (?:column|table)"
    r"|datatype mismatch$|incomplete input$|You can only execute one statement|fts5: syntax"
    r"|the query contains a null|database is locked$|Cannot operate on a closed database"
    r"|SQLite objects created in a thread|duplicate key value violates",
    "InvalidCharacterError": r"Invalid character$|The string to be (?:de|en)coded ",
    "re.error": r"(?:unterminated|nothing to|bad (?:escape|character)|missing \)|unbalanced"
    r"|multiple repeat|invalid group reference).* at position \d",
    "OverflowError": r"date value out of range|math range error|int too big to convert"
    r"|can't convert negative",
    "RangeError": r"Invalid time value$|Invalid time zone specified|Incorrect locale information"
    r"|Invalid currency code : |Invalid language tag: |\w+Digits value is out of range"
    r'|The value of "\w+" is out of range\. It must',
    "ReferenceError": r"[\w$]+ is not defined$",
    "SyntaxError": r"Invalid regular expression: /|Unexpected (?:token '|end of JSON input)"
    r"|.* in JSON at position \d|Cannot convert .{0,80} to a BigInt",
    "URIError": r"URI malformed$",
}
# How a tool's definition shows that it takes a language, by the errors of that language.
LANGUAGES = {
    "SQL error": r"\bSQL\b",
    "re.error": r"regex|regular expression",
    "SyntaxError": r"regex|regular expression|\bJSON\b(?!-)",
    **dict.fromkeys(("NameError", "ReferenceError"), r"expression|formula|\bcode\b|script"),
    "ZeroDivisionError": r"expression|formula",
}
_WRAPPER = (
    r"\s*(?:(?:MCP error -?\d+|Error (?:executing|calling|in) (?:tool )?\S+|Error processing [^:]+"
    r"|(?:(?:an? )?(?:internal|unexpected|unhandled|tool|server) )*(?:error|exception)"
    r"(?: occurred)?|(?:tool )?(?:execution |call )?failed):(?:\s+|$))*"
)
_CLASS = r"\b((?:[A-Z][A-Za-z]+)(?:Error|Exception)|StopIteration)(?::|\(|$)"
# An author may well raise these, with a message of their own.
_RAISED_ON_PURPOSE = ("ValueError", "RangeError", "TypeError", "SyntaxError")
_NEVER_ON_PURPOSE = (
    *("KeyError", "IndexError", "AttributeError", "NameError", "ZeroDivisionError"),
    *("OverflowError", "RecursionError", "UnboundLocalError", "AssertionError", "MemoryError"),
    *("StopIteration", "ReferenceError", "UnicodeEncodeError", "NullPointerException"),
)
_REFUSAL = (
    r"\b(?:must|should|cannot|can't|can not|invalid|unknown|no such|required|missing|expected"
    r"|needs?"
    r"|not (?:found|exist|allowed|supported|permitted|valid|enough|an?|be)|does(?:n't| not)|only"
    r"|unsupported|already|empty|too (?:long|large|big|many|small|short)|at (?:least|most)|denied"
    r"|insufficient|exceeds?|out of|outside|between|please|provide|try|use|no \w+"
    r"|negative|blank|malformed|duplicate|unavailable|forbidden|isn't|(?-i:Division) by zero"
    r"|(?:is|are) (?:closed|locked|full|archived|disabled|taken))\b"
)
# Words before an exception's message which show that a handler expected it.
_DEMAND = r"\b(?:must|should|needs?|expected|requires?|provide|use)\b"
_BLAME = r"\b(?:invalid|bad|malformed|not (?:an? |valid)|too \w+|out of range)"
_SLIPS = ("TypeError", "AttributeError", "NameError", "IndexError", "RecursionError")
_TRACEBACK = (
    r"Traceback \(most recent call last\)|File \\?\"[^\"\n]{1,300}\", line \d+, in "
    r"|(?:\n|\\n) {2,}at [^\n]{0,300}?:\d+:\d+|goroutine \d+ \[running\]|\tat [\w.$]+\(\w+\.java"
)
_ERROR_START = (
    r"\W{0,4}(?:(?:an? )?(?:\w+ ){0,2}(?:error|exception)(?: occurred)?\s*[:!]|error \w+ing\b"
    r"|(?-i:[A-Z]\w+(?:Error|Exception))\b[:(]|failed to\b|(?:\w+ )?failed:|could not\b"
    r"|unable to\b|Traceback \(most|\[error\])"
)
_PATH = r"(?<![\w/:.~\\-])(?:file://)?((?:/[\w.@+-]+){2,}|[A-Z]:\\[\w.\\ -]+)"
_CODE_PATH = r"(?:site|dist)-packages|node_modules|/lib/python|/share/zoneinfo|\.(?:py|[cm]?[jt]s)$"
_MACHINE_PATH = r"/(?:home|Users|root|srv|var|opt|usr|etc|app|tmp|mnt|private|data|work\w*)/|[A-Z]:"


@cache
def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Compiled on first use: a run that meets no error needs few of these."""
    return re.compile(source, flags)


@cache
def _any_of(*sources: str) -> re.Pattern[str]:
    return re.compile("|".join(f"({source})" for source in sources))


def core_of(text: str) -> str:
    """The message without the prefixes that frameworks and catch-all handlers put before it."""
    wrapper = pattern(_WRAPPER, re.I).match(text)
    return text[wrapper.end() if wrapper else 0 :].strip()


def outline(text: str) -> str:
    """A message without the parts that vary with the input."""
    return pattern(r"""(['"]).*\1|-?\d[\d.e+]*""", re.S).sub("_", text)[:120]


def exception_in(text: str) -> tuple[str, str] | None:
    """The class of the unhandled exception that an error's text shows, and the words that do."""
    core = core_of(text)
    if found := _any_of(*_RUNTIME.values()).search(core):
        return [*_RUNTIME][(found.lastindex or 1) - 1], found[0]
    named = pattern(_CLASS).search(core)
    if named and named[1] in _NEVER_ON_PURPOSE and not sounds_deliberate(core[named.end() :]):
        return named[1], named[0]
    if named and named.start() == 0:
        core = core[named.end() :].strip()
    if found := _any_of(*_LIBRARY.values()).match(core):
        return [*_LIBRARY][(found.lastindex or 1) - 1], found[0]
    # All that a KeyError says is its key.
    quoted = pattern(r"""'(?:[^'\\]|\\.)*'|"[^"]*'[^"]*"|\('.*\)""").fullmatch(core)
    number = text.startswith("Error executing") and pattern(r"-?[\d.]+").fullmatch(core)
    if number or (quoted and not (" " in core and sounds_deliberate(core))):
        return "KeyError", ""
    if named and named[1] in _RAISED_ON_PURPOSE and not sounds_deliberate(core):
        return named[1], named[0]
    return None


def is_runtime_message(text: str) -> bool:
    return bool(_any_of(*_RUNTIME.values()).search(text))


def is_accident(text: str) -> bool:
    """Whether a message is the runtime's own, with nothing to show that a handler expected it."""
    found = exception_in(text) if is_runtime_message(text) else None
    return bool(found and not is_expected(text, *found))


def is_expected(text: str, name: str, words: str, fields: Iterable[str] = ()) -> bool:
    """Whether the author's own refusal stands before the `words` of the exception `name`."""
    before = core_of(text).partition(words)[0].lower() if words else ""
    about_field = any(f" {field.lower()}:" in f" {before}" for field in fields)
    blames = (name not in _SLIPS or about_field) and pattern(_BLAME).search(before)
    return bool(blames or pattern(_DEMAND).search(before))


def sounds_deliberate(text: str) -> bool:
    return bool(pattern(_REFUSAL, re.I).search(text))


def traceback_in(text: str) -> str:
    found = pattern(_TRACEBACK).search(text)
    return found[0] if found else ""


def starts_as_error(text: str) -> bool:
    return bool(pattern(_ERROR_START, re.I).match(text, 0, 100))


def paths_in(text: str) -> list[str]:
    """Absolute paths that look like places on the server's machine, and not like routes."""
    paths = (path.rstrip(".") for path in pattern(_PATH).findall(text))
    return [path for path in paths if is_code_path(path) or pattern(_MACHINE_PATH).match(path)]


def is_code_path(path: str) -> bool:
    return bool(pattern(_CODE_PATH).search(path))
