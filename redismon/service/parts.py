"""The daemon's parts, joined: where each report goes, and what a reload changes."""

import logging
import time
from collections.abc import Sequence

from redismon.collect.descriptors import room_for_nodes
from redismon.collect.monitor import Judged, Monitor
from redismon.collect.password_commands import faults_of, passwords_of
from redismon.config.links import public_url
from redismon.config.schema import Config
from redismon.facts.events import EventKind, notable
from redismon.facts.planned import StopQuestion
from redismon.notify.notifier import Notifier
from redismon.output.source import DeliveryStats, Distribution, HistoryStats
from redismon.output.trends import Trends
from redismon.recording.flight import FlightRecorder
from redismon.report.history import IncidentSummary
from redismon.report.result import DeploymentReport, Report, StopVerdict
from redismon.rules import monitor_blind
from redismon.rules.monitor_degraded import RULE, MonitorFault
from redismon.service.alert_log import AlertLog
from redismon.service.event_log import log_events
from redismon.service.gate import Gate
from redismon.service.history.archive import Archive
from redismon.service.history.disk import Disk
from redismon.service.history.history import IncidentHistory
from redismon.service.history.hours import Hours
from redismon.service.logs import standard_error
from redismon.service.recheck import Recheck
from redismon.service.review import Reviewer
from redismon.service.self_check import SelfCheck, daemon_name
from redismon.storage.state import Saved

log = logging.getLogger(__name__)


class Parts:
    """Also the `Source` that the HTTP routes read."""

    def __init__(self, config: Config, saved: Saved, disk: Disk | None = None) -> None:
        self.config = config
        self.reload_fault: str | None = None
        self.input_faults: tuple[str, ...] = ()  # of the inventory and the secrets
        self.copy_faults: list[str] = []  # of the inventory's copies on disk
        self._passwords = passwords_of(config.deployments)
        self._command_faults: list[str] = []
        self.trends = Trends()
        self.notifier = Notifier(config, saved.notifier)
        # Set when something happens that a restart must not forget.
        self.changed = self.notifier.changed
        own_alert = self.notifier.own_alert()
        own_page = own_alert.page if own_alert else None
        self.self_check = SelfCheck(daemon_name(config.listen), own_page)
        self._own_report: DeploymentReport | None = None
        # Apart, since a reload ends the alerts of every name that is not a deployment's.
        self._own_log = AlertLog([own_page.finding] if own_page else [])
        self.alert_log = AlertLog(
            alert.finding(name, memory.caused_by.get(alert.id))
            for name, memory in saved.deployments.items()
            for alert in memory.alerts
            if alert.firing
        )
        self.recorder = FlightRecorder(config)
        self.history = IncidentHistory(Archive(disk or Disk(None), config.history), self.trends)
        self.hours = Hours(self.history.archive)
        self._has_history_failed = self._could_not_write_history = False
        self._node_counts: dict[str, tuple[int, int]] = {}  # all, and those that are up
        self._recheck = Recheck(saved.deployments, max(saved.saved_at, time.time()))
        self.monitor = Monitor(config, self._note, saved, self._note_step, skips_quiet_rounds=True)
        self.gate = Gate(self.monitor)
        self.reviewer = Reviewer(self.monitor, self.history.archive, self.hours)
        self._drop_removed()

    def _note_step(self, step: Judged) -> DeploymentReport:
        report, events = self.recorder.note(step), notable(step.core.happened)
        self._recheck.note(report.name, step.core.memory, step.now)
        log_events(report.name, events)
        if any(event.kind is not EventKind.BLOCKED for event in events):
            self.changed.set()  # from older state, a restart would find the same events again
        try:
            self.history.note(report, events)
            self.hours.note(step.core, report, step.peaks)
        except Exception:
            # The pages matter more than their history.
            if not self._has_history_failed:
                log.exception("cannot keep the history of %s; please report this", report.name)
            self._has_history_failed = True
        return report

    def _note(self, report: DeploymentReport) -> None:
        logged = self.alert_log.changes
        self.alert_log.note(report)
        # A node that was discovered and not saved could die unnoticed after a crash.
        counts = len(report.nodes), sum(bool(node.up) for node in report.nodes)
        has_other_nodes = self._node_counts.get(report.name) != counts
        self._node_counts[report.name] = counts
        if self.alert_log.changes != logged or has_other_nodes:
            self.changed.set()
        self.recorder.pass_on(self._recheck.screen(report), self.notifier.note)
        self.trends.note(report)

    def check_itself(self, state_fault: str | None, now: float, wall: float) -> None:
        """Call it every few seconds. `now` is on a steady clock."""
        self._check_password_commands()
        archive, receivers = self.history.archive, self.notifier.faults()
        # A reload's error can quote the configuration, so only the log has it.
        reload = "a reload failed, so the old configuration stays"
        faults = {
            MonitorFault.DELIVERY: [
                f"cannot deliver to {r}: {why}" for r, why in receivers.items()
            ],
            MonitorFault.INPUT: (*self.input_faults, *self._unpaged_command_faults()),
            MonitorFault.RELOAD: [reload] if self.reload_fault else [],
            MonitorFault.STATE: [state_fault] if state_fault else self.copy_faults,
            MonitorFault.HISTORY: [archive.fault] if archive.fault and not archive.is_ok else [],
        }
        cannot_write_history = bool(faults[MonitorFault.HISTORY])
        if cannot_write_history and not self._could_not_write_history:
            self.changed.set()  # the state is on the same disk, and one page should name both
        self._could_not_write_history = cannot_write_history
        settings = self.config.rules.get(RULE.id) or RULE.settings()
        self._own_report = report = self.self_check.step(faults, settings, now, wall)
        self._own_log.note(report)
        self.notifier.note_own(report)

    def _check_password_commands(self) -> None:
        for each in self._passwords:
            if each.fault:
                each.renew()  # connections that still work would never ask for it
        before, self._command_faults = self._command_faults, faults_of(self._passwords)
        for fault in self._command_faults:
            if fault not in before:
                log.error("%s", fault)
        if before and not self._command_faults:
            log.info("no password_command fails any more")

    def _unpaged_command_faults(self) -> list[str]:
        """monitor_blind names a command whose failure keeps redismon out. An open page stays."""
        own = self._own_report.pages if self._own_report else ()
        if own or not self._command_faults:
            return list(self._command_faults)
        reasons = {each.name: paged_reasons(each) for each in self.monitor.evaluated()}
        paged = {
            password
            for each in self.config.deployments
            for password in passwords_of([each])
            if password.fault in reasons.get(each.name, ())
        }
        return faults_of({k: owner for k, owner in self._passwords.items() if k not in paged})

    @property
    def unreadable_inputs(self) -> tuple[str, ...]:
        return (*self.input_faults, *self._command_faults)

    @property
    def alerts_firing(self) -> int:
        return self.alert_log.firing + self._own_log.firing

    def reconfigure(self, config: Config, *, reconnect: bool = True) -> None:
        """Its certificates have been checked. A UserError changes nothing."""
        room_for_nodes(config)
        self.notifier.change_receivers(config)
        self.monitor.reconfigure(config, reconnect=reconnect)
        self.recorder.reconfigure(config)
        self.notifier.retain(config)  # after the recorder has passed on the pages that it held
        self.history.archive.reconfigure(config.history)
        self.config, self._passwords = config, passwords_of(config.deployments)
        self._drop_removed()

    def _drop_removed(self) -> None:
        names = {deployment.name for deployment in self.config.deployments}
        self.alert_log.retain(names)
        self.trends.retain(names)
        self._node_counts = {k: count for k, count in self._node_counts.items() if k in names}
        self.history.retain(names)
        self.hours.retain(names)

    def report(self) -> Report:
        return Report(self.monitor.report().deployments, self.unreadable_inputs, self._own_report)

    def evaluated(self) -> Report:
        return Report(self.monitor.evaluated(), self.unreadable_inputs, self._own_report)

    def with_latest_figures(self, evaluated: DeploymentReport) -> DeploymentReport:
        return self.monitor.with_latest_figures(evaluated)

    @property
    def polled_at(self) -> float | None:
        return self.monitor.polled_at

    async def can_stop(self, question: StopQuestion) -> StopVerdict:
        return await self.gate.can_stop(question)

    @property
    def public_url(self) -> str | None:
        return public_url(self.config)

    @property
    def ready(self) -> bool:
        return self.monitor.ready

    @property
    def stalled(self) -> bool:
        return self.monitor.stalled

    @property
    def lateness(self) -> Distribution:
        return self.monitor.lateness

    @property
    def evaluations(self) -> int:
        return self.monitor.evaluations

    @property
    def polls_skipped(self) -> int:
        return self.monitor.polls_skipped

    @property
    def config_reload_ok(self) -> bool:
        return self.reload_fault is None

    @property
    def recordings(self) -> int:
        return self.recorder.saved

    @property
    def recorder_failures(self) -> int:
        return self.recorder.failures

    @property
    def log_lines_dropped(self) -> int:
        return standard_error().dropped

    def deliveries(self) -> Sequence[DeliveryStats]:
        return self.notifier.stats()

    def recent_incidents(self) -> Sequence[IncidentSummary]:
        return self.history.recent()

    def history_stats(self) -> HistoryStats:
        archive = self.history.archive
        return HistoryStats(archive.is_ok, archive.failures, archive.dropped)


def paged_reasons(report: DeploymentReport) -> set[str]:
    """Why redismon cannot read a node, for each node with which a page of monitor_blind leads."""
    leads = {page.lead for page in report.pages}
    blind = {f.node for f in report.findings if f.id in leads and f.rule == monitor_blind.RULE.id}
    return {node.condition for node in report.nodes if node.address in blind and node.condition}
