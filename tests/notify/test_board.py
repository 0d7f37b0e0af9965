import pytest

from redismon.notify.board import SETTLES_AFTER, Board
from redismon.report.result import Page, Severity
from tests.reports import MASTER, NOW, REPLICA, deployment, finding, node, slow_chain

LINK = finding(replica=REPLICA, severity="warning")


def judged(*findings, after=0, **fields):
    return deployment(findings=findings, evaluated_at=NOW + after, **fields)


def endings(board, report):
    return [alert.ending for alert in board.note(report)[1]]


@pytest.fixture
def board():
    board = Board()
    board.note(judged(LINK))
    return board


def test_labels_are_the_contracts_at_the_pages_severity():
    report = judged(LINK, labels={"team": "web"}, pages=(Page(LINK, Severity.CRITICAL),))
    [alert], _ = Board().note(report)
    assert alert.labels == {
        "alertname": "RedisLinkDown",
        "rule": "link_down",
        "severity": "critical",
        "deployment": "default",
        "node": MASTER,
        "replica": REPLICA,
        "team": "web",
    }


def test_annotations_describe_the_incident():
    cause, effect = slow_chain().findings
    [alert], _ = Board().note(judged(cause, pages=(Page(cause, cause.severity, (effect,)),)))
    annotations = alert.annotations()
    assert "write: 1 MB/s" in annotations.pop("evidence").split("\n")
    assert annotations == {
        "summary": cause.summary,
        "advice": "\n".join(cause.advice),
        "effects": "RedisReplicaLag 192.0.2.2:6379 -> 192.0.2.3:6379",
        "runbook": "docs/runbook.md#output_buffer_growth",
    }


def test_only_pages_are_alerts():
    quiet = finding(state="pending"), finding("resync_risk", severity="info")
    assert Board().note(judged(*quiet)) == ([], [])


def test_new_words_are_no_news(board):
    reworded = finding(replica=REPLICA, severity="warning", summary="Later.")
    assert board.note(judged(reworded)) == ([], [])
    assert [alert.annotations()["summary"] for alert in board.firing()] == ["Later."]


@pytest.mark.parametrize(
    ("findings", "ending"),
    [
        ((), "resolved"),
        ((finding(replica=REPLICA, severity="critical"),), "replaced"),
        (
            (finding(replica=REPLICA, caused_by="x", incident="x"), finding("node_down", id="x")),
            "folded",
        ),
        ((finding(replica=REPLICA, maintenance="x"),), "muted"),
    ],
)
def test_how_a_page_ends(board, findings, ending):
    assert endings(board, judged(*findings)) == [ending]


def test_another_deployments_report_ends_nothing(board):
    assert endings(board, judged(name="other")) == []


@pytest.mark.parametrize(
    "worse",
    [
        Page(finding("node_down", incident="i"), Severity.CRITICAL),
        Page(finding(node=REPLICA, incident="i"), Severity.CRITICAL),
        Page(finding(incident="i"), Severity.CRITICAL, repeat=1),
    ],
)
@pytest.mark.parametrize("restarts", [False, True])
def test_new_labels_for_the_same_incident_replace_its_alert(worse, restarts):
    board, first = Board(), finding(incident="i")
    board.note(judged(first))
    board = Board(board.firing()) if restarts else board
    [new], [old] = board.note(judged(first, pages=(worse,)))
    assert (new.page, old.ending) == (worse, "replaced")
    assert old.annotations()["summary"].startswith("Not resolved")


def watch(board, seconds, *findings, start=0, **fields):
    times = range(start, start + int(seconds) + 1, 10)
    return [e for at in times for e in endings(board, judged(*findings, after=at, **fields))]


BOTH = [node(), node(REPLICA, "replica")]


def test_a_restored_page_fires_on_while_its_fault_is_being_confirmed(board):
    board = Board(board.firing())
    assert watch(board, 4000, finding(replica=REPLICA, state="pending"), nodes=BOTH) == []
    assert len(list(board.firing())) == 1
    assert board.note(judged(LINK, after=4001)) == ([], [])
    assert endings(board, judged(after=4002)) == ["resolved"]


def test_a_restored_page_ends_once_its_nodes_have_looked_well(board):
    board = Board(board.firing())
    assert watch(board, SETTLES_AFTER - 10, nodes=BOTH) == []
    assert endings(board, judged(after=SETTLES_AFTER, nodes=BOTH)) == ["resolved"]
    assert list(board.firing()) == []


@pytest.mark.parametrize("nodes", [[node()], [node(), node(REPLICA, up=False)]])
def test_lost_state_ends_no_page_until_its_node_would_be_forgotten(board, nodes):
    board = Board(board.firing())
    assert watch(board, 3590, nodes=nodes) == []
    assert watch(board, 0, start=3600, nodes=nodes) == ["resolved"]


@pytest.mark.parametrize("step", [-7200, 7200])
def test_a_clock_step_neither_ends_nor_holds_a_restored_page(board, step):
    board = Board(board.firing())
    assert watch(board, 0, nodes=BOTH) == watch(board, 10, start=step, nodes=BOTH) == []
    assert watch(board, SETTLES_AFTER, start=step + 20, nodes=BOTH) == ["resolved"]


def test_a_restored_page_ends_at_once_when_the_engine_resolves_it(board):
    assert endings(Board(board.firing()), judged(resolved=(LINK,))) == ["resolved"]
