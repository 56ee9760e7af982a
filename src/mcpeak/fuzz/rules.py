"""The properties that every tool must have."""

from __future__ import annotations

from mcpeak.report.findings import Rule

_TOOLS = "https://modelcontextprotocol.io/specification/2025-11-25/server/tools"
_STDIO = "https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#stdio"
_HINTS = "https://modelcontextprotocol.io/specification/2025-11-25/schema#toolannotations"
_CANCEL = "https://modelcontextprotocol.io/specification/2025-11-25/basic/utilities/cancellation"

CRASH = Rule(
    "fuzz/crash",
    "high",
    "No input ends the server. One bad call would take every tool away from the session.",
    "Handle this input, and answer any exception in a tool with an isError result.",
)
HANG = Rule(
    "fuzz/hang",
    "high",
    "Every call gets a reply. A wait that the input asks for, or that reports progress, is none.",
    "Make sure that every path through the tool ends, and answers.",
)
UNBOUNDED = Rule(
    "fuzz/unbounded",
    "medium",
    "No valid input takes time or memory without limit. It is low where the server stays idle "
    "and answers other requests, or only sets about one large result.",
    "Declare a maximum or maxLength for the field, and refuse what is larger.",
)
STDOUT = Rule(
    "fuzz/stdout",
    "high",
    "A call writes nothing to stdout but messages. Hosts drop the connection on anything else.",
    "Log to stderr: print(..., file=sys.stderr), or console.error.",
    _STDIO,
)
INVALID_JSON = Rule(
    "fuzz/invalid-json",
    "high",
    "Every reply is JSON in UTF-8, on one line. NaN and Infinity are not JSON.",
    "Encode with a strict JSON encoder, and refuse input whose result is not a finite number.",
    _STDIO,
)
MALFORMED = Rule(
    "fuzz/malformed-result",
    "high",
    "A result holds a list of content blocks, and a text block holds a string.",
    'Return {"content": [{"type": "text", "text": ...}]} on every path.',
    _TOOLS,
)
INTERNAL_ERROR = Rule(
    "fuzz/internal-error",
    "medium",
    "No input meets an unhandled exception. The model is left with a message meant for a "
    "programmer, or none.",
    "Handle this input or rule it out in the schema; to refuse it, say what to send instead.",
    f"{_TOOLS}#error-handling",
)
TRACEBACK = Rule(
    "fuzz/traceback",
    "medium",
    "No reply holds a traceback. It shows the server's insides, and tells the model nothing.",
    "Log the traceback to stderr, and answer with what was wrong with the input.",
)
PATH_LEAK = Rule(
    "fuzz/internal-path",
    "medium",
    "No error names a path of the server's own. Paths that its launch or its tools name are "
    "no secret.",
    "Catch the error, and speak of the input in place of the file behind it.",
)
OUTPUT_SCHEMA = Rule(
    "fuzz/output-schema",
    "high",
    "Every successful result matches the tool's outputSchema. It is low where only a number's "
    "overflow breaks it.",
    "Return structuredContent that matches for this input too, or correct the outputSchema.",
    f"{_TOOLS}#output-schema",
)
NONSENSE = Rule(
    "fuzz/nonsense",
    "medium",
    "No result of valid input holds NaN, Infinity, undefined or [object Object]. It is low where "
    "a huge number overflowed.",
    "Handle the missing or empty value, or refuse the input.",
)
MANGLED = Rule(
    "fuzz/mangled-text",
    "medium",
    "Text outside ASCII comes back whole, and is not read in another encoding. It is low where a "
    "cut has split one character.",
    "Read and write UTF-8, and cut text by characters, not by bytes or UTF-16 units.",
)
FALSE_SUCCESS = Rule(
    "fuzz/false-success",
    "medium",
    "A failure is not reported as a success. It is low where the text only looks like an error.",
    "Set isError: true on this result, so that the host and the model know that it failed.",
    f"{_TOOLS}#error-handling",
)
ACCEPTS_INVALID = Rule(
    "fuzz/accepts-invalid",
    "medium",
    "Input that breaks the inputSchema is refused.",
    "Validate the arguments against the inputSchema, or loosen it to what the tool takes.",
    f"{_TOOLS}#security-considerations",
)
COERCION = Rule(
    "fuzz/coercion",
    "low",
    'Input is not coerced, such as "10" to 10, nor an undeclared key dropped. It is harmless, '
    "and some SDKs do it by themselves.",
    "Validate strictly, if the schema is meant to the letter.",
)
REFUSES_VALID = Rule(
    "fuzz/refuses-valid",
    "low",
    "The tool takes the types, bounds and enum values that its schema declares. A refusal for a "
    "reason of the domain is correct.",
    "Make the schema say what the tool demands, so that the model gets it right the first time.",
)
UNHELPFUL_ERROR = Rule(
    "fuzz/unhelpful-error",
    "low",
    "An error tells the model what to do next. It is medium where the error says nothing at all.",
    "Name the field at fault, and what it should be.",
    f"{_TOOLS}#error-handling",
)
RESULT_SIZE = Rule(
    "fuzz/result-size",
    "medium",
    "A result stays inside the token budget. Hosts cut or refuse a larger one. It is low where "
    "the input asked for that much, within the schema's bounds.",
    "Page or cut the result, and say how to get the rest.",
)
READ_ONLY = Rule(
    "fuzz/read-only",
    "medium",
    "A tool with readOnlyHint changes nothing. Hosts call such a tool without asking. It is low "
    "where only the tool's own result moves.",
    "Remove the side effect, or declare readOnlyHint: false.",
    _HINTS,
)
IDEMPOTENT = Rule(
    "fuzz/idempotent",
    "medium",
    "A tool with idempotentHint changes nothing more when a call is repeated. Hosts retry it. "
    "It is low where only a file's bytes show the change.",
    "Make the repeat harmless, or declare idempotentHint: false.",
    _HINTS,
)
PARTIAL_EFFECT = Rule(
    "fuzz/partial-effect",
    "medium",
    "A refused or cancelled call leaves no partial effect.",
    "Check all of the input before the first write, or roll back.",
)
LOST_WRITE = Rule(
    "fuzz/lost-write",
    "high",
    "Concurrent writes lose nothing. Models send calls in parallel.",
    "Hold a lock from the read of the state to its write.",
)
CANCEL = Rule(
    "fuzz/cancel",
    "high",
    "The server still answers after a call is cancelled.",
    "Stop the work or ignore the notification, whether the request is running, done or unknown.",
    _CANCEL,
)
LEAK = Rule(
    "fuzz/leak",
    "medium",
    "Open files, sockets, child processes and temporary files do not pile up with calls.",
    "Close what the call opened and wait for what it started, on every path.",
)
FRAME = Rule(
    "fuzz/broken-frame",
    "high",
    "The server still answers after a broken frame.",
    "Answer a frame that is no valid request with an error, or skip it, and read on.",
)
FLAKY = Rule(
    "fuzz/flaky",
    "low",
    "A fault was seen, and a replay did not show it again. It is medium where the server died "
    "or broke the protocol.",
    "Look for state, timing or chance in the tool.",
)

RULES: tuple[Rule, ...] = tuple(rule for rule in [*globals().values()] if isinstance(rule, Rule))

# The rules of other layers that see the same fault.
COVERS = {
    CRASH: ("compat/crash",),
    HANG: ("behavior/no-reply",),
    STDOUT: ("conform/stdout-clean", "conform/one-line"),
    INVALID_JSON: ("conform/stdout-clean", "conform/one-line", "conform/utf8", "conform/envelope"),
    MALFORMED: ("conform/wire-schema",),
    OUTPUT_SCHEMA: ("conform/output-schema",),
    FALSE_SUCCESS: ("conform/tool-failure", "conform/input-validated"),
    ACCEPTS_INVALID: ("conform/input-validated",),
}
