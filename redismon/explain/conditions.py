"""Faults that one log line begins and another ends."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from redismon.explain.claims import Claim, sentence
from redismon.explain.log_lines import Fact
from redismon.explain.messages import Sign
from redismon.explain.streak import Tally
from redismon.report.result import Severity

MOST_CONDITIONS = 256


class Condition(Struct, frozen=True):
    rule: str
    summary: str
    advice: str
    severity: Severity = Severity.WARNING
    # Added where the server is a master and the fault still holds; it is then critical.
    on_master: str = ""
    # A restart clears it from the server's memory, so the log will never say that it ended.
    ends_with_process: bool = True


_DISK = "Check the free space and the permissions of the server's `dir`."
_FORK = (
    "There was too little memory to fork: set vm.overcommit_memory=1, and leave room for "
    "copy-on-write."
)
_ADVICE_BY_WORDS = {
    "Cannot allocate memory": _FORK,
    "by signal 9": "The child was killed, most likely for lack of memory; see the kernel's log.",
}
CONDITIONS = {
    "save": Condition(
        "persistence_failed",
        "A save on {server} failed",
        _DISK,
        on_master="With the default settings a master then refuses writes.",
    ),
    "rewrite": Condition("persistence_failed", "An AOF rewrite on {server} failed", _DISK),
    "aof": Condition(
        "persistence_failed",
        "{server} could not write its AOF",
        _DISK,
        on_master="A master then refuses writes.",
    ),
    "cluster": Condition(
        "cluster_degraded",
        "{server} found its cluster to be down",
        "Paste CLUSTER NODES to see which members and slots are missing.",
        Severity.CRITICAL,
    ),
    "member": Condition(
        "cluster_degraded",
        "The cluster marked its member {about} as failed",
        "Bring it back. If it is gone for good, send CLUSTER FORGET to every other member.",
    ),
    "master": Condition(
        "node_down",
        "Sentinel found the master of {about} to be down",
        "Bring it back. If no failover follows, run SENTINEL CKQUORUM and check the replicas.",
        Severity.CRITICAL,
    ),
    "replica": Condition("replica_missing", "Sentinel lost the replica {about}", "Bring it back."),
    "crash": Condition(
        "node_down",
        "{server} crashed",
        "The bug report in its log says where. Check the version's known bugs, and the memory.",
        ends_with_process=False,
    ),
    "start": Condition(
        "node_down",
        "{server} could not open or load its data files",
        "Copy the files first. Check their permissions, then run redis-check-rdb or "
        "redis-check-aof. Do not start a master empty: its replicas would copy that.",
        ends_with_process=False,
    ),
}


class Spell(Tally):
    ended: Fact | None = None
    advice: str | None = None
    role: str | None = None


class Conditions:
    def __init__(self) -> None:
        self._spells: dict[tuple[str, str | None], Spell] = {}
        self.left_out = False
        self.handlers: dict[Sign, Callable[[Fact], None]] = {
            Sign.BROKE: self._broke,
            Sign.MENDED: self._mended,
            Sign.STARTED: self._restarted,
        }

    def _broke(self, fact: Fact) -> None:
        key = _key(fact)
        if key not in self._spells:
            if len(self._spells) >= MOST_CONDITIONS:
                self.left_out = True
                del self._spells[next(iter(self._spells))]
            self._spells[key] = Spell(fact)
        spell = self._spells[key]
        spell.add(fact)
        spell.ended, spell.role = None, spell.role if fact.role == "C" else fact.role
        for words, advice in _ADVICE_BY_WORDS.items():
            if words in fact.quote.text:
                spell.advice = advice

    def _mended(self, fact: Fact) -> None:
        if spell := self._spells.get(_key(fact)):
            spell.ended = spell.ended or fact

    def _restarted(self, fact: Fact) -> None:
        for (topic, _), spell in self._spells.items():
            if CONDITIONS[topic].ends_with_process:
                spell.ended = spell.ended or fact

    def claims(self, name: str | None, end: Fact) -> Iterator[Claim]:
        for (topic, about), spell in self._spells.items():
            condition = CONDITIONS[topic]
            summary = sentence(condition.summary.format(server=name or "this server", about=about))
            severity, quotes = condition.severity, spell.quotes
            if spell.ended is not None:
                restarted = spell.ended.message and spell.ended.message.sign is Sign.STARTED
                severity = Severity.WARNING if restarted else Severity.INFO
                summary += "; it was restarted later" if restarted else "; that ended later"
                quotes.append(spell.ended.quote)
            elif condition.ends_with_process:
                summary += ", and the log shows no recovery"
            summary += "."
            if condition.on_master and spell.ended is None and spell.role == "M":
                severity, summary = Severity.CRITICAL, f"{summary} {condition.on_master}"
            advice = (spell.advice or condition.advice,)
            yield Claim(
                condition.rule, severity, summary, quotes, advice, started_at=spell.first.date
            )


def _key(fact: Fact) -> tuple[str, str | None]:
    return fact.message.topic if fact.message else "", fact.about
