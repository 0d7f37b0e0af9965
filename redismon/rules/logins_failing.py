"""Clients keep failing to connect or to log in, or keep being denied or disconnected."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from redismon.facts import commands
from redismon.facts.clients import Fate
from redismon.facts.events import EventKind
from redismon.facts.gauges import EVERY_POLL_COUNTS, Bound
from redismon.facts.observations import FailureKind
from redismon.facts.quantities import Duration, PositiveCount
from redismon.facts.sample import Sample
from redismon.report.result import EvidenceValue
from redismon.report.units import format_seconds, plural
from redismon.rules.base import (
    CLEAR,
    GraceReason,
    Harm,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    critical_if,
    no_sample,
)
from redismon.rules.logins.culprits import distinct, logged_denials, say_how_users_differ, say_who
from redismon.rules.logins.listener import shut_out
from redismon.rules.logins.persistence import Failures, Weight, run_in
from redismon.rules.wording import opening
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, servers

LONG_UPTIME = 6 * 3600
SMALL_SHARE = 0.1  # of its commands


class Settings(RuleSettings, frozen=True, kw_only=True):
    keep_firing_for: Duration = 10.0
    # A shorter one holds no more than a burst, and the counts of a longer one are not kept.
    window: Annotated[float, Meta(ge=15, le=240, extra={"unit": "duration"})] = 30.0
    min_failures: PositiveCount = 6


class Symptom(Struct, frozen=True):
    says: str  # with the count and its noun as {}
    noun: str
    advice: str
    counter: str = ""  # in INFO, if it is about logins and rights


_SYMPTOMS = {
    Fate.LOGIN_REFUSED: Symptom(
        "has refused {} (WRONGPASS)",
        "login",
        "Check that the user exists on this server, is on, and has the password that the clients "
        "use. A user can have two passwords, so add the old one back until every client has the "
        "new one, unless it has leaked.",
        "errorstat_WRONGPASS",
    ),
    Fate.NOT_LOGGED_IN: Symptom(
        "has refused {} from clients that did not log in (NOAUTH)",
        "command",
        "This server needs a password. Give it to the clients that have none.",
        "errorstat_NOAUTH",
    ),
    Fate.DENIED: Symptom(
        "has denied {} by an ACL (NOPERM)",
        "command",
        "Run ACL LOG on the server to see what is denied, and compare it with ACL GETUSER. Grant "
        "only what the application needs.",
        "errorstat_NOPERM",
    ),
    Fate.LOGIN_NOT_EXPECTED: Symptom(
        "has no password, and so has refused {} with AUTH",
        "login",
        "Set the password that the clients use again, with requirepass. First check that no "
        "client connects without one.",
        "failed_logins",
    ),
    Fate.EVICTED: Symptom(
        "has disconnected {} because of maxmemory-clients",
        "client",
        "Find the clients with the largest tot-mem in CLIENT LIST. Raise maxmemory-clients only "
        "if the server has the memory.",
    ),
    Fate.OVER_QUERY_LIMIT: Symptom(
        "has disconnected {} at client-query-buffer-limit",
        "client",
        "The server's log names these clients. Send smaller requests, or raise the limit if the "
        "server has the memory.",
    ),
    Fate.OVER_OUTPUT_LIMIT: Symptom(
        "has disconnected {} at client-output-buffer-limit",
        "client",
        "The server's log names these clients. They must read faster or ask for less. Raise the "
        "limit only if the server has the memory.",
    ),
    Fate.KILLED: Symptom(
        "keeps being sent CLIENT KILL, and clients have had to connect {}",
        "time",
        "Find the job that sends CLIENT KILL, and stop it. CLIENT LIST shows it with "
        "cmd=client|kill.",
    ),
}
_GRACE = {Weight.BURST: GraceReason.THIN_EVIDENCE, Weight.USUAL: GraceReason.FADING}
_LINK_EVENTS = (EventKind.DISCONNECTED, EventKind.PARTIAL_SYNC, EventKind.FULL_SYNC_STARTED)


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    sample = node.current
    if sample is None:
        return no_sample(node)
    closed = shut_out(node, sample, snapshot.is_in_charge(node))
    runs = [
        (fate, run)
        for fate in _SYMPTOMS
        if fate in node.history.fates and (run := _run(fate, node, sample, snapshot, settings))
    ]
    if not runs:
        return closed or CLEAR
    fate, run = max(runs, key=lambda each: each[1].weight)
    if closed and (closed.grace is None or run.weight is not Weight.LASTING):
        return closed
    return _problem(fate, run, node, sample, snapshot)


def _run(
    fate: Fate, node: Node, sample: Sample, snapshot: Snapshot, settings: Settings
) -> Failures | None:
    slices, began = node.history.fates[fate], node.history.began or sample.time
    run = run_in(slices, sample.time, began, settings.window, settings.min_failures)
    if run is None:
        return None
    # Without the counters of commands, a burst may be redismon's own refused questions.
    if run.weight is Weight.BURST and not (_SYMPTOMS[fate].counter and sample.stats):
        return None
    is_ambiguous = fate in (Fate.KILLED, Fate.OVER_OUTPUT_LIMIT)
    return None if is_ambiguous and _may_be_replicas(node, run, snapshot) else run


def _may_be_replicas(node: Node, run: Failures, snapshot: Snapshot) -> bool:
    """They are killed and disconnected like any client, and other rules report that."""
    above = snapshot.above.get(node.address)
    sources = [node, snapshot.node_at(above.upstream)] if above else [node]
    events = (e for each in sources for k in _LINK_EVENTS for e in each.history.since(run.first, k))
    return any(event.time > run.first + run.seconds / 2 for event in events)


def _problem(fate: Fate, run: Failures, node: Node, sample: Sample, snapshot: Snapshot) -> Problem:
    symptom, denials = _SYMPTOMS[fate], logged_denials(node, fate)
    is_about_logins = bool(symptom.counter)
    what = symptom.says.format(plural(run.count, symptom.noun))
    sentences = [f"{opening(node.address)} {what} in {format_seconds(run.seconds)}."]
    advice = [symptom.advice]
    sentences += say_who(denials)
    if is_about_logins and (difference := say_how_users_differ(node, denials, snapshot)):
        sentences.append(difference)
        advice.insert(0, "ACL users are not replicated. Make them the same on every server.")
    refusal = node.trial.failure if node.trial else None
    if is_about_logins and refusal and refusal.kind is FailureKind.AUTH:
        sentences.append(f"redismon is locked out too, once it has to reconnect: {refusal.detail}.")
        advice.append("If the new password stays, give it to redismon too.")
    if is_old := _is_as_ever(symptom, run, node, sample):
        sentences.append("It has done so at about this rate since it started.")
    evidence: dict[str, EvidenceValue] = {
        "failure": fate.value,
        "failures": run.count,
        "seconds": run.seconds,
    }
    if denials:
        evidence["users"] = distinct(each.user for each in denials)
        evidence["client_hosts"] = distinct(each.host for each in denials)
    is_an_outage = is_about_logins and snapshot.is_in_charge(node) and not is_old
    return Problem(
        critical_if(is_an_outage and run.weight is not Weight.BURST),
        " ".join(sentences),
        evidence,
        tuple(advice),
        _GRACE.get(run.weight),
        run.first,
        span=(run.first, run.last),
        harm=Harm.NOT_SERVED if is_an_outage else Harm.NONE,
        culprit=FailureKind.AUTH.value if is_about_logins else fate.value,
    )


def _is_as_ever(symptom: Symptom, run: Failures, node: Node, sample: Sample) -> bool:
    """A forgotten client has failed for hours, among many that work."""
    uptime, total = sample.info.uptime_in_seconds or 0, getattr(sample.info, symptom.counter, None)
    if uptime < LONG_UPTIME or not total or run.seconds <= 0:
        return False
    rate, served = run.count / run.seconds, node.history.commands.rate(run.seconds) or 0.0
    return bool(rate <= 2 * total / uptime and rate < SMALL_SHARE * served)


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    """What is usual changes as the window moves on."""
    failures = (slices[-1] for fate, slices in node.history.fates.items() if fate in _SYMPTOMS)
    if any(snapshot.now - latest.last < settings.window for latest in failures):
        yield EVERY_POLL_COUNTS


RULE = Rule(
    "logins_failing",
    "Clients keep failing to connect or log in, or keep being denied by an ACL or disconnected.",
    Settings,
    servers,
    evaluate,
    uses=(commands.ACL_LOG, commands.COMMANDSTATS),
    is_never_planned=True,
    bounds=bounds,
)
