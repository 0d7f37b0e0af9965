"""Delivery to one receiver.

What fires is read from the board at each attempt, so a receiver that was away gets the present
and not a backlog. Only endings are queued. Requests of different lanes run side by side, and those
of one lane run in turn, which keeps each alert's messages in order.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable

import aiohttp
from msgspec import Struct

from redismon.notify.board import Board
from redismon.notify.formats import Format
from redismon.notify.notification import Batch, Notification
from redismon.notify.post import ReceiverClient, Undelivered, new_session
from redismon.output.source import DeliveryStats
from redismon.waiting import wait_at_most

log = logging.getLogger(__name__)

MAX_ENDED = 10_000
BACKOFF = (0.5, 1.0, 2.0, 4.0, 5.0)
LONGEST_GATHERING = 3  # quiet periods, so that a steady trickle cannot hold a page back
LOG_AGAIN_AFTER = 300.0
PLANS_EVERY = 0.02  # at most, since each plan goes through all the alerts


class Ledger(Struct):
    """What a receiver knows, and is yet to learn, by fingerprint."""

    told: set[str] = set()
    ended: dict[str, Notification] = {}


class Channel:
    def __init__(
        self,
        endpoint: ReceiverClient,
        format: Format,
        board: Board,
        ledger: Ledger,
        on_change: Callable[[], None],
    ) -> None:
        self.endpoint, self.format, self.ledger = endpoint, format, ledger
        self._board, self._on_change = board, on_change
        self._wake = asyncio.Event()
        self._busy: set[str] = set()  # the lanes that have a request under way
        self._not_before = self._failed_at = float("-inf")
        self._news_since: float | None = None
        self._news_at = 0.0
        self._to_repeat: set[str] = set()  # fingerprints
        self._repeat_at = 0.0
        self._skip = 0
        self._up: bool | None = None
        self._sent = self._failed = self._dropped = 0
        self._failures_in_a_row = 0
        self._logged: tuple[str, float] | None = None

    def stats(self) -> DeliveryStats:
        told = self.ledger.told
        new = sum(alert.fingerprint not in told for alert in self._firing())
        name, waiting = self.endpoint.receiver.name, new + len(self.ledger.ended)
        return DeliveryStats(name, self._up, self._sent, self._failed, self._dropped, waiting)

    def _firing(self) -> list[Notification]:
        return list(filter(self._wants, self._board.firing()))

    def _wants(self, alert: Notification) -> bool:
        """What it has been told is seen through to its end, even if min_severity has risen."""
        is_severe = alert.page.severity.rank >= self.endpoint.receiver.min_severity.rank
        return is_severe or alert.fingerprint in self.ledger.told

    def note(self, begun: Iterable[Notification], ended: Iterable[Notification]) -> None:
        told, queue = self.ledger.told, self.ledger.ended
        for alert in begun:
            # An ending whose request failed may have arrived all the same.
            if queue.pop(alert.fingerprint, None) and self._up is False:
                told.discard(alert.fingerprint)
        queue.update((alert.fingerprint, alert) for alert in ended if self._wants(alert))
        if (excess := len(queue) - MAX_ENDED) > 0:
            if not self._dropped:
                log.warning("the queue for %s is full; dropping the oldest", self.endpoint.title)
            self._dropped += excess
            for fingerprint in list(queue)[:excess]:
                del queue[fingerprint]
                told.discard(fingerprint)
        self._news_at = time.monotonic()
        self._news_since = self._news_since or self._news_at
        self._wake.set()

    async def run(self) -> None:
        async with new_session() as session, asyncio.TaskGroup() as requests:
            while True:
                self._wake.clear()
                now = time.monotonic()
                wake_at = self._next_turn()
                if wake_at <= now:
                    for batch in self._next_batches(now):
                        self._busy.add(self.format.lane(batch))
                        requests.create_task(self._send(session, batch))
                    wake_at = self._repeat_at
                await wait_at_most(self._wake, wake_at - now if wake_at > now else None)
                await asyncio.sleep(PLANS_EVERY)

    def _next_turn(self) -> float:
        """When a request may start."""
        if self._news_since is None:
            return self._not_before
        quiet = self.format.quiet
        gathered_at = min(self._news_at + quiet, self._news_since + LONGEST_GATHERING * quiet)
        return max(self._not_before, gathered_at)

    def _next_batches(self, now: float) -> list[Batch]:
        format, ledger = self.format, self.ledger
        if format.resend_every is not None and now >= self._repeat_at:
            self._to_repeat, self._repeat_at = set(ledger.told), now + format.resend_every
        # A receiver that is failing gets one request at a time.
        room = (1 if self._up is False else format.most_requests) - len(self._busy)
        if room <= 0:
            return []
        self._news_since = None
        firing = sorted(self._firing(), key=self._urgency)
        batches = format.batches(firing, list(ledger.ended.values()), ledger.told - self._to_repeat)
        # Each retry starts one further on, so that a refused batch does not block the rest.
        first = self._skip % len(batches) if batches else 0
        chosen: dict[str, Batch] = {}
        for batch in batches[first:] + batches[:first]:
            if len(chosen) < room and (lane := format.lane(batch)) not in self._busy:
                chosen.setdefault(lane, batch)
        return list(chosen.values())

    def _urgency(self, alert: Notification) -> tuple[bool, int, float]:
        """New before known, then critical before warning, then the oldest."""
        page = alert.page
        return alert.fingerprint in self.ledger.told, -page.severity.rank, page.finding.started_at

    async def _send(self, session: aiohttp.ClientSession, batch: Batch) -> None:
        began = time.monotonic()
        try:
            body = self.format.body(batch, self.ledger.told, time.time())
            if body is not None:
                await self._post(session, batch, body)
                self._wait(self.format.gap)
            self._record(batch)
        except Exception as error:
            self._back_off(error, began)
        finally:
            self._busy.discard(self.format.lane(batch))
            self._wake.set()

    def _wait(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    async def _post(self, session: aiohttp.ClientSession, batch: Batch, body: object) -> None:
        try:
            await self.endpoint.post(session, body)
        except Undelivered:
            fired_again = {alert.fingerprint for alert in batch.ended} - self.ledger.ended.keys()
            self.ledger.told -= fired_again
            raise
        self._sent += 1
        if self._up is False:
            log.info("%s accepts alerts again", self.endpoint.title)
        self._up, self._logged = True, None
        self._failures_in_a_row = self._skip = 0

    def _record(self, batch: Batch) -> None:
        ledger = self.ledger
        new = {alert.fingerprint for alert in batch.firing} - ledger.told
        ledger.told |= new
        self._to_repeat.difference_update(alert.fingerprint for alert in batch.firing)
        for alert in batch.ended:
            ledger.told.discard(alert.fingerprint)
            if ledger.ended.get(alert.fingerprint) is alert:
                del ledger.ended[alert.fingerprint]
        if new or batch.ended:
            self._on_change()

    def _back_off(self, error: Exception, began: float) -> None:
        now, last = time.monotonic(), self._logged
        if isinstance(error, Undelivered):
            reason, retry_after = str(error), error.retry_after
        else:
            reason, retry_after = f"internal error, please report it: {type(error).__name__}", 0.0
        # Requests that were under way together count as one attempt.
        if began >= self._failed_at:
            self._wait(BACKOFF[min(self._failures_in_a_row, len(BACKOFF) - 1)])
            self._failures_in_a_row += 1
            self._skip += not retry_after
        self._wait(max(retry_after, self.format.gap))
        self._failed, self._failed_at, self._up = self._failed + 1, now, False
        if last is None or last[0] != reason or now - last[1] > LOG_AGAIN_AFTER:
            self._logged = reason, now
            log.error("cannot deliver to %s, and will keep trying: %s", self.endpoint.title, reason)
