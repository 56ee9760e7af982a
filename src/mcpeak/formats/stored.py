"""Reading a file that mcpeak itself wrote."""

from __future__ import annotations

import os
from typing import TypeVar

import msgspec

from mcpeak.errors import FileError
from mcpeak.formats.documents import load_document
from mcpeak.formats.files import PathLike
from mcpeak.values import as_object, compact, convert

Stored = TypeVar("Stored")


def load_stored(path: PathLike, kind: type[Stored], noun: str, version_key: str) -> Stored:
    """For a format at version 1."""
    name, value = os.fspath(path), load_document(path).value
    version = as_object(value).get(version_key)
    if version is None:
        raise FileError(f'{name} is not {noun}: it has no "{version_key}".')
    if version == "1":
        raise FileError(f'{name}: "{version_key}" must be the number 1, without quotes.')
    if version != 1:
        raise FileError(f"{name} is of version {compact(version)}, and this mcpeak reads 1.")
    try:
        return convert(value | {version_key: 1}, kind)
    except msgspec.ValidationError as error:
        raise FileError(f"{name} is not {noun}: {error}.") from error
