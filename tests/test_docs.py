"""The manual names what the code has, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from redismon.rules.base import RuleSettings
from redismon.rules.registry import RULES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_, *_ENTRIES = re.split(r"^## ", (ROOT / "docs/runbook.md").read_text(), flags=re.M)
RUNBOOK = dict(entry.split("\n", 1) for entry in _ENTRIES)


def test_runbook_has_an_entry_for_each_rule():
    assert list(RUNBOOK) == list(RULES)
    for entry in RUNBOOK.values():
        assert "**Confirm:**" in entry
        assert "**Cure:**" in entry


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_runbook_explains_each_threshold(rule):
    own = set(rule.settings.__struct_fields__) - set(RuleSettings.__struct_fields__)
    assert [name for name in sorted(own) if f"`{name}`" not in RUNBOOK[rule.id]] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
