"""The lists, the schemas, and one valid and one invalid call of each permitted tool."""

from __future__ import annotations

from mcpeak.errors import CallTimeout, WireError
from mcpeak.probing.subject import Subject, input_schema
from mcpeak.report.findings import Rule
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.schema.variations import invalid_cases
from mcpeak.values import JsonObject, format_path

LISTS = Rule("conform/lists-answer", "high", "Each declared list answers.", "Implement the list.")
SCHEMAS = Rule("conform/schemas-valid", "high", "Schemas are valid.", "Correct the schema.")
INPUT = Rule("conform/input-validated", "high", "Bad input is refused.", "Validate arguments.")
OUTPUT = Rule("conform/output-schema", "high", "Results fit outputSchema.", "Make the two agree.")
ANSWERS = Rule("fuzz/crash", "high", "A call is answered.", "Catch the error, and set isError.")


async def check_basics(subject: Subject) -> None:
    ledger = subject.ledger
    for kind, listing in subject.listings.items():
        if kind in subject.catalog.capabilities and (refusal := listing.refusal):
            ledger.add(LISTS.finding(f"Listing {kind} fails.", evidence=refusal.describe()))
    for tool in subject.tools:
        try:
            Validator(input_schema(tool))
            output = Validator(tool.get("outputSchema", {}))
            if tool in subject.callable_tools:
                await _call_twice(subject, tool, output)
        except SchemaError as error:
            ledger.add(SCHEMAS.finding(error.message, tool=tool["name"]))
        except CallTimeout as error:
            ledger.skip(f"{error.message[:-1]}; raise --timeout", tool=tool["name"])
            await subject.restart()
        except WireError as error:
            ledger.add(ANSWERS.finding(error.message, tool=tool["name"], stderr=error.stderr))
            await subject.restart()


async def _call_twice(subject: Subject, tool: JsonObject, output: Validator) -> None:
    name, valid = tool["name"], subject.arguments_for(tool)
    reply = await subject.call(tool, valid)
    if "outputSchema" in tool and not reply.refused:
        for violation in output.violations(reply.result.get("structuredContent"), 1):
            message = f"{format_path(violation.path)}: {violation.message}"
            subject.ledger.add(OUTPUT.finding(message, tool=name, input=valid))
    if case := next(iter(invalid_cases(input_schema(tool), valid)), None):
        reply = await subject.call(tool, case.value)
        if not reply.refused:
            message = "Invalid input was accepted."
            subject.ledger.add(INPUT.finding(message, tool=name, input=case.value))
