import pytest
from msgspec.structs import replace

from redismon.notify.notification import Batch, Notification
from redismon.notify.slack_text import slack_text
from redismon.report.result import Page
from redismon.rules.registry import RULES
from tests.reports import COMMAND, HOSTILE, MASTER, finding, slow_chain


def alert(ending=None, **fields):
    cause = finding(**fields)
    return replace(Notification.of(Page(cause, cause.severity), {}), ending=ending)


def text(firing=(), ended=(), told=()):
    return slack_text(Batch(list(firing), list(ended)), {a.fingerprint for a in told}, None)


def test_one_page_in_full():
    cause, effect = slow_chain().findings
    page = Notification.of(Page(cause, cause.severity, (effect,)), {})
    lines = slack_text(Batch([page], []), set(), "https://redismon.example.com").split("\n")
    assert lines[:2] == [
        "CRITICAL RedisOutputBufferGrowth: default/192.0.2.1:6379 -&gt; 192.0.2.2:6379",
        cause.summary,
    ]
    assert "Runbook: https://redismon.example.com/runbook/output_buffer_growth" in lines
    assert f"• {COMMAND}" in lines
    assert lines[-1] == "Status: https://redismon.example.com/"


def test_server_text_stays_text():
    markup = f"<!channel> <https://example.com|here> &amp; {HOSTILE}"
    message = text([alert(summary=markup, node=markup, advice=(markup,))])
    assert not set("<>\x1b\u202e\udcff") & set(message)
    assert message.count("&lt;!channel&gt; &lt;https://example.com|here&gt; &amp;amp;") == 3


@pytest.mark.parametrize("width", [1, 300, 5000])
def test_a_storm_fits_one_message_with_the_worst_first(width):
    storm = [
        alert(rule=rule, node=f"{'&' * width}{n}", severity="warning", summary="<" * width)
        for rule in RULES
        for n in range(10)
    ]
    message = text([*storm, alert(rule="writes_lost")])
    assert message.startswith("CRITICAL RedisWritesLost")
    assert len(message) < 4000


@pytest.mark.parametrize(
    ("ending", "known", "words"),
    [
        ("resolved", True, "RESOLVED RedisLinkDown"),
        ("resolved", False, ""),
        ("folded", True, "STILL FIRING, now paged under its cause: RedisLinkDown"),
        ("folded", False, ""),
        ("removed", True, "NO LONGER MONITORED RedisLinkDown"),
    ],
)
def test_endings(ending, known, words):
    ended = [alert(ending)]
    assert text([], ended, ended if known else []).partition(": default")[0] == words


def test_a_change_of_severity_is_not_called_resolved():
    old = alert("replaced", severity="warning")
    message = text([alert()], [old], [old])
    assert message.startswith("CRITICAL (was warning) RedisLinkDown")
    assert "RESOLVED" not in message
    assert text([], [old, alert("resolved")], [old]) == f"RESOLVED RedisLinkDown: default/{MASTER}"


def test_a_change_of_labels_is_no_news():
    old = alert("replaced")
    assert text([Notification.of(old.page, {"team": "web"})], [old], [old]) == ""


def test_worse_news_about_an_incident_is_told_and_nothing_is_called_resolved():
    old = alert("replaced", rule="server_blocked", incident="i")
    message = text([alert(rule="node_down", incident="i")], [old], [old])
    assert message.startswith("CRITICAL RedisNodeDown")
    assert "ServerBlocked" not in message
