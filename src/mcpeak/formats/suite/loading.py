"""Finding and reading suites."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property

from mcpeak.errors import FileError
from mcpeak.formats.documents import BadSyntax, Document, InvalidFile, load_document, parse_document
from mcpeak.formats.files import NotText, PathLike, Unreadable
from mcpeak.formats.suite.fingerprint import fingerprint
from mcpeak.formats.suite.validation import problems_of
from mcpeak.formats.suite.variables import dependencies
from mcpeak.values import Json, JsonObject, pretty

EXTENSIONS = (".json", ".yaml", ".yml")
# What a file in a folder must be called to count as a suite.
SUFFIXES = tuple(f".suite{extension}" for extension in EXTENSIONS)
_CODES: dict[type, str] = {
    Unreadable: "SUITE_READ_FAILED",
    NotText: "SUITE_ENCODING_INVALID",
    BadSyntax: "SUITE_JSON_INVALID",
}
_INVALID = "SUITE_VALIDATION_FAILED"


class Suite:
    """A valid suite. `value` and its `cases` are the file's own objects, with no defaults added.

    `path` is None for one that no file holds. `needs` gives, by case id, the earlier cases that
    must run before it.
    """

    def __init__(self, document: Document, path: str | None = None) -> None:
        problems = problems_of(document.value)
        if not problems:
            self.needs, problems = dependencies(document.value)
        if problems:
            raise _tagged(document.invalid(problems), _INVALID)
        self.document = document
        self.path = path
        self.value: JsonObject = document.value
        self.id: str = self.value["id"]
        self.name: str = self.value["name"]
        self.cases: list[JsonObject] = self.value["cases"]
        self.approval: JsonObject = self.value.get("approval", {})

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.value)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {case["id"]: index for index, case in enumerate(self.cases)}

    @cached_property
    def breaks_calls(self) -> bool:
        """Whether a case has a `fault`, for which the server's outbound HTTP must be caught."""
        return any("fault" in case and not case.get("skip") for case in self.cases)

    def with_needs(self, ids: Iterable[str]) -> list[JsonObject]:
        """Those cases and all that they depend on, in the suite's order."""
        chosen, pending = set(), list(ids)
        while pending:
            if (name := pending.pop()) not in chosen:
                chosen.add(name)
                pending += self.needs.get(name, ())
        return [self.cases[index] for index in sorted(self.positions[name] for name in chosen)]

    def select(self, words: Iterable[str]) -> list[JsonObject]:
        """What `-k` picks: for each word the case with that id, else those that contain it."""
        ids: list[str] = []
        for word in words:
            folded = word.casefold()
            near = (c["id"] for c in self.cases if folded in f"{c['id']}\n{c['name']}".casefold())
            ids += [word] if word in self.positions else near
        return self.with_needs(ids)


def _tagged(error: FileError, code: str) -> FileError:
    first, newline, rest = error.message.partition("\n")
    error.code, error.message = code, f"{first} [{code}]{newline}{rest}"
    error.args = (error.message,)
    return error


def load_suite(path: PathLike) -> Suite:
    name = os.fspath(path)
    if os.path.exists(name) and not name.lower().endswith(EXTENSIONS):
        hint = "A suite's name ends in .json, .yaml or .yml. A server's command goes after --."
        raise _tagged(FileError(f"{name} is not a suite.", hint=hint), "SUITE_FORMAT_UNSUPPORTED")
    try:
        document = load_document(name)
    except FileError as error:
        raise _tagged(error, _CODES.get(type(error), error.code)) from None
    return Suite(document, name)


def suite_from_value(value: Json, name: str = "suite") -> Suite:
    """A suite that a program made. `name` stands for it in messages."""
    text = pretty(value).decode()
    return Suite(Document(name, text, parse_document("", text).value))


def find_suites(paths: Iterable[PathLike]) -> list[str]:
    """Files as they are, and the suites at any depth of folders, each once."""
    found: dict[str, str] = {}
    for path in (os.fspath(each) for each in paths):
        files = suites_below(path) if os.path.isdir(path) else [path]
        if not files:
            hint = f"In a folder, a suite's name ends in {', '.join(SUFFIXES)}."
            raise FileError(f"There is no suite in {path}.", hint=hint)
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def suites_below(root: str) -> list[str]:
    files = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not is_foreign(os.path.join(folder, name))]
        files += [os.path.join(folder, name) for name in names if name.lower().endswith(SUFFIXES)]
    return sorted(os.path.normpath(file) for file in files if os.path.basename(file)[0] != ".")


def is_foreign(folder: str) -> bool:
    """Whether a folder holds caches or other people's packages."""
    name = os.path.basename(folder)
    is_environment = os.path.exists(os.path.join(folder, "pyvenv.cfg"))
    return name.startswith(".") or name in ("node_modules", "__pycache__") or is_environment


def load_suites(paths: Iterable[PathLike]) -> list[Suite]:
    """One error tells of every file's problems."""
    suites, errors = [], []
    for path in find_suites(paths):
        try:
            suites.append(load_suite(path))
        except FileError as error:
            errors.append(error)
    if len(errors) > 1:
        joined = InvalidFile("\n".join(error.message for error in errors))
        joined.code = _INVALID
        joined.problems = [each for error in errors for each in getattr(error, "problems", ())]
        raise joined
    if errors:
        raise errors[0]
    return suites
