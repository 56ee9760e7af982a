"""The rules for recordings and for backend faults."""

from mcpeak.report.findings import Rule

_ERRORS = "https://modelcontextprotocol.io/specification/2025-11-25/server/tools#error-handling"

MISS = Rule(
    "record/miss",
    "high",
    "During a replay, every outbound call must be in the recording. One that is not is sent "
    "nowhere, so the run no longer shows what the server really does.",
    "If the new request is right, record again with --record-session and --overwrite-session.",
)
UNRECORDABLE = Rule(
    "record/unrecordable",
    "medium",
    "Every outbound call must be one that a recording can hold: HTTP/1.1, plain or over TLS, "
    "from a client that trusts the run's certificate authority, within the size limit.",
    "Give the server a stand-in for that service, or start it inside the server's own command.",
)
UNREACHABLE = Rule(
    "record/unreachable",
    "low",
    "An origin should answer while it is recorded. Its failure is kept, and replays as one.",
    "Check the origin. Pass a private authority to the server with --env SSL_CERT_FILE=PATH.",
)
HANG = Rule(
    "fault/hang",
    "high",
    "A tool must answer in time when its backend fails or stalls. A host gives up on a silent "
    "call, and the model learns nothing.",
    "Put a timeout on the outbound call that is shorter than a client's, and bound the retries.",
)
CRASH = Rule(
    "fault/crash",
    "high",
    "The server must outlive a failure of its backend.",
    "Catch the client's errors, also those of reading the body, and return them with isError.",
)
HIDDEN_FAILURE = Rule(
    "fault/reported-as-success",
    "medium",
    "A tool whose backend failed must set isError. Otherwise a model takes the text for data, or "
    "believes that the work was done.",
    "Check the status and the body of the response, and return isError: true when they are bad.",
    _ERRORS,
)
PROTOCOL_ERROR = Rule(
    "fault/protocol-error",
    "medium",
    "A backend's failure must come as a result with isError. Hosts need not show a JSON-RPC "
    "error to the model.",
    "Catch the failure in the tool, and return isError: true with a message.",
    _ERRORS,
)
VAGUE_ERROR = Rule(
    "fault/unhelpful-error",
    "medium",
    "The message for a backend's failure must be one that a model can act on. An empty text, a "
    "bare word, a parser's complaint or a stack trace is not.",
    'Say what failed and what to do: "The weather service is unavailable. Try again later."',
    _ERRORS,
)
HALF_DONE = Rule(
    "fault/half-done",
    "high",
    "A tool that reports a backend's failure must leave the state as it was. A model will call "
    "it again.",
    "Call the backend before changing anything, or undo the change when the call fails.",
)
FAULT_RULES = (HANG, CRASH, HIDDEN_FAILURE, PROTOCOL_ERROR, VAGUE_ERROR, HALF_DONE)
RULES: tuple[Rule, ...] = (MISS, UNRECORDABLE, UNREACHABLE, *FAULT_RULES)
