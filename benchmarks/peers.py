"""Commands for the testers that `make peers` installs."""

import os
import shlex

from benchmarks.measure import NotMeasured
from tests.support.paths import TOOLS

ISOLATED = "MCPEAK_BENCH_ISOLATED"


def python_peer(name: str) -> list[str]:
    """mcp-fuzzer, mcp-scanner or mcp-compressor."""
    return [_installed(f"{name}/bin/{name}")]


def node_peer(package: str, program: str) -> list[str]:
    """("inspector", "mcp-inspector") or ("conformance", "conformance")."""
    return [_installed("nodejs/bin/node"), _installed(f"{package}/node_modules/.bin/{program}")]


def typescript_mcpeak() -> list[str]:
    """No registry has it, so a variable names its command. Empty when unset."""
    return shlex.split(os.environ.get("MCPEAK_BENCH_TYPESCRIPT", ""))


def _installed(path: str) -> str:
    if ISOLATED not in os.environ:
        raise NotMeasured("peers run only in a network namespace, which needs unshare and ip")
    if not (program := TOOLS / "peers" / path).exists():
        raise NotMeasured("run `make peers`")
    return str(program)
