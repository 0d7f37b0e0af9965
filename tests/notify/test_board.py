import pytest

from redismon.notify.board import SETTLES_AFTER, Board
from redismon.report.result import Page, Severity
from tests.reports import MASTER, NOW, REPLICA, deployment, finding, slow_chain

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


def test_a_restored_page_waits_to_be_found_again(board):
    board = Board(board.unresolved())
    assert endings(board, judged(after=1000)) == []
    assert list(board.firing()) == []
    pending = finding(replica=REPLICA, state="pending")
    assert endings(board, judged(pending, after=2000)) == []
    assert endings(board, judged(LINK, after=2001)) == []
    assert endings(board, judged(after=2002)) == ["resolved"]


def test_a_restored_page_that_is_not_found_again_ends(board):
    board = Board(board.unresolved())
    assert endings(board, judged()) == []
    assert endings(board, judged(after=SETTLES_AFTER)) == ["resolved"]
    assert board.unresolved() == []


def test_a_restored_page_ends_at_once_when_the_engine_resolves_it(board):
    assert endings(Board(board.unresolved()), judged(resolved=(LINK,))) == ["resolved"]
