import asyncio
import logging
import time
from contextlib import ExitStack, asynccontextmanager
from datetime import datetime

import pytest

from redismon.config.schema import Config, Deployment, Receiver
from redismon.notify import channel, formats, post
from redismon.notify.notifier import Notifier
from tests.inbox import HANG, Inbox
from tests.reports import NOW, deployment, finding, hostile

SECRET = "s3cr3t"
FIRING, CALM = deployment(findings=[finding()]), deployment()


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(channel, "BACKOFF", (0.02,))


@pytest.fixture
def inbox():
    with ExitStack() as stack:
        yield lambda *arguments, **keywords: stack.enter_context(Inbox(*arguments, **keywords))


def config(kind, *inboxes, names=("default",)):
    receivers = (Receiver(kind, f"{kind}-{n}", f"{i.url}/{SECRET}") for n, i in enumerate(inboxes))
    deployments = tuple(Deployment(name=name, targets=()) for name in names)
    return Config(deployments=deployments, receivers=tuple(receivers), interval=0.01)


@asynccontextmanager
async def running(config, saved=None):
    notifier = Notifier(config, saved)
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(notifier.run())
        yield notifier
        task.cancel()


async def until(probe):
    async with asyncio.timeout(30):
        while not probe():
            await asyncio.sleep(0.01)


async def delivered(notifier, *reports):
    for report in reports:
        notifier.note(report)
    await until(lambda: not any(each.waiting for each in notifier.stats()))


def play(config, *reports, saved=None):
    """Delivers each report in turn, and gives the state to restart with."""

    async def scenario():
        async with running(config, saved) as notifier:
            for report in reports:
                await delivered(notifier, report)
        return notifier.save()

    return asyncio.run(scenario())


def states(box):
    return [[(a["labels"]["severity"], a["status"]) for a in body["alerts"]] for body in box.taken]


def test_a_change_of_severity_resolves_the_old_alert(inbox):
    box = inbox()
    play(config("webhook", box), deployment(findings=[finding(severity="warning")]), FIRING, CALM)
    assert states(box) == [
        [("warning", "firing")],
        [("critical", "firing"), ("warning", "resolved")],
        [("critical", "resolved")],
    ]
    assert [body["status"] for body in box.taken] == ["firing", "firing", "resolved"]


def test_alertmanager_is_reminded_and_its_alerts_outlast_a_restart(inbox, monkeypatch):
    monkeypatch.setattr(formats.Alertmanager, "resend_every", 0.02)
    box, began = inbox(), time.time()

    async def scenario():
        async with running(config("alertmanager", box)) as notifier:
            notifier.note(FIRING)
            await until(lambda: len(box.taken) >= 3)

    asyncio.run(scenario())
    for [alert] in box.taken:
        assert datetime.fromisoformat(alert["startsAt"]).timestamp() == NOW
        assert datetime.fromisoformat(alert["endsAt"]).timestamp() > began + 240


@pytest.mark.parametrize("kind", ["webhook", "slack"])
def test_a_restart_neither_resolves_nor_repeats(inbox, kind):
    box = inbox()
    [report] = hostile().deployments
    settings = config(kind, box, names=[report.name])
    saved = play(settings, report)
    assert SECRET.encode() not in saved
    saved = play(settings, deployment(name=report.name), saved=saved)
    saved = play(settings, report, saved=saved)
    assert len(box.posts) == 1
    play(settings, report, deployment(name=report.name), saved=saved)
    assert len(box.posts) == 2
    assert "resolved" in str(box.taken[1]).lower()


@pytest.mark.parametrize("saved", [b"\xff", b"[]", b'{"unresolved": [{}]}'])
def test_unreadable_state_loses_no_page(inbox, saved, caplog):
    play(config("webhook", box := inbox()), FIRING, saved=saved)
    assert states(box) == [[("critical", "firing")]]
    assert "unreadable" in caplog.text


def test_a_reload_tells_only_new_receivers_and_ends_removed_deployments(inbox):
    old, new = inbox(), inbox()

    async def scenario():
        async with running(config("webhook", old)) as notifier:
            await delivered(notifier, FIRING)
            notifier.reconfigure(config("webhook", new, old))
            await delivered(notifier)
            notifier.reconfigure(config("webhook", new, old, names=["other"]))
            await delivered(notifier, FIRING)

    asyncio.run(scenario())
    assert states(old) == states(new) == [[("critical", "firing")], [("critical", "resolved")]]


def test_forty_staggered_deployments_make_one_slack_message(inbox):
    box, names = inbox(), [f"shop-{n}" for n in range(40)]

    async def scenario():
        async with running(config("slack", box, names=names)) as notifier:
            for name in names:
                notifier.note(deployment(findings=[finding("node_down")], name=name))
                await asyncio.sleep(0.001)
            await delivered(notifier)

    asyncio.run(scenario())
    [message] = box.taken
    assert message["text"].startswith("CRITICAL RedisNodeDown (40): shop-0/")
    assert (message["mrkdwn"], message["link_names"], message["parse"]) == (False, False, "none")


def test_a_hung_receiver_delays_no_other(inbox, monkeypatch):
    monkeypatch.setattr(post, "TIMEOUT", 600)
    hung, sound = inbox(HANG), inbox()

    async def scenario():
        async with running(config("alertmanager", hung, sound)) as notifier:
            notifier.note(FIRING)
            await until(lambda: hung.posts and sound.taken)
            notifier.note(CALM)
            await until(lambda: len(sound.taken) == 2)

    asyncio.run(scenario())
    assert len(hung.posts) == 1


@pytest.mark.parametrize(("status", "reason"), [(500, "HTTP 500"), (HANG, "no answer within")])
def test_failures_are_retried_counted_and_logged_once(inbox, caplog, monkeypatch, status, reason):
    monkeypatch.setattr(post, "TIMEOUT", 0.5 if status == HANG else 60)
    caplog.set_level(logging.DEBUG)
    box = inbox(status, text=f"cannot POST /{SECRET}")

    async def scenario():
        async with running(config("webhook", box)) as notifier:
            notifier.note(FIRING)
            await until(lambda: notifier.stats()[0].failed >= 2)
            [stats] = notifier.stats()
            assert (stats.up, stats.sent, stats.waiting) == (False, 0, 1)
            box.status = 200
            await delivered(notifier)
            assert notifier.stats()[0][:3] == ("webhook-0", True, 1)

    asyncio.run(scenario())
    assert caplog.text.count(reason) == 1
    assert "accepts alerts again" in caplog.text
    assert SECRET not in caplog.text


def test_a_receiver_that_hung_and_is_back_is_tried_again_within_15_seconds(monkeypatch):
    monkeypatch.undo()
    assert post.TIMEOUT + max(channel.BACKOFF) < 15


def test_429_is_honoured(inbox):
    answers = iter([429, 200])
    box = inbox(lambda body: next(answers), {"Retry-After": "1"})
    play(config("webhook", box), FIRING)
    assert box.posts[1].at - box.posts[0].at >= 0.99


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("Sat, 31 Jan 2026 03:07:30 GMT", 30), ("9" * 400, 600), ("soon", 0), (None, 0)],
)
def test_retry_after(header, seconds):
    assert post.retry_after(header, NOW) == seconds


def test_a_refused_batch_blocks_no_other(inbox):
    box = inbox(lambda body: 400 if body["groupLabels"]["deployment"] == "default" else 200)

    async def scenario():
        async with running(config("webhook", box, names=["default", "other"])) as notifier:
            notifier.note(FIRING)
            notifier.note(deployment(findings=[finding()], name="other"))
            await until(lambda: box.taken)

    asyncio.run(scenario())
    assert [body["groupLabels"] for body in box.taken] == [{"deployment": "other"}]


def test_the_queue_is_bounded_and_never_drops_what_fires(inbox, monkeypatch):
    monkeypatch.setattr(channel, "MAX_ENDED", 3)
    box = inbox()

    async def scenario():
        async with running(config("webhook", box)) as notifier:
            await delivered(notifier, *(deployment(findings=[finding(node=n)]) for n in "abcdef"))
            assert notifier.stats()[0].dropped == 4

    asyncio.run(scenario())
    assert [alert["labels"]["node"] for alert in box.taken[0]["alerts"]] == list("fcdecde")
