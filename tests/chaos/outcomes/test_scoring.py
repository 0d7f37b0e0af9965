"""What counts as harm, the score, and the limits of what is drawn, without servers."""

import random
import re
import shlex
from dataclasses import replace

import pytest

from tests.chaos.outcomes import score
from tests.chaos.outcomes.arguments import ARGUMENTS, WEIGHTS, Scene
from tests.chaos.outcomes.causes import Cause, command_line, drawable, listed_commands
from tests.chaos.outcomes.experience import Harm, Trouble, large_loss, lasting_harm
from tests.chaos.outcomes.plan import Service, draw
from tests.chaos.outcomes.score import Outcome, Page

PROGRAMS = ["/servers/redis-6.2/bin/redis-server", "/servers/valkey-9.1/bin/valkey-server"]
QUIET = Outcome(Service(1, "star", PROGRAMS[0]), Cause("flushall", "FLUSHALL", "a"), caused_at=100)
HARMED = replace(QUIET, harm=Harm(105, "a writer, for 40 of 40 s: READONLY"))
LOST = replace(QUIET, loss=Harm(101, "5000 of 5100 keys are gone"))
CHANGED = replace(QUIET, cause=Cause("config|set", 'CONFIG SET save ""', "a"))


def page(at, incident="1", rule="writes_refused", severity="critical"):
    return Page(at, incident, rule, severity, "a refuses writes.")


def paged(outcome, *pages):
    return replace(outcome, pages=pages)


def troubles(*times):
    return [Trouble(began, ended, "WRONGPASS") for began, ended in times]


@pytest.mark.parametrize(
    ("times", "began"),
    [
        ([], None),
        ([(0, 19)], None),
        ([(0, 20)], 0),
        ([(n / 2, n / 2 + 0.5) for n in range(41)], 0),
        ([(n, n + 5) for n in range(0, 40, 7)], 0),
        ([(n, n + 2) for n in range(0, 60, 6)], None),
        ([(0, 15), (21, 36)], None),
        ([(0, 2), (10, 35)], 10),
    ],
)
def test_a_harm_lasts_20_s_and_fills_over_half_of_them(times, began):
    harm = lasting_harm("a writer", troubles(*times))
    assert (harm and harm.began) == began


@pytest.mark.parametrize(
    ("gone", "began"),
    [
        ([0, 0, 51, 51, 51, 51, 51, 51], 2),
        ([50] * 10, None),
        ([100, 100, 100, 0, 100, 100, 100], None),
    ],
)
def test_a_loss_is_over_half_of_all_keys_and_stays(gone, began):
    loss = large_loss(enumerate(gone), all_keys=100)
    assert (loss and loss.began) == began


@pytest.mark.parametrize(
    ("outcome", "mistakes"),
    [
        (QUIET, []),
        (HARMED, [score.NO_PAGE]),
        (LOST, [score.NO_PAGE]),
        (paged(HARMED, page(135)), []),
        (paged(HARMED, page(102)), []),
        (paged(HARMED, page(136)), [score.LATE]),
        (paged(replace(HARMED, loss=LOST.loss), page(133)), [score.LATE]),
        (paged(HARMED, page(99)), [score.FALSE_PAGE, score.NO_PAGE]),
        (paged(HARMED, page(110, severity="warning"), page(140)), []),
        (paged(HARMED, page(110, severity="warning"), page(120, "2")), [score.REPEATED]),
        (paged(HARMED, page(110), page(120)), [score.REPEATED]),
        (paged(HARMED, page(110), page(120, "2", "writes_lost")), []),
        (paged(LOST, page(110), page(120, "2", "writes_lost")), [score.REPEATED]),
        (paged(QUIET, page(110)), [score.FALSE_PAGE]),
        (paged(CHANGED, page(110)), [score.ONLY_A_RISK]),
        (paged(CHANGED, page(90)), [score.FALSE_PAGE]),
        (paged(replace(QUIET, lesser=("b is behind",)), page(110)), []),
        (replace(QUIET, lesser=("b is behind",)), []),
    ],
)
def test_mistakes(outcome, mistakes):
    assert outcome.mistakes == mistakes
    assert score.failed([QUIET, outcome]) == (mistakes not in ([], [score.ONLY_A_RISK]))


def test_the_table_and_a_miss():
    late = paged(HARMED, page(140))
    table = score.table([QUIET, LOST, late, paged(HARMED, page(110))])
    assert "| Harms of 20 s that paged in time, once | 1 of 2 |" in table
    assert "| Large losses that paged in time, once | 0 of 1 |" in table
    assert "| Longest time to a page | 35 s |" in table
    assert [line.strip() for line in str(late).strip().splitlines()] == [
        "Cause: FLUSHALL on a",
        "Seen: from 5 s, a writer, for 40 of 40 s: READONLY",
        "Pages: at 40 s, critical writes_refused: a refuses writes",
    ]


def test_a_seed_decides_the_plans_and_covers_each_topology_and_server():
    plans = [draw(1, number, PROGRAMS) for number in range(1, 9)]
    assert plans == [draw(1, number, PROGRAMS) for number in range(1, 9)]
    assert len({(plan.topology, plan.program) for plan in plans}) == 6


def test_only_commands_that_the_server_lists_and_that_are_known_to_be_safe_are_drawn():
    replies = {
        "admin": ["debug", "shutdown", "cluster|reset"],
        "dangerous": ["flushall", "of-the-future"],
        "debug": ["DEBUG <subcommand>", "OOM", "    Crash.", "SEGFAULT", "SLEEP <seconds>"],
    }
    names = listed_commands(lambda *words: replies.get(words[-1], replies.get(words[0], [])), False)
    assert {"debug|oom", "of-the-future"} < set(names)
    assert drawable(names) == ["debug|sleep", "flushall", "shutdown"]
    assert set(WEIGHTS) < set(drawable(ARGUMENTS)) == set(ARGUMENTS)


def test_no_argument_is_a_path_or_an_address_outside_the_episode():
    risky = {"bind": "127.0.0.1", "port": "1", "dir": "/", "dbfilename": "x", "logfile": ""}
    risky |= {"replica-announce-ip": "", "cluster-announce-port": "0", "tls-port": "0"}
    own = {("127.2.0.2", "40002"), ("127.0.0.1", "40003"), ("127.2.0.4", "40004")}
    scene = Scene(
        random.Random(1),
        settings={**risky, "hz": "10"},
        used_memory=10**6,
        clients=8,
        peer=("127.2.0.2", 40002),
        spare_port=40003,
        empty_server=lambda: ("127.2.0.4", 40004),
        member_ids=("1" * 40,),
        other_master_id="2" * 40,
    )
    lines = [command_line(name, scene) for name in ARGUMENTS for _ in range(100)]
    assert set(re.findall(r"(\d+\.\d+\.\d+\.\d+) ?(\d*)", "\n".join(lines))) == own
    assert not any("/" in line for line in lines)
    changed = {shlex.split(line)[2] for line in lines if line.startswith("CONFIG SET")}
    assert "hz" in changed
    assert not changed & set(risky)
