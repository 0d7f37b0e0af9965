"""What a rule is, and what it may say."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from redismon.facts.quantities import Duration
from redismon.model.node import Node
from redismon.model.view import View
from redismon.report.result import Evidence, Severity

Key = tuple[str, str | None]  # node, replica
Cause = tuple[str, str, str | None]  # rule, node, replica

# As `Problem.wait`: a one-shot check reports it, while the daemon waits for better evidence.
UNCONFIRMED = float("inf")


class RuleSettings(Struct, frozen=True, kw_only=True, rename={"for_": "for"}):
    enabled: bool = True
    for_: Duration = 0.0
    keep_firing_for: Duration = 0.0


class Problem(Struct, frozen=True):
    severity: Severity
    summary: str
    evidence: Evidence
    advice: tuple[str, ...]
    # Findings that would explain this one, the likeliest first.
    causes: tuple[Cause, ...] = ()
    # When the fault began, where that was before it could be seen.
    since: float | None = None
    # Takes the place of `for` where it is longer.
    wait: float = 0.0
    # Not over yet, but no reason to raise an alert: it only keeps one going.
    lingering: bool = False
    # The lateness of samples is its evidence, so it need not wait for another.
    shown_by_waiting: bool = False


class Unknown(Struct, frozen=True):
    """The rule cannot tell. Without a reason it is only waiting, and nothing is listed."""

    reason: str | None = None


Verdict = Problem | Unknown | None
CLEAR = None
WAITING = Unknown()


class Subject(Protocol):
    @property
    def key(self) -> Key: ...


SubjectT = TypeVar("SubjectT", bound=Subject)
SettingsT = TypeVar("SettingsT", bound=RuleSettings)


@dataclass(frozen=True)
class Rule(Generic[SubjectT, SettingsT]):
    id: str
    about: str
    settings: type[SettingsT]
    subjects: Callable[[View], Iterable[SubjectT]]
    judge: Callable[[SubjectT, View, SettingsT], Verdict]
    # Commands whose refusal weakens the rule.
    uses: tuple[str, ...] = ()


AnyRule = Rule[Any, Any]


def no_sample(node: Node) -> Unknown:
    return Unknown(f"no current sample: {node.condition or 'not polled yet'}")


def critical_if(condition: bool) -> Severity:
    return Severity.CRITICAL if condition else Severity.WARNING
