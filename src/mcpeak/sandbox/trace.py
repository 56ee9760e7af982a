"""Watching system calls with strace."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
from collections.abc import Callable, Iterator

from mcpeak.sandbox.effects import Effect

_CALLS = "?open,openat,?openat2,execve,execveat,sendto,sendmsg,sendmmsg,io_uring_setup"
OPTIONS = (
    *("-f", "--seccomp-bpf", "-qq", "-y", "-s", "512", "-e", "signal=none"),
    *("--successful-only", "-e", f"trace={_CALLS}"),
    # Work that goes through io_uring would be unseen.
    *("-e", "inject=io_uring_setup:error=ENOSYS"),
)
_STRING = re.compile(rb'"((?:[^"\\]|\\.)*)"')
_CALL = re.compile(rb"\d+ +(open|exec|send)\w*\(")
_OPENED = re.compile(rb"= \d+<(.*)>$")
_ADDRESS = re.compile(rb'port=htons\((\d+)\)[^"]*"([\da-f.:]+)"')
_NOT_READING = re.compile(rb"O_WRONLY|O_PATH|O_TRUNC")


def _text(escaped: bytes) -> str:
    return codecs.escape_decode(escaped)[0].decode(errors="replace")


class Trace:
    """The file that strace writes for one server process and its descendants.

    A call is in the file before the process goes on, so a reply comes after the lines of its work.
    """

    def __init__(self, path: str, is_decoy: Callable[[str], bool]) -> None:
        self._path = path
        self._is_decoy = is_decoy
        self._offset = 0
        # Those of bubblewrap and of the server itself.
        self._launches_left = 2

    def new_effects(self) -> Iterator[Effect]:
        with contextlib.suppress(FileNotFoundError), open(self._path, "rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                if (call := _CALL.match(line)) and (effect := self._effect(call[1], line)):
                    yield effect

    def _effect(self, call: bytes, line: bytes) -> Effect | None:
        if self._launches_left:
            self._launches_left -= call == b"exec"
        elif call == b"open":
            opened = _OPENED.search(line)
            if opened and self._is_decoy(path := _text(opened[1])):
                return None if _NOT_READING.search(line) else Effect("read", path)
        elif call == b"exec":
            program, *argv = [_text(word) for word in _STRING.findall(line)] or [""]
            return Effect("run", os.path.basename(program), " ".join(argv[1:]))
        elif (address := _ADDRESS.search(line)) and address[1] != b"53":
            # A datagram: the gateway sees only connections and look-ups.
            sent = " ".join(_text(word) for word in _STRING.findall(line) if word != address[2])
            return Effect("send", f"{address[2].decode()}:{address[1].decode()}", sent)
        return None
