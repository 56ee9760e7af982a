"""Reading a URI back into the variables of an RFC 6570 template."""

from __future__ import annotations

import re
from functools import cache

_URI = r"[!#-;=?-\[\]_a-z~]*"
_PREFIXES = {"/": "/", ".": ".", "#": "#", ";": ";"}


def match_template(template: str, uri: str) -> dict[str, str] | None:
    """A variable ends at the first place where the text that follows it fits."""
    from urllib.parse import parse_qsl, unquote

    if not re.fullmatch(_URI, uri):
        return None
    pattern, names, query_names = _compile(template)
    path, _, query = uri.partition("?") if query_names else (uri, "", "")
    if not (match := pattern.fullmatch(path)):
        return None
    given = dict(parse_qsl(query))
    variables = {name: given.get(name, "") for name in query_names}
    return variables | dict(zip(names, map(unquote, match.groups()), strict=True))


@cache
def _compile(template: str) -> tuple[re.Pattern[str], list[str], list[str]]:
    first, *rest = re.split(r"\{([^{}]*)\}", template)
    literals, names, classes, query_names = [first], [], [], []
    for expression, literal in zip(rest[::2], rest[1::2], strict=True):
        operator = expression[:1] if expression[:1] in "+#./;?&" else ""
        for index, spec in enumerate(expression[len(operator) :].split(",")):
            name = spec.rstrip("*").partition(":")[0]
            if operator in ("?", "&"):
                query_names.append(name)
                continue
            literals[-1] += (
                "," if index and operator in ("", "+", "#") else _PREFIXES.get(operator, "")
            )
            literals[-1] += f"{name}=" if operator == ";" else ""
            literals.append("")
            names.append(name)
            classes.append("." if operator in ("+", "#") or spec.endswith("*") else "[^/?#]")
        literals[-1] += literal
    ends = [re.escape(literal) for literal in literals]
    ends[-1] += r"\Z"
    # Atomic groups keep the cost of a long URI in proportion to its length.
    groups = (f"(?>({kind}+?){end})" for kind, end in zip(classes, ends[1:], strict=True))
    return re.compile(ends[0] + "".join(groups)), names, query_names
