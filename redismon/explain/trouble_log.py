"""Faults that one log line begins and another ends."""

import re
from collections.abc import Callable, Iterator
from typing import get_args

from redismon.explain.faults import TROUBLES
from redismon.explain.log_lines import LogLine
from redismon.explain.messages.signs import Sign
from redismon.explain.messages.troubles import CAUSES
from redismon.explain.scene import Lines, Scene
from redismon.explain.streak import Tally, elapsed
from redismon.facts.info import Info
from redismon.facts.logged import Recovery, Trouble, TroubleCause, TroubleKind
from redismon.facts.sample import Role, Sample
from redismon.facts.unknown import below

MOST_TROUBLES = 256
_KINDS: dict[str, TroubleKind] = {kind: kind for kind in get_args(TroubleKind)}
_OUTLAST_A_RESTART = (
    *("crash", "sigkill", "start", "stopped_early", "load_cut", "load_died"),
    *("lagging", "aof_cut", "unanswered", "false_master", "early_backlog"),
)
# A server that accepts connections is past these.
_OF_A_START = ("unanswered", "loading", "load_cut", "load_died")
_END_A_LOAD = ("start", "crash", "sigkill", "load_cut")
# A later line that says less does not replace them.
_SPECIFIC = (
    *("rival", "plain_text", "certificate", "manifest", "module_data", "module_file"),
    *("module_init", "tls_files", "no_tls", "no_master_address"),
)
SHORT_LIFE = 300.0  # seconds; a probe or a start timeout strikes within this long
# What INFO would have said at the time.
_INFO = {
    "save": Info(rdb_last_bgsave_status="err"),
    "rewrite": Info(aof_last_bgrewrite_status="err"),
    "aof": Info(aof_last_write_status="err"),
}


class Spell(Tally):
    kind: TroubleKind | None = None
    ended: LogLine | None = None
    recovery: Recovery | None = None
    cause: TroubleCause | None = None
    role: Role | None = None
    number: int | None = None
    bytes: int | None = None

    def end(self, line: LogLine, recovery: Recovery) -> None:
        if self.ended is None:
            self.ended, self.recovery = line, recovery

    def scene(
        self, kind: TroubleKind, about: str | None, name: str | None, *more: LogLine | None
    ) -> Scene:
        trouble = Trouble(kind, about, self.cause, self.recovery, self.number, self.bytes)
        return trouble_scene(trouble, None, name, self.lines(self.ended, *more), self.role)


class TroubleLog:
    def __init__(self) -> None:
        self._spells: dict[tuple[TroubleKind, str | None], Spell] = {}
        self.left_out = False
        self._child: str | None = None  # its process id
        self._crashed: TroubleKind = "crash"  # who writes the present bug report
        self._start: LogLine | None = None
        self._is_ready = True
        self.load: LogLine | None = None  # the start of the load under way, at its own start
        self._promotion: LogLine | None = None
        self._got_sigterm = False
        self._early_stop: LogLine | None = None
        self.handlers: dict[Sign, Callable[[LogLine], None]] = {
            Sign.BROKE: self._broke,
            Sign.MENDED: self._mended,
            Sign.UNSAVED: self._unsaved,
            Sign.STARTED: self._restarted,
            Sign.LOADING: self._loading,
            Sign.STOPPING: self._stopping,
            Sign.SAVING: self._forked,
            Sign.REWRITING: self._forked,
            Sign.SERVED: self._has_replica,
            Sign.PROMOTED: self._settled,
            Sign.REPOINTED: self._settled,
            Sign.RESUMED: self._settled,
            Sign.RECEIVED: self._settled,
            Sign.BACKLOG_FREED: self._backlog_freed,
            Sign.LEFT_BEHIND: self._left_behind,
        }

    def begin(self, kind: TroubleKind, about: str | None, line: LogLine) -> Spell:
        if (kind, about) not in self._spells and len(self._spells) >= MOST_TROUBLES:
            self.left_out = True
            del self._spells[next(iter(self._spells))]
        spell = self._spells.setdefault((kind, about), Spell(line))
        spell.add(line)
        if spell.recovery == "recovered":
            spell.cause = None
        spell.kind, spell.ended, spell.recovery = kind, None, None
        if line.role != "C":
            spell.role = "master" if line.role == "M" else None
        return spell

    def end(self, kind: TroubleKind, about: str | None, line: LogLine) -> None:
        if spell := self._spells.get((kind, about)):
            spell.end(line, "recovered")

    def _broke(self, line: LogLine) -> None:
        if line.topic in _END_A_LOAD:
            self.load = None
        kind, given = _KINDS[line.topic], line.message and line.message.cause
        if kind == "child_crash" and self._crashed == "crash":
            # The stack shows it, where the process id did not.
            self._crashed = kind
            if report := self._spells.pop(("crash", None), None):
                self._spells[kind, None] = report
        spell = self.begin(self._whose_crash(line) if kind == "crash" else kind, line.about, line)
        if "MISCONF" in line.quote.text:
            spell.role = "master"  # it has refused a write
        said = (cause for cause, words in CAUSES.items() if re.search(words, line.quote.text))
        cause = None if kind == "full_disk" else given or next(said, None)
        # The line that gives up on the DB has a leftover error, and follows the true one.
        says_less = "Fatal error loading" in line.quote.text or (
            spell.cause in _SPECIFIC and cause not in _SPECIFIC
        )
        if spell.cause is None or (cause and not says_less):
            spell.cause = cause

    def _loading(self, line: LogLine) -> None:
        if not self._is_ready:
            self.load = self.load or line

    def _forked(self, line: LogLine) -> None:
        self._child = line.about

    def _whose_crash(self, line: LogLine) -> TroubleKind:
        """The first line of a bug report names no process."""
        if line.pid is not None:
            is_child = line.role == "C" or line.pid == self._child
            before, self._crashed = self._crashed, "child_crash" if is_child else "crash"
            heading = self._spells.get((before, None))
            if before != self._crashed and heading and heading.count == 1 and not heading.last.pid:
                del self._spells[before, None]
        return self._crashed

    def _stopping(self, line: LogLine) -> None:
        self.load = None
        self._got_sigterm |= "SIGTERM" in line.quote.text
        if line.time is None:
            return  # the signal handler logs no date, and the next line does
        start, self._start = self._start, None
        if start and self._got_sigterm and below(elapsed(start, line), SHORT_LIFE):
            # One may be a deliberate restart.
            if self._early_stop is not None:
                self.begin("stopped_early", None, self._early_stop).add(line, start)
            self._early_stop = line
        elif start:
            self._early_stop = None
            self.end("stopped_early", None, line)

    def _backlog_freed(self, line: LogLine) -> None:
        since = elapsed(self._promotion, line) if self._promotion else None
        if below(since, int(line.about or 0) / 2):
            self.begin("early_backlog", None, line).add(line, self._promotion)
        else:
            self.begin("no_backlog", None, line)

    def _has_replica(self, line: LogLine) -> None:
        self.end("no_backlog", None, line)

    def _mended(self, line: LogLine) -> None:
        self.end(_KINDS[line.topic], line.about, line)
        if line.topic == "save":
            self.end("child_crash", None, line)
        elif line.topic == "start":
            self.load, self._is_ready = None, True
            for kind, about in self._spells:
                if kind in _OF_A_START:
                    self.end(kind, about, line)

    def _unsaved(self, line: LogLine) -> None:
        self.begin("save", None, line)

    def _left_behind(self, line: LogLine) -> None:
        replica, *_, size = (line.about or "").split()
        self.begin("lagging", replica, line).bytes = int(size)

    def _settled(self, line: LogLine) -> None:
        self.load = None
        for kind in ("election", "masterdown"):
            self.end(kind, None, line)
        if line.message and line.message.sign is Sign.PROMOTED:
            self._promotion = line
            self.end("manual_failover", None, line)

    def _restarted(self, line: LogLine) -> None:
        if self.load is not None:
            self.begin("load_died", None, self.load).add(line)
        self.load, self._is_ready = None, False
        self._start, self._child, self._crashed = line, None, "crash"
        self._got_sigterm = False
        for (kind, _), spell in self._spells.items():
            if kind not in _OUTLAST_A_RESTART:
                spell.end(line, "restarted")

    def scenes(self, name: str | None, end: LogLine) -> Iterator[Scene]:
        for (kind, about), spell in self._spells.items():
            yield spell.scene(kind, about, name)


def trouble_scene(
    trouble: Trouble, address: str | None, name: str | None, lines: Lines, role: Role | None = None
) -> Scene:
    scene, sample = Scene(0.0), Sample(0.0, _INFO.get(trouble.kind, Info()), role)
    scene.add(scene.name(address, name), current=sample, role=role, trouble=trouble)
    row = TROUBLES.get(trouble.kind)
    scene.lines[row.rule if row else "persistence_failed"] = lines
    return scene.close()
