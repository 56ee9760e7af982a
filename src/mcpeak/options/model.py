"""The options that name a language model."""

from typing import Annotated, ClassVar, Literal

from mcpeak.options.base import LONGEST_WAIT, Flag, Options


class ModelOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "model"

    provider: Annotated[
        Literal["openai", "anthropic", "claude", "codex"] | None,
        Flag("an API (openai serves Ollama and llama.cpp too), or your installed command"),
    ] = None
    model: Annotated[str | None, Flag("the model's name", "NAME")] = None
    base_url: Annotated[
        str | None, Flag("the API's address, such as http://localhost:11434/v1", "URL")
    ] = None
    api_key_env: Annotated[
        str | None,
        Flag("the key's variable (default OPENAI_API_KEY or ANTHROPIC_API_KEY)", "VARIABLE"),
    ] = None
    temperature: Annotated[float | None, Flag("default: the provider's", "T", 0, 2)] = None
    model_timeout: Annotated[
        float, Flag("how long one answer may take", "SECONDS", 0.001, LONGEST_WAIT)
    ] = 120
    cache: Annotated[str | None, Flag("keep answers here, to replay without a key", "FILE")] = None
