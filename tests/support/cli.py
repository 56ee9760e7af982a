"""Run the real `mcpeak` command."""

import json
import os
import re
import subprocess
from dataclasses import dataclass

import pytest

from tests.support.paths import SCRIPTS
from tests.support.processes import stop

MCPEAK = str(SCRIPTS / "mcpeak")

# A server's own traceback may be quoted in a report; ours has a frame in the package.
OUR_FRAME = re.compile(r'^[ |]*File ".*[/\\](src|site-packages)[/\\]mcpeak[/\\].*", line \d+', re.M)
# Left unset, MCPEAK_DEBUG would let a fault of ours pass for an ordinary exit 2.
SHOW_TRACEBACKS = {"MCPEAK_DEBUG": "1"}


@dataclass(frozen=True)
class Run:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        try:
            return json.loads(self.stdout)
        except ValueError:
            pytest.fail(f"stdout is not JSON\n{self}", pytrace=False)

    @property
    def rules(self):
        """The ids of the rules that a `--json` report found broken."""
        return {finding["ruleId"] for finding in self.json["findings"]}

    def __str__(self):
        return f"exit {self.status}\n--- stdout\n{self.stdout}\n--- stderr\n{self.stderr}"


def mcpeak(*args, cwd=None, env=None, stdin=None, timeout=120, prefix=()):
    """Run `mcpeak ARGS`, behind the `prefix` command if there is one.

    `env` adds to the environment, where None removes a variable. `stdin` is text or bytes.
    """
    variables = {**os.environ, **SHOW_TRACEBACKS, **(env or {})}
    process = subprocess.Popen(
        [*prefix, MCPEAK, *map(str, args)],
        cwd=cwd,
        env={name: str(value) for name, value in variables.items() if value is not None},
        stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    with process:
        try:
            output = process.communicate(
                stdin.encode() if isinstance(stdin, str) else stdin, timeout
            )
        except BaseException:
            stop(process)
            raise
    run = Run(process.returncode, *(stream.decode() for stream in output))
    if OUR_FRAME.search(run.stderr) or OUR_FRAME.search(run.stdout):
        pytest.fail(f"mcpeak printed a traceback\n{run}", pytrace=False)
    return run
