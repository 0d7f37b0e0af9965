"""What a replica's log says of its master."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from redismon.explain.link_story import LinkStory
from redismon.explain.log_lines import LogLine
from redismon.explain.messages import Message, Sign
from redismon.explain.scene import Scene
from redismon.explain.streak import elapsed
from redismon.facts.info import Info
from redismon.facts.sample import Sample

_CRASHED = Message(Sign.RECEIVE_FAILED, "", "crash")
RETRIES_WITHIN = 120.0  # an attempt to connect times out after 60 s by default


class ReplicaLog:
    def __init__(self) -> None:
        self.link = link = LinkStory()
        self._master: str | None = None
        self._attempt: LogLine | None = None  # the latest to connect
        # What has reported the present attempt's failure: one failure can take several lines.
        self._reports: list[Message | None] = []
        self.handlers: dict[Sign, Callable[[LogLine], None]] = {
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

    def _started(self, line: LogLine) -> None:
        if self.link.sync is not None:
            self.link.broke(replace(line, message=_CRASHED))
        self.link.up, self.link.expected = False, True
        self._attempt = None

    def _stopping(self, line: LogLine) -> None:
        self.link.sync = None

    def _connecting(self, line: LogLine) -> None:
        self._master = (line.about or "").rstrip('".,*_}') or self._master
        if self.link.sync is not None or (self.link.outage is None and self._is_retry(line)):
            self.link.broke(line)
        self.link.up, self._attempt = False, line
        self._reports.clear()

    def _is_retry(self, line: LogLine) -> bool:
        """Then the attempt before it failed, whether or not the log says why."""
        before = self._attempt
        if before is None or self.link.up or before.about != line.about:
            return False
        pause = elapsed(before, line)
        return pause is not None and 0 < pause <= RETRIES_WITHIN

    def _receiving(self, line: LogLine) -> None:
        if self.link.sync is not None:
            self.link.broke(line)
        self._still_receiving(line)

    def _still_receiving(self, line: LogLine) -> None:
        self.link.sync_begun(line)
        self._reports.clear()

    def _failed(self, line: LogLine) -> None:
        if not self._reports or line.message in self._reports:
            self._reports.clear()
            if self.link.sync is None:
                self.link.blame(line)
                self.link.sync_failed(line)
        self._reports.append(line.message)
        self.link.broke(line)

    def _received(self, line: LogLine) -> None:
        self.link.up = False
        self.link.sync_finished(line)
        self._reports.clear()

    def _resumed(self, line: LogLine) -> None:
        # A two-channel full sync resumes on one channel while the other carries the snapshot.
        if self.link.sync is None:
            self.link.resumed(line)

    def _streaming(self, line: LogLine) -> None:
        if not self.link.up:
            self._resumed(line)

    def scenes(self, name: str | None, end: LogLine) -> Iterator[Scene]:
        scene = Scene(0.0)
        master, replica = (
            scene.name(self._master, "its master"),
            scene.name(None, name or "this replica"),
        )
        link = self.link.tell(scene, master, replica, end)
        yield scene.close([replace(link, replica_sample=Sample(0.0, Info(), "replica"))])
