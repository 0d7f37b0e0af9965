"""Renders the review's document as a page, in the status page's style and without a script."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup

from redismon.facts.text import printable
from redismon.output.review_document import review_blocks
from redismon.output.review_tables import Cell
from redismon.report.review import Review
from redismon.report.units import sentence
from redismon.web.page.render import plain_page

PACKAGE = "redismon.web.review"
PERIODS = ("24h", "7d", "30d", "90d")


class Html:
    """A layout whose blocks are the macros of `blocks.html`."""

    def __init__(self, macros: Any, since: str) -> None:
        self._macros, self._since = macros, since

    def heading(self, text: str, level: int) -> str:
        return Markup(self._macros.heading(text, level))

    def paragraph(self, text: str) -> str:
        return Markup(self._macros.paragraph(text))

    def command(self, text: str) -> str:
        return Markup(self._macros.command(text))

    def table(self, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        return Markup(self._macros.table(columns, rows, self._since))


def _query(since: str, deployment: str | None = None) -> str:
    named = {} if deployment is None else {"deployment": printable(deployment)}
    return urlencode({"since": since, **named})


class ReviewPage:
    def __init__(self) -> None:
        environment, self.headers = plain_page(PACKAGE)
        environment.globals.update(query=_query, periods=PERIODS, zip=zip)
        environment.tests["marked"] = lambda cell: isinstance(cell, Cell)
        self._template = environment.get_template("review.html")
        self._macros = environment.get_template("blocks.html").module

    def of(self, found: Review | str, since: str, deployment: str | None) -> str:
        """`found` may be the reason why there is no review."""
        layout = Html(self._macros, since)
        if isinstance(found, str):
            blocks = [layout.heading("No review", 1), layout.paragraph(sentence(found))]
        else:
            blocks = list(review_blocks(found, layout))
        return self._template.render(blocks=blocks, since=since, deployment=deployment)
