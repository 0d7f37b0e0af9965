"""Renders the status page in pieces that each take little time to make."""

import base64
import hashlib
import re
import time
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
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
from redismon.report.history import RECENT_INCIDENTS, IncidentSummary
from redismon.report.result import Finding, Report, Status
from redismon.rules.registry import RULES
from redismon.web.answers import PRIVATE
from redismon.web.page import contents, drawing, figures
from redismon.web.page.cards import effects_of
from redismon.web.page.kept import FIGURES_LAST, DrawnDeployment, DrawnEvidence, Kept, Prepared
from redismon.web.page.search import Search, link_to, term

CONTENT_TYPE = "text/html; charset=utf-8"
DAY = 86400
PAGE_LASTS = 10.0  # while nothing on it would change but the time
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
    return environment, security_headers(style) | PRIVATE


class _Asked(NamedTuple):
    """One request, and what holds for the whole daemon at its moment."""

    query: list[tuple[str, str]]
    root: str
    ready: bool
    stalled: bool
    input_faults: tuple[str, ...]
    day: float  # a clock time has its date from the next day on


_Parts = list[tuple[str, DrawnDeployment | DrawnEvidence]]  # each with its deployment's name


class _Frame(NamedTuple):
    """The page from its templates. Its first hole is for the times, the others for its parts."""

    inputs: object
    around: list[str]
    parts: _Parts


class _WholePage(NamedTuple):
    inputs: object
    at: float
    until: float
    html: bytes


class StatusPage:
    def __init__(self, source: Source, trends: Trends) -> None:
        self._source, self._trends, self._kept = source, trends, Kept()
        self._frame: _Frame | None = None
        self._sent: _WholePage | None = None
        style, script = asset("page.css"), asset("page.js")
        self.headers = security_headers(style, script)
        environment = make_environment(style)
        environment.globals.update(
            script=Markup(script),
            times=figures.HOLE,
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

    def pieces(self, query: Mapping[str, str], root: str = "") -> Iterator[bytes]:
        """The last is the whole page. Empty ones mark the places where the work may pause.

        `root` starts each link to another route. Empty, it makes them relative.
        """
        source, now = self._source, time.time()
        report = source.evaluated()
        asked = _Asked(
            list(query.items()), root, source.ready, source.stalled, report.input_faults, now // DAY
        )
        own, sent = report.monitor, self._sent
        inputs = asked, report.deployments, own and (own.name, own.findings)
        if sent is None or sent.inputs != inputs or not sent.at <= now < sent.until:
            html, until = yield from self._page(asked, report, now)
            self._sent = sent = _WholePage(inputs, now, until, html)
        yield sent.html

    def _page(
        self, asked: _Asked, report: Report, now: float
    ) -> Generator[bytes, None, tuple[bytes, float]]:
        """With the time until which it holds, unless a deployment is evaluated."""
        source, prepared, frame = self._source, {}, self._frame
        polled_at, newest = source.polled_at or now, source.recent_incidents()
        for each in self._kept.prepared(report.with_monitor):
            prepared[each.report.name] = each
            yield b""
        tells_durations = asked.stalled or any(
            each.status is not Status.OK or each.pages or each.windows
            for each in report.with_monitor
        )
        inputs = asked, list(prepared.values()), newest
        if frame is None or tells_durations or frame.inputs != inputs:
            parts: _Parts = []
            texts = []
            for text in self._texts(
                asked, report, prepared.values(), newest, parts, polled_at, now
            ):
                texts.append(text)
                yield b""
            self._frame = frame = _Frame(inputs, "".join(texts).split(figures.HOLE), parts)
        until, figures_at, shown = now + (0 if tells_durations else PAGE_LASTS), now, []
        for name, part in frame.parts:
            if isinstance(part, DrawnEvidence):
                part.renew(prepared[name])
            else:
                part.renew(prepared[name], source, now)
                until = min(until, part.filled_at + FIGURES_LAST)
                figures_at = min(figures_at, part.figures_at)
            shown.append(part.html)
        times = figures.times(polled_at, None if asked.stalled else figures_at, now)
        return figures.filled(frame.around, [times, *shown]).encode(), until

    def _texts(
        self,
        asked: _Asked,
        report: Report,
        deployments: Iterable[Prepared],
        newest: Sequence[IncidentSummary],
        parts: _Parts,
        polled_at: float,
        now: float,
    ) -> Iterator[str]:
        """It adds to `parts`. An empty text marks a place where the work may pause."""
        search = Search(dict(reversed(asked.query)), report.with_monitor)
        found = contents.Contents(search)
        for prepared in deployments:
            for _ in found.gather(prepared):
                yield ""
            yield ""
        pages = found.pages()
        number = min(search.page, len(pages))
        yield ""
        fleet = self._kept.headline(report, found.prepared.values())
        yield ""
        recent = found.ended(newest)
        several = len(report.deployments) > 1

        def kept(name: Hashable, *inputs: object, caller: Callable[[], Markup]) -> Markup:
            first, key = len(parts), (name, asked.root, search.text)
            html, parts[first:] = self._kept.made(
                key, (several, asked.day, inputs), lambda: (caller(), parts[first:])
            )
            return html

        def section(name: str, page: int, *inputs: object, caller: Callable[..., str]) -> Markup:
            prepared = found.prepared[name]

            def draw() -> Markup:
                holes = figures.Holes(prepared.report, self._trends)
                parts.append((name, DrawnDeployment(str(caller(holes)), holes.fillers)))
                return figures.HOLE

            return kept((name, page), prepared.version, inputs, caller=draw)

        def evidence(finding: Finding) -> Markup:
            if finding.evidence is not figures.LEFT_OUT:
                return figures.evidence(finding)
            parts.append((finding.deployment, DrawnEvidence(finding.id)))
            return figures.HOLE

        yield from self._template.generate(
            kept=kept,
            section=section,
            evidence=evidence,
            prepared=found.prepared,
            has_other_matches=found.has_background or bool(recent),
            has_older_incidents=len(newest) >= RECENT_INCIDENTS,
            root=asked.root,
            fleet=fleet,
            headline=found.headline() if search.text else fleet,
            ready=asked.ready,
            stalled=asked.stalled,
            input_faults=report.input_faults,
            own_name=report.monitor.name if report.monitor else None,
            now=now,
            polled_at=polled_at,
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
