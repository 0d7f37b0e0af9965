"""A report on pasted text, with the lines behind each finding."""

from msgspec.structs import replace

from redismon.output.findings_text import FindingsText
from redismon.output.screen import Screen, Style
from redismon.output.wording import overview
from redismon.report.result import Explanation, Report
from redismon.report.units import plural


def show_explanation(screen: Screen, explanation: Explanation) -> None:
    # A paste does not say which nodes are up, so the headline does not count them.
    whole = replace(explanation.report.deployments[0], nodes=(), links=())
    report = Report((whole,))
    status: Style = report.status.value
    screen.paragraph(overview(report), lead=(f"{status.upper()}  ", status))
    read = [plural(count, f"{kind} line") for kind, count in explanation.lines_read.items()]
    screen.listing(read, "dim", lead=("Recognised: ", "dim"))
    rules = {finding.id: finding.rule for finding in report.findings}
    for finding in report.findings:
        alone = replace(whole, findings=(finding,))
        FindingsText(screen, Report((alone,)), full_lists=True).show_findings()
        if cause := rules.get(finding.caused_by or ""):
            screen.paragraph(f"It is caused by {cause}.", "dim", indent=2)
        for line in explanation.quotes[finding.id]:
            screen.line(("  > ", "dim"), (line, "dim"))
    if explanation.findings_left_out:
        screen.gap()
        screen.paragraph(f"And {explanation.findings_left_out:,} more; pass the text in parts.")
    FindingsText(screen, report, full_lists=True).show_unchecked()


def with_quotes(explanation: Explanation) -> Report:
    """JSON gives the lines as a part of each finding's evidence."""
    [whole] = explanation.report.deployments
    findings = tuple(
        replace(each, evidence={**each.evidence, "lines": list(explanation.quotes[each.id])})
        for each in whole.findings
    )
    return Report((replace(whole, findings=findings),))
