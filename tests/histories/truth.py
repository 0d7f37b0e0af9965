"""Which writes are really lost. Sets of writes are bits, as in the simulator's ledger."""

from collections import deque
from functools import reduce
from operator import or_

# A report may rest on an answer that came late, and then was current for a few polls.
RECENT_POLLS = 8


def union(sets):
    return reduce(or_, sets, 0)


class DataSet:
    """Servers that replicate one another's data, or once did."""

    def __init__(self, servers, supervisor=None):
        self.servers, self.supervisor = servers, supervisor
        self._recent = deque([0], maxlen=RECENT_POLLS + 1)

    @property
    def masters(self):
        return [server for server in self.servers if server.upstream is None]

    @property
    def survivors(self):
        """The masters that run, are not frozen, and that Sentinel or the cluster has not replaced.

        One whose polls fail does not count either: the monitor cannot tell it from a frozen one.
        """
        return [m for m in self.masters if m.running and not m.replaced and not m.fails]

    @property
    def missing(self):
        """The writes that no surviving master holds.

        A dead master alone is not yet a loss of everything. While no master survives, only those
        writes are missing that one of the masters lacks, or that are on no disk and in no memory.
        """
        written = union(server.written for server in self.servers)
        if survivors := self.survivors:
            return written & ~union(master.held for master in survivors)
        somewhere = union(server.held if server.alive else server.kept for server in self.servers)
        return written & ~somewhere | union(written & ~master.held for master in self.masters)

    @property
    def recently_missing(self):
        return union(self._recent)

    def take_stock(self):
        self._recent[-1] |= self.missing

    def begin_poll(self):
        self._recent.append(self.missing)

    def absorb(self, other):
        self.servers += other.servers
        self._recent[-1] |= other.recently_missing
