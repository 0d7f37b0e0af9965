"""Boils a stream of reports down to one, a timeline and charts, in bounded memory."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from redismon.facts.events import Event, notable
from redismon.output.timeline import Moment, ReplayTimeline
from redismon.report.changes import firing_in, transitions
from redismon.report.result import (
    DeploymentReport,
    Finding,
    Report,
    Severity,
    Status,
    worst_first,
    worst_status,
)

MOST_FINDINGS = 10_000
MOST_EVENTS = 10_000


@dataclass
class _Track:
    """One deployment."""

    latest: DeploymentReport | None = None
    resumes: bool = False
    judged: bool = False  # of the recordings appended to one file, the latest
    unjudged_part: bool = False  # an earlier one
    worst: Status = Status.OK
    firing: dict[str, Finding] = field(default_factory=dict)
    # Each finding that has fired, as it was at its worst, and how bad that was.
    findings: dict[str, Finding] = field(default_factory=dict)
    badness: dict[str, tuple[int, float]] = field(default_factory=dict)
    cluster_shares: dict[str, float] = field(default_factory=dict)  # each node's peak
    events: list[Event] = field(default_factory=list)


class Digest:
    def __init__(self) -> None:
        self.timeline = ReplayTimeline()
        self.warnings: list[str] = []
        self.incomplete = False  # a part could not be read, and may hold anything
        self.steps = 0
        self._tracks: dict[str, _Track] = {}
        self._findings = self._events = 0

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def begin(self, name: str, *, continues: bool) -> None:
        track = self._tracks.setdefault(name, _Track())
        if track.latest is not None and not continues:
            # Nobody saw these resolve, so they stay listed as firing.
            track.firing, track.resumes = {}, True

    def note(self, report: DeploymentReport, confirmed: Collection[str]) -> None:
        """`confirmed` are the findings whose evidence is of this very step."""
        track, time = self._tracks[report.name], report.evaluated_at
        self.steps += 1
        self.timeline.sample(report)
        if track.resumes:
            track.unjudged_part |= not track.judged
            track.resumes = track.judged = False
            self.timeline.add(Moment(time, "resumed", report.name))
        firing = firing_in(report)
        for what, key, finding in transitions(track.firing, firing, lambda f: f.severity):
            self.timeline.add(
                Moment(time, what if track.latest else "firing", report.name, finding)
            )
            if what == "resolved" and (kept := track.findings.get(key)):
                track.findings[key] = replace(kept, state="resolved", ended_at=time)
        for key, finding in firing.items():
            self._keep(track, finding, report, key in confirmed)
        track.latest, track.firing = report, firing
        peaks = track.cluster_shares
        track.cluster_shares = {
            node.address: max(peaks.get(node.address, 0), node.cluster_command_time_ratio or 0)
            for node in report.nodes
            if node.address in peaks or node.cluster_command_time_ratio is not None
        }
        track.judged = track.judged or report.status is not Status.UNKNOWN

    def note_events(self, name: str, events: Sequence[Event]) -> None:
        for event in notable(events):
            self.timeline.events.add(Moment(event.time, "happened", name, event=event))
            self._events += 1
            if self._events <= MOST_EVENTS:
                self._tracks[name].events.append(event)
            else:
                self.warn(f"only the first {MOST_EVENTS:,} events are listed")

    def _keep(self, track: _Track, finding: Finding, report: DeploymentReport, new: bool) -> None:
        if finding.severity is not Severity.INFO:
            track.worst = worst_status([track.worst, Status(finding.severity.value)])
        kept = track.findings.get(finding.id)
        if kept is None:
            if self._findings >= MOST_FINDINGS:
                self.warn(f"only the first {MOST_FINDINGS:,} findings are listed")
                return
            self._findings += 1
        cause = finding.caused_by or (kept.caused_by if kept else None)
        # The latest words about lost writes may be a correction, so their size does not count.
        badness = finding.severity.rank, 0.0 if finding.loss else finding.size
        worst = track.badness.get(finding.id, badness)
        if kept is None or (new and (badness > worst or (badness == worst and not badness[1]))):
            kept, track.badness[finding.id] = finding, badness
        track.findings[finding.id] = replace(kept, caused_by=cause, state="firing", ended_at=None)

    def report(self) -> Report:
        """Nodes and links as they last stood, with every finding that fired."""
        reports = []
        for track in self._tracks.values():
            if track.latest is not None:
                blind = self.incomplete or track.unjudged_part or not track.judged
                status = worst_status([track.worst, Status.UNKNOWN if blind else Status.OK])
                findings = tuple(worst_first(track.findings.values()))
                # The text sets these shares beside a finding at its worst.
                nodes = tuple(
                    replace(node, cluster_command_time_ratio=track.cluster_shares.get(node.address))
                    for node in track.latest.nodes
                )
                whole = replace(track.latest, status=status, nodes=nodes, findings=findings)
                reports.append(replace(whole, resolved=(), pages=(), events=tuple(track.events)))
        return Report(tuple(reports))

    def pending(self) -> list[Finding]:
        """What had been seen at the end, but not yet for long enough to fire."""
        latest = (track.latest for track in self._tracks.values() if track.latest)
        return [
            finding
            for report in latest
            for finding in report.findings
            if finding.state == "pending" and finding.severity is not Severity.INFO
        ]
