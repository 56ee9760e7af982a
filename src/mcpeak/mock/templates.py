"""Reading a URI back into the variables of an RFC 6570 template."""

from __future__ import annotations

import re
from functools import cache
from urllib.parse import parse_qsl, unquote

from mcpeak.formats.uri_templates import parse_template

_URI = r"[!#-;=?-\[\]_a-z~]*"


def match_template(template: str, uri: str) -> dict[str, str] | None:
    """A variable ends at the first place where the text that follows it fits."""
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
    first, parts = parse_template(template)
    literals, classes = [first], []
    names: list[str] = []
    query_names: list[str] = []
    for expression, literal in parts:
        operator = expression.operator
        for index, (name, exploded) in enumerate(expression.names.items()):
            if operator.is_query:
                query_names.append(name)
                continue
            literals[-1] += operator.between if index else operator.first
            literals[-1] += f"{name}=" * operator.named
            literals.append("")
            names.append(name)
            classes.append("." if operator.keeps_reserved or exploded else "[^/?#]")
        literals[-1] += literal
    ends = [re.escape(literal) for literal in literals]
    ends[-1] += r"\Z"
    # Atomic groups keep the cost of a long URI in proportion to its length.
    groups = (f"(?>({kind}+?){end})" for kind, end in zip(classes, ends[1:], strict=True))
    return re.compile(ends[0] + "".join(groups)), names, query_names
