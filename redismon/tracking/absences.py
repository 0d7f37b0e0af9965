"""Tells when a node that had answered went down, and when it came back."""

from collections.abc import Collection

from msgspec import Struct

from redismon.facts.events import Event, EventKind
from redismon.facts.observations import FailureKind
from redismon.facts.sample import Sample
from redismon.facts.text import printable
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.outages import silent_since
from redismon.tracking.round import Round

SAME_FAULT_WITHIN = 3.0  # a server that dies closes one poll's connection, and refuses the next


class Absences(Struct):
    since: dict[str, float] = {}  # by address

    def rename(self, old: str, new: str) -> None:
        if old in self.since:
            self.since[new] = self.since.pop(old)

    def note_answer(self, address: str, sample: Sample) -> list[Event]:
        if self.since.pop(address, None) is None:
            return []
        return [Event(EventKind.CAME_BACK, sample.time, address, during=sample.role)]

    def update(self, present: Round, replaced: Collection[str]) -> list[Event]:
        """For a master that has just been `replaced`, a poll that still waits is evidence too."""
        events = []
        for address in [each for each in self.since if each not in present.endpoints]:
            del self.since[address]
        for address, endpoint in present.endpoints.items():
            if (endpoint.contact.failure or address in replaced) and address not in self.since:
                events += self._note_silence(endpoint, address in replaced, present.now)
        return events

    def _note_silence(self, endpoint: Endpoint, is_replaced: bool, now: float) -> list[Event]:
        contact, sample, failure = endpoint.contact, endpoint.sample, endpoint.failure
        since = silent_since(contact, now)
        if sample is None or since is None or endpoint.only_heard_of:
            return []
        # A promotion or a proxy can close one connection to a server that is well.
        is_one_closure = (
            failure and failure.kind is FailureKind.CLOSED and contact.tried_at == since
        )
        if is_one_closure and not is_replaced:
            return []
        self.since[endpoint.address] = since
        how = printable(failure.detail, 200) if failure else None
        # Unless nothing listens there, it may be running, and only out of redismon's reach.
        address, stopped_at = endpoint.address, contact.stopped_since
        if stopped_at is None:
            return [Event(EventKind.STOPPED_ANSWERING, since, address, during=how)]
        if stopped_at - since <= SAME_FAULT_WITHIN:
            return [Event(EventKind.WENT_DOWN, since, address, during=how)]
        return [
            Event(EventKind.STOPPED_ANSWERING, since, address),
            Event(EventKind.WENT_DOWN, stopped_at, address, during=how),
        ]
