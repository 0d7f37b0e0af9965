"""Renders the list of incidents, in the status page's style and without a script."""

import time
from collections.abc import Mapping
from urllib.parse import urlencode

from redismon.errors import hide_passwords
from redismon.facts.text import printable
from redismon.web.page.render import asset, make_environment, security_headers
from redismon.web.page.search import term
from redismon.web.post_mortem.listing import Listing

INCIDENTS_A_PAGE = 50


class ListPage:
    def __init__(self) -> None:
        style = asset("page.css")
        self.headers = security_headers(style)
        self._template = make_environment(style).get_template("incidents.html")

    def of(self, asked: Mapping[str, str], listing: Listing) -> str:
        return self._render(asked, listing, None)

    def refusal(self, asked: Mapping[str, str], reason: str) -> str:
        return self._render(asked, Listing([], None, None), reason)

    def _render(self, asked: Mapping[str, str], listing: Listing, refusal: str | None) -> str:
        kept = {k: printable(hide_passwords(v), 300) for k, v in asked.items() if k != "cursor"}
        return self._template.render(
            asked=kept,
            is_first="cursor" not in asked,
            listing=listing,
            refusal=refusal,
            link=lambda **changed: "?" + urlencode(kept | changed),
            term=term,
            now=time.time(),
        )
