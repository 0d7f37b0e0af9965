"""When the daemon's own faults are a finding and a page."""

import re
import socket
from hashlib import blake2s

from msgspec.structs import replace

from redismon.errors import hide_passwords
from redismon.facts.address import join_address, split_address
from redismon.report.result import DeploymentReport, Finding, Page, Severity, Status
from redismon.rules.base import RuleSettings
from redismon.rules.monitor_degraded import RULE, MonitorFault, MonitorFaults, problem_of

LONGEST_GAP = 5.0  # in one fault: a receiver may take one request and refuse the next
FOUND_AGAIN_WITHIN = 20.0  # after a restart
RETURNS_WITHIN = 600.0
STAYS_AWAY_FOR = 300.0  # before the page of a fault that has returned resolves
_URL_AFTER_ITS_HOST = re.compile(r"(\w://[^\s/?#]*)[/?#]\S*")


def daemon_name(bound_to: str) -> str:
    """It stands where a deployment's name would, and no two running daemons share it."""
    host, port = split_address(bound_to)
    is_usual = host in ("", "0.0.0.0", "::", "127.0.0.1")
    place = f":{port}" if is_usual else f"/{join_address(host, port)}"
    return f"redismon@{socket.gethostname()}{place}"


class SelfCheck:
    def __init__(self, name: str, restored: Page | None = None) -> None:
        """`restored` is the page that an earlier run left open. It keeps that run's name."""
        self.name = name
        self._finding = restored.finding if restored else None
        self._since: dict[MonitorFault, float] = {}
        self._seen_at: dict[MonitorFault, float] = {}
        self._open_until: float | None = None
        self._resolved_at = float("-inf")
        self._has_returned = False

    def step(
        self, faults: MonitorFaults, settings: RuleSettings, now: float, wall: float
    ) -> DeploymentReport:
        """`now` is on a steady clock."""
        faults = {kind: texts for kind, texts in faults.items() if texts and settings.enabled}
        self._time(faults, now)
        before = self._finding
        if self._open_until is None:
            self._open_until = now + FOUND_AGAIN_WITHIN
        if faults:
            self._finding = self._finding_of(faults, settings, now, wall)
            held_for = settings.keep_firing_for or (STAYS_AWAY_FOR if self._has_returned else 0.0)
            is_firing = self._finding.state == "firing"
            self._open_until = now + max(LONGEST_GAP, held_for if is_firing else 0.0)
        elif now > self._open_until or not settings.enabled:
            self._finding = None
        resolved: tuple[Finding, ...] = ()
        if before and before.state == "firing" and self._finding is None:
            self._resolved_at = now
            resolved = (replace(before, state="resolved", ended_at=wall),)
        return self._report(resolved, wall, before.deployment if before else self.name)

    def _time(self, faults: MonitorFaults, now: float) -> None:
        """Each kind has its own timer, so that short faults of several kinds do not add up."""
        for kind in MonitorFault:
            if kind in faults:
                self._since.setdefault(kind, now)
                self._seen_at[kind] = now
            elif now - self._seen_at.get(kind, now) > LONGEST_GAP:
                del self._since[kind], self._seen_at[kind]

    def _finding_of(
        self, faults: MonitorFaults, settings: RuleSettings, now: float, wall: float
    ) -> Finding:
        before = self._finding
        problem = problem_of({kind: [*map(_without_secrets, faults[kind])] for kind in faults})
        if before is None:
            self._has_returned = now - self._resolved_at < RETURNS_WITHIN
        has_lasted = any(now - self._since[kind] >= settings.for_ for kind in faults)
        new_id = blake2s(f"{self.name} {wall}".encode(), digest_size=6).hexdigest()
        return Finding(
            id=before.id if before else new_id,
            rule=RULE.id,
            severity=min(problem.severity, settings.max_severity, key=lambda each: each.rank),
            state="firing" if has_lasted or (before and before.state == "firing") else "pending",
            deployment=before.deployment if before else self.name,
            node=None,
            replica=None,
            summary=problem.summary,
            started_at=before.started_at if before else wall,
            evidence=problem.evidence,
            advice=problem.advice,
        )

    def _report(self, resolved: tuple[Finding, ...], wall: float, name: str) -> DeploymentReport:
        findings = (self._finding,) if self._finding else ()
        paging = [f for f in findings if f.state == "firing" and f.severity is not Severity.INFO]
        return DeploymentReport(
            name=name,
            status=Status.WARNING if paging else Status.OK,
            evaluated_at=wall,
            findings=findings,
            resolved=resolved,
            pages=tuple(
                Page(f, f.severity, lead=f.id, topics=frozenset([f.summary])) for f in paging
            ),
        )


def _without_secrets(text: str) -> str:
    """A page leaves the machine, and the path of a URL can be its secret."""
    return _URL_AFTER_ITS_HOST.sub(r"\1", hide_passwords(text))
