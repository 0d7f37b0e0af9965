"""Delivery to one receiver.

What fires is read from the board at each attempt, so a receiver that was away gets the present
and not a backlog. Only endings and missed pages are queued. Requests of different lanes run side by
side, and those of one lane run in turn, which keeps each alert's messages in order.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Container, Sequence

import aiohttp
from msgspec.structs import replace

from redismon.notify.board import Board
from redismon.notify.formats import Format
from redismon.notify.ledger import Ledger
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
        self.peers: Sequence[Channel] = ()  # the other URLs of the same receiver
        self._board, self._on_change = board, on_change
        self._wake = asyncio.Event()
        self._busy: set[str] = set()  # the lanes that have a request under way
        self._not_before = self._failed_at = float("-inf")
        self._news_since: float | None = None
        self._news_at = 0.0
        self._to_repeat: set[str] = set()  # fingerprints
        self._repeat_at = 0.0
        self._outdated: set[str] = set()  # those that were told, and have a new topic
        self._missed_until: dict[str, float] = {}  # when each one that was told may resolve
        self._overdue = ledger.owed - ledger.told  # they waited through an outage or a restart
        self._overdue_until: dict[str, float] = {}  # as for the missed ones
        self._skip = 0
        self._failure = ""
        self._up: bool | None = None
        self._sent = self._failed = self._dropped = 0
        self._failures_in_a_row = 0
        self._logged: tuple[str, float] | None = None

    def stats(self, own_alert: Notification | None) -> DeliveryStats:
        counts = self._sent, self._failed, self._dropped, self.ledger.waiting()
        knows = bool(own_alert and own_alert.fingerprint in self.ledger.told and not self.fault)
        return DeliveryStats(self.endpoint.receiver.name, self._up, *counts, knows)

    @property
    def fault(self) -> str | None:
        """Why the latest request failed, if it did."""
        # With nothing to send, no later request could show that the fault has ended.
        is_trying = self.ledger.waiting() or (self._to_repeat | self._outdated) & self.ledger.told
        return self._failure if self._up is False and is_trying else None

    def _firing(self) -> list[Notification]:
        return [*filter(self.ledger.is_due, self._board.firing()), *self.ledger.missed.values()]

    def _is_outdated(self, alert: Notification) -> bool:
        return self.format.takes_updates and self.ledger.is_outdated(alert)

    def _is_severe(self, alert: Notification) -> bool:
        return alert.page.severity.rank >= self.endpoint.receiver.min_severity.rank

    def take_stock(self) -> None:
        """After a start or a reload: it is owed what fires and meets its present min_severity."""
        ledger, firing = self.ledger, list(self._board.firing())
        due = (alert for alert in firing if self._is_severe(alert) or ledger.is_due(alert))
        ledger.owed = {alert.fingerprint for alert in due}
        self._wake.set()

    def note(
        self, begun: Sequence[Notification], ended: Sequence[Notification], taken: Container[str]
    ) -> None:
        ledger = self.ledger
        for alert in begun:
            # An ending whose request failed may have arrived all the same.
            if alert.fingerprint in ledger.ended and self._up is False:
                ledger.told.discard(alert.fingerprint)
        ledger.note(begun, ended, taken)
        ledger.owed.update(alert.fingerprint for alert in begun if self._is_severe(alert))
        if excess := ledger.trim(MAX_ENDED):
            if not self._dropped:
                log.warning("the queue for %s is full; dropping the oldest", self.endpoint.title)
            self._dropped += excess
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
            # To repeat one that has expired there would page again, perhaps only to resolve.
            self._to_repeat = ledger.told - self._board.in_doubt()
            self._repeat_at = now + format.resend_every
        # A receiver that is failing gets one request at a time.
        room = (1 if self._up is False else format.most_requests) - len(self._busy)
        if room <= 0:
            return []
        self._news_since = None
        self._end_missed(now)
        firing = sorted(self._firing(), key=self._urgency)
        self._overdue_until = {key: at for key, at in self._overdue_until.items() if at > now}
        ended = [alert for key, alert in ledger.ended.items() if key not in self._overdue_until]
        # An update stays due if its topic comes and goes, or a failing receiver would seem well.
        self._outdated &= {alert.fingerprint for alert in firing}
        self._outdated |= {alert.fingerprint for alert in firing if self._is_outdated(alert)}
        batches = format.batches(firing, ended, ledger.told - self._to_repeat - self._outdated)
        # Each retry starts one further on, so that a refused batch does not block the rest.
        first = self._skip % len(batches) if batches else 0
        chosen: dict[str, Batch] = {}
        for batch in batches[first:] + batches[:first]:
            if len(chosen) < room and (lane := format.lane(batch)) not in self._busy:
                chosen.setdefault(lane, batch)
        return list(chosen.values())

    def _end_missed(self, now: float) -> None:
        """A missed page fires until the receiver has had the time to tell a person of it."""
        ledger, before = self.ledger, self._missed_until
        until = now + self.endpoint.pages_within
        self._missed_until = {k: before.get(k, until) for k in ledger.missed if k in ledger.told}
        for key in [key for key, at in self._missed_until.items() if at <= now]:
            alert = ledger.missed.pop(key)
            del self._missed_until[key]
            if self.format.resolves_missed:
                ledger.ended[key] = replace(alert, ending="resolved", ended_at=time.time())
            else:
                ledger.told.discard(key)
            self._on_change()

    def _urgency(self, alert: Notification) -> tuple[bool, int, float]:
        """New before known, then critical before warning, then the oldest."""
        page = alert.page
        return alert.fingerprint in self.ledger.told, -page.severity.rank, page.finding.started_at

    async def _send(self, session: aiohttp.ClientSession, batch: Batch) -> None:
        began = time.monotonic()
        try:
            if self.format.has_words_for(batch, self.ledger.told):
                await self._post(session, batch)
                self._wait(self.format.gap)
            self._record(batch)
        except Exception as error:
            self._back_off(error, began)
        finally:
            self._busy.discard(self.format.lane(batch))
            self._wake.set()

    def _wait(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    async def _post(self, session: aiohttp.ClientSession, batch: Batch) -> None:
        def make_body(skew: float) -> object:
            return self.format.body(batch, self.ledger.told, time.time(), skew)

        try:
            await self.endpoint.send(session, make_body)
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
        new = [alert for alert in batch.firing if alert.fingerprint not in ledger.told]
        for alert in new:
            key = alert.fingerprint
            if alert.times_missed and ledger.missed.setdefault(key, alert) is not alert:
                continue  # it was missed once more meanwhile
            ledger.told.add(key)
            self._missed_until.pop(key, None)
            if key in self._overdue:
                # Its fault may be about to end, before the receiver has told anyone.
                self._overdue_until[key] = time.monotonic() + self.endpoint.first_wait
        self._overdue &= ledger.owed - ledger.told
        for channel in (self, *self.peers):
            channel.ledger.note_taken(new)
        self._to_repeat.difference_update(alert.fingerprint for alert in batch.firing)
        self._outdated.difference_update(alert.fingerprint for alert in batch.firing)
        updated = any(map(self._is_outdated, batch.firing))
        if self.format.takes_updates:
            ledger.topics |= {alert.fingerprint: alert.page.topics for alert in batch.firing}
        for alert in batch.ended:
            ledger.told.discard(alert.fingerprint)
            ledger.topics.pop(alert.fingerprint, None)
            if ledger.ended.get(alert.fingerprint) is alert:
                del ledger.ended[alert.fingerprint]
        self._end_missed(time.monotonic())
        if new or updated or batch.ended:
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
        self._failure = reason
        self._overdue = self.ledger.owed - self.ledger.told
        self._missed_until.clear()  # it may have restarted before it told anyone
        if last is None or last[0] != reason or now - last[1] > LOG_AGAIN_AFTER:
            self._logged = reason, now
            log.error("cannot deliver to %s, and will keep trying: %s", self.endpoint.title, reason)
