"""The command line: the ids of the faults to plant, and `+features` to turn on."""

import sys

WORDS = set(sys.argv[1:])
E = "2026-07-28"
HANDSHAKE = (
    [] if "+only-stateless" in WORDS else ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
)
META = "io.modelcontextprotocol/"


def bad(*faults):
    return not WORDS.isdisjoint(faults)


def has(feature):
    return f"+{feature}" in WORDS


def value_of(name):
    return next((word.partition("=")[2] for word in WORDS if word.startswith(f"{name}=")), None)


class Refusal(Exception):
    def __init__(self, code, data=None):
        self.error = {"code": code, "message": "Refused", **({"data": data} if data else {})}


def note(method, **params):
    return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}
