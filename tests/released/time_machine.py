"""Runs `python -m redismon` at another time, with its connections sent to other ports.

Usage: time_machine.py SECONDS PORTS ARGUMENT...

SECONDS is added to Unix time. PORTS is a JSON object from the loopback port that redismon asks
for to the one that it gets. Any other connection is refused without being dialled.
"""

import errno
import json
import runpy
import socket
import sys
import time


def shift_time(seconds):
    real = time.time_ns
    time.time_ns = lambda: real() + int(seconds * 1e9)
    time.time = lambda: time.time_ns() / 1e9


def divert_connections(ports):
    real = socket.socket.connect
    diverted = {("127.0.0.1", int(old)): ("127.0.0.1", new) for old, new in ports.items()}

    def connect(self, address):
        if address not in diverted:
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        real(self, diverted[address])

    def refuse_other_ways(event, arguments):
        if event == "socket.connect" and arguments[1] not in diverted.values():
            raise RuntimeError(f"a connection to {arguments[1]} was not diverted")

    socket.socket.connect = connect
    sys.addaudithook(refuse_other_ways)


if __name__ == "__main__":
    shift_time(float(sys.argv.pop(1)))
    divert_connections(json.loads(sys.argv.pop(1)))
    runpy.run_module("redismon", run_name="__main__")
