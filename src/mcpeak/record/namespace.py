"""The program that puts a command in a network namespace whose only way out is the gateway.

    python -I -S namespace.py CONTROL_FD RESOLV_CONF UNIX_SOCKET HOST PORT COMMAND...

Every address is made local, and a transparent proxy rule hands each TCP connection to listeners
that go to mcpeak over CONTROL_FD. It speaks netlink itself, so neither ip nor nft is needed, and
imports little, since it runs before every start of a server.
"""

import contextlib
import ctypes
import os
import signal
import socket
import struct
import sys
import time

FAILED = 125
# Resolvers skip IPv4 on a machine that has no address but loopback's.
OWN_ADDRESS = "198.18.0.1"
# Daemons that would look names up for the server, outside the namespace.
RESOLVERS = (
    "/run/systemd/resolve/io.systemd.Resolve",
    "/run/nscd/socket",
    "/run/avahi-daemon/socket",
)

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_BIND, MS_REC, MS_SLAVE = 0x1000, 0x4000, 0x80000
IP_TRANSPARENT = 19
NETLINK_ROUTE, NETLINK_NETFILTER = 0, 12
REQUEST, ACK, CREATE, APPEND, NESTED = 1, 4, 0x400, 0x800, 0x8000
NEW_LINK, NEW_ADDRESS, NEW_ROUTE = 16, 20, 24
BATCH_BEGIN, BATCH_END, NEW_TABLE, NEW_CHAIN, NEW_RULE = 16, 17, 0xA00, 0xA03, 0xA06
LOOPBACK = 1

Message = tuple[int, int, bytes]
Attribute = bytes | str | int | dict[int, "Attribute"] | list["Attribute"]


def checked(result: int) -> None:
    if result:
        raise OSError(abs(result), os.strerror(abs(result)))


def unshare(resolv_conf: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)

    def mount(source: str, target: str, flags: int) -> None:
        failed = libc.mount(os.fsencode(source), target.encode(), None, ctypes.c_ulong(flags), None)
        checked(failed and ctypes.get_errno())

    user, group = os.geteuid(), os.getegid()
    # A user namespace would cost root its access to other users' files.
    if libc.unshare(CLONE_NEWNET | CLONE_NEWNS):
        checked(libc.unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS) and ctypes.get_errno())
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())
    mount("none", "/", MS_REC | MS_SLAVE)
    covers = {"/etc/resolv.conf": resolv_conf} | dict.fromkeys(RESOLVERS, os.devnull)
    for path, cover in covers.items():
        if os.path.exists(path):
            mount(cover, path, MS_BIND)


def attributes(values: dict[int, Attribute]) -> bytes:
    """Netlink's attributes. Numbers are big-endian, as netfilter wants them."""
    packed = b""
    for kind, value in values.items():
        if isinstance(value, dict):
            kind, data = kind | NESTED, attributes(value)
        elif isinstance(value, list):
            kind, data = kind | NESTED, b"".join(attributes({1: item}) for item in value)
        elif isinstance(value, int):
            data = value.to_bytes(4)
        else:
            data = value.encode() + b"\0" if isinstance(value, str) else value
        packed += struct.pack("HH", len(data) + 4, kind) + data + bytes(-len(data) % 4)
    return packed


def tell_kernel(protocol: int, messages: list[Message]) -> None:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as link:
        link.settimeout(10)
        link.send(
            b"".join(
                struct.pack("IHHII", len(body) + 16, kind, REQUEST | flags, 0, 0) + body
                for kind, flags, body in messages
            )
        )
        for _, flags, _ in messages:
            if flags & ACK:
                checked(struct.unpack_from("i", link.recv(65536), 16)[0])


def make_local(family: int) -> None:
    """As `ip route add local default dev lo`."""
    main_table, by_hand, host_scope, local = 254, 3, 254, 2
    route = struct.pack("8BI", family, 0, 0, 0, main_table, by_hand, host_scope, local, 0)
    device = attributes({4: struct.pack("I", LOOPBACK)})
    tell_kernel(NETLINK_ROUTE, [(NEW_ROUTE, ACK | CREATE, route + device)])


def raise_loopback() -> None:
    link = struct.pack("BxHiII", 0, 0, LOOPBACK, 1, 1)
    address = struct.pack("4BI", socket.AF_INET, 32, 0, 0, LOOPBACK)
    address += attributes({2: socket.inet_aton(OWN_ADDRESS)})
    tell_kernel(NETLINK_ROUTE, [(NEW_LINK, ACK, link), (NEW_ADDRESS, ACK | CREATE, address)])


def step(name: str, fields: dict[int, Attribute]) -> Attribute:
    return {1: name, 2: fields}


def equals(value: bytes) -> Attribute:
    return step("cmp", {1: 1, 2: 0, 3: {1: value}})


def divert(family: int, port: int, own_port: int) -> None:
    """In nft's words, at prerouting:

    daddr LOOPBACK tcp dport OWN_PORT accept
    daddr LOOPBACK socket transparent 0 accept
    meta l4proto tcp tproxy to :PORT
    """
    offset, prefix = (16, b"\x7f") if family == socket.AF_INET else (24, (1).to_bytes(16))
    to_loopback = [step("payload", {1: 1, 2: 1, 3: offset, 4: len(prefix)}), equals(prefix)]
    is_tcp = [step("meta", {1: 1, 2: 16}), equals(bytes([socket.IPPROTO_TCP]))]
    to_own_port = [step("payload", {1: 1, 2: 2, 3: 2, 4: 2}), equals(own_port.to_bytes(2))]
    has_listener = [step("socket", {1: 0, 2: 1}), equals(b"\0")]
    accept = step("immediate", {1: 0, 2: {2: {1: 1}}})
    hand_over = [step("immediate", {1: 1, 2: {1: port.to_bytes(2)}})]
    hand_over.append(step("tproxy", {1: family, 3: 1}))
    rules = [
        [*to_loopback, *is_tcp, *to_own_port, accept],
        [*to_loopback, *has_listener, accept],
        [*is_tcp, *hand_over],
    ]
    changes: list[tuple[int, dict[int, Attribute]]] = [
        (NEW_TABLE, {1: "mcpeak"}),
        (NEW_CHAIN, {1: "mcpeak", 3: "divert", 4: {1: 0, 2: 0}, 7: "filter"}),
    ]
    changes += [(NEW_RULE, {1: "mcpeak", 2: "divert", 4: rule}) for rule in rules]
    batch, head = struct.pack(">BBH", 0, 0, 10), struct.pack(">BBH", family, 0, 0)
    messages = [(kind, ACK | CREATE | APPEND, head + attributes(body)) for kind, body in changes]
    tell_kernel(NETLINK_NETFILTER, [(BATCH_BEGIN, 0, batch), *messages, (BATCH_END, 0, batch)])


def catch(family: int, own_port: int) -> socket.socket:
    listener = socket.socket(family)
    listener.setsockopt(socket.SOL_IP, IP_TRANSPARENT, 1)
    # Port 1 is one that no server wants for itself.
    listener.bind(("127.0.0.1" if family == socket.AF_INET else "::1", 1))
    listener.listen(1024)
    make_local(family)
    divert(family, 1, own_port)
    return listener


def isolate(resolv_conf: str, own_port: int) -> list[socket.socket]:
    """The socket that gets look-ups, then those that get connections."""
    unshare(resolv_conf)
    raise_loopback()
    names = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    names.bind(("", 53))
    sockets = [names, catch(socket.AF_INET, own_port)]
    # Where this fails, IPv6 leads nowhere.
    with contextlib.suppress(OSError):
        sockets.append(catch(socket.AF_INET6, own_port))
    return sockets


def bridge(control: socket.socket, path: str, address: tuple[str, int]) -> None:
    """Let mcpeak in to an HTTP server. The socket at `path` appears once the server listens."""
    import threading

    def end_with_mcpeak() -> None:
        control.recv(1)
        os._exit(0)

    def pump(source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def serve(outer: socket.socket) -> None:
        with outer, contextlib.suppress(OSError), socket.create_connection(address) as inner:
            inner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=pump, args=(outer, inner)).start()
            pump(inner, outer)

    threading.Thread(target=end_with_mcpeak).start()
    while True:
        with contextlib.suppress(OSError), socket.create_connection(address):
            break
        time.sleep(0.01)
    door = socket.create_server(path, family=socket.AF_UNIX, backlog=1024)
    while True:
        threading.Thread(target=serve, args=(door.accept()[0],)).start()


def start_bridge(control: socket.socket, path: str, address: tuple[str, int]) -> None:
    """As a grandchild, so that the server has no child that it did not start."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        if not os.fork():
            os.closerange(0, control.fileno())
            os.closerange(control.fileno() + 1, 65536)
            bridge(control, path, address)
    finally:
        os._exit(0)


def become(command: list[str]) -> None:
    # Python has changed its own environment and signals by now.
    with open("/proc/self/environ", "rb") as file:
        pairs = [entry.partition(b"=") for entry in file.read().split(b"\0") if entry]
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, {name: value for name, _, value in pairs})
    except OSError as error:
        print(f"Cannot start {command[0]}: {error.strerror}.", file=sys.stderr)
        sys.exit(127)


def main() -> None:
    descriptor, resolv_conf, unix_socket, host, port, *command = sys.argv[1:]
    control = socket.socket(fileno=int(descriptor))
    control.set_inheritable(False)
    try:
        sockets = isolate(resolv_conf, int(port))
    except OSError as error:
        control.send(str(error.strerror or error).encode())
        sys.exit(FAILED)
    socket.send_fds(control, [b"\0"], [each.fileno() for each in sockets])
    if unix_socket:
        start_bridge(control, unix_socket, (host, int(port)))
    if command:
        become(command)


if __name__ == "__main__":
    # mcpeak may be gone before we have anything to tell it.
    with contextlib.suppress(ConnectionError, KeyboardInterrupt):
        main()
