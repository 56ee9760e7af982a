"""The model that the options name."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcpeak.errors import UsageError
from mcpeak.models.caching import CachedModel
from mcpeak.models.interface import Model
from mcpeak.options.model import ModelOptions


def check_provider(options: ModelOptions) -> None:
    if options.provider is None:
        hint = "Add --provider openai, anthropic, claude or codex, and --model NAME."
        raise UsageError("This needs a language model.", hint=hint)


@asynccontextmanager
async def open_model(options: ModelOptions, cache: str | None = None) -> AsyncIterator[Model]:
    """`cache` is the file to use where the options name none."""
    model: Model
    check_provider(options)
    if options.provider in ("claude", "codex"):
        from mcpeak.models.commands import CommandModel

        model = CommandModel(options)
    else:
        from mcpeak.models.apis import AnthropicModel, OpenAiModel

        model = (OpenAiModel if options.provider == "openai" else AnthropicModel)(options)
    if path := options.cache or cache:
        model = CachedModel(model, options, path)
    try:
        yield model
    finally:
        await model.close()
