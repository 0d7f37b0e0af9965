"""The growing buffer belongs to a subscriber, MONITOR or another client."""

from redismon.facts.address import split_address
from redismon.facts.quantities import MIB, Duration, Size
from redismon.facts.sample import Client
from redismon.facts.unknown import at_least
from redismon.report.result import Severity
from redismon.report.units import format_bytes
from redismon.rules.advice.catalogue import KILL_CLIENT
from redismon.rules.advice.remedy import advise
from redismon.rules.base import (
    CLEAR,
    WAITING,
    GraceReason,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    no_sample,
    only_if,
)
from redismon.rules.rehearsal.actions import Run
from redismon.rules.wording import opening
from redismon.snapshot.client_limits import recent_survey
from redismon.snapshot.excerpt import is_large_buffer
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, servers

READ_FASTER = "Make that client read faster, or send it less data."


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 6.0
    keep_firing_for: Duration = 10.0
    window: Duration = 10.0
    min_bytes: Size = 2 * MIB


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    if node.current is None:
        return no_sample(node)
    series = node.history.client_buffer
    held = series.last
    if held is None or held < settings.min_bytes:
        return CLEAR
    survey = recent_survey(node, snapshot.now)
    client = survey.largest if survey else None
    if client is not None and not at_least(client.omem, settings.min_bytes / 2):
        client = None
    growing = series.rises_throughout(settings.window, held / settings.window / 20)
    too_large = not node.is_polled and is_large_buffer(held, node.current)
    if client is None and not (growing or too_large):
        # Large replies to clients that read them at once show in INFO too.
        return CLEAR if survey else WAITING
    evidence: dict[str, float | str | None] = {
        "buffer_bytes": int(held),
        "growth_bytes_per_second": series.rate(settings.window),
    }
    advice = [READ_FASTER]
    if client is None:
        advice = [
            "Find the client with the largest omem in CLIENT LIST. redismon could not identify it."
        ]
    else:
        evidence |= {"client": client.address, "client_name": client.name or None}
        if client.id.isascii() and client.id.isdigit():
            kill = Run(node.address, f"CLIENT KILL ID {client.id}")
            advice += advise(KILL_CLIENT, "Or disconnect it now.", [kill], snapshot)
    limit = node.settings.pubsub_buffer
    if client is not None and client.subscribed and limit is not None and limit.hard:
        evidence["hard_limit_bytes"] = limit.hard
    return Problem(
        Severity.WARNING,
        f"{opening(node.address)} holds {format_bytes(held)} of replies that {_describe(client)} "
        "is not reading; the problem is not a replica.",
        evidence,
        tuple(advice),
        only_if(series.last_step < -held / 10 and node.is_polled, GraceReason.FADING),
        culprit=split_address(client.address)[0] if client else "",
        size=held,
    )


def _describe(client: Client | None) -> str:
    if client is None:
        return "a client"
    kind = (
        "MONITOR client" if "O" in client.flags else "subscriber" if client.subscribed else "client"
    )
    name = f' "{client.name}"' if client.name else ""
    return f"the {kind}{name} at {client.address}"


RULE = Rule(
    "client_buffer_growth",
    "The output buffer of a subscriber, a MONITOR client or another client is growing.",
    Settings,
    servers,
    evaluate,
    uses=("CLIENT LIST",),
)
