"""Usage: python_user.py JOB SERVER CALLS. Work through the Python API. SERVER is JSON."""

import json
import sys
from contextlib import ExitStack

import mcpeak


def call_all(server, calls):
    with mcpeak.connect(server) as session:
        return all(not session.call("get_0", text=str(n)).refused for n in range(calls))


def work(job, server, calls):
    if job == "inspect":
        with mcpeak.connect(server) as session:
            return len(session.tools()) > 1
    if job == "calls":
        return call_all(server, calls)
    if job == "mock":
        with ExitStack() as stack:
            mock = mcpeak.Mock("shop.mock.json")
            over_http = isinstance(server, str)
            return call_all(stack.enter_context(mock.in_background()) if over_http else mock, calls)
    groups = ()
    if job == "smoke":
        from mcpeak.options.smoke import SmokeOptions

        groups = (SmokeOptions(suite="calls.suite.json"),)
    return mcpeak.run(job, server, mcpeak.Settings(groups=groups)).status == "passed"


if work(sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3])):
    print("Passed")
