"""Usage: bare_client.py CALLS COMMAND... The floor for a Python tester: it only sends the calls."""

import json
import subprocess
import sys

calls = int(sys.argv[1])
server = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def send(**message):
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    server.stdin.flush()


def request(number, method, **params):
    send(id=number, method=method, params=params)
    return json.loads(server.stdout.readline())["result"]


client = {"name": "bare", "version": "1"}
request(0, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
send(method="notifications/initialized")
for number in range(1, calls + 1):
    request(number, "tools/call", name="echo", arguments={"text": str(number)})
server.stdin.close()
server.wait()
print(calls, "calls")
