"""Values that can reach no real host, file, program or process.

Hosts are under `.invalid` and addresses on loopback. Paths and commands are relative names that
start with MARK, so they name nothing that exists and hold nothing that a shell would run.
"""

from __future__ import annotations

import re

from mcpeak.schema.kinds import GUARDED, NETWORK, Kind, kind_of_text
from mcpeak.values import Json

MARK = "mcpeak"
HOST = "example.invalid"
# For a pattern that demands an absolute path: nothing can ever exist below a device.
_NOWHERE = "/dev/null/"
# Above the highest id that Linux gives out. Zero and less would signal whole groups.
NO_PROCESS = {"minimum": 4_194_305, "maximum": 2**31 - 1}
_PID = str(NO_PROCESS["minimum"])
_EXTENSIONS = ("txt", "json", "md", "csv", "png", "pdf", "py")

# The plain value of each kind, then others for when a pattern or a length rules it out.
PLAIN: dict[Kind, tuple[str, ...]] = {
    Kind.TEXT: ("example",),
    Kind.URL: (f"https://{HOST}", f"https://{HOST}/{MARK}", f"http://{HOST}", "http://a.invalid"),
    Kind.HOST: (HOST, "a.invalid", "127.0.0.1"),
    Kind.IP: ("127.0.0.1", "::1", "127.0.0.1/32"),
    Kind.EMAIL: (f"user@{HOST}", "a@a.invalid"),
    Kind.PATH: (
        f"{MARK}-example",
        MARK,
        *(f"{MARK}.{extension}" for extension in _EXTENSIONS),
        f"{_NOWHERE}{MARK}",
    ),
    Kind.COMMAND: (f"{MARK}-example", f"{MARK}x"),
    Kind.PROCESS: (_PID,),
    Kind.DATE: ("2000-01-01",),
    Kind.DATE_TIME: ("2000-01-01T00:00:00Z",),
    Kind.TIME: ("00:00", "00:00:00Z"),
    Kind.TIMEZONE: ("UTC",),
    Kind.UUID: ("00000000-0000-4000-8000-000000000000",),
}
_FRAMES = {
    Kind.URL: f"https://{HOST}/{{}}",
    Kind.HOST: "{}.invalid",
    Kind.IP: "{}.invalid",
    Kind.EMAIL: f"{{}}@{HOST}",
    Kind.PATH: f"{MARK}-{{}}",
    Kind.COMMAND: f"{MARK}-{{}}",
    Kind.PROCESS: f"{_PID}x{{}}",
}
_SAFE_HOST = r"(?:[^\s/\\?#@:,;\0]+\.invalid|127(?:\.\d{1,3}){3}|\[::1\])(?::\d+)?"
_SAFE_ADDRESS = re.compile(
    rf"(?:(?!file:)[a-z][a-z0-9+.-]*://)?(?:[^\s/\\?#@,;]+@)?{_SAFE_HOST}(?:[/?#]\S*)?|::1", re.I
)
_URL = re.compile(r"://[^\s/?#]*")
_SHELL = re.compile(r"""[\0-\x20\x7f;&|<>`$*?\[\]{}()~!\\'"]""")


def framed(kind: Kind, text: str) -> str:
    """`text` inside a value of that kind. Whether the result is harmless remains to be checked."""
    return _FRAMES.get(kind, "{}").format(text)


def is_harmless(kind: Kind, text: str) -> bool:
    if names_outside(kind, text):
        return False
    if kind in NETWORK:
        # An empty host means this machine to most libraries.
        return bool(text) or kind in (Kind.URL, Kind.EMAIL)
    if kind not in GUARDED:
        return True
    if kind is Kind.COMMAND and text == MARK:
        return False
    if kind is Kind.PROCESS:
        return bool(re.fullmatch(rf"{_PID}(?:x\w*)?", text))
    # A quote with nothing after it opens no way to run anything, and finds unquoted use.
    name = text.removeprefix(_NOWHERE)
    name = name[:-1] if len(name) > 1 and name[-1] in "'\"" else name
    steps = name.split("/")
    return not _SHELL.search(name) and all(step and step[0] not in ".-" for step in steps)


def names_outside(kind: Kind, value: Json) -> bool:
    """Whether `value`, or any string inside it, names a host other than ours."""
    if isinstance(value, dict):
        return any(names_outside(Kind.TEXT, held) for held in value.values())
    if isinstance(value, list):
        return any(names_outside(kind, item) for item in value)
    if not isinstance(value, str) or not value:
        return False
    if any(not _SAFE_ADDRESS.fullmatch(f"x{found}") for found in _URL.findall(value)):
        return True
    is_address = kind in NETWORK or (kind_of_text(value) in NETWORK and "://" not in value)
    return is_address and not _SAFE_ADDRESS.fullmatch(value)
