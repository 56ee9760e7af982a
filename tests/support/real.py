"""Commands for the real servers and official SDKs that `make tools` installs.

Each function skips its test when the program is absent.
"""

import sys

from tests.support.network import OFFLINE, can_go_offline
from tests.support.paths import SERVERS, TOOLS
from tests.support.programs import need, skip_missing

NODE_MODULES = TOOLS / "node" / "node_modules"


def offline():
    """A command prefix: run in a new network namespace that has only loopback."""
    if not can_go_offline():
        skip_missing("unshare and ip, with user namespaces allowed")
    return list(OFFLINE)


def memory(folder):
    """The memory server, storing its graph in `folder`."""
    return ["env", f"MEMORY_FILE_PATH={folder / 'memory.jsonl'}", *_node_server("memory")]


def filesystem(folder):
    return [*_node_server("filesystem"), str(folder)]


def sequential_thinking():
    return _node_server("sequential-thinking")


def everything():
    """The everything server on stdio, offline. Never call its gzip-file-as-resource."""
    return [*offline(), *_node_server("everything")]


def everything_over_http(transport="streamableHttp"):
    """mcpeak's target arguments for "streamableHttp" or "sse". Pass `prefix=offline()` with them.

    The server listens on every interface, so it and mcpeak share one namespace.
    """
    url = "http://127.0.0.1:3001/" + ("sse" if transport == "sse" else "mcp")
    return ["--url", url, "--", *_node_server("everything"), transport]


def time():
    return [_installed("python/bin/mcp-server-time"), "--local-timezone", "UTC"]


def git(repository):
    need("git")
    return [_installed("python/bin/mcp-server-git"), "--repository", str(repository)]


def sqlite(folder):
    return [_installed("python-mcp1/bin/mcp-server-sqlite"), "--db-path", str(folder / "test.db")]


def python_sdk(port=None):
    """An ordinary server on mcp 2.x: stdio, or Streamable HTTP at /mcp on `port`."""
    return [sys.executable, str(SERVERS / "python_sdk.py"), *_http(port)]


def python_sdk1(port=None):
    """The same on mcp 1.x."""
    return [_installed("python-mcp1/bin/python"), str(SERVERS / "python_sdk.py"), *_http(port)]


def typescript_sdk(folder, port=None):
    """The same on the TypeScript SDK."""
    source = (SERVERS / "typescript_sdk.mjs").read_text(encoding="utf-8")
    return [*typescript_script(folder, source, "typescript_sdk"), *_http(port)]


def typescript_script(folder, source, name="script"):
    """Write an ES module that may import zod and @modelcontextprotocol/{client,server,node,sdk}."""
    _installed("node/node_modules/@modelcontextprotocol/server")
    if not (folder / "node_modules").exists():
        (folder / "node_modules").symlink_to(NODE_MODULES)
    script = folder / f"{name}.mjs"
    script.write_text(source, encoding="utf-8")
    return [need("node"), str(script)]


def _http(port):
    return ["--http", str(port)] if port else []


def _node_server(name):
    script = f"node/node_modules/@modelcontextprotocol/server-{name}/dist/index.js"
    return [need("node"), _installed(script)]


def _installed(path):
    if not (TOOLS / path).exists():
        skip_missing(f"{path} (run make tools)")
    return str(TOOLS / path)
