"""Renders the status page, and reads it as a person would."""

import html
import re

from redismon.output.trends import Trends
from redismon.report.result import Report
from redismon.web.page import render
from tests.reports import FixedMonitor


def rendered(sample, query="", incidents=()):
    """Of a report, or of a simulated world."""
    report = sample if isinstance(sample, Report) else Report((sample.report,))
    page = render.StatusPage(FixedMonitor(report, incidents=incidents), Trends())
    markup = b"".join(page.pieces({"q": query})).decode()
    return re.sub(r"<(style|script)>.*?</\1>", "", markup, flags=re.DOTALL)


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def headline(markup):
    return text_of(re.search(r"<h1>.*?</h1>", markup)[0])


def boxes(markup):
    """Each node's tone and words, by address."""
    found = re.findall(r'<div class="node (\w+)[^>]*>\s*<b>(.*?)</b>(.*?)</div>', markup, re.DOTALL)
    return {address: (tone, text_of(words)) for tone, address, words in found}


def cards(markup):
    return re.findall(r"<article.*?</article>", markup, re.DOTALL)


def deployments(markup):
    return [html.unescape(name) for name in re.findall(r'<h3><a href="[^"]*">(.*?)</a>', markup)]
