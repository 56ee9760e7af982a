"""Reading a file that mcpeak itself wrote."""

from __future__ import annotations

from typing import TypeVar

import msgspec

from mcpeak.errors import FileError
from mcpeak.formats.documents import Document, load_document, version_problems
from mcpeak.formats.files import PathLike
from mcpeak.values import as_object, convert

Stored = TypeVar("Stored")


def load_stored(path: PathLike, kind: type[Stored], noun: str, version_key: str) -> Stored:
    return read_stored(load_document(path), kind, noun, version_key)


def read_stored(document: Document, kind: type[Stored], noun: str, version_key: str) -> Stored:
    value = as_object(document.value)
    if version_key not in value:
        raise FileError(f'{document.name} is not {noun}: it has no "{version_key}".')
    if problems := version_problems(value[version_key], (version_key,)):
        raise document.invalid(problems)
    try:
        return convert(value | {version_key: 1}, kind)
    except msgspec.ValidationError as error:
        raise FileError(f"{document.name} is not {noun}: {error}.") from error
