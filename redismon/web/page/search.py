"""What the reader asked the page for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlencode

from redismon.errors import hide_passwords
from redismon.facts.text import printable
from redismon.report.history import IncidentSummary
from redismon.report.result import DeploymentReport, Severity
from redismon.rules.registry import RULES

LONGEST_QUERY = 300
MOST_TERMS = 12
STATES = ("pending", "maintenance", "held", "unconfirmed")
_TERM = re.compile(r'(?:"(?:[^"\\]|\\.)*"|\S)+')
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_ADDRESS = re.compile(r".+:\d+")

Trait = tuple[str, str | None]  # ("rule", "link_down"), or a label


class Term(NamedTuple):
    key: str | None  # with a key, the whole value must match; without, any part of any value
    value: str

    def matches(self, key: str, value: str) -> bool:
        if self.key is not None:
            return (self.key, self.value) == (key, value)
        return self.value == value if key in ("severity", "state") else self.value in value


class Search:
    """Every term must match. Of terms of one kind, such as two addresses, one is enough.

    What an item meets is a set of kinds, so an item can add its own to those of its deployment.
    """

    def __init__(self, query: Mapping[str, str], deployments: Sequence[DeploymentReport]) -> None:
        self.text = printable(" ".join(hide_passwords(query.get("q", ""))[:LONGEST_QUERY].split()))
        page = query.get("page", "")
        self.page = max(int(page), 1) if page.isascii() and page.isdigit() and len(page) < 7 else 1
        names = {_plain(each.name) for each in deployments} if self.text else set()
        whole = self.text.casefold()
        words = [whole] if whole in names else list(map(_unquoted, _TERM.findall(whole)))
        if len(words) > 1:
            words = list(_joined(words, _phrases_of(deployments)))
        self._kinds: dict[str, list[Term]] = defaultdict(list)
        for word in words[:MOST_TERMS]:
            key, equals, value = word.partition("=")
            if key and equals and word not in names:
                self._kinds[f"{key}="].append(Term(key, value))
            else:
                self._kinds[_kind_of(word, names)].append(Term(None, word))
        self._terms = [each for terms in self._kinds.values() for each in terms]
        self._met_by_one = lru_cache(maxsize=4096)(self._kinds_met)  # most traits recur
        self._has_plain_words = any(not kind.endswith("=") for kind in self._kinds)

    def met_by(self, traits: Iterable[Trait]) -> frozenset[str]:
        if not self._terms:
            return frozenset()
        return frozenset().union(*map(self._met_by_one, traits))

    def _kinds_met(self, trait: Trait) -> list[str]:
        key, value = trait
        if value is None:
            return []
        key, value = key.casefold(), _plain(value)
        return [
            kind
            for kind, terms in self._kinds.items()
            if any(each.matches(key, value) for each in terms)
        ]

    def is_met(self, kinds: frozenset[str]) -> bool:
        return len(kinds) == len(self._kinds)

    @property
    def may_name_a_node(self) -> bool:
        return self._has_plain_words or "node=" in self._kinds

    def finds_incident(self, incident: IncidentSummary, labels: Mapping[str, str]) -> bool:
        """Only a plain word is looked for in its text: a deployment's name may be in any."""
        met = self.met_by(
            [
                ("deployment", incident.deployment),
                ("rule", incident.rule),
                ("severity", incident.severity.value),
                ("state", "open" if incident.ended_at is None else "ended"),
                *(("node", address) for address in incident.nodes),
                *labels.items(),
            ]
        )
        text = [("", incident.summary), ("", incident.id)] if self._has_plain_words else []
        in_text = self.met_by(text)
        return self.is_met(met | {kind for kind in in_text if not kind.endswith("=")})

    def finds(self, address: str | None) -> bool:
        """Whether a term names this node itself."""
        return bool(self.met_by([("node", address)]))

    def names(self, deployment: str) -> bool:
        """Whether a term is this whole name, and not only a part of it."""
        return any(each.value == _plain(deployment) for each in self._terms)


def _phrases_of(deployments: Sequence[DeploymentReport]) -> set[str]:
    """Terms that have a space in them, and that a person types without quotes."""
    traits: set[tuple[str, str]] = set()
    for each in deployments:
        traits.update([("deployment", each.name)], each.labels.items())
        traits.update(("group", g.name) for node in each.nodes for g in node.sentinel_groups)
    spaced = [(key, value) for key, value in traits if " " in value]
    names = {_plain(value) for key, value in spaced if key == "deployment"}
    return names | {_plain(f"{key}={value}") for key, value in spaced}


def _joined(words: list[str], phrases: set[str]) -> Iterator[str]:
    """The longest phrase wins."""
    while words:
        lengths = range(len(words), 1, -1) if phrases else ()
        length = next((n for n in lengths if " ".join(words[:n]) in phrases), 1)
        yield " ".join(words[:length])
        words = words[length:]


def _kind_of(word: str, deployment_names: set[str]) -> str:
    if word in deployment_names:
        return "deployment="
    if word in RULES:
        return "rule="
    if word in (*Severity, *STATES):
        return "severity="
    return "node=" if _ADDRESS.fullmatch(word) else word


def _plain(text: str) -> str:
    return " ".join(printable(text).casefold().split())


def _unquoted(word: str) -> str:
    return _QUOTED.sub(lambda quoted: re.sub(r"\\(.)", r"\1", quoted[1]), word)


@lru_cache(maxsize=1024)
def term(key: str, value: str) -> str:
    """The term that finds exactly this value."""
    value = " ".join(printable(value).split())
    if " " in value or '"' in value:
        value = '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    return f"{key}={value}"


@lru_cache(maxsize=1024)
def link_to(text: str, page: int = 1) -> str:
    """Relative, so that the page works under a proxy's path."""
    query = {"q": printable(text), "page": str(page) if page > 1 else ""}
    return "?" + urlencode({name: value for name, value in query.items() if value})
