from collections import Counter
from importlib import import_module
from pkgutil import iter_modules

from redismon import rules
from redismon.rules.diagnosis.row import Diagnosis
from redismon.rules.diagnosis.table import TABLE
from redismon.rules.registry import RULES
from tests.synthetic import pair


def test_every_module_that_has_a_rule_is_listed_under_the_id_of_that_rule():
    names = (each.name for each in iter_modules(rules.__path__))
    modules = {name: import_module(f"redismon.rules.{name}") for name in names}
    found = {name: module.RULE.id for name, module in modules.items() if hasattr(module, "RULE")}
    assert found == {name: name for name in RULES}


def test_no_row_has_an_edge_that_another_has():
    rows = [row for row in TABLE.rows if row.finding]
    edges = Counter((effect, row.finding) for row in rows for effect in row.explains)
    assert max(edges.values()) == 1


def test_a_rule_that_pages_alone_is_never_grouped_with_another():
    grouped = {rule for row in TABLE.rows if row.finding or row.shares for rule in row.explains}
    assert [rule for rule in grouped if RULES[rule].pages_alone] == []
    assert {r.id for r in RULES.values() if r.pages_alone} == {"writes_lost", "split_brain"}


def test_a_master_that_is_loading():
    world, master, replica = pair()
    master.info["loading"], replica.cut = 1, True
    assert world.run(20).finding("link_down").evidence["cause"] == "master_loading"


def test_a_bug_in_a_diagnosis_does_not_cost_the_page(monkeypatch):
    world, _, replica = pair()
    monkeypatch.setattr(Diagnosis, "advice_for", lambda row, case: 1 / 0)
    monkeypatch.setitem(RULES, "raising", RULES["link_down"])  # tells the world to expect errors
    replica.cut = True
    assert world.run(20).paged == ["link_down"]
    assert world.report.rule_errors["link_down"]
