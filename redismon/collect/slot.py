"""One address's place in a watcher: its session, the poll under way, and when to try again."""

import asyncio
import random
from dataclasses import dataclass

from redismon.collect.session import Session
from redismon.facts.commands import has_occasional
from redismon.facts.observations import FailureKind, Poll, Scrape

EAGER_RETRIES_FOR = 12.0  # so that a quick restart is seen to end before it can page
TIMEOUTS = (FailureKind.TIMEOUT, FailureKind.DNS)


@dataclass(slots=True)
class Slot:
    session: Session
    task: asyncio.Task[None] | None = None
    sent: Poll | None = None  # one that is under way without a task
    span: float = 0.0  # from the clock, for the poll that is under way
    started: float = 0.0
    finished: float = 0.0
    occasional_at: float = 0.0  # when it last answered a command that is seldom sent
    failing_since: float | None = None
    retry_at: float = 0.0
    completed: int = 0
    confirmed: tuple[str, ...] = ()  # as in its latest poll
    failed_as: FailureKind | None = None  # in its latest poll

    @property
    def is_busy(self) -> bool:
        return self.task is not None or self.sent is not None

    @property
    def is_silent(self) -> bool:
        return self.failed_as in TIMEOUTS

    def follow(self, poll: Poll) -> None:
        """A node that has just been confirmed is a new one, and not one that keeps failing."""
        was_withheld = self.failed_as is FailureKind.NOT_ALLOWED
        if was_withheld and self.task is None and poll.confirmed != self.confirmed:
            self.failing_since, self.completed, self.failed_as = None, 0, None

    def note(self, scrape: Scrape, interval: float) -> None:
        self.completed += 1
        self.finished = scrape.finished
        failure = scrape.failure
        self.failed_as = failure.kind if failure else None
        if failure is None:
            self.failing_since = None
            if scrape.errors or scrape.trial or has_occasional(scrape.replies.keys()):
                self.occasional_at = scrape.finished
            return
        if self.failing_since is None:
            self.failing_since = scrape.started
        failing_for = scrape.finished - self.failing_since
        # Asking a stopped server costs nothing, and it may be back only briefly.
        has_stopped = failure.kind is FailureKind.REFUSED and self.session.has_answered
        if failure.blinds or (failing_for > EAGER_RETRIES_FOR and not has_stopped):
            # Each refused login lands in the server's ACL log, so those back off furthest.
            hopeless = failure.blinds or not self.session.has_answered
            longest = interval * (15 if hopeless else 3)
            self.retry_at = scrape.finished + min(failing_for / 2, longest) * random.random()
