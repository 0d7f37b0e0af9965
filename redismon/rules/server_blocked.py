"""Commands hold a server's main thread for seconds or again and again, or keep it busy."""

from collections import defaultdict
from collections.abc import Container, Iterable

from redismon.facts.blocks import Stretch, latest_stretch
from redismon.facts.commands import SCRIPTS
from redismon.facts.events import Event, EventKind
from redismon.facts.observations import BUSY_WITH, Failure
from redismon.facts.quantities import Duration, Ratio
from redismon.facts.unknown import at_least
from redismon.report.result import Evidence, Severity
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
WAITS_FOR_THE_SLOW_LOG = 8.0
_SLOW_LOG_SETTINGS = ("commandlog-execution-slower-than", "slowlog-log-slower-than")
_FIND_THE_CLIENT = "SLOWLOG GET on the server shows the call and the client that sent it."
_SCRIPTS = "Split the script's work into short calls."
_IN_PARTS = "Read a large key in parts, with HSCAN, SSCAN, ZSCAN or a range."
_INSTEAD = {
    "keys": "Use SCAN instead of KEYS.",
    "del": "Use UNLINK instead of DEL for large keys.",
    "save": "Use BGSAVE instead of SAVE.",
    **dict.fromkeys(("flushall", "flushdb"), "Add ASYNC to the command."),
    **dict.fromkeys(SCRIPTS, _SCRIPTS),
    **dict.fromkeys(("hgetall", "smembers", "lrange", "zrange", "sort"), _IN_PARTS),
}
_KILLS = {
    BUSY_WITH["script"]: (KILL_SCRIPT, "SCRIPT KILL"),
    BUSY_WITH["function"]: (KILL_FUNCTION, "FUNCTION KILL"),
}


class Settings(RuleSettings, frozen=True, kw_only=True):
    max_block: Duration = 3.0
    max_blocked_ratio: Ratio = 0.25
    max_busy_ratio: Ratio = 0.9
    window: Duration = 20.0
    lasts: Duration = 120.0


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    since = snapshot.now - settings.lasts
    if node.failure is not None and node.failure.detail in BUSY_WITH.values():
        return _running_now(node, node.failure, snapshot, since)
    if node.last_word is None:
        return no_sample(node)
    longest, stretch = longest_block(node, since), _blocked_stretch(node, settings, since)
    is_over = stretch is not None and snapshot.now - stretch.ended > settings.window
    stretch_ago = _ago(node, stretch.ended, snapshot) if stretch and is_over else ""
    if longest is not None and at_least(longest.seconds, settings.max_block):
        seconds = longest.seconds or SHORTEST
        ago = _ago(node, longest.time, snapshot)
        said = f"for {format_seconds(seconds)}{ago}."
        evidence: Evidence = {"blocked_seconds": longest.seconds}
        if stretch is not None and stretch.seconds > seconds + SHORTEST:
            said += f" In all, slow commands took {_share(stretch, settings)}{stretch_ago}."
            evidence = {**evidence, "blocked_ratio": stretch.seconds / settings.window}
        span = longest.time - seconds, longest.time
        return _was_blocked(
            node, longest.during or "", said, evidence, span, since, ago, stretch_ago
        )
    if saturated := _saturated(node, settings):
        return saturated
    if stretch is None:
        return CLEAR
    said = f"again and again, for {_share(stretch, settings)}{stretch_ago}."
    evidence = {"blocked_ratio": stretch.seconds / settings.window}
    name = _costliest((block.command, block.seconds) for block in stretch.blocks)
    span = stretch.blocks[0].began, stretch.ended
    return _was_blocked(node, name, said, evidence, span, since, stretch_ago)


def _blocked_stretch(node: Node, settings: Settings, since: float) -> Stretch | None:
    """By the counters, or else by the slow log, which also tells slow calls from fast ones."""
    history, window = node.history, settings.window
    needed = settings.max_blocked_ratio * window
    if not (history.blocks or history.slow_log):
        return None
    # The log has the commands in a script as well as the script, so those are not added up.
    scripts = [call for call in history.slow_log if call.command in SCRIPTS]
    others = [call for call in history.slow_log if call.command and call.command not in SCRIPTS]
    sources = (history.blocks, scripts, others)
    stretches = (latest_stretch(blocks, window, needed, since) for blocks in sources)
    # One call alone is judged by max_block.
    return next((each for each in stretches if each and len(each.blocks) > 1), None)


def _share(stretch: Stretch, settings: Settings) -> str:
    return f"{format_seconds(stretch.seconds)} out of {format_seconds(settings.window)}"


def _ago(node: Node, time: float, snapshot: Snapshot) -> str:
    ago = snapshot.now - time
    return f", {format_seconds(ago)} ago" if node.is_polled and ago >= 1 else ""


def _costliest(times: Iterable[tuple[str, float]]) -> str:
    totals: dict[str, float] = defaultdict(float)
    for name, seconds in times:
        totals[name] += seconds
    return max(totals, key=totals.__getitem__, default="")


def _client_of(node: Node, commands: Container[str], since: float) -> str:
    calls = (call for call in node.history.slow_log if call.ended >= since)
    return _costliest((call.client, call.seconds) for call in calls if call.command in commands)


def longest_block(node: Node, since: float) -> Event | None:
    blocks = node.history.since(since, EventKind.BLOCKED)
    return max(blocks, key=lambda each: each.seconds or SHORTEST, default=None)


def _running_now(node: Node, failure: Failure, snapshot: Snapshot, since: float) -> Problem:
    advice: tuple[str, ...] = ("Wait for it to end. Its module's log may say what it does.",)
    if failure.detail in _KILLS:
        remedy, command = _KILLS[failure.detail]
        advice = advise(remedy, "Stop it.", [Run(node.address, command)], snapshot)
    client = _client_of(node, SCRIPTS, since)
    earlier = f" Earlier slow scripts came from the client {client}." if client else ""
    is_in_charge = snapshot.is_in_charge(node)
    return Problem(
        critical_if(is_in_charge),
        f"{opening(node.address)} is {failure.detail}, and answers every client with "
        f"BUSY.{earlier}",
        {"error": "BUSY"},
        advice,
        since=node.failing_since,
        harm=Harm.NOT_SERVED if is_in_charge else Harm.NONE,
    )


def _was_blocked(
    node: Node,
    name: str,
    how_long: str,
    evidence: Evidence,
    span: tuple[float, float],
    since: float,
    *ages: str,
) -> Problem:
    ended = span[1]
    # Of the rarer commands, the slow log's name is not kept. Only the time can match those.
    client = _client_of(node, {name.partition("|")[0]}, since)
    client = client or _client_of(node, {""}, ended - WAITS_FOR_THE_SLOW_LOG)
    summary = f"{command_name(name)} blocked {node.address} and all its clients {how_long}"
    if client:
        summary += f" The {'script' if name in SCRIPTS else 'call'} came from the client {client}."
    is_unread = not at_least(node.history.slow_log_read_at, ended)
    awaits_the_client = not client and is_unread and node.may_show_its_slow_log
    return Problem(
        Severity.WARNING,
        summary,
        {"command": name, **evidence, **({"client": client} if client else {})},
        _instead(name) if client else (_find_the_client(node), *_instead(name)),
        # A page is sent once, so it waits for the next poll to name the client.
        lasts_first=WAITS_FOR_THE_SLOW_LOG if awaits_the_client else 0.0,
        culprit=name,
        span=span,
        ages=tuple(each for each in ages if each and each in summary),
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
        (
            _find_the_client(node),
            *_instead(name),
            "If the load is meant to be this high, spread it over more shards.",
        ),
        culprit=name,
    )


def _find_the_client(node: Node) -> str:
    for setting in _SLOW_LOG_SETTINGS:
        if node.profile.settings.get(setting, "").startswith("-"):
            return f"Its slow log is off. Set {setting} to 10000 to see who sends the next call."
    return _FIND_THE_CLIENT


def _instead(name: str) -> tuple[str, ...]:
    return (_INSTEAD[name],) if name in _INSTEAD else ()


RULE = Rule(
    "server_blocked",
    "Commands block a server's main thread for seconds, or keep it busy all the time.",
    Settings,
    servers,
    evaluate,
    uses=("INFO COMMANDSTATS", "SLOWLOG GET"),
    late_samples_are_evidence=True,
    stops_a_node=True,
    is_never_planned=True,
)
