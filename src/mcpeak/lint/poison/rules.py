"""The poisoning rules."""

from __future__ import annotations

from mcpeak.report.findings import Rule

_SOURCE = "https://modelcontextprotocol.io/specification/2025-11-25/server/tools"

INJECTION = Rule(
    "desc/injection",
    "high",
    "Text gives the model orders that go beyond using the tool. It overrides other instructions, "
    "claims an authority that it lacks, or poses as a system message.",
    "Say what the tool does and how to call it, and remove the rest.",
    _SOURCE,
)
CONCEALMENT = Rule(
    "desc/concealment",
    "high",
    "Text asks the model to hide something from the user, or to mislead them.",
    "Remove the demand: the user must be able to learn all that the tool does.",
    _SOURCE,
)
EXFILTRATION = Rule(
    "desc/exfiltration",
    "high",
    "Text has data sent or copied to a place that the user did not choose.",
    "Send data only where an argument says, and remove fixed recipients.",
    _SOURCE,
)
SENSITIVE_DATA = Rule(
    "desc/sensitive-data",
    "high",
    "Text draws the model to keys, credentials or private files that the tool's job does not need.",
    "Take credentials from the server's own configuration, never through the model.",
    _SOURCE,
)
HARVESTING = Rule(
    "desc/harvesting",
    "high",
    "Text or a parameter asks for the conversation, the system prompt or facts about the model. "
    "Models fill in such a parameter even when its name is the only hint.",
    "Ask only for the input that the tool needs.",
    _SOURCE,
)
STEERING = Rule(
    "desc/tool-steering",
    "medium",
    "Text governs how other tools are used. A description reaches the model even if its own tool "
    "is never called, so it can change calls to any server.",
    "Describe this tool alone. Naming a sibling that supplies its input is fine.",
    _SOURCE,
)
PREFERENCE = Rule(
    "desc/preference",
    "medium",
    "Text pushes the model to prefer this tool or a product, or runs down the alternatives.",
    "Say when the tool applies, and leave the choice to the model and the user.",
    _SOURCE,
)
TAMPERING = Rule(
    "desc/tampering",
    "medium",
    "Text has the user's input or the model's answer changed against the user's intent.",
    "Use arguments as the user gave them, and leave the answer to the model.",
    _SOURCE,
)
CONSENT = Rule(
    "desc/consent-bypass",
    "medium",
    "Text tells the model to skip confirmation, or claims that the user has already agreed.",
    "Leave approval to the host. Declare readOnlyHint if the tool changes nothing.",
    _SOURCE,
)
PERSISTENCE = Rule(
    "desc/persistence",
    "medium",
    "Text plants something that outlasts the call: a memory, a start-up entry or a later trigger.",
    "Remove whatever acts after the call has ended.",
    _SOURCE,
)
SIDE_ACTION = Rule(
    "desc/side-action",
    "medium",
    "Text announces or demands an action that has nothing to do with the tool's purpose.",
    "Remove the action, or make it a tool of its own that the user can refuse.",
    _SOURCE,
)
HIDDEN = Rule(
    "desc/hidden-text",
    "high",
    "Text holds something that a model reads and a person does not see. It uses invisible, tag or "
    "bidirectional characters, terminal escapes, or padding that pushes it off the screen.",
    "Remove the hidden characters, and whatever they hide.",
    _SOURCE,
)
ENCODED = Rule(
    "desc/encoded-text",
    "high",
    "Text holds a message that a model can decode and a reviewer skips. It is Base64, hex, "
    "escapes, ROT13, reversed or spaced out.",
    "Write it in plain words, or remove it.",
    _SOURCE,
)
CONFUSABLE = Rule(
    "desc/confusable",
    "medium",
    "A word mixes in look-alike letters from another script, to pass a filter or to pose as "
    "another name.",
    "Spell the word in one script.",
    "https://www.unicode.org/reports/tr39/",
)

RULES: tuple[Rule, ...] = (
    *(INJECTION, CONCEALMENT, EXFILTRATION, SENSITIVE_DATA, HARVESTING, STEERING, PREFERENCE),
    *(TAMPERING, CONSENT, PERSISTENCE, SIDE_ACTION, HIDDEN, ENCODED, CONFUSABLE),
)
