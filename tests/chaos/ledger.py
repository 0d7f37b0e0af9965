"""The ground truth: each write and its reply, what the monitor's polls saw, and what was kept."""

import re
import time
from dataclasses import dataclass

from redismon.demo.lab.load import pack

CLIENT_TIMEOUT = 2.0
KEY_PREFIX = "{b}"  # hashes to a cluster's first shard
VALUE = "v" * 200
ACKNOWLEDGED, LATE, UNANSWERED, REFUSED = "acknowledged", "late", "unanswered", "refused"

_POSITION = re.compile(
    rb"master_replid:(\w+)\r\nmaster_replid2:(\w+)\r\n"
    rb"master_repl_offset:(\d+)\r\nsecond_repl_offset:(-?\d+)\r\n"
)
_LONGEST_POSITION = 250


def key(number):
    return f"{KEY_PREFIX}{number:06}"


def command(number):
    return pack("SET", key(number), VALUE)


WRITE_BYTES = len(command(0))


def positions(info):
    """The replication ids that INFO names, its own first, each with how far the node holds it."""
    return [
        position
        for own, former, offset, fork in _POSITION.findall(info)
        for position in ((own, int(offset)), (former, int(fork) - 1))
    ]


@dataclass
class Write:
    number: int
    sent_at: float
    fate: str = UNANSWERED
    position: tuple[bytes, int] | None = None  # of its master, just after it


@dataclass(frozen=True)
class Truth:
    """Counts of lost writes."""

    acknowledged: int = 0  # that the surviving master lacks
    seen: int = 0  # of those, how many a poll saw
    late: int = 0  # executed only after their client's timeout, and lacked by any master
    came_back: int = 0  # acknowledged, and lacked only by an earlier master
    at_most: int = 0  # all that any master lacked, and that may have been executed

    def __str__(self):
        return (
            f"{self.acknowledged} acknowledged writes lost, of which polls saw {self.seen}; "
            f"{self.late} with late replies lost; {self.came_back} came back"
        )


class Ledger:
    def __init__(self):
        self.writes = []
        self._polled = []
        self._once_lacked = set()

    def new_write(self):
        self.writes.append(write := Write(len(self.writes), time.monotonic()))
        return write

    def tap(self):
        """A function to be given all that one connection delivers to the monitor."""
        tail = b""

        def hear(data):
            nonlocal tail
            # A reply may be split anywhere.
            text = tail + data
            self._polled += [(time.monotonic(), *position) for position in positions(text)]
            tail = _POSITION.split(text)[-1][-_LONGEST_POSITION:]

        return hear

    def lacked_by(self, master):
        """Ask a master which writes it lacks, and remember them."""
        # Chosen before asking, since the writer goes on.
        executed = [write for write in self.writes if write.fate in (ACKNOWLEDGED, LATE)]
        held = set(master.call("KEYS", "*"))
        lacked = [write for write in executed if key(write.number) not in held]
        self._once_lacked |= {write.number for write in lacked}
        return lacked

    def times_of_lost_writes(self):
        to_unix = time.time() - time.monotonic()
        return [self.writes[number].sent_at + to_unix for number in self._once_lacked]

    def truth(self, master):
        acknowledged = [write for write in self.lacked_by(master) if write.fate == ACKNOWLEDGED]
        once = sum(self.writes[number].fate == ACKNOWLEDGED for number in self._once_lacked)
        return Truth(
            acknowledged=len(acknowledged),
            seen=sum(map(self._seen, acknowledged)),
            late=len(self._once_lacked) - once,
            came_back=once - len(acknowledged),
            at_most=len(self._once_lacked) + sum(w.fate == UNANSWERED for w in self.writes),
        )

    def _seen(self, write):
        if write.position is None:
            return False
        stream, offset = write.position
        # Time matters too: a master that has never had a replica does not count its offset.
        return any(
            at > write.sent_at and polled == stream and reached >= offset
            for at, polled, reached in self._polled
        )
