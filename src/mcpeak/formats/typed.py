"""Reading a versioned file into its structs."""

from __future__ import annotations

import re
from typing import TypeVar

import msgspec

from mcpeak.errors import FileError
from mcpeak.formats.documents import Document, Problem
from mcpeak.values import as_object

Shape = TypeVar("Shape")


def typed(document: Document, shape: type[Shape], *, version: int, hint: str) -> Shape:
    """`version` is the newest `schemaVersion` that we know, and `hint` helps with a wrong file."""
    found = as_object(document.value).get("schemaVersion")
    if type(found) is int and found > version:
        message = f"{document.name} has version {found}, and this mcpeak reads up to {version}."
        raise FileError(message, hint="Upgrade mcpeak.")
    try:
        return msgspec.convert(document.value, shape)
    except msgspec.ValidationError as error:
        message, _, where = str(error).partition(" - at `$")
        steps = [int(step) if step.isdigit() else step for step in re.findall(r"\w+", where)]
        invalid = document.invalid([Problem(tuple(steps), f"{message}.")])
        invalid.hint = hint
        raise invalid from error
