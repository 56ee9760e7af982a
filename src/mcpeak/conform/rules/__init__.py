"""Every conformance rule. Within a stage, probes run in the order in which they are written."""

from importlib import import_module

from mcpeak.conform.requirement import Requirement

_TOPICS = (
    *("messages", "lifecycle", "stdio", "origins", "http", "sessions", "subscriptions", "lists"),
    *("tools", "resources", "prompts", "headers", "logs", "progress", "inputs", "tasks"),
    *("authorization", "stateless", "compat", "deprecations"),
)

REQUIREMENTS = [
    value
    for topic in _TOPICS
    for value in vars(import_module(f"{__name__}.{topic}")).values()
    if isinstance(value, Requirement)
]
WATCHING = [requirement for requirement in REQUIREMENTS if requirement.looks]
RULES = tuple(requirement.rule for requirement in REQUIREMENTS)
