"""Renders the page of one incident, in the status page's style and without a script."""

from redismon.output.post_mortem_types import OLD_ADVICE, SHORTENED, IncidentStory, subject
from redismon.report.history import IncidentRecord
from redismon.web.page.render import plain_page
from redismon.web.post_mortem import chart

PACKAGE = "redismon.web.post_mortem"


class IncidentPage:
    def __init__(self) -> None:
        environment, self.headers = plain_page(PACKAGE)
        environment.globals.update(
            chart=chart,
            subject=subject,
            OLD_ADVICE=OLD_ADVICE,
            SHORTENED=SHORTENED,
        )
        # Compiling is slow, so it happens before polling begins.
        names = environment.list_templates()
        self._templates = {name: environment.get_template(name) for name in names}

    def of(self, record: IncidentRecord, story: IncidentStory) -> str:
        return self._templates["incident.html"].render(
            story=story,
            lead=next((each for each in story.findings if each.id == record.peak.lead), None),
            record=record,
            axis=chart.Axis.of(record),
        )

    def missing(self, status: int, reason: str) -> str:
        return self._templates["missing.html"].render(status=status, reason=reason)
