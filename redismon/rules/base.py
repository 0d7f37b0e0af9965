"""What a rule is, and what it may say. When an alert fires is the engine's business."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum, auto
from typing import Annotated, Any, Generic, Literal, Protocol, TypeVar

from msgspec import Meta, Struct

from redismon.facts.gauges import Bound
from redismon.facts.quantities import Duration
from redismon.report.result import Evidence, LostWrites, Outlook, Severity
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

Key = tuple[str, str | None]  # node, replica
AlertKey = tuple[str, str, str | None]  # rule, node, replica

# Every rule, in the order in which they are listed.
# fmt: off
RuleId = Literal[
    "output_buffer_growth", "link_down", "full_resync_loop", "cluster_slots_cpu", "fsync_stall",
    "bgsave_stall", "persistence_failed", "memory_pressure", "writes_refused", "server_blocked",
    "restart_loop", "node_down", "replica_lag", "link_silent", "link_flapping", "replica_missing",
    "client_buffer_growth", "cluster_degraded", "sentinel_quorum", "failover_blocked",
    "replica_diverged", "split_brain", "monitor_blind", "monitor_degraded", "writes_lost",
    "keys_vanished",
    "resync_risk", "redundancy_risk", "config_drift",
    "logins_failing", "certificate_expiring",
]
# fmt: on

FAILOVER_TAKES = 25.0  # Sentinel leaves two masters standing for about half of this


class RuleSettings(Struct, frozen=True, kw_only=True, rename={"for_": "for"}):
    enabled: bool = True
    for_: Duration = 0.0
    keep_firing_for: Duration = 0.0
    max_severity: Severity = Severity.CRITICAL
    # The user has set keep_firing_for, perhaps to its default value.
    has_chosen_hold: Annotated[bool, Meta(extra={"is_derived": True})] = False


class GraceReason(Enum):
    """Why a problem may be harmless. The alert lifecycle decides how long each one is given."""

    THIN_EVIDENCE = auto()
    FADING = auto()  # it is not over, but is no reason for a new alert
    ANSWER_AWAITED = auto()  # a poll is under way that will settle it
    NO_WITNESS_YET = auto()
    MAY_BE_FAILOVER = auto()
    MAY_BE_RECONFIGURING = auto()  # views differ for a while in every failover and resharding
    MAY_BE_HALF_DONE = auto()  # the same, but clients fail if it lasts
    MAY_BE_FLUSHING = auto()  # a replica answers nobody while it empties a large data set


class Harm(IntEnum):
    """What users feel of a critical problem. A worse one is news, even in an open incident."""

    NONE = 0
    NO_FAILOVER = 1
    NOT_SERVED = 2
    MASTER_DOWN = 3


class Joins(StrEnum):
    """When a finding may join an incident that has its group key."""

    IF_OLDER_THAN_THE_PAGE = auto()  # a fault that begins after the page is news
    UNTIL_CRITICAL = auto()  # the incident can still page for it
    ALWAYS = auto()  # it is another stage of the same fault, or of the recovery
    AS_AN_EFFECT = auto()  # always, and it draws no others in


class GroupKey(Struct, frozen=True):
    """What a finding may share with others: a cause, and the host, client or node that it is at."""

    cause: str
    place: str
    joins: Joins

    @property
    def name(self) -> str:
        return f"{self.cause} {self.place}"


class Problem(Struct, frozen=True):
    severity: Severity
    summary: str
    evidence: Evidence  # only for display
    advice: tuple[str, ...] = ()
    grace: GraceReason | None = None
    since: float | None = None  # when the fault began, where that was before it could be seen
    lasts_first: float = 0.0  # seconds for which it must last, if that is longer than `for`
    harm: Harm = Harm.NONE
    stands_alone: bool = False  # no cause is looked for
    happened_again_at: float | None = None  # an alert that fired before then is about another time
    is_of_a_group: bool = False  # its node only stands for a cluster or a set of Sentinels
    fails_a_single_check: bool = False  # it is critical there, whatever its severity
    culprit: str = ""  # the client's host, the command or the kind of error
    cycle: tuple[float, float] = (0.0, 0.0)  # since when it has recurred, and how often
    # Its first and its last sign, for a finding that goes on for a while after the fault.
    span: tuple[float, float] | None = None
    size: float = 0.0
    loss: LostWrites | None = None
    outlook: Outlook | None = None
    # The summary's words for how long ago it was. Unlike an outlook, they outlast a late poll.
    ages: tuple[str, ...] = ()
    # The names of the evidence that counts from now, as a forecast or an age does.
    momentary: tuple[str, ...] = ()
    # From the table of diagnoses. A rule or a log line that names the cause has said the reason.
    cause: str | None = None
    causes: tuple[AlertKey, ...] = ()  # the findings that would explain it, the likeliest first
    groups: tuple[GroupKey, ...] = ()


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
    id: RuleId
    about: str
    settings: type[SettingsT]
    subjects: Callable[[Snapshot], Iterable[SubjectT]]
    evaluate: Callable[[SubjectT, Snapshot, SettingsT], Verdict]
    uses: tuple[str, ...] = ()  # commands whose refusal weakens the rule
    # For a node, the gauges that its verdicts depend on, and how far they may move before one can
    # change. Tracking's own bounds need not be repeated. It is asked only while all is well.
    bounds: Callable[[Node, Snapshot, SettingsT], Iterable[Bound]] | None = None
    describes_the_setup: bool = False  # its finding stands while all is well, and has no timer
    late_samples_are_evidence: bool = False
    reports_failed_polls: bool = False
    pages_alone: bool = False  # it is never grouped, and no window covers it
    stops_a_node: bool = False  # so it is news, even where it explains an earlier page
    is_always_news: bool = False  # the same, for harm of another kind
    is_never_planned: bool = False  # by work on another node, even if that work causes it
    durations: tuple[str, ...] = ()  # the names of the evidence for how long the fault has lasted


AnyRule = Rule[Any, Any]


def no_sample(node: Node) -> Unknown:
    return Unknown(f"no current sample: {node.condition or 'not polled yet'}")


def critical_if(condition: bool) -> Severity:
    return Severity.CRITICAL if condition else Severity.WARNING


def only_if(condition: bool, grace: GraceReason) -> GraceReason | None:
    return grace if condition else None
