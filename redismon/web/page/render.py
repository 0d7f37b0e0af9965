"""Renders the status page in pieces that each take little time to make."""

import base64
import hashlib
import time
from collections.abc import Iterator, Mapping
from importlib.resources import files
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from redismon import __version__
from redismon.facts.text import printable
from redismon.output import wording
from redismon.output.source import Source
from redismon.output.trends import Trends
from redismon.report import units
from redismon.web.page import contents, drawing
from redismon.web.page.search import Search, link_to

CONTENT_TYPE = "text/html; charset=utf-8"
PIECE_SECONDS = 0.004
PACKAGE = "redismon.web.page"


class StatusPage:
    def __init__(self, source: Source, trends: Trends) -> None:
        self._source = source
        style, script = ((files(PACKAGE) / n).read_text("utf-8") for n in ("page.css", "page.js"))
        self.headers = {
            "Content-Security-Policy": (
                f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
                "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
                "frame-ancestors 'none'"
            ),
            "Referrer-Policy": "no-referrer",
        }
        environment = Environment(
            loader=PackageLoader(PACKAGE),
            autoescape=True,
            finalize=_as_text,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        environment.filters["prose"] = _prose
        environment.globals.update(
            style=Markup(style),
            script=Markup(script),
            version=__version__,
            trends=trends,
            units=units,
            wording=wording,
            drawing=drawing,
            limits=contents,
            link_to=link_to,
            element_id=_element_id,
        )
        # Compiling is slow, so it happens before polling begins.
        templates = {name: environment.get_template(name) for name in environment.list_templates()}
        self._template = templates["page.html"]

    def pieces(self, query: Mapping[str, str]) -> Iterator[bytes]:
        texts: list[str] = []
        began = time.perf_counter()
        for text in self._texts(query):
            texts.append(text)
            if time.perf_counter() - began > PIECE_SECONDS:
                yield "".join(texts).encode()
                texts, began = [], time.perf_counter()
        yield "".join(texts).encode()

    def _texts(self, query: Mapping[str, str]) -> Iterator[str]:
        """An empty text marks a place where the work may pause."""
        source, now = self._source, time.time()
        report, ready, stalled = source.report(), source.ready, source.stalled
        search = Search(query, report.deployments)
        found = contents.Contents(search)
        for deployment in report.deployments:
            yield from ("" for _ in found.gather(deployment))
        cards = found.cards()
        yield ""
        pages = found.pages()
        number = min(search.page, len(pages))
        yield ""
        yield from self._template.generate(
            report=report,
            status=report.status.value,
            ready=ready,
            stalled=stalled,
            now=now,
            judged_at=min((each.judged_at for each in report.deployments), default=now),
            several=len(report.deployments) > 1,
            search=search,
            urgent=[card for card in cards if card.urgent],
            quiet=[card for card in cards if not card.urgent],
            groups=[list(g) for _, g in groupby(pages[number - 1], lambda s: s.deployment.name)],
            page=number,
            pages=len(pages),
            shard_count=sum(map(len, pages)),
            troubled_count=sum(shard.trouble > 0 for page in pages for shard in page),
            gaps=list(found.gaps.items()),
            events=found.events.newest_first,
        )


def _as_text(value: object) -> object:
    """Escaping deals with markup; this deals with control characters and undecodable bytes."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    return Markup(wording.glue_units(escape(printable(text)), "&nbsp;"))


def _element_id(*parts: object) -> str:
    """The same from one refresh to the next, so that the browser can keep the element."""
    return "e" + hashlib.blake2b(ascii(parts).encode(), digest_size=6).hexdigest()


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
