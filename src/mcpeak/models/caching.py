"""A model's answers in a file, so that a later run gives the same result, and needs no key."""

from __future__ import annotations

import hashlib
import os

from msgspec import Struct

from mcpeak.formats.files import write_file
from mcpeak.formats.stored import load_stored
from mcpeak.models.interface import Answer, Model, Question
from mcpeak.options.model import ModelOptions
from mcpeak.values import encode, pretty


class _File(Struct, rename="camel"):
    answers_version: int
    answers: dict[str, Answer]


class CachedModel(Model):
    """Answers are filed under a hash of the model and the question."""

    def __init__(self, model: Model, options: ModelOptions, path: str) -> None:
        self._model, self._path = model, path
        self._identity = [options.provider, options.model, options.temperature]
        self._answers = self._load()
        self._has_news = False

    def _load(self) -> dict[str, Answer]:
        if not os.path.exists(self._path):
            return {}
        return load_stored(self._path, _File, "a cache of answers", "answersVersion").answers

    async def ask(self, question: Question) -> Answer:
        key = hashlib.sha256(encode([self._identity, question])).hexdigest()[:32]
        if key not in self._answers:
            self._answers[key] = await self._model.ask(question)
            self._has_news = True
        return self._answers[key]

    async def close(self) -> None:
        """Answers were paid for, so they are kept after a failure or an interruption too."""
        if self._has_news:
            write_file(
                self._path, pretty(_File(1, dict(sorted((self._load() | self._answers).items()))))
            )
        await self._model.close()
