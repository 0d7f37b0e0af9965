"""One Slack message for a batch: plain text, worst first, short enough not to be split."""

from collections.abc import Iterator, Set
from html import escape

from redismon.facts.text import printable
from redismon.notify.notification import Batch, Notification, by_identity, counterpart
from redismon.output.wording import at_most, subject_of
from redismon.report.units import plural

MAX_CHARACTERS = 3500  # Slack splits a message at 4,000
LONGEST_LINE = 600
SUBJECTS_LISTED = 8

_ENDINGS = {
    "resolved": "RESOLVED",
    "folded": "STILL FIRING, now paged under its cause:",
    "muted": "STILL FIRING, now under maintenance:",
    "removed": "NO LONGER MONITORED",
}
_MISSED = "FIRED AND RESOLVED"
_MISSED_OTHERWISE = "FIRED, AND NO LONGER PAGES:"

AlertGroups = dict[tuple[str, str], list[Notification]]  # by heading and alert name


def slack_text(batch: Batch, told: Set[str], base_url: str | None) -> str:
    groups = _grouped(batch, told)
    if not groups:
        return ""
    # Every group's heading comes before any group's details in the claim for room.
    sections = [[_line(_heading(*key, alerts))] for key, alerts in groups.items()]
    room = MAX_CHARACTERS - len(base_url or "")
    shown = []
    for section in sections:
        if len(section[0]) + 2 > room:
            break
        room -= len(section[0]) + 2
        shown.append(section)
    for section, ((heading, _), alerts) in zip(shown, groups.items(), strict=False):
        for line in map(_line, _details(heading, alerts, base_url)):
            if len(line) + 4 > room:
                section.append("...")
                room -= 4
                break
            room -= len(line) + 1
            section.append(line)
    if left_out := sum(map(len, list(groups.values())[len(shown) :])):
        shown.append([f"and {plural(left_out, 'more change')}"])
    if base_url:
        shown.append([_line(f"Status: {base_url}/")])
    return "\n\n".join("\n".join(section) for section in shown)


def _grouped(batch: Batch, told: Set[str]) -> AlertGroups:
    earlier = by_identity(
        alert for alert in batch.ended if alert.ending == "replaced" and alert.fingerprint in told
    )
    firing = {alert.subject for alert in batch.firing if not alert.times_missed}
    groups: AlertGroups = {}

    def add(heading: str, alert: Notification) -> None:
        groups.setdefault((heading, alert.labels["alertname"]), []).append(alert)

    for alert in sorted(batch.firing, key=lambda a: (a.times_missed > 0, -a.page.severity.rank)):
        severity, was = alert.page.severity, counterpart(alert, earlier)
        if alert.times_missed:
            add(_MISSED if alert.missed_ending == "resolved" else _MISSED_OTHERWISE, alert)
        elif was and was.page.severity is not severity:
            add(f"{severity.upper()} (was {was.page.severity})", alert)
        elif not was or was.subject != alert.subject:
            add(severity.upper(), alert)
    for alert in batch.ended:
        if alert.ending == "replaced" or alert.ending is None or alert.subject in firing:
            continue
        if alert.fingerprint in told or counterpart(alert, earlier):
            add(_ENDINGS[alert.ending], alert)
    return groups


def _heading(heading: str, name: str, alerts: list[Notification]) -> str:
    subjects = [subject_of(alert.page.finding, with_deployment=True) for alert in alerts]
    count = f" ({len(alerts):,})" if len(alerts) > 1 else ""
    return f"{heading} {name}{count}: {', '.join(at_most(subjects, SUBJECTS_LISTED))}"


def _details(heading: str, alerts: list[Notification], base_url: str | None) -> Iterator[str]:
    """Of the first alert, which stands for the others."""
    annotations = alerts[0].annotations(base_url)
    has_ended = heading in _ENDINGS.values()
    if not has_ended:
        yield ("The first: " if len(alerts) > 1 else "") + annotations["summary"]
    if "incident" in annotations:
        yield f"Incident: {annotations['incident']}"
    if has_ended or alerts[0].times_missed:
        return
    for name in ("evidence", "effects", "runbook"):
        if name in annotations:
            yield f"{name.title()}: " + annotations[name].replace("\n", "; ")
    for advice in annotations.get("advice", "").splitlines():
        # A command that is cut short must not be pasted.
        yield f"• {advice}" if len(_escaped(advice)) < LONGEST_LINE - 2 else "• ..."


def _line(text: str) -> str:
    if len(line := _escaped(text)) <= LONGEST_LINE:
        return line
    return _line(text[: min(len(text), LONGEST_LINE) * 3 // 4] + "...")


def _escaped(text: str) -> str:
    return escape(printable(text), quote=False)
