"""Runs the real command under caps on memory, CPU time and open files."""

import subprocess
import sys

MEMORY_KB = 1024 * 1024  # of address space, which includes each thread's stack
CPU_SECONDS = 20


def limited(command, *, files=1024, memory_kb=MEMORY_KB):
    limits = f"ulimit -v {memory_kb}; ulimit -t {CPU_SECONDS}; ulimit -n {files}"
    return ["sh", "-c", f'{limits}; exec "$@"', "sh", *map(str, command)]


def capped(*arguments, **limits):
    done = subprocess.run(
        limited([sys.executable, "-m", "redismon", *arguments], **limits),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "Traceback" not in done.stderr
    assert "internal error" not in done.stderr
    return done
