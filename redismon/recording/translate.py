"""Between records, which are public, and the program's own types, which are free to change."""

import logging
from collections.abc import Iterable
from functools import lru_cache

from msgspec import convert, to_builtins
from msgspec.structs import astuple

from redismon.config.schema import Deployment, Discovery, Target
from redismon.facts.clients import Certificate
from redismon.facts.observations import (
    Failure,
    FailureKind,
    Observation,
    Resolution,
    Scrape,
    Trial,
    Waiting,
)
from redismon.facts.planned import Retirement, Window
from redismon.facts.settings import ServerSettings
from redismon.recording.reader import LARGEST_STATE
from redismon.recording.records import (
    Forget,
    Lookup,
    Observed,
    PollCertificate,
    PollFailure,
    PollRecord,
    PollTrial,
    StartRecord,
    StepRecord,
    Unanswered,
    WindowRecord,
    encode,
)
from redismon.recording.redact import redact_error, redact_reply
from redismon.rules.registry import RULES
from redismon.storage.state import FORMAT

log = logging.getLogger(__name__)

_FAILURE_KINDS = {kind.value: kind for kind in FailureKind}


def start_record(
    deployment: Deployment, interval: float, state: bytes | None = None
) -> StartRecord:
    discovery = deployment.discovery
    if state is not None and len(state) > LARGEST_STATE:
        _warn_once_of_state(deployment.name)
        state = b""  # not None, so that `replay` says that something is left out
    return StartRecord(
        deployment=deployment.name,
        interval=interval,
        targets=[target.address for target in deployment.targets],
        leaving=sorted(deployment.leaving),
        tls=deployment.uses_tls,
        discover=deployment.discover,
        labels=dict(deployment.labels),
        purpose=deployment.purpose,
        zones=dict(deployment.zones),
        target_zones=dict(deployment.target_zones),
        discovery={
            "address_map": dict(discovery.address_map),
            "max_nodes": discovery.max_nodes,
            "forget_after": discovery.forget_after,
            "forget_lost_after": discovery.forget_lost_after,
        },
        declared=to_builtins(deployment.declared),
        # Defaults too, since a later release may have others.
        rules={
            name: to_builtins(deployment.rules.get(name) or rule.settings())
            for name, rule in RULES.items()
        },
        state=state,
        state_format=1 if state is None else FORMAT,
    )


@lru_cache
def _warn_once_of_state(name: str) -> None:
    log.warning(
        "the state of %s is larger than %d MiB, so its recordings contain the polls only, "
        "and not what was known before they began",
        name,
        LARGEST_STATE >> 20,
    )


def deployment_of(start: StartRecord) -> Deployment:
    return Deployment(
        name=start.deployment,
        targets=tuple(Target(address, start.tls) for address in start.targets),
        leaving=frozenset(start.leaving),
        labels=start.labels,
        purpose="cache" if start.purpose == "cache" else "store",
        zones=start.zones,
        target_zones=start.target_zones,
        discover=start.discover,
        discovery=convert(start.discovery, Discovery),
        declared=convert(start.declared, ServerSettings),
        rules={
            name: convert(values, RULES[name].settings)
            for name, values in start.rules.items()
            if name in RULES
        },
    )


def step_lines(name: str, observations: Iterable[Observation], now: float, wall: float) -> bytes:
    return encode(*(_record_of(name, each) for each in observations), StepRecord(name, now, wall))


def _record_of(name: str, seen: Observation) -> Observed:
    if isinstance(seen, Window):
        return WindowRecord(
            name,
            seen.id,
            seen.started_at,
            seen.ends_at,
            seen.node,
            seen.reason,
            seen.is_reserved,
            seen.run_id,
        )
    if isinstance(seen, Retirement):
        return Forget(name, seen.address)
    if isinstance(seen, Waiting):
        return Unanswered(name, seen.address, seen.started)
    if isinstance(seen, Resolution):
        return Lookup(name, seen.address, seen.members)
    return PollRecord(
        deployment=name,
        address=seen.address,
        started=seen.started,
        finished=seen.finished,
        replies={command: redact_reply(command, reply) for command, reply in seen.replies.items()},
        errors={command: redact_error(error) for command, error in seen.errors.items()},
        failure=_recorded(seen.failure),
        new_connection=seen.new_connection,
        resolved=seen.resolved,
        trial=PollTrial(seen.trial.time, _recorded(seen.trial.failure)) if seen.trial else None,
        certificate=PollCertificate(*astuple(seen.certificate)) if seen.certificate else None,
        skipped=seen.skipped,
        skipped_views=seen.skipped_views,
    )


def _recorded(failure: Failure | None) -> PollFailure | None:
    return PollFailure(failure.kind.value, failure.detail) if failure else None


def _failure_of(recorded: PollFailure | None) -> Failure | None:
    if recorded is None:
        return None
    # A kind from a later release says nothing of the server's health.
    return Failure(_FAILURE_KINDS.get(recorded.kind, FailureKind.PROTOCOL), recorded.detail)


def observation_of(record: Observed) -> Observation:
    if isinstance(record, WindowRecord):
        return Window(
            record.id,
            record.node,
            record.reason,
            record.started_at,
            record.ends_at,
            is_reserved=record.reserved,
            run_id=record.run_id,
        )
    if isinstance(record, Forget):
        return Retirement(record.address)
    if isinstance(record, Unanswered):
        return Waiting(record.address, record.started)
    if isinstance(record, Lookup):
        return Resolution(record.address, record.members)
    trial = record.trial
    return Scrape(
        address=record.address,
        started=record.started,
        finished=record.finished,
        replies=record.replies,
        errors=record.errors,
        failure=_failure_of(record.failure),
        new_connection=record.new_connection,
        resolved=record.resolved,
        trial=Trial(trial.time, trial.time, _failure_of(trial.failure)) if trial else None,
        certificate=Certificate(*astuple(record.certificate)) if record.certificate else None,
        skipped=record.skipped,
        skipped_views=record.skipped_views,
    )
