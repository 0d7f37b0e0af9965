from redismon.rules import causes
from redismon.rules.registry import RULES


def test_the_table_names_only_listed_rules_and_no_edge_twice():
    assert {rule.id for *rules, _ in causes.TABLE for rule in rules} <= RULES.keys()
    edges = [(effect.id, cause.id, where) for effect, cause, where in causes.TABLE]
    assert len(set(edges)) == len(edges)


def test_lost_writes_and_a_split_brain_are_never_grouped_under_another_alert():
    assert {effect.id for effect, *_ in causes.TABLE}.isdisjoint({"writes_lost", "split_brain"})
