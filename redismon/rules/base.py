"""What a rule is, and what it may say. When an alert fires is the engine's business."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from redismon.facts.quantities import Duration
from redismon.report.result import Evidence, LostWrites, Severity
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

Key = tuple[str, str | None]  # node, replica
AlertKey = tuple[str, str, str | None]  # rule, node, replica

FAILOVER_TAKES = 25.0  # Sentinel leaves two masters standing for about half of this


class RuleSettings(Struct, frozen=True, kw_only=True, rename={"for_": "for"}):
    enabled: bool = True
    for_: Duration = 0.0
    keep_firing_for: Duration = 0.0
    max_severity: Severity = Severity.CRITICAL


class GraceReason(Enum):
    """Why a problem may be harmless. The alert lifecycle decides how long each one is given."""

    THIN_EVIDENCE = auto()
    FADING = auto()  # it is not over, but is no reason for a new alert
    ANSWER_AWAITED = auto()  # a poll is under way that will settle it
    NO_WITNESS_YET = auto()
    MAY_BE_FAILOVER = auto()
    MAY_BE_RECONFIGURING = auto()  # views differ for a while in every failover and resharding
    MAY_BE_RESYNC = auto()
    MAY_BE_FLUSHING = auto()  # a replica answers nobody while it empties a large data set


class Problem(Struct, frozen=True):
    severity: Severity
    summary: str
    evidence: Evidence
    advice: tuple[str, ...]
    grace: GraceReason | None = None
    since: float | None = None  # when the fault began, where that was before it could be seen
    stands_alone: bool = False  # the causes that its rule can have do not apply
    happened_again_at: float | None = None  # an alert that fired before then is about another time
    size: float = 0.0
    loss: LostWrites | None = None


class Unknown(Struct, frozen=True):
    """The rule cannot tell. Without a reason it is only waiting, and nothing is listed."""

    reason: str | None = None
    needs_time: bool = False  # a longer watch will tell
    is_only_a_note: bool = False  # what the rule can check is clear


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
    subjects: Callable[[Snapshot], Iterable[SubjectT]]
    evaluate: Callable[[SubjectT, Snapshot, SettingsT], Verdict]
    uses: tuple[str, ...] = ()  # commands whose refusal weakens the rule
    late_samples_are_evidence: bool = False


AnyRule = Rule[Any, Any]


def no_sample(node: Node) -> Unknown:
    return Unknown(f"no current sample: {node.condition or 'not polled yet'}")


def critical_if(condition: bool) -> Severity:
    return Severity.CRITICAL if condition else Severity.WARNING


def only_if(condition: bool, grace: GraceReason) -> GraceReason | None:
    return grace if condition else None
