import pytest

from redismon.facts.ancestry import Ancestry
from redismon.facts.timeline import Fork, Keys, Mark, Position, Timeline


def timeline(name, fork=None, marks=()):
    """Each mark is an offset and a write count."""
    marks = tuple(Mark(time, *mark) for time, mark in enumerate(marks))
    start = fork.at.offset if fork and fork.at.offset else 0
    end = marks[-1].offset if marks else start
    return Timeline(name, 0, 1, fork, start=start, end=end, marks=marks, keys=Keys(50, 50))


# `a` took 10 writes, then only pings up to 2000, where `b` took over; then 5 more that `b` lacks.
ANCESTRY = Ancestry(
    {
        each.id: each
        for each in (
            timeline("a", None, [(0, 0), (1000, 10), (2500, 10), (3000, 15)]),
            timeline("b", Fork(Position("a", 2000), "promotion"), [(2000, 0), (4000, 20)]),
            timeline("c", Fork(Position("b", 4000), "promotion"), [(4000, 0)]),
            timeline("from rdb", Fork(Position("a"), "restart", proven=False), [(0, 0)]),
            timeline("empty", Fork(Position("c"), "restart", kept_nothing=True), [(0, 0)]),
            timeline("stranger", None, [(0, 0)]),
        )
    }
)


@pytest.mark.parametrize(
    ("holder", "other", "answer"),
    [
        (Position("c"), Position("a", 500), True),  # only behind, two failovers back
        (Position("c"), Position("a", 2500), True),  # past the fork by pings alone
        (Position("c"), Position("a", 2700), None),  # it may have had one of the last five
        (Position("c"), Position("a"), False),
        (Position("a"), Position("c"), False),
        (Position("b", 2000), Position("b"), False),
        (Position("from rdb"), Position("a", 500), None),
        (Position("empty"), Position("a", 500), False),
        (Position("c"), Position("empty"), True),
        (Position("stranger"), Position("a", 500), None),
        (Position("c"), None, None),
    ],
)
def test_whether_one_holds_all_that_another_holds(holder, other, answer):
    assert ANCESTRY.holds(holder, other) is answer


def test_what_is_missing_adds_up_over_generations():
    missing = ANCESTRY.missing(Position("a", 1000), Position("c"))
    assert (missing.bytes, missing.writes) == (3000, 20)


def test_a_term_counts_promotions_and_no_restarts():
    assert [ANCESTRY.term(name) for name in ("a", "b", "c", "empty")] == [0, 1, 2, 2]


def test_ids_that_form_a_cycle_give_an_answer():
    forks = {"x": Fork(Position("y", 1), "unseen"), "y": Fork(Position("x", 1), "unseen")}
    ancestry = Ancestry({name: timeline(name, fork) for name, fork in forks.items()})
    assert ancestry.points(Position("x")).keys() == {"x", "y"}
