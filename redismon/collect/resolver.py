"""Host name lookups that cannot hold up anything else."""

import asyncio
import contextlib
import socket
import threading
from dataclasses import dataclass

from redismon.facts.address import ip_of
from redismon.waiting import wait_at_most

REFRESH_AFTER = 5.0
OLD_AFTER = 60.0  # a receiver's name may not have been needed for days
WAITS_FOR_A_NEWER = 0.5
FORGET_AFTER = 600.0
MOST_LOOKUPS = 128  # each has a thread, since getaddrinfo cannot be cancelled


class LookupFailed(Exception):
    pass


@dataclass
class _Name:
    asked_at: float = float("-inf")
    addresses: tuple[str, ...] = ()
    error: str = "the lookup has not answered"
    lookup: asyncio.Event | None = None


class Resolver:
    """Answers from the last good lookup, while a newer one runs in the background."""

    def __init__(self) -> None:
        self._names: dict[str, _Name] = {}
        self._lookups = 0
        self._swept_at = 0.0

    def known(self, host: str) -> tuple[str, ...]:
        return self._refresh(host).addresses

    async def resolve(self, host: str) -> tuple[str, ...]:
        if ip_of(host):
            return (host,)
        last, now = self._names.get(host), asyncio.get_running_loop().time()
        is_old = last is not None and now - last.asked_at > OLD_AFTER
        name = self._refresh(host)
        while not name.addresses and name.lookup is None and name.asked_at == float("-inf"):
            await asyncio.sleep(0.05)  # every thread is taken
            name = self._refresh(host)
        if not name.addresses and name.lookup is not None:
            await name.lookup.wait()
        elif is_old and name.lookup is not None:
            await wait_at_most(name.lookup, WAITS_FOR_A_NEWER)
        if not name.addresses:
            raise LookupFailed(name.error)
        return name.addresses

    def _refresh(self, host: str) -> _Name:
        loop = asyncio.get_running_loop()
        now = loop.time()
        if now - self._swept_at > FORGET_AFTER:
            self._swept_at = now
            self._names = {
                h: n for h, n in self._names.items() if n.lookup or now - n.asked_at < FORGET_AFTER
            }
        name = self._names.get(host) or self._names.setdefault(host, _Name())
        due = now - name.asked_at > (REFRESH_AFTER if name.addresses else 1.0)
        if due and name.lookup is None and self._lookups < MOST_LOOKUPS:
            self._lookups += 1
            name.asked_at, name.lookup = now, asyncio.Event()
            threading.Thread(target=self._look_up, args=(host, name, loop), daemon=True).start()
        return name

    def _look_up(self, host: str, name: _Name, loop: asyncio.AbstractEventLoop) -> None:
        addresses: list[str] = []
        error = ""
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            addresses = sorted({str(entry[4][0]) for entry in found}, key=lambda a: (":" in a, a))
        except (OSError, UnicodeError) as failure:
            error = getattr(failure, "strerror", None) or "not a valid host name"
        with contextlib.suppress(RuntimeError):  # the loop has closed meanwhile
            loop.call_soon_threadsafe(self._finish, name, tuple(addresses), error)

    def _finish(self, name: _Name, addresses: tuple[str, ...], error: str) -> None:
        self._lookups -= 1
        name.addresses, name.error = addresses or name.addresses, error
        if name.lookup is not None:
            name.lookup.set()
        name.lookup = None
