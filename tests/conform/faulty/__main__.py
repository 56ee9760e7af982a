"""A correct server of every revision, with a switch for each fault.

`python faulty [port=N] [+FEATURE...] [FAULT...]` serves stdio, or with a port both HTTP transports.
"""

import json
import os
import sys
import threading
import time

from protocol import Peer, failure, receive
from switches import bad, value_of

writing = threading.Lock()


def send(message):
    spread = (
        bad("one-line") and isinstance(message, dict) and "messages" in message.get("result", {})
    )
    line = json.dumps(message, indent=2 if spread else None, ensure_ascii=not bad("utf8"))
    with writing:
        sys.stdout.buffer.write(line.encode(errors="surrogateescape") + b"\n")
        sys.stdout.buffer.flush()


def serve_stdio():
    peer = Peer(send)
    for line in sys.stdin.buffer:
        if bad("compat/large-message") and len(line) > 10 << 20:
            os._exit(0)
        try:
            message = json.loads(line.decode("latin-1" if bad("compat/raw-utf8") else "utf-8"))
        except ValueError:
            if bad("parse-error-crash"):
                raise
            send(failure(None, -32603 if bad("parse-error") else -32700))
            continue
        if b'"tools/call"' in line:
            threading.Thread(target=receive, args=(message, peer, send), daemon=True).start()
        else:
            receive(message, peer, send)
    if bad("exit-on-eof", "compat/outlives-stdin"):
        time.sleep(60)


if value_of("port"):
    from web import serve

    serve(int(value_of("port")))
else:
    serve_stdio()
