"""What a finding says while its rule no longer sees the problem. Every output shows these words."""

import time

from msgspec.structs import replace

from redismon.report.result import Finding


def as_it_stands(finding: Finding) -> Finding:
    """Without the figures, which are frozen. Texts in the evidence, such as the cause, stay."""
    if finding.standing == "current":
        return finding
    where = " -> ".join(filter(None, (finding.node, finding.replica)))
    seen = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(finding.seen_at))
    last_seen = f"{finding.rule} on {where} was last seen at {seen} UTC"
    if finding.standing == "held":
        summary = f"Ended: {last_seen}. The alert is only held, in case the fault returns."
    else:
        summary = f"Not confirmed: {last_seen}, and cannot be checked now."
        if said := finding.lasting():
            summary += f" The report at that time was: {said}"
    texts = {k: v for k, v in finding.evidence.items() if not isinstance(v, int | float)}
    return replace(finding, summary=summary, evidence=texts, outlooks=())
