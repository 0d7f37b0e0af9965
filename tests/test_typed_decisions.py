"""Evidence and sentences are for people. Code decides by typed fields, so both can be reworded."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "redismon"
# Old files have only their evidence to give some facts from.
SOURCES = [
    path for path in sorted(PACKAGE.rglob("*.py")) if PACKAGE / "storage" not in path.parents
]
OWN_TEXTS = {"summary", "advice", "lasting()", "remedy", "detail", "condition", "about", "clause"}
SEARCHES = {
    *("startswith", "endswith", "partition", "rpartition", "split", "find", "index"),
    *("removeprefix", "removesuffix", "replace"),
}
PATTERN_SEARCHES = {"search", "match", "fullmatch", "findall", "finditer", "sub"}
EXCEPTIONS = {
    # The ending of a name says in which unit to show the figure.
    "output/wording.py:evidence_by_label",
    # These use the names that the rule itself has listed.
    "report/result.py:lasting_evidence",
    "service/history/keeping.py:_durations",
    "service/history/keeping.py:_with_durations",
    # These only find the end of a first sentence.
    "service/history/keeping.py:_why",
    "service/history/keeping.py:_with_the_longer_explanation",
    # These look for a text that they were given, to cut it or not to repeat it.
    "service/history/draft.py:_note_page",
    "rules/diagnosis/circumstances.py:_differences",
    "rules/diagnosis/circumstances.py:_why_no_failover",
    "rules/server_blocked.py:_was_blocked",
    # It knows by the next words that a clause begins with a setting, which takes no capital.
    "report/units.py:sentence",
    # Recordings and saved state have only the kind and the text of a failure.
    "facts/observations.py:is_of_an_ended_certificate",
    "rules/monitor_blind.py:_unreadable",
}


def name_of(node):
    if isinstance(node, ast.Call):
        return f"{name_of(node.func)}()"
    return getattr(node, "attr", None) or getattr(node, "id", None)


def picks_from(node):
    """Whether it takes one value by its key, or asks for a key."""
    match node:
        case ast.Subscript(value=whole, ctx=ast.Load()):
            return is_evidence(whole)
        case ast.Call(func=ast.Attribute(value=whole, attr="get" | "pop")):
            return is_evidence(whole)
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[whole]):
            return is_evidence(whole)
    return False


def searched_in(node):
    match node:
        case ast.Call(func=ast.Attribute(attr=method), args=texts) if method in PATTERN_SEARCHES:
            return texts
        case ast.Call(func=ast.Attribute(value=text, attr=method)) if method in SEARCHES:
            return [text]
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[text]):
            return [text]
        case ast.Compare(left=text, comparators=[ast.Constant(value=str())]):
            return [text]
    return []


def key_names(nodes):
    """The variables that a loop gives the keys of some evidence."""
    for loop in (each for each in nodes if isinstance(each, ast.For | ast.comprehension)):
        match loop.iter, loop.target:
            case ast.Call(func=ast.Attribute(value=whole, attr="items")), ast.Tuple(elts=[key, _]):
                yield from [name_of(key)] * is_evidence(whole)
            case whole, ast.Name(id=key) if is_evidence(whole):
                yield key


def is_evidence(node):
    return name_of(node) in ("evidence", "lasting_evidence()")


def breaks_the_rule(function):
    nodes = list(ast.walk(function))
    keys = set(key_names(nodes))
    return any(
        picks_from(node)
        or (isinstance(node, ast.Compare) and name_of(node.left) in keys)
        or any(name_of(text) in OWN_TEXTS | keys for text in searched_in(node))
        for node in nodes
    )


def offenders(source):
    functions = ast.FunctionDef | ast.AsyncFunctionDef
    nodes = ast.walk(ast.parse(source))
    return {node.name for node in nodes if isinstance(node, functions) and breaks_the_rule(node)}


def test_no_code_decides_by_a_key_of_evidence_or_by_its_own_words():
    found = {
        f"{path.relative_to(PACKAGE)}:{name}"
        for path in SOURCES
        for name in offenders(path.read_text())
    }
    assert found == EXCEPTIONS


@pytest.mark.parametrize(
    ("code", "is_refused"),
    [
        ('finding.evidence["cause"]', True),
        ('finding.evidence.get("cause")', True),
        ('"cause" in finding.evidence', True),
        ('[v for k, v in finding.evidence.items() if k.endswith("_seconds")]', True),
        ('[k for k in finding.evidence if k == "cause"]', True),
        ('"is down" in finding.summary', True),
        ('finding.lasting().startswith("Replica")', True),
        ('failure.detail == "refused"', True),
        ("PATTERN.search(finding.summary)", True),
        ('evidence["cause"] = cause', False),
        ("{k: shown(v) for k, v in finding.evidence.items()}", False),
        ("old.summary == new.summary", False),
    ],
)
def test_what_counts_as_such_a_decision(code, is_refused):
    assert bool(offenders(f"def decide():\n    {code}")) is is_refused
