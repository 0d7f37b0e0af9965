"""What a replica's log says of its master."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from redismon.explain.claims import Claim
from redismon.explain.link_story import LinkStory
from redismon.explain.log_lines import Fact
from redismon.explain.messages import Message, Sign
from redismon.explain.streak import elapsed

_CRASHED = Message(Sign.RECEIVE_FAILED, "", "crash")
RETRIES_WITHIN = 120.0  # an attempt to connect times out after 60 s by default


class ReplicaLog:
    def __init__(self) -> None:
        self.link = link = LinkStory()
        self._master: str | None = None
        self._attempt: Fact | None = None  # the latest to connect
        # What has reported the present attempt's failure: one failure can take several lines.
        self._reports: list[Message | None] = []
        self.handlers: dict[Sign, Callable[[Fact], None]] = {
            Sign.STARTED: self._started,
            Sign.STOPPING: self._stopping,
            Sign.REPOINTED: link.released,
            Sign.PROMOTED: link.released,
            Sign.CONNECTING: self._connecting,
            Sign.MASTER_LOST: link.broke,
            Sign.LINK_ERROR: link.broke,
            Sign.RECEIVING: self._receiving,
            Sign.STILL_RECEIVING: self._still_receiving,
            Sign.RECEIVE_FAILED: self._failed,
            Sign.RECEIVED: self._received,
            Sign.RESUMED: self._resumed,
            Sign.STREAMING: self._streaming,
        }

    def _started(self, fact: Fact) -> None:
        if self.link.sync is not None:
            self.link.broke(replace(fact, message=_CRASHED))
        self.link.up, self.link.expected = False, True
        self._attempt = None

    def _stopping(self, fact: Fact) -> None:
        self.link.sync = None

    def _connecting(self, fact: Fact) -> None:
        self._master = (fact.about or "").rstrip('".,*_}') or self._master
        if self.link.sync is not None or (self.link.outage is None and self._is_retry(fact)):
            self.link.broke(fact)
        self.link.up, self._attempt = False, fact
        self._reports.clear()

    def _is_retry(self, fact: Fact) -> bool:
        """Then the attempt before it failed, whether or not the log says why."""
        before = self._attempt
        if before is None or self.link.up or before.about != fact.about:
            return False
        return 0 < (elapsed(before, fact) or 0) <= RETRIES_WITHIN

    def _receiving(self, fact: Fact) -> None:
        if self.link.sync is not None:
            self.link.broke(fact)
        self._still_receiving(fact)

    def _still_receiving(self, fact: Fact) -> None:
        self.link.sync_begun(fact)
        self._reports.clear()

    def _failed(self, fact: Fact) -> None:
        if not self._reports or fact.message in self._reports:
            self._reports.clear()
            if self.link.sync is None:
                self.link.blame(fact)
                self.link.sync_failed(fact)
        self._reports.append(fact.message)
        self.link.broke(fact)

    def _received(self, fact: Fact) -> None:
        self.link.up = False
        self.link.sync_finished(fact)
        self._reports.clear()

    def _resumed(self, fact: Fact) -> None:
        # A two-channel full sync resumes on one channel while the other carries the snapshot.
        if self.link.sync is None:
            self.link.resumed(fact)

    def _streaming(self, fact: Fact) -> None:
        if not self.link.up:
            self._resumed(fact)

    def claims(self, name: str | None, end: Fact) -> Iterator[Claim]:
        return self.link.claims(name or "this replica", self._master, None, end, own_log=True)
