"""Usage: stopwatch.py STDOUT STDERR COMMAND... Prints the status, seconds and peak megabytes.

A child inherits its parent's peak memory as a floor, so this parent is kept small.
"""

import os
import sys
import time

output, errors, *command = sys.argv[1:]
flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
files = [
    (os.POSIX_SPAWN_DUP2, os.open(path, flags, 0o600), fd)
    for fd, path in [(1, output), (2, errors)]
]

start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=files), 0)
seconds = time.perf_counter() - start

peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(os.waitstatus_to_exitcode(status), seconds, peak_bytes / 1e6)
