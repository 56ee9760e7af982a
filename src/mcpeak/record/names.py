"""Look-ups inside the namespace. Each name gets a stand-in address, which leads back to it."""

from __future__ import annotations

import socket
import struct

# Never dialled. It is a public range, so that a server's guard against private addresses lets
# its calls through.
_FIRST_ADDRESS = int.from_bytes(socket.inet_aton("11.128.0.1"))
_MOST_NAMES = 100_000
_HEADER_BYTES = 12
_A_RECORD = b"\0\1\0\1"


class Names:
    def __init__(self) -> None:
        self._addresses: dict[str, bytes] = {}
        self._names: dict[str, str] = {}

    def host_at(self, address: str) -> str:
        return self._names.get(address, address)

    def answer(self, query: bytes) -> tuple[str, bytes] | None:
        """The name that a DNS query asks about, and the reply. Only IPv4 addresses exist."""
        labels, end = [], _HEADER_BYTES
        while end < len(query) and 0 < query[end] < 64:
            labels.append(query[end + 1 : end + 1 + query[end]])
            end += query[end] + 1
        if len(query) < end + 5 or query[end]:
            return None
        name = b".".join(labels).decode(errors="replace").lower()
        record = b""
        if query[end + 1 : end + 5] == _A_RECORD and (address := self._address_of(name)):
            record = b"\xc0\x0c" + _A_RECORD + struct.pack(">IH", 3600, 4) + address
        header = query[:2] + struct.pack(">5H", 0x8180, 1, bool(record), 0, 0)
        return name, header + query[_HEADER_BYTES : end + 5] + record

    def _address_of(self, name: str) -> bytes | None:
        if name == "localhost" or name.endswith(".localhost"):
            return socket.inet_aton("127.0.0.1")
        if name not in self._addresses and len(self._addresses) < _MOST_NAMES:
            address = self._addresses[name] = (_FIRST_ADDRESS + len(self._addresses)).to_bytes(4)
            self._names[socket.inet_ntoa(address)] = name
        return self._addresses.get(name)
