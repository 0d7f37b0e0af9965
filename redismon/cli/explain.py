"""`redismon explain`: judge pasted output and logs."""

import json
import sys
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from redismon.explain.explanation import Explanation


def as_json(explanation: "Explanation") -> str:
    from redismon.explain.explanation import UNDATED
    from redismon.output.json_report import report_document

    document: dict[str, Any] = report_document(explanation.report)
    for entry, finding in zip(document["findings"], explanation.report.findings, strict=True):
        if finding.started_at == UNDATED:
            entry["started_at"] = None
    return json.dumps(document, indent=2, allow_nan=False)


def as_text(explanation: "Explanation") -> str:
    from msgspec.structs import replace

    from redismon.model.report import Report
    from redismon.model.units import plural
    from redismon.output.findings_text import FindingsText
    from redismon.output.screen import Screen, Style
    from redismon.output.wording import overview

    # A paste does not say which nodes are up, so the headline does not count them.
    whole = replace(explanation.report.deployments[0], nodes=(), links=())
    report, screen = Report((whole,)), Screen.fitting(sys.stdout)
    status: Style = report.status.value
    screen.paragraph(overview(report), lead=(f"{status.upper()}  ", status))
    read = [plural(count, f"{kind} line") for kind, count in explanation.lines_read.items()]
    screen.listing(read, "dim", lead=("Recognised: ", "dim"))
    rules = {finding.id: finding.rule for finding in report.findings}
    for finding in report.findings:
        evidence = dict(finding.evidence)
        lines = evidence.pop("lines")
        alone = replace(whole, findings=(replace(finding, evidence=evidence),))
        FindingsText(screen, Report((alone,)), full_lists=True).show_findings()
        if cause := rules.get(finding.caused_by or ""):
            screen.paragraph(f"It follows from {cause}.", "dim", indent=2)
        for line in lines if isinstance(lines, list) else ():
            screen.line(("  > ", "dim"), (line, "dim"))
    if explanation.findings_left_out:
        screen.gap()
        screen.paragraph(f"And {explanation.findings_left_out:,} more; pass the text in parts.")
    FindingsText(screen, report, full_lists=True).show_unchecked()
    return screen.text().removesuffix("\n")


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="How to print the report.",
)
def command(files: tuple[str, ...], output_format: str) -> None:
    """Judge pasted INFO, CLIENT LIST, CLUSTER NODES and logs.

    A FILE of - is standard input. No server is contacted.

    Exits with 0 (ok), 1 (warning), 2 (critical) or 3 (nothing to judge).
    """
    from redismon.explain.explanation import explain

    explanation = explain(files)
    click.echo(as_json(explanation) if output_format == "json" else as_text(explanation))
    click.get_current_context().exit(explanation.report.status.exit_code)
