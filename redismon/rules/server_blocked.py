"""Commands hold a server's main thread for seconds, or keep it busy all the time."""

from redismon.facts.events import Event, EventKind
from redismon.facts.observations import BUSY_WITH, Failure
from redismon.facts.quantities import Duration, Ratio
from redismon.facts.unknown import at_least
from redismon.report.result import Severity
from redismon.report.units import format_seconds
from redismon.rules.advice.catalogue import KILL_FUNCTION, KILL_SCRIPT
from redismon.rules.advice.remedy import advise
from redismon.rules.base import (
    CLEAR,
    Harm,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    critical_if,
    no_sample,
)
from redismon.rules.rehearsal.actions import Run
from redismon.rules.wording import command_name, opening
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, servers

SHORTEST = 1.0  # seconds; shorter blocks are not kept
_FIND_THE_CLIENT = "SLOWLOG GET on the server shows the call and the client that sent it."
_SCRIPTS = "Split the script's work into short calls."
_IN_PARTS = "Read a large key in parts, with HSCAN, SSCAN, ZSCAN or a range."
_INSTEAD = {
    "keys": "Use SCAN instead of KEYS.",
    "del": "Use UNLINK instead of DEL for large keys.",
    "save": "Use BGSAVE instead of SAVE.",
    **dict.fromkeys(("flushall", "flushdb"), "Add ASYNC to the command."),
    **dict.fromkeys(("eval", "evalsha", "eval_ro", "evalsha_ro", "fcall", "fcall_ro"), _SCRIPTS),
    **dict.fromkeys(("hgetall", "smembers", "lrange", "zrange", "sort"), _IN_PARTS),
}
_KILLS = {
    BUSY_WITH["script"]: (KILL_SCRIPT, "SCRIPT KILL"),
    BUSY_WITH["function"]: (KILL_FUNCTION, "FUNCTION KILL"),
}


class Settings(RuleSettings, frozen=True, kw_only=True):
    max_block: Duration = 3.0
    max_busy_ratio: Ratio = 0.9
    window: Duration = 20.0
    lasts: Duration = 120.0


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    if node.failure is not None and node.failure.detail in BUSY_WITH.values():
        return _running_now(node, node.failure, snapshot)
    if node.last_word is None:
        return no_sample(node)
    block = longest_block(node, snapshot.now - settings.lasts)
    if block is not None and at_least(block.seconds, settings.max_block):
        return _was_blocked(node, block, snapshot)
    return _saturated(node, settings)


def longest_block(node: Node, since: float) -> Event | None:
    blocks = node.history.since(since, EventKind.BLOCKED)
    return max(blocks, key=lambda each: each.seconds or SHORTEST, default=None)


def _running_now(node: Node, failure: Failure, snapshot: Snapshot) -> Problem:
    advice: tuple[str, ...] = ("Wait for it to end. Its module's log may say what it does.",)
    if failure.detail in _KILLS:
        remedy, command = _KILLS[failure.detail]
        advice = advise(remedy, "Stop it.", [Run(node.address, command)], snapshot)
    is_in_charge = snapshot.is_in_charge(node)
    return Problem(
        critical_if(is_in_charge),
        f"{opening(node.address)} is {failure.detail}, and answers every client with BUSY.",
        {"error": "BUSY"},
        advice,
        since=node.failing_since,
        harm=Harm.NOT_SERVED if is_in_charge else Harm.NONE,
    )


def _was_blocked(node: Node, block: Event, snapshot: Snapshot) -> Problem:
    name, ago = block.during or "", snapshot.now - block.time
    ended = f", {format_seconds(ago)} ago" if node.is_polled and ago >= 1 else ""
    return Problem(
        Severity.WARNING,
        f"{command_name(name)} blocked {node.address} and all its clients for "
        f"{format_seconds(block.seconds or SHORTEST)}{ended}.",
        {"command": name, "blocked_seconds": block.seconds},
        _advice(name),
        culprit=name,
    )


def _saturated(node: Node, settings: Settings) -> Verdict:
    work, name = node.history.work_usec, node.history.busiest_command
    if name is None or work.span < settings.window / 2:
        return CLEAR
    if not work.rises_throughout(settings.window, settings.max_busy_ratio * 1e6):
        return CLEAR
    rate = work.rate(settings.window)
    share = min(rate / 1e6, 1.0) if rate else None
    return Problem(
        Severity.WARNING,
        f"Commands keep {node.address} busy {share:.0%} of the time, so its clients wait. "
        f"{command_name(name)} takes the most time.",
        {"command": name, "busy_ratio": share},
        (*_advice(name), "If the load is meant to be this high, spread it over more shards."),
        culprit=name,
    )


def _advice(name: str) -> tuple[str, ...]:
    return (_FIND_THE_CLIENT, *filter(None, [_INSTEAD.get(name)]))


RULE = Rule(
    "server_blocked",
    "Commands block a server's main thread for seconds, or keep it busy all the time.",
    Settings,
    servers,
    evaluate,
    uses=("INFO COMMANDSTATS",),
    late_samples_are_evidence=True,
    stops_a_node=True,
    is_never_planned=True,
)
