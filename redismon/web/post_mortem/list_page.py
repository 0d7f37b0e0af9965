"""Renders the list of incidents, in the status page's style and without a script."""

from collections.abc import Mapping
from urllib.parse import urlencode

from redismon.errors import hide_passwords
from redismon.facts.text import printable
from redismon.report.result import Report
from redismon.web.page.render import asset, make_environment, security_headers
from redismon.web.page.search import term
from redismon.web.post_mortem.listing import IncidentList

INCIDENTS_A_PAGE = 50


class ListPage:
    def __init__(self) -> None:
        style = asset("page.css")
        self.headers = security_headers(style)
        self._template = make_environment(style).get_template("incidents.html")

    def of(self, asked: Mapping[str, str], listing: IncidentList, report: Report) -> str:
        """An open incident is shown as it is now. The history has only how it was at its worst."""
        pages = {page.finding.id: page.finding for d in report.deployments for page in d.pages}
        return self._render(asked, listing=listing, refusal=None, pages=pages)

    def refusal(self, asked: Mapping[str, str], reason: str) -> str:
        return self._render(asked, listing=IncidentList([], None, None), refusal=reason)

    def _render(self, asked: Mapping[str, str], **shown: object) -> str:
        kept = {k: printable(hide_passwords(v), 300) for k, v in asked.items() if k != "cursor"}
        return self._template.render(
            asked=kept,
            is_first="cursor" not in asked,
            link=lambda **changed: "?" + urlencode(kept | changed),
            term=term,
            **shown,
        )
