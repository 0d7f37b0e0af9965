"""New connections fail, while the ones that are open, such as redismon's, still work."""

from redismon.facts.clients import CANNOT_CONNECT, Fate, count_since
from redismon.facts.events import CHANGES_MATTER_FOR, Event, EventKind
from redismon.facts.sample import Sample
from redismon.report.units import format_seconds
from redismon.rules.base import GraceReason, Harm, Problem, critical_if, only_if
from redismon.rules.wording import opening
from redismon.snapshot.node import Node

CONFIRMED_AFTER = 6.0
SILENT_FOR = 12.0
BUSY_ENOUGH = 0.5  # new connections a second, for their absence to mean something
TRICKLE = 0.1  # of those
OWN_TRIALS = 2
LOOKS_BACK = 60.0
STEADY_SLICES = 3
A_FEW_POLLS = 5.0
_OF_LISTENING = ("port", "bind", "tls-")
_ADVICE = (
    "Check port, bind, protected-mode and the tls- settings. If one was changed by mistake, "
    "set it back over a connection that is still open, or over the Unix socket.",
    "Do not restart the applications: they would lose the connections that still work.",
)


def shut_out(node: Node, sample: Sample, is_in_charge: bool) -> Problem | None:
    trial = node.trial
    if trial and trial.failure and trial.is_shut_out:
        what = f"redismon's open connection works, but a new one fails: {trial.failure.detail}"
        is_sure, since = trial.time - trial.since >= CONFIRMED_AFTER, trial.since
    elif change := _change_that_stopped_connections(node, sample.time):
        silent_for = sample.time - change.time
        what = (
            "clients used to connect all the time, and almost none has in the "
            f"{format_seconds(silent_for)} since {change.setting} was changed"
        )
        is_sure, since = silent_for >= SILENT_FOR, change.time
    else:
        return None
    return Problem(
        critical_if(is_in_charge),
        f"{opening(node.address)} does not accept new clients: {what}.",
        {"failure": CANNOT_CONNECT},
        _ADVICE,
        only_if(not is_sure, GraceReason.THIN_EVIDENCE),
        since,
        harm=Harm.NOT_SERVED if is_in_charge else Harm.NONE,
        culprit=CANNOT_CONNECT,
    )


def _change_that_stopped_connections(node: Node, now: float) -> Event | None:
    """Clients may use another port or address than redismon does."""
    slices = node.history.fates.get(Fate.CONNECTED, ())
    for change in reversed(node.history.since(now - CHANGES_MATTER_FOR, EventKind.SETTING_CHANGED)):
        if change.during or not (change.setting or "").startswith(_OF_LISTENING):
            continue
        before = [each for each in slices if change.time - LOOKS_BACK < each.last <= change.time]
        # A pool that filled a moment earlier is no steady flow.
        was_steady = len(before) >= STEADY_SLICES and change.time - before[-1].last <= A_FEW_POLLS
        if not was_steady or now <= change.time:
            continue
        rate = sum(each.count for each in before) / (change.time - before[0].first)
        # A slice that began before the change can hold clients from before it.
        later = count_since([each for each in slices if each.first >= change.time], change.time)
        is_idle = (
            count_since(slices, max(now - SILENT_FOR, change.time + A_FEW_POLLS)) <= OWN_TRIALS
        )
        has_stopped = later <= OWN_TRIALS + TRICKLE * rate * (now - change.time)
        if rate >= BUSY_ENOUGH and has_stopped and is_idle:
            return change
    return None
