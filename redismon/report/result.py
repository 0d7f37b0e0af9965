"""The frozen result of one judgement. Every output is made from it."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.engines import Product
from redismon.facts.events import Event
from redismon.facts.failovers import Failover
from redismon.facts.info import Info
from redismon.facts.link import LinkState
from redismon.facts.losses import Story
from redismon.facts.planned import Window
from redismon.facts.sample import Role
from redismon.report.sentinels import SentinelGroup

EvidenceValue = float | int | str | bool | list[str] | None
Evidence = Mapping[str, EvidenceValue]
# `held`: the problem has ended, and the alert stays in case it returns. `unconfirmed`: its rule
# cannot tell now, as after a restart.
Standing = Literal["current", "held", "unconfirmed"]
UNDATED = 0.0  # as `started_at`: pasted text gave no date


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return ("info", "warning", "critical").index(self)


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    UNKNOWN = "unknown"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return ("ok", "warning", "unknown", "critical").index(self)

    @property
    def exit_code(self) -> int:
        return ("ok", "warning", "critical", "unknown").index(self)


class NodeReport(Struct, frozen=True, gc=False):
    deployment: str
    address: str
    role: Role | None = None
    up: bool | None = None
    version: str | None = None
    product: Product | None = None
    # Why there is no current sample, or what the node is busy with: "connection refused".
    condition: str | None = None
    # The address that stands for the node's cluster, and the slots that the node serves.
    cluster: str | None = None
    slots: int | None = None
    # None unless the latest poll succeeded.
    info: Info | None = None
    polls: int = 0
    failed_polls: int = 0
    poll_seconds: float | None = None
    ops_per_second: float | None = None
    write_bytes_per_second: float | None = None
    cluster_command_time_ratio: float | None = None
    cluster_calls_per_second: float | None = None
    backlog_seconds: float | None = None
    safe_replicas: int | None = None
    keys: int | None = None
    # Why `up` is only an earlier poll's word: "no answer since redismon started".
    silence: str | None = None
    is_former_master: bool = False
    # Each group is reported once, by the Sentinel with the likeliest view of it.
    sentinel_groups: tuple[SentinelGroup, ...] = ()
    certificate_seconds: float | None = None  # until it ends

    @property
    def answers(self) -> bool:
        """Whether its latest poll gave a sample, and not long ago."""
        is_refused = self.info is None and self.condition is not None
        return bool(self.up) and self.silence is None and not is_refused


class LinkReport(Struct, frozen=True, gc=False):
    deployment: str
    upstream: str
    replica: str
    state: LinkState
    # Bytes behind the upstream; seconds behind the root master.
    lag_bytes: int | None = None
    lag_seconds: float | None = None
    buffer_bytes: int | None = None
    link_bytes_per_second: float | None = None
    ack_age_seconds: int | None = None
    # The tunnel or proxy that the replica connects to, where it differs from `upstream`.
    via: str | None = None
    disconnect_in_seconds: float | None = None
    catch_up_in_seconds: float | None = None
    sync_phase: Literal["saving", "transferring", "loading"] | None = None
    sync_progress: float | None = None  # of that phase, from 0 to 1
    sync_done_in_seconds: float | None = None
    # Why a growing buffer has no countdown.
    no_forecast_reason: str | None = None


class LostWrites(Struct, frozen=True):
    old_master: str
    is_recoverable: bool  # a running node still has them
    story: Story | None = None  # earlier releases stored none


class Outlook(Struct, frozen=True):
    """A countdown, a prediction or an age in a summary. It is true only at that moment."""

    words: str
    later: str = ""  # what stands in its place after that


class Finding(Struct, frozen=True, kw_only=True):
    id: str
    rule: str
    severity: Severity
    state: Literal["pending", "firing", "resolved"]
    deployment: str
    node: str | None
    replica: str | None
    summary: str
    started_at: float  # Unix time
    ended_at: float | None = None
    evidence: Evidence = {}  # only for display
    advice: tuple[str, ...] = ()
    caused_by: str | None = None
    incident: str | None = None  # the id of the one that it is part of
    maintenance: str | None = None  # the id of the window that keeps it from paging
    size: float = 0.0  # of a fault that comes in degrees, in a unit of its rule's own
    loss: LostWrites | None = None
    # The fault's first and last sign, in Unix time, if the finding outlasts the fault by design.
    span: tuple[float, float] | None = None
    standing: Standing = "current"
    seen_at: float | None = None  # unless it is current: when its problem was last seen, Unix time
    outlooks: tuple[Outlook, ...] = ()
    momentary: tuple[str, ...] = ()  # the names of the evidence that is true only now

    def lasting(self) -> str:
        """Its summary, as it can be shown at a later time."""
        text = self.summary
        for each in self.outlooks:
            text = text.replace(each.words, each.later)
        return text

    def lasting_evidence(self) -> Evidence:
        return {name: value for name, value in self.evidence.items() if name not in self.momentary}

    @property
    def alertname(self) -> str:
        return alert_name(self.rule)


class Page(Struct, frozen=True):
    """An open incident.

    `finding` has its id, start and labels, which never change, and its present summary, evidence
    and advice. `severity` is the worst that it has reached.
    """

    finding: Finding
    severity: Severity
    effects: tuple[Finding, ...] = ()  # its firing findings, other than the lead
    lead: str | None = None  # the id of the finding whose evidence and advice it shows
    shared_cause: str | None = None  # a sentence, if several faults have one
    repeat: int = 0  # set while an earlier incident with the same labels is still open
    topics: frozenset[str] = frozenset()  # a new one makes the text that was sent out of date
    shared_by: tuple[str, ...] = ()  # the nodes that the shared cause has struck
    failover: str = ""  # the end of its summary, which names the new master

    def for_each_node(self, members: Sequence[Finding]) -> list[Finding]:
        """It stands in for a node of its shared cause that has no firing finding of its own."""
        named = {each.replica or each.node for each in members}
        unnamed = (node for node in self.shared_by if node not in named)
        return [*members, *(replace(self.finding, node=node, replica=None) for node in unnamed)]


class Unchecked(Struct, frozen=True, gc=False):
    rule: str
    deployment: str
    node: str | None
    reason: str
    replica: str | None = None


class Candidate(Struct, frozen=True, gc=False):
    deployment: str
    master: str
    replica: str
    safe: bool
    at_risk_bytes: int | None
    at_risk_seconds: float | None
    reasons: tuple[str, ...]


class Prediction(Struct, frozen=True, gc=False, kw_only=True):
    """What would happen if this master died now. None is not known."""

    deployment: str
    master: str
    manager: Literal["sentinel", "cluster", "nobody"]
    would_happen: bool | None  # by itself
    replica: str | None = None  # where nobody manages it, the best one to promote
    tie: tuple[str, ...] = ()  # every replica that may be chosen
    at_risk_bytes: int | None = None
    at_risk_seconds: float | None = None
    loses_data: bool | None = None  # more than the writes in flight
    accepts_writes: bool | None = None
    strands: tuple[str, ...] = ()  # replicas that could not load a full sync from the new master
    reasons: tuple[str, ...] = ()
    is_master_silent: bool = False  # it may have died already

    @property
    def is_ready(self) -> bool | None:
        """Whether data and writes would come through, also where an operator must promote."""
        happens = self.replica is not None if self.manager == "nobody" else self.would_happen
        keeps_data = None if self.loses_data is None else not self.loses_data
        answers = (happens, keeps_data, self.accepts_writes)
        return False if False in answers else None if None in answers else True


class MasterVerdict(Struct, frozen=True):
    deployment: str
    address: str
    condition: str | None
    candidates: tuple[Candidate, ...]  # best first
    prediction: Prediction | None = None
    is_presumed: bool = False  # a target that never answered, and that no node calls its master

    @property
    def safe(self) -> bool:
        is_blocked = self.prediction is not None and self.prediction.is_ready is False
        return not is_blocked and any(candidate.safe for candidate in self.candidates)


class StopVerdict(Struct, frozen=True):
    """Whether some nodes can be stopped together."""

    nodes: tuple[str, ...]  # their addresses, in order
    safe: bool
    reasons: tuple[str, ...]  # why it is safe, or every reason why not
    remedies: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    successor: str | None = None  # of one master: the replica that a planned failover may promote
    is_unknown: bool = False  # a node, host or zone of the question was not found

    @property
    def address(self) -> str | None:
        return self.nodes[0] if len(self.nodes) == 1 else None

    @property
    def reason(self) -> str:
        return "; ".join(self.reasons)


class FailoverReport(Struct, frozen=True):
    masters: tuple[MasterVerdict, ...]
    node: StopVerdict | None = None

    @property
    def safe(self) -> bool:
        if self.node is not None:
            return self.node.safe
        return bool(self.masters) and all(master.safe for master in self.masters)


class DeploymentReport(Struct, frozen=True, kw_only=True):
    name: str
    status: Status
    evaluated_at: float  # Unix time
    labels: Mapping[str, str] = {}
    nodes: tuple[NodeReport, ...] = ()
    links: tuple[LinkReport, ...] = ()
    failovers: tuple[Prediction, ...] = ()
    # Pending and firing, worst first.
    findings: tuple[Finding, ...] = ()
    # Those that stopped firing in this very step.
    resolved: tuple[Finding, ...] = ()
    pages: tuple[Page, ...] = ()
    windows: tuple[Window, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    # The latest ones, oldest first, timed in Unix time.
    events: tuple[Event, ...] = ()
    # Those of the last day, oldest first. One is revised as its outage and its loss become known.
    past_failovers: tuple[Failover, ...] = ()
    unwatched_for: float = 0.0  # redismon was stopped or paused for so long just before this
    # How often each rule has raised an exception.
    rule_errors: Mapping[str, int] = {}


class Report(Struct, frozen=True):
    deployments: tuple[DeploymentReport, ...]
    input_faults: tuple[str, ...] = ()  # inventories and secrets that the daemon cannot read
    # A daemon's findings about itself. It has no nodes, and is not one of the deployments.
    monitor: DeploymentReport | None = None

    @property
    def with_monitor(self) -> tuple[DeploymentReport, ...]:
        """Whatever can have findings and pages."""
        return (*self.deployments, self.monitor) if self.monitor else self.deployments

    @property
    def status(self) -> Status:
        status = worst_status(deployment.status for deployment in self.deployments)
        return worst_status([status, self.monitor.status]) if self.monitor else status

    @property
    def findings(self) -> list[Finding]:
        return worst_first(f for each in self.with_monitor for f in each.findings)


class Explanation(Struct, frozen=True):
    report: Report
    lines_read: dict[str, int]  # the recognised ones, by kind
    findings_left_out: int
    quotes: dict[str, tuple[str, ...]]  # the lines behind each finding, by its id


def alert_name(rule: str) -> str:
    return "Redis" + rule.title().replace("_", "")


def worst_status(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=lambda status: status.rank, default=Status.UNKNOWN)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(
        findings,
        key=lambda f: (f.state == "pending", -f.severity.rank, f.caused_by is not None),
    )
