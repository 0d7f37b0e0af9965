"""Faults that one log line begins and another ends."""

from collections.abc import Callable, Iterator
from typing import get_args

from redismon.explain.log_lines import LogLine
from redismon.explain.messages import Sign
from redismon.explain.scene import Lines, Scene
from redismon.explain.streak import Tally
from redismon.facts.info import Info
from redismon.facts.logged import Recovery, Trouble, TroubleCause, TroubleKind
from redismon.facts.sample import Role, Sample

MOST_TROUBLES = 256
_KINDS: dict[str, TroubleKind] = {kind: kind for kind in get_args(TroubleKind)}
_RULES = ("persistence_failed", "cluster_degraded", "node_down", "replica_missing")
_OUTLAST_A_RESTART = ("crash", "start")
_CAUSES: dict[str, TroubleCause] = {"Cannot allocate memory": "fork", "by signal 9": "killed"}
# What INFO would have said at the time.
_INFO = {
    "save": Info(rdb_last_bgsave_status="err"),
    "rewrite": Info(aof_last_bgrewrite_status="err"),
    "aof": Info(aof_last_write_status="err"),
}


class Spell(Tally):
    ended: LogLine | None = None
    recovery: Recovery | None = None
    cause: TroubleCause | None = None
    role: Role | None = None

    def end(self, line: LogLine, recovery: Recovery) -> None:
        if self.ended is None:
            self.ended, self.recovery = line, recovery


class TroubleLog:
    def __init__(self) -> None:
        self._spells: dict[tuple[str, str | None], Spell] = {}
        self.left_out = False
        self.handlers: dict[Sign, Callable[[LogLine], None]] = {
            Sign.BROKE: self._broke,
            Sign.MENDED: self._mended,
            Sign.STARTED: self._restarted,
        }

    def _broke(self, line: LogLine) -> None:
        key = line.topic, line.about
        if key not in self._spells and len(self._spells) >= MOST_TROUBLES:
            self.left_out = True
            del self._spells[next(iter(self._spells))]
        spell = self._spells.setdefault(key, Spell(line))
        spell.add(line)
        spell.ended = spell.recovery = None
        if line.role != "C":
            spell.role = "master" if line.role == "M" else None
        causes = (cause for words, cause in _CAUSES.items() if words in line.quote.text)
        spell.cause = next(causes, spell.cause)

    def _mended(self, line: LogLine) -> None:
        if spell := self._spells.get((line.topic, line.about)):
            spell.end(line, "recovered")

    def _restarted(self, line: LogLine) -> None:
        for (topic, _), spell in self._spells.items():
            if topic not in _OUTLAST_A_RESTART:
                spell.end(line, "restarted")

    def scenes(self, name: str | None, end: LogLine) -> Iterator[Scene]:
        for (topic, about), spell in self._spells.items():
            trouble = Trouble(_KINDS[topic], about, spell.cause, spell.recovery)
            yield trouble_scene(trouble, None, name, spell.lines(spell.ended), spell.role)


def trouble_scene(
    trouble: Trouble, address: str | None, name: str | None, lines: Lines, role: Role | None = None
) -> Scene:
    scene, sample = Scene(0.0), Sample(0.0, _INFO.get(trouble.kind, Info()), role)
    scene.add(scene.name(address, name), current=sample, role=role, trouble=trouble)
    scene.lines = dict.fromkeys(_RULES, lines)
    return scene.close()
