"""Tells when a node that had answered went down, and when it came back."""

from collections.abc import Collection

from msgspec import Struct

from redismon.facts.events import Event, EventKind
from redismon.facts.observations import FailureKind
from redismon.facts.text import printable
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.outages import silent_since
from redismon.tracking.round import Round


class Absences(Struct):
    since: dict[str, float] = {}  # by address

    def rename(self, old: str, new: str) -> None:
        if old in self.since:
            self.since[new] = self.since.pop(old)

    def update(self, present: Round, replaced: Collection[str]) -> list[Event]:
        """For a master that has just been `replaced`, a poll that still waits is evidence too."""
        events = []
        for address, since in list(self.since.items()):
            endpoint = present.endpoints.get(address)
            if endpoint is None:
                del self.since[address]
            elif (sample := endpoint.current) and sample.time > since:
                del self.since[address]
                was_watched = not present.unwatched.touches(since, sample.time)
                seconds = sample.time - since if was_watched else None
                kind = EventKind.CAME_BACK
                events.append(
                    Event(kind, sample.time, address, seconds=seconds, during=sample.role)
                )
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
        unseen = max(since - sample.time, 0.0)
        # Unless nothing listens there, it may be running, and only out of redismon's reach.
        kind = EventKind.WENT_DOWN if contact.stopped_since else EventKind.STOPPED_ANSWERING
        return [Event(kind, since, endpoint.address, seconds=unseen, during=how)]
