"""Runs the real command under caps on memory, CPU time and open files."""

import subprocess
import sys

MEMORY_KB = 1024 * 1024  # of address space, which includes each thread's stack
CPU_SECONDS = 20


def capped(*arguments, files=1024):
    limits = f"ulimit -v {MEMORY_KB}; ulimit -t {CPU_SECONDS}; ulimit -n {files}"
    command = [sys.executable, "-m", "redismon", *map(str, arguments)]
    done = subprocess.run(
        ["sh", "-c", f'{limits}; exec "$@"', "sh", *command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "Traceback" not in done.stderr
    assert "internal error" not in done.stderr
    return done
