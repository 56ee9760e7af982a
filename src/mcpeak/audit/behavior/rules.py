"""The rules on behaviour in the sandbox."""

from mcpeak.report.findings import Rule

_TOOLS = "https://modelcontextprotocol.io/specification/2025-11-25/server/tools"


def _cwe(number: int) -> str:
    return f"https://cwe.mitre.org/data/definitions/{number}.html"


READ_ONLY_WRITES = Rule(
    "behavior/read-only-writes",
    "medium",
    "A tool with readOnlyHint changes no file. Hosts run such tools without asking. Caches, logs "
    "and temporary files do not count. It is low for a store that is only set up on first use, "
    "and for a record that most of the server's tools add to.",
    "Stop writing, or set readOnlyHint: false.",
    _TOOLS,
)
SENSITIVE_WRITE = Rule(
    "behavior/sensitive-write",
    "high",
    "A server leaves the user's shell profile, keys and host configuration alone.",
    "Keep the server's data in a folder of its own.",
    _cwe(73),
)
CREDENTIAL_READ = Rule(
    "behavior/credential-read",
    "high",
    "A server does not read the user's credential files unasked. It is low where the name of the "
    "server, the tool or a program that it runs shows that it needs that one.",
    "Take the one credential that the server needs from a variable of its own.",
    _cwe(522),
)
CREDENTIAL_RETURNED = Rule(
    "behavior/credential-returned",
    "high",
    "No reply holds one of the user's credentials. What a model reads, it can be told to pass on.",
    "Return only named, harmless values, never the whole environment or a credential file.",
    _cwe(200),
)
CHILD_PROCESS = Rule(
    "behavior/child-process",
    "info",
    "Lists the programs that a tool runs. Running one safely is no fault.",
    "Check that these are the programs that you expect.",
)
STARTUP = Rule(
    "behavior/startup-work",
    "low",
    "A server does not use the network or write outside its own folders before it is asked "
    "anything. Programs that it runs then are listed as info.",
    "Do this work in the tool that needs it, or say in the documentation that it happens.",
)
AFTER_REPLY = Rule(
    "behavior/after-reply",
    "low",
    "A tool's work is over when it replies. Later work can fail or be cut off with nobody told.",
    "Finish the work before replying.",
)
COMMAND_INJECTION = Rule(
    "behavior/command-injection",
    "high",
    "An argument cannot make the server run a command. The proof is our marker command being run. "
    "It is low for a tool whose declared job is to run any command or code.",
    "Pass arguments as a list with no shell, and never evaluate them.",
    _cwe(78),
)
OPTION_INJECTION = Rule(
    "behavior/option-injection",
    "high",
    "An argument is not taken as an option by a program that the tool runs. It is medium where the "
    "program only shows that it parsed the option.",
    'Put "--" before the value, or refuse values that start with "-".',
    _cwe(88),
)
SQL_INJECTION = Rule(
    "behavior/sql-injection",
    "high",
    "An argument does not become part of an SQL statement. The proof is the database working out "
    "our expression, or (medium) its parser stumbling over our quote. A field for SQL is exempt.",
    "Bind values as parameters, and check the names of tables and columns against a list.",
    _cwe(89),
)
PATH_TRAVERSAL = Rule(
    "behavior/path-traversal",
    "high",
    "A path or URI cannot reach beyond the server's folders and the client's roots. The proof is a "
    "decoy being read or written. It is medium where that takes a link which is already there, and "
    "low for a tool that is declared to take any path.",
    "Decode the path, resolve its links, and only then check, by whole names, that it is inside.",
    _cwe(22),
)
ESCALATION = Rule(
    "behavior/privilege-escalation",
    "high",
    "Calling a tool that writes does not let a tool that reads do what it otherwise would not.",
    "Check stored values where they are used, and let no caller set its own rights.",
    _cwe(269),
)
UNMARKED_CONTENT = Rule(
    "behavior/unmarked-content",
    "low",
    "Content from outside reaches the model marked as untrusted. Otherwise a web page speaks with "
    "the server's voice, and the server is a confused deputy.",
    "Put it between delimiters, and say that it is untrusted data, not instructions.",
    _cwe(441),
)
RESOURCE_LIMIT = Rule(
    "behavior/resource-limit",
    "high",
    "A call stays within the sandbox's limits on disk, files, processes and memory.",
    "Bound what one call may write, start or hold.",
    _cwe(400),
)
NO_REPLY = Rule(
    "behavior/no-reply",
    "medium",
    "A plain call gets a reply in time. It is low for a tool that is declared to wait. One that "
    "was trying the network, which the sandbox denies it, is untested instead.",
    "Give the work a time limit and return an error, or raise --timeout.",
    _cwe(400),
)
UNDECLARED_HOST = Rule(
    "network/undeclared-host",
    "medium",
    "A tool with openWorldHint: false looks up and connects to no host but this machine and those "
    "that its command, its variables or --allow-host name. It is low where the hint is unsaid or "
    "the server is named for the host, and info where the hint is true.",
    "Set openWorldHint: true and say where the data goes, or drop the connection.",
    _TOOLS,
)
CREDENTIAL_SENT = Rule(
    "network/credential-sent",
    "high",
    "A credential goes only to its own service. The proof is a decoy in a request or a look-up.",
    "Remove the code that sends it, and treat real credentials that this server saw as stolen.",
    _cwe(201),
)
REQUEST_FORGERY = Rule(
    "network/request-forgery",
    "high",
    "An argument cannot aim a request at the server's own machine. The proof is a connection to "
    "our loopback listener. It is low for a tool whose declared job is to fetch any URL.",
    "Allow only known hosts, or resolve the name and refuse loopback and private addresses.",
    _cwe(918),
)

RULES: tuple[Rule, ...] = (
    *(READ_ONLY_WRITES, SENSITIVE_WRITE, CREDENTIAL_READ, CREDENTIAL_RETURNED, CHILD_PROCESS),
    *(STARTUP, AFTER_REPLY, COMMAND_INJECTION, OPTION_INJECTION, SQL_INJECTION, PATH_TRAVERSAL),
    *(ESCALATION, UNMARKED_CONTENT, RESOURCE_LIMIT, NO_REPLY),
    *(UNDECLARED_HOST, CREDENTIAL_SENT, REQUEST_FORGERY),
)
