"""What one receiver knows, and what it is yet to learn. It is part of the saved state."""

from collections.abc import Container, Iterable, Sequence

from msgspec import Struct

from redismon.notify.notification import Notification, by_identity, counterpart


class Ledger(Struct):
    """Alerts are known by their fingerprints."""

    told: set[str] = set()
    ended: dict[str, Notification] = {}
    owed: set[str] = set()  # those that fire and are for it, whatever min_severity becomes
    missed: dict[str, Notification] = {}  # they stand for pages that ended before delivery
    topics: dict[str, frozenset[str]] = {}  # of the text that it last got
    receiver: str = ""  # its name; empty in state from before `missed` was kept

    def is_due(self, alert: Notification) -> bool:
        return alert.fingerprint in self.told or alert.fingerprint in self.owed

    def is_outdated(self, alert: Notification) -> bool:
        """A page that an earlier release has stored has no topics. Its first ones are no news."""
        topics, fingerprint = alert.page.topics, alert.fingerprint
        if fingerprint in self.told and not self.topics.get(fingerprint):
            self.topics[fingerprint] = topics
        return not topics <= self.topics.get(fingerprint, topics)

    def waiting(self) -> int:
        return len((self.owed | self.missed.keys()) - self.told) + len(self.ended)

    def note(
        self, begun: Sequence[Notification], ended: Sequence[Notification], taken: Container[str]
    ) -> None:
        """`taken` are the alerts that have reached the receiver, at any of its URLs."""
        due = list(filter(self.is_due, ended))
        replaced = by_identity(alert for alert in due if alert.ending == "replaced")
        for alert in begun:
            self.ended.pop(alert.fingerprint, None)
            if alert.fingerprint in self.told or counterpart(alert, replaced):
                self.owed.add(alert.fingerprint)
        for alert in due:
            # Also if it was not told: a request that seemed to fail may have arrived.
            self.ended[alert.fingerprint] = alert
            self.owed.discard(alert.fingerprint)
            if alert.fingerprint not in taken:
                self.note_missed(alert)

    def note_missed(self, alert: Notification) -> None:
        """Keeps the news of a page that has ended, and that the receiver did not get."""
        if alert.ending in ("replaced", "folded") or self._was_told_under_other_labels(alert):
            return
        late = alert.as_missed()
        key = late.fingerprint
        if key in self.missed and key not in self.told:
            late = alert.as_missed(self.missed[key].times_missed + 1)
        self.missed[key] = late
        self.told.discard(key)
        self.ended.pop(key, None)

    def _was_told_under_other_labels(self, alert: Notification) -> bool:
        return any(
            each.ending == "replaced" and each.fingerprint in self.told and each.says_as(alert)
            for each in self.ended.values()
        )

    def note_taken(self, alerts: Iterable[Notification]) -> None:
        """They have reached a person after all: in a slow request, or through another URL."""
        for alert in alerts if self.missed else ():
            late = alert if alert.times_missed else alert.as_missed()
            kept = self.missed.get(late.fingerprint)
            if kept and kept.says_as(late) and late.fingerprint not in self.told:
                del self.missed[late.fingerprint]

    def take_over(self, other: "Ledger") -> None:
        """From a receiver that a change of configuration has removed."""
        self.owed |= other.owed | (other.told - other.ended.keys())
        self.told |= other.told & other.ended.keys()
        self.ended |= other.ended
        self.missed |= other.missed

    def trim(self, most: int) -> int:
        """Drops the oldest of what has ended, and says how many."""
        dropped = 0
        for queue in (self.ended, self.missed):
            for fingerprint in list(queue)[:-most] if len(queue) > most else ():
                del queue[fingerprint]
                self.told.discard(fingerprint)
                self.topics.pop(fingerprint, None)
                dropped += 1
        return dropped
