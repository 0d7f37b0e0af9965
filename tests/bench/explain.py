"""Long texts for `explain`, made by repeating what real servers printed."""

import re
import time
from functools import partial

from redismon.demo.lab.lab import Lab
from redismon.demo.lab.process import wait_until

_TIME = re.compile(r"\d\d \w{3} \d{4} \d\d:\d\d:\d\d")
_CLIENT = re.compile(r"id=\d+ addr=\S+")


def pasted_texts():
    """Each kind of text, as a function of its size in bytes."""
    with Lab() as lab:
        master = lab.server()
        master.fill(100)
        replica = lab.replica(master)
        wait_until(lambda: "with replica" in master.log.read_text(), "the end of the sync")
        sync = _lines_from("asks for synchronization", master.log)
        master.call("BGSAVE")
        wait_until(lambda: "Background saving terminated" in master.log.read_text(), "the save")
        master.call("CLIENT", "KILL", "TYPE", "replica")
        wait_until(lambda: "Successful partial" in replica.log.read_text(), "the new link")
        saves = _lines_from("Background saving started", master.log, to="saving terminated")
        client = master.client.client_info()
        client_line = " ".join(f"{name}={value}" for name, value in client.items()) + "\n"
        return {
            "routine saves": partial(_log, saves),
            "a master's resyncs": partial(_log, sync),
            "a replica's restarts": partial(_log, replica.log.read_text()),
            "CLIENT LIST": partial(_clients, client_line),
        }


def _lines_from(first, log, to=""):
    return re.search(f"(?s:.*)^(.*{first}(?s:.*){to}.*\n)", log.read_text(), re.M)[1]


def _log(lines, size):
    """The same lines, once a minute."""
    minutes = (time.gmtime(1.7e9 + 60 * n) for n in range(size // len(lines)))
    return "".join(_TIME.sub(time.strftime("%d %b %Y %H:%M:%S", at), lines) for at in minutes)


def _clients(line, size):
    clients = (f"id={n} addr=10.0.{n % 199}.{n % 7}:{1024 + n}" for n in range(size // len(line)))
    return "".join(_CLIENT.sub(client, line, count=1) for client in clients)
