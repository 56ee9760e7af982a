"""How an option is declared, and what follows from its declaration."""

from collections.abc import Iterator
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Union, get_args, get_origin

from msgspec import Struct

from mcpeak.errors import did_you_mean
from mcpeak.values import Json, JsonObject, compact

# In seconds.
LONGEST_WAIT = 86_400

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class Flag(Struct, frozen=True):
    """A `metavar` of PATH, FILE or DIR makes a value in mcpeak.toml relative to that file.

    `stored=False` keeps an option out of mcpeak.toml, where it would act on every run.
    """

    help: str
    metavar: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    short: str | None = None
    stored: bool = True


class Options(Struct, frozen=True, kw_only=True):
    """A group of options: the table `section` of mcpeak.toml.

    Write each field as `name: Annotated[T, Flag(...)] = default`. T is bool, int, float, str or a
    Literal, that or None, or a tuple of it for a flag that repeats. A bool that defaults to True
    is the flag `--no-name`, and one that defaults to None has both forms.
    """

    section: ClassVar[str]


class Option(Struct, frozen=True):
    field: str
    flag: Flag
    kind: type
    choices: tuple[Json, ...]
    repeats: bool
    default: Json

    @property
    def key(self) -> str:
        return self.field.replace("_", "-")

    @property
    def is_path(self) -> bool:
        return self.flag.metavar in ("PATH", "FILE", "DIR")

    def complaint(self, value: Json) -> str | None:
        """What is wrong with one value."""
        low, high = self.flag.minimum, self.flag.maximum
        if self.choices and (value not in self.choices or type(value) is not self.kind):
            names = [str(choice) for choice in self.choices]
            suggestion = did_you_mean(str(value), names) if self.kind is str else ""
            return f"must be one of {', '.join(names)}, not {_show(value)}. {suggestion}".strip()
        if type(value) is not self.kind and (self.kind, type(value)) != (float, int):
            return f"must be {_NOUNS[self.kind]}, not {_show(value)}."
        if low is not None and not value >= low:
            return f"must be at least {low:g}."
        if high is not None and not value <= high:
            return f"must be at most {high:,}."
        return None

    def json_schema(self) -> JsonObject:
        one: JsonObject = {"type": _JSON_TYPES[self.kind]}
        if self.choices:
            one["enum"] = list(self.choices)
        bounds = {"minimum": self.flag.minimum, "maximum": self.flag.maximum}
        one |= {name: bound for name, bound in bounds.items() if bound is not None}
        forms = [one, {"type": "array", "items": one}]
        if "=" in (self.flag.metavar or ""):
            forms.append({"type": "object", "additionalProperties": one})
        return {"description": self.flag.help, **({"anyOf": forms} if self.repeats else one)}


def _show(value: Any) -> str:
    return compact(value) if isinstance(value, str | int | float | list | dict) else str(value)


@cache
def options_of(group: type[Options]) -> dict[str, Option]:
    """The declared options of a group, by field name."""
    defaults = group()
    found = {}
    for field, annotation in group.__annotations__.items():
        if not hasattr(annotation, "__metadata__"):
            continue
        kind, flag = get_args(annotation)
        if get_origin(kind) in (Union, UnionType):
            kind = next(member for member in get_args(kind) if member is not NoneType)
        if repeats := get_origin(kind) is tuple:
            kind = get_args(kind)[0]
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        kind = type(choices[0]) if choices else kind
        found[field] = Option(field, flag, kind, choices, repeats, getattr(defaults, field))
    return found


def chosen(group: Options) -> Iterator[tuple[Option, tuple[Json, ...]]]:
    """Each option that is not at its default, with its value or, where it repeats, values."""
    for field, option in options_of(type(group)).items():
        if (value := getattr(group, field)) != option.default:
            yield option, value if option.repeats else (value,)


def sections() -> dict[str, type[Options]]:
    """Every group that has a table of its own in mcpeak.toml."""
    import importlib
    import pkgutil

    from mcpeak import options

    for module in pkgutil.iter_modules(options.__path__):
        importlib.import_module(f"{options.__name__}.{module.name}")
    groups = [group for group in Options.__subclasses__() if hasattr(group, "section")]
    return {group.section: group for group in sorted(groups, key=lambda group: group.section)}
