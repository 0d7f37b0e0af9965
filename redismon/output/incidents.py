"""Findings grouped as a reader wants them: each cause with its effects."""

from collections.abc import Sequence
from typing import NamedTuple

from redismon.report.result import Finding


class CauseWithEffects(NamedTuple):
    cause: Finding
    effects: list[Finding]  # direct or not


def incidents_of(findings: Sequence[Finding]) -> list[CauseWithEffects]:
    """Each finding once. Given them worst first, an incident ranks as its worst finding does."""
    by_id = {(finding.deployment, finding.id): finding for finding in findings}
    roots: dict[int, Finding] = {}

    def root_of(finding: Finding) -> Finding:
        path = set()
        while id(finding) not in roots and id(finding) not in path:
            path.add(id(finding))
            cause = by_id.get((finding.deployment, finding.caused_by or ""))
            if cause is None:
                break
            finding = cause
        root = roots.get(id(finding), finding)
        roots.update(dict.fromkeys(path, root))
        return root

    incidents: dict[int, CauseWithEffects] = {}
    for finding in findings:
        root = root_of(finding)
        incident = incidents.setdefault(id(root), CauseWithEffects(root, []))
        if finding is not root:
            incident.effects.append(finding)
    return list(incidents.values())
