"""Renders the status page in pieces that each take little time to make."""

import base64
import hashlib
import re
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import lru_cache
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from redismon import __version__
from redismon.facts.text import printable
from redismon.output import wording
from redismon.output.source import Source
from redismon.output.trends import Trends
from redismon.report import units
from redismon.report.history import RECENT_INCIDENTS
from redismon.report.result import Status
from redismon.rules.registry import RULES
from redismon.web.page import contents, drawing
from redismon.web.page.cards import effects_of
from redismon.web.page.kept import Kept, without_its_time
from redismon.web.page.search import Search, link_to, term

CONTENT_TYPE = "text/html; charset=utf-8"
PIECE_SECONDS = 0.004
DAY = 86400
PAGE_LASTS = 10.0  # while nothing on it would change but the time
FIGURES_LAST = 30.0  # those of a quiet deployment, since drawing one costs more than its polls
PACKAGE = "redismon.web.page"
ICON_COLOURS = {"ok": "2a8", "warning": "e90", "critical": "d33", "unknown": "96c"}
SECTIONS = {"Status": "", "Incidents": "incidents", "Review": "review", "Runbook": "runbook"}
_QUOTED = re.compile(r"`([^`]+)`")


def asset(name: str) -> str:
    return (files(PACKAGE) / name).read_text("utf-8")


def security_headers(style: str, script: str | None = None) -> dict[str, str]:
    """The page may use its own inline style and script, and load nothing else."""
    scripts = "" if script is None else f"script-src {_digest(script)}; connect-src 'self'; "
    return {
        "Content-Security-Policy": (
            f"default-src 'none'; style-src {_digest(style)}; {scripts}img-src data:; "
            "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        ),
        "Referrer-Policy": "no-referrer",
    }


def make_environment(style: str) -> Environment:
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
    environment.filters["segment"] = lambda text: quote(printable(text), safe="")
    environment.globals.update(
        style=Markup(style),
        version=__version__,
        units=units,
        wording=wording,
        element_id=_element_id,
        site_links=_site_links,
    )
    return environment


def plain_page(package: str) -> tuple[Environment, dict[str, str]]:
    """For a page without a script, whose package has its templates and more style; its headers."""
    style = asset("page.css") + (files(package) / "page.css").read_text("utf-8")
    environment = make_environment(style)
    environment.loader = PackageLoader(package)
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return environment, security_headers(style) | headers


class _Drawn(NamedTuple):
    at: float
    inputs: object
    html: bytes


class StatusPage:
    def __init__(self, source: Source, trends: Trends) -> None:
        self._source, self._trends, self._kept = source, trends, Kept()
        self._last: _Drawn | None = None
        style, script = asset("page.css"), asset("page.js")
        self.headers = security_headers(style, script)
        environment = make_environment(style)
        environment.globals.update(
            script=Markup(script),
            trends=trends,
            drawing=drawing,
            limits=contents,
            link_to=link_to,
            term=term,
            effects_of=effects_of,
            rules=RULES,
            icon_colours=ICON_COLOURS,
        )
        # Compiling is slow, so it happens before polling begins.
        for name in ("findings.html", "topology.html", "background.html"):
            environment.get_template(name)
        self._template = environment.get_template("page.html")

    def unchanged(self, query: Mapping[str, str], root: str) -> bytes | None:
        """The page as it was last drawn, if that still holds."""
        last = self._last
        if last is None or not 0 <= time.time() - last.at < PAGE_LASTS:
            return None
        return last.html if last.inputs == self._inputs(query, root) else None

    def pieces(self, query: Mapping[str, str], root: str = "") -> Iterator[bytes]:
        """`root` starts each link to another route. Empty, it makes them relative."""
        texts: list[str] = []
        pieces, now, inputs = [], time.time(), self._inputs(query, root)
        began = time.perf_counter()
        for text in self._texts(query, root):
            texts.append(text)
            if time.perf_counter() - began > PIECE_SECONDS:
                pieces.append("".join(texts).encode())
                yield pieces[-1]
                texts, began = [], time.perf_counter()
        pieces.append("".join(texts).encode())
        self._last = _Drawn(now, inputs, b"".join(pieces)) if inputs else None
        yield pieces[-1]

    def _inputs(self, query: Mapping[str, str], root: str) -> object:
        """None while the page tells for how long something has lasted, or will."""
        source = self._source
        report = source.report(FIGURES_LAST)
        reports = report.with_monitor
        if source.stalled or any(each.status is not Status.OK or each.windows for each in reports):
            return None
        asked = list(query.items()), root
        shown = list(map(without_its_time, reports))
        return asked, shown, source.ready, report.input_faults, source.recent_incidents()

    def _texts(self, query: Mapping[str, str], root: str) -> Iterator[str]:
        """An empty text marks a place where the work may pause."""
        source, now = self._source, time.time()
        report, ready, stalled = source.report(FIGURES_LAST), source.ready, source.stalled
        search = Search(query, report.with_monitor)
        found = contents.Contents(search)
        for prepared in self._kept.prepared(report.with_monitor):
            for _ in found.gather(prepared):
                yield ""
            yield ""
        pages = found.pages()
        number = min(search.page, len(pages))
        yield ""
        fleet = self._kept.headline(report, found.prepared.values())
        yield ""
        newest = source.recent_incidents()
        recent = found.ended(newest)
        several = len(report.deployments) > 1
        measured_at = {e.name: e.figures_at or e.evaluated_at for e in report.deployments}

        def kept(name: Hashable, *inputs: object, caller: Callable[[], Markup]) -> Markup:
            # A clock time has its date from the next day on.
            return self._kept.made((name, root, search.text), (several, now // DAY, inputs), caller)

        yield from self._template.generate(
            kept=kept,
            prepared=found.prepared,
            measured_at=measured_at,
            figures_at=min(measured_at.values(), default=now),
            has_other_matches=found.has_background or bool(recent),
            has_older_incidents=len(newest) >= RECENT_INCIDENTS,
            root=root,
            fleet=fleet,
            headline=found.headline() if search.text else fleet,
            ready=ready,
            stalled=stalled,
            input_faults=report.input_faults,
            own_name=report.monitor.name if report.monitor else None,
            now=now,
            evaluated_at=min((each.evaluated_at for each in report.deployments), default=now),
            several=several,
            search=search,
            incidents=found.cards.incidents(),
            others=found.cards.others(),
            windows=found.windows,
            recent=recent,
            groups=[list(g) for _, g in groupby(pages[number - 1], lambda s: s.deployment.name)],
            page=number,
            pages=len(pages),
            shard_count=found.shard_count,
            gaps=list(found.gaps.items()),
            events=found.events.newest_first,
        )


def _as_text(value: object) -> object:
    """Escaping deals with markup; this deals with control characters and undecodable bytes."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@lru_cache(maxsize=512)
def _prose(text: str) -> Markup:
    """Advice quotes commands and settings in backticks."""
    words, *rest = _QUOTED.split(escape(printable(text)))
    html = wording.glue_units(words, "&nbsp;")
    for quoted, words in zip(rest[::2], rest[1::2], strict=True):
        html += f'<code class="quoted">{quoted}</code>{wording.glue_units(words, "&nbsp;")}'
    return Markup(html)


@lru_cache(maxsize=32)
def _site_links(root: str, current: str | None = None) -> Markup:
    """The start of every page's header. `root` leads from the page to the status page."""
    root = root or "./"
    links = (
        Markup('<a href="{}"{}>{}</a>').format(
            root + path, Markup(' aria-current="page"') if name == current else "", name
        )
        for name, path in SECTIONS.items()
    )
    brand = Markup('<a class="brand" href="{}">redismon</a>').format(root)
    return brand + Markup('<nav class="site">{}</nav>').format(Markup(" ").join(links))


@lru_cache(maxsize=2048)
def _element_id(*parts: object) -> str:
    """The same from one refresh to the next, so that the browser can keep the element."""
    return "e" + hashlib.blake2b(ascii(parts).encode(), digest_size=6).hexdigest()


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
