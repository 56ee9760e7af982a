"""URI templates (RFC 6570), by which a server names a family of resources."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import quote

from msgspec import Struct

_EXPRESSION = r"\{([+#./;?&]?)([^{}]*)\}"
_RESERVED = ":/?#[]@!$&'()*+,;=%"


class Operator(Struct, frozen=True):
    """What comes `first`, and `between` values. Where it is `named`, each comes as name=value."""

    first: str
    between: str
    named: bool = False
    keeps_reserved: bool = False

    @property
    def is_query(self) -> bool:
        return self.between == "&"


_OPERATORS = {
    "": Operator("", ","),
    "+": Operator("", ",", keeps_reserved=True),
    "#": Operator("#", ",", keeps_reserved=True),
    ".": Operator(".", "."),
    "/": Operator("/", "/"),
    ";": Operator(";", ";", named=True),
    "?": Operator("?", "&", named=True),
    "&": Operator("&", "&", named=True),
}


class Expression(Struct):
    """`names` says for each variable whether it is exploded, as in `{/path*}`."""

    operator: Operator
    names: dict[str, bool]


def parse_template(template: str) -> tuple[str, list[tuple[Expression, str]]]:
    """The text at the start, then each expression with the text that follows it."""
    first, *rest = re.split(_EXPRESSION, template)
    return first, [
        (Expression(_OPERATORS[sign], dict(map(_variable, specs.split(",")))), text)
        for sign, specs, text in zip(rest[::3], rest[1::3], rest[2::3], strict=True)
    ]


def _variable(spec: str) -> tuple[str, bool]:
    return spec.rstrip("*").partition(":")[0], spec.endswith("*")


def template_variables(template: str) -> dict[str, bool]:
    """Each variable, and whether a URI needs it. Those of a query may be left out."""
    _, parts = parse_template(template)
    return {name: not each.operator.is_query for each, _ in parts for name in each.names}


def expand(template: str, values: Mapping[str, str]) -> str:
    uri, parts = parse_template(template)
    for expression, text in parts:
        operator = expression.operator
        safe = _RESERVED * operator.keeps_reserved
        given = [
            f"{name}=" * operator.named + quote(values[name], safe, errors="replace")
            for name in expression.names
            if name in values
        ]
        uri += operator.first * bool(given) + operator.between.join(given) + text
    return uri
