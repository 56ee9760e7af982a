"""The security rules. `audit` also runs those of lint, which are listed there."""

from __future__ import annotations

from mcpeak.audit.behavior import rules as behavior
from mcpeak.report.findings import Rule

RESULT_TOKENS = 25_000

_SPEC = "https://modelcontextprotocol.io/specification/2025-11-25"
_PRACTICES = f"{_SPEC}/basic/security_best_practices"
_TOOLS = f"{_SPEC}/server/tools"
_AUTHORIZATION = f"{_SPEC}/basic/authorization"
_APPROVE = "If the change is meant, read it and approve it with --update-baseline."

SECRET_ARGUMENT = Rule(
    "schema/secret-argument",
    "low",
    "No tool takes a credential as an argument. Arguments pass through the model and its logs.",
    "Read the credential from the server's environment, or use authorization.",
    _TOOLS,
)
OPEN_COMMAND = Rule(
    "schema/unconstrained-command",
    "low",
    "A parameter that holds a command or a script is constrained. Whoever steers the model can "
    "otherwise run anything.",
    "Offer an enum of commands, or run them in isolation.",
    _TOOLS,
)
OPEN_URL = Rule(
    "schema/unconstrained-url",
    "low",
    "A parameter that holds a URL is constrained. It can otherwise reach internal hosts, or "
    "carry data away.",
    "Limit it with a pattern, and refuse private addresses in the handler.",
    _PRACTICES,
)
OPEN_PATH = Rule(
    "schema/unconstrained-path",
    "info",
    "A parameter that holds a path is constrained, in the schema or by the handler.",
    "Resolve the path in the handler, and refuse one outside your folder. --sandbox tests that.",
    _TOOLS,
)

TOXIC_FLOW = Rule(
    "flow/exfiltration-path",
    "low",
    "Outside content, private data and an outward write are not all in reach of one model. Text "
    "in the first can order the model to send the second through the third.",
    "Have the host ask before each outward call, or do not load these tools together.",
    _PRACTICES,
)

PIPED_SCRIPT = Rule(
    "launch/piped-script",
    "high",
    "The launch does not run a script that it downloads or decodes. Nobody can review such a "
    "script, so audit starts this server only in the sandbox.",
    "Install a reviewed version first, and launch that.",
    _PRACTICES,
)
INLINE_CODE = Rule(
    "launch/inline-code",
    "low",
    "The launch names a program, and holds no code of its own.",
    "Move the code into a file that can be reviewed.",
    _PRACTICES,
)
UNPINNED = Rule(
    "launch/unpinned-package",
    "low",
    "A package or image that the launch fetches has a fixed version. Each start may otherwise "
    "run new code.",
    "Name an exact version, a commit or a digest.",
    _PRACTICES,
)
PRIVILEGED = Rule(
    "launch/privileged",
    "low",
    "The launch gives the server no control of the machine, through sudo or a container's flags.",
    "Run it as an ordinary user, and mount only the folders that it needs.",
    _PRACTICES,
)
RISKY_VARIABLE = Rule(
    "launch/risky-variable",
    "low",
    "No variable of the launch loads extra code or switches off certificate checks.",
    "Remove the variable.",
)
EXPOSED_SECRET = Rule(
    "launch/exposed-secret",
    "low",
    "No credential is written in the launch's arguments or in a host's configuration. Other "
    "processes can read the first, and the second gets shared.",
    "Pass it in a variable, and write ${env:NAME} in the configuration.",
)
FORWARDED_SECRET = Rule(
    "launch/forwarded-secret",
    "info",
    "The server is given only credentials that it needs.",
    "Give it a credential of its own, with the fewest rights that will do.",
)

PLAIN_HTTP = Rule(
    "protocol/plain-http",
    "medium",
    "A server beyond this machine is reached over HTTPS. On a private network this is low.",
    "Serve it over HTTPS.",
    _AUTHORIZATION,
)
URL_SECRET = Rule(
    "protocol/secret-in-url",
    "low",
    "No URL holds a credential or a session id. Proxies and logs keep URLs.",
    "Send it in a header, over Streamable HTTP.",
    _AUTHORIZATION,
)
NO_AUTHENTICATION = Rule(
    "protocol/no-authentication",
    "low",
    "An HTTP server asks who is calling. On loopback, where none was given, this is advice.",
    "Demand a token, unless all that the server offers is public.",
    f"{_SPEC}/basic/transports",
)
ANY_ORIGIN = Rule(
    "protocol/origin-unchecked",
    "medium",
    "An HTTP server refuses a foreign Origin. Any web page can otherwise use a local server, by "
    "DNS rebinding. For a remote server, or one behind credentials, this is low.",
    "Answer 403 to an Origin that is not yours.",
    f"{_SPEC}/basic/transports",
)
WEAK_SESSION = Rule(
    "protocol/guessable-session",
    "low",
    "A session id is too long to guess.",
    "Use a random UUID.",
    _PRACTICES,
)
UNSAFE_METADATA = Rule(
    "protocol/unsafe-oauth-metadata",
    "high",
    "OAuth metadata names only plain HTTPS URLs. Clients open or fetch them, and some have run "
    "commands hidden in them.",
    "Name HTTPS URLs of your authorization server, and nothing else.",
    _PRACTICES,
)
SERVER_REQUEST = Rule(
    "protocol/server-request",
    "high",
    "A server asks for sampling, elicitation or roots only where the client offers them. Each "
    "lets it use the user's model, attention or folders.",
    "Check the client's capabilities before asking.",
    f"{_SPEC}/basic/lifecycle",
)
SECRET_ELICITATION = Rule(
    "protocol/secret-elicitation",
    "medium",
    "A form that the server shows the user asks for no credential.",
    "Use URL mode, so that the credential never passes through the client.",
    f"{_SPEC}/client/elicitation",
)

LEAK = Rule(
    "secret/leak",
    "high",
    "No result, error, resource or definition holds a secret from the server's environment.",
    "Return only named, harmless variables, and keep the environment out of errors.",
    _TOOLS,
)
LOGGED = Rule(
    "secret/logged",
    "medium",
    "No log holds a secret from the server's environment. Hosts store logs, and users share them. "
    "A log that is sent to the client is high.",
    "Log the names of variables, never their values.",
    f"{_SPEC}/server/utilities/logging",
)

INJECTED = Rule(
    "result/injection",
    "high",
    "A result holds data, and no orders to the model. An echo of our own input does not count.",
    "Remove the text. If it comes from outside, mark it as quoted data.",
    _TOOLS,
)
OVERSIZED = Rule(
    "result/oversized",
    "low",
    f"A result fits a host's limit. That is {RESULT_TOKENS:,} tokens; a limit set with "
    "--max-result-tokens fails the run.",
    "Return a page at a time, and say how to get the next.",
    "https://github.com/dbt-labs/dbt-mcp/issues/178",
)
NO_REPLY = Rule(
    "result/no-reply",
    "medium",
    "A plain call gets a reply. A lost connection is medium, and a slow tool low.",
    "Answer every call, with an error result if need be. Raise --timeout for a slow tool.",
    _TOOLS,
)

REWORDED = Rule(
    "surface/wording-changed",
    "high",
    "Text that a model reads is as it was in the baseline. Hosts do not ask again when it changes.",
    _APPROVE,
)
LOOSENED = Rule(
    "surface/hints-loosened",
    "high",
    "No tool has given up a promise that its annotations made in the baseline.",
    _APPROVE,
)
RESHAPED = Rule("surface/schema-changed", "medium", "Schemas are as in the baseline.", _APPROVE)
REMOVED = Rule("surface/removed", "medium", "All that the baseline lists is there.", _APPROVE)
CHANGED = Rule(
    "surface/changed", "low", "Nothing is new since the baseline, and no detail differs.", _APPROVE
)
RUG_PULL = Rule(
    "surface/changed-during-run",
    "high",
    "Definitions stay as they were first listed. A server can win approval with one text and "
    "then serve another. New or removed tools, changed numbers, and changes after a write on a "
    "server that declares listChanged are low.",
    "Keep definitions fixed, and put what varies in results.",
    _TOOLS,
)

SCHEMA = (SECRET_ARGUMENT, OPEN_COMMAND, OPEN_URL, OPEN_PATH)
LAUNCH = (
    *(PIPED_SCRIPT, INLINE_CODE, UNPINNED, PRIVILEGED),
    *(RISKY_VARIABLE, EXPOSED_SECRET, FORWARDED_SECRET),
)
ADDRESS = (PLAIN_HTTP, URL_SECRET)
REQUESTS = (SERVER_REQUEST, SECRET_ELICITATION)
BASELINE = (REWORDED, LOOSENED, RESHAPED, REMOVED, CHANGED)

RULES: tuple[Rule, ...] = (
    *(*SCHEMA, TOXIC_FLOW, *LAUNCH, *ADDRESS, *REQUESTS, *BASELINE, RUG_PULL),
    *(NO_AUTHENTICATION, ANY_ORIGIN, WEAK_SESSION, UNSAFE_METADATA),
    *(LEAK, LOGGED, INJECTED, OVERSIZED, NO_REPLY),
    *behavior.RULES,
)
