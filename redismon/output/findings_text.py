"""Findings, and what could not be checked, as text."""

from collections import defaultdict
from collections.abc import Sequence

from redismon.output.folding import folds_of
from redismon.output.incidents import CauseWithEffects, incidents_of
from redismon.output.screen import Screen, Span
from redismon.output.wording import (
    COMMAND_PREFIX,
    at_most,
    badge_of,
    describe_evidence,
    format_share,
    is_problem,
    subject_of,
)
from redismon.report.result import Finding, Report
from redismon.report.units import format_seconds

LONGEST_LIST = 12
UNDER_MAINTENANCE = "(under maintenance)"
CLUSTER_RULE = "cluster_slots_cpu"


class FindingsText:
    def __init__(self, screen: Screen, report: Report, *, full_lists: bool) -> None:
        self._screen = screen
        self._report = report
        self._findings = report.findings
        self._limit = None if full_lists else LONGEST_LIST
        self._several = len(report.deployments) > 1
        self._nodes = {(n.deployment, n.address): n for d in report.deployments for n in d.nodes}

    def show_findings(self, *, brief: bool = False) -> None:
        """`brief` gives only the summary of an effect, and of a finding that pages nobody."""
        for fold in folds_of(incidents_of(self._findings), self._cluster_hit):
            advised: set[str] = set()
            if brief and not any(
                is_problem(f) for each in fold for f in (each.cause, *each.effects)
            ):
                self._show_briefly(fold, 0)
            else:
                self._screen.gap()
                self._show_fold(fold, 0, advised)
            for incident in fold if self._limit is None else fold[:1]:
                if incident.effects:
                    self._screen.line((f"  {self._effects_heading(incident, fold)}:", "bold"))
                effects = (CauseWithEffects(effect, []) for effect in incident.effects)
                for effect_fold in folds_of(effects, self._cluster_hit):
                    if brief:
                        self._show_briefly(effect_fold, 4)
                    else:
                        self._show_fold(effect_fold, 4, advised)

    def show_unchecked(self) -> None:
        rules: dict[tuple[str, str], set[str]] = defaultdict(set)
        for deployment in self._report.deployments:
            for entry in deployment.unchecked:
                subject = subject_of(entry, with_deployment=self._several)
                rules[entry.reason, subject].add(entry.rule)
        reasons: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for (reason, subject), names in rules.items():
            reasons[reason][", ".join(sorted(names))].append(subject)
        if not reasons:
            return
        screen = self._screen
        screen.gap()
        screen.line(("Not checked", "bold"))
        shown = list(reasons)[: self._limit]
        for reason in shown:
            screen.paragraph(reason, indent=2)
            for rule_names, subjects in reasons[reason].items():
                where = at_most([subject for subject in subjects if subject], self._limit)
                screen.listing(where, "dim", indent=4, lead=("on:    ", "dim"))
                screen.paragraph(rule_names, "dim", indent=4, lead=("rules: ", "dim"))
        if len(shown) < len(reasons):
            more = len(reasons) - len(shown)
            screen.paragraph(f"and {more:,} more; --tree lists them all.", "dim", indent=2)

    def _effects_heading(self, incident: CauseWithEffects, fold: Sequence[CauseWithEffects]) -> str:
        if len(fold) == 1:
            return "As a result"
        subject = subject_of(incident.cause, with_deployment=self._several)
        others = "" if self._limit is None else ", and in the same way for the others"
        return f"As a result of {subject}{others}"

    def _cluster_hit(self, finding: Finding) -> tuple[str, str] | None:
        node = self._nodes.get((finding.deployment, finding.node or ""))
        if finding.rule == CLUSTER_RULE and node and node.cluster:
            return node.deployment, node.cluster
        return None

    def _show_briefly(self, fold: Sequence[CauseWithEffects], indent: int) -> None:
        finding = fold[0].cause
        text = f"{finding.deployment}: " * self._several + finding.summary
        more = f" And {len(fold) - 1:,} more like it." if len(fold) > 1 else ""
        self._screen.paragraph(
            f"{UNDER_MAINTENANCE} " * bool(finding.maintenance) + text + more,
            "plain" if is_problem(finding) else "dim",
            indent=indent,
            lead=_badge(finding),
        )

    def _show_fold(self, fold: Sequence[CauseWithEffects], indent: int, advised: set[str]) -> None:
        screen = self._screen
        finding, *others = (incident.cause for incident in fold)
        subject = subject_of(finding, with_deployment=self._several)
        planned = UNDER_MAINTENANCE if finding.maintenance else ""
        remarks = [planned, _timing(finding), f"and {len(others):,} more" if others else ""]
        screen.line(
            (" " * indent, "plain"),
            _badge(finding),
            (finding.rule, "bold" if is_problem(finding) else "plain"),
            ("".join(f"  {part}" for part in (subject, *remarks) if part), "plain"),
        )
        indent += 2
        screen.paragraph(finding.summary, indent=indent)
        screen.listing(describe_evidence(finding.evidence), "dim", indent=indent)
        if cluster := self._cluster_hit(finding):
            self._show_cluster(cluster, indent)
        else:
            subjects = [subject_of(other, with_deployment=self._several) for other in others]
            screen.listing(at_most(subjects, self._limit), indent=indent, lead=("Also: ", "bold"))
        # An effect need not repeat its cause's advice, but half of it could mislead.
        if not advised.issuperset(finding.advice):
            advised.update(finding.advice)
            self._show_advice(finding.advice, indent)
        self._show_other_advice([each for each in others if each.advice != finding.advice], indent)

    def _show_other_advice(self, findings: Sequence[Finding], indent: int) -> None:
        """Folded findings advise the same steps, each with its own addresses and figures."""
        if findings and self._limit is not None:
            note = (
                "The others have the same advice with their own figures; --tree shows it for each."
            )
            self._screen.paragraph(note, "dim", indent=indent)
            return
        for finding in findings:
            subject = subject_of(finding, with_deployment=self._several)
            self._screen.line((" " * indent, "plain"), (f"For {subject}:", "bold"))
            self._show_advice(finding.advice, indent)

    def _show_advice(self, advice: Sequence[str], indent: int) -> None:
        for line in advice:
            if line.startswith(COMMAND_PREFIX):
                self._screen.line((" " * (indent + 4), "plain"), (line, "command"))
            else:
                self._screen.paragraph(line, indent=indent, lead=("- ", "plain"))

    def _show_cluster(self, cluster: tuple[str, str], indent: int) -> None:
        """Clients ask their seed nodes for the slot map, so the pattern points to the client."""
        hit = {f.node for f in self._findings if self._cluster_hit(f) == cluster}
        members = [n for n in self._nodes.values() if (n.deployment, n.cluster) == cluster]
        members.sort(key=lambda node: -(node.cluster_command_time_ratio or 0))
        groups: dict[str, list[str]] = {"Affected": [], "Not affected": [], "Not measured": []}
        for node in members:
            ratio = node.cluster_command_time_ratio
            if node.address in hit:
                share = "" if ratio is None else f" ({format_share(ratio)})"
                groups["Affected"].append(node.address + share)
            else:
                # An idle node has a call rate, but no command time to take a share of.
                measured = ratio is not None or node.cluster_calls_per_second is not None
                groups["Not affected" if measured else "Not measured"].append(node.address)
        for label, addresses in groups.items():
            lead = f"{label}, {len(addresses):,} of {len(members):,}: "
            self._screen.listing(
                at_most(addresses, self._limit), indent=indent, lead=(lead, "bold")
            )


def _badge(finding: Finding) -> Span:
    if finding.standing == "held":
        return "HELD  ", "dim"
    badge = badge_of(finding)
    return f"{badge.upper()}  ", "dim" if badge == "pending" else badge


def _timing(finding: Finding) -> str:
    if finding.state == "resolved" and finding.ended_at is not None:
        return f"(resolved after {format_seconds(finding.ended_at - finding.started_at)})"
    return "(resolved)" if finding.state == "resolved" else ""
