"""Each rule's entry of the runbook, as a page. runbook.md here is a link to the one in docs/."""

import re
from collections.abc import Container

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from redismon.rules.registry import RULES
from redismon.web.page.render import asset, make_environment, security_headers


class Runbook:
    def __init__(self) -> None:
        """Renders every page now, so that a request costs the polls nothing."""
        style = asset("page.css")
        self.headers = security_headers(style)
        template = make_environment(style).get_template("runbook.html")
        _, *parts = re.split(r"^## (\w+)\n", asset("runbook.md"), flags=re.MULTILINE)
        entries = dict(zip(parts[::2], parts[1::2], strict=True))
        markdown = MarkdownIt("commonmark", {"html": False}).enable("table")

        def page(title: str, root: str = "../") -> bytes:
            entry = _html_of(entries[title], markdown, entries) if title in entries else None
            return template.render(title=title, entry=entry, root=root, rules=RULES).encode()

        self._pages = {None: page("Runbook", root=""), **{rule: page(rule) for rule in entries}}
        self._not_found = page("No such rule")

    def page(self, rule: str | None) -> tuple[int, bytes]:
        """The HTTP status, and the page. Without a rule, it is the list of all."""
        return (200, self._pages[rule]) if rule in self._pages else (404, self._not_found)


def _html_of(text: str, markdown: MarkdownIt, rules: Container[str]) -> Markup:
    blocks = markdown.parse(text)
    for block in blocks:
        _keep_links_to_rules(block.children or [], rules)
    html: str = markdown.renderer.render(blocks, markdown.options, {})
    # On a phone, a wide table scrolls by itself and leaves the text in place.
    html = html.replace("<table>", '<div class="table"><table>')
    return Markup(html.replace("</table>", "</table></div>"))


def _keep_links_to_rules(tokens: list[Token], rules: Container[str]) -> None:
    """The daemon serves no other page of the manual, so a link to one says where to look."""
    target = ""
    for token in tokens:
        if token.type == "link_open":
            target = str(token.attrGet("href")).removeprefix("runbook.md")
            token.attrSet("href", target.removeprefix("#"))
            token.hidden = not (target.startswith("#") and target[1:] in rules)
        elif token.type == "link_close" and target[1:] not in rules:
            page = target.partition("#")[0] or "runbook.md"
            token.type = "text"
            token.content = f" (see {page if '://' in page else f'docs/{page}'})"
