"""Taking a case's variables from its replies."""

from __future__ import annotations

from mcpeak.formats.suite.queries import select, singular_steps
from mcpeak.suite.assertions import Answer, nothing_at
from mcpeak.suite.parts import MissingPart
from mcpeak.suite.privacy import Privacy
from mcpeak.suite.results import Diagnostic
from mcpeak.values import JsonObject

_FAILED = "CAPTURE_FAILED"


def capture(
    case: JsonObject, answers: list[Answer], variables: JsonObject, privacy: Privacy
) -> Diagnostic | None:
    """Sets each variable that can be had, and tells of the first that cannot.

    A path that can match many values, or a concurrent operation, gives a list.
    """
    faults = []
    for name, source in case["capture"].items():
        source = source if type(source) is dict else {"path": source}
        steps, values = singular_steps(source["path"]), []
        for answer in answers:
            try:
                part = answer.part(source)
            except MissingPart as missing:
                faults.append(Diagnostic(_FAILED, missing.message, missing.hint))
                break
            if not (found := [value for _, value in select(source["path"], part)]):
                faults.append(nothing_at(source["path"], part, privacy, _FAILED))
                break
            values.append(found if steps is None else found[0])
        else:
            variables[name] = values if case["operation"]["type"] == "concurrent" else values[0]
            privacy.learn({name: values, **{str(step): values for step in steps or ()}})
    return next(iter(faults), None)
