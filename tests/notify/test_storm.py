"""Many deployments page at once."""

import asyncio
import socket
import threading
from itertools import pairwise

from msgspec.structs import replace

from redismon.notify import formats
from tests.inbox import Inbox
from tests.notify.test_notifier import FIRING, config, delivered, play, running, until
from tests.reports import deployment, finding

WIDE = formats.Webhook.most_requests


def failing(name, severity="critical"):
    return deployment(findings=[finding(severity=severity)], name=name)


class Turnstile:
    """Answers no request until it is opened."""

    def __init__(self):
        self.arrived, self.opened = [], threading.Event()

    def __call__(self, body):
        self.arrived.append(body)
        self.opened.wait(30)
        return 200

    def names(self):
        return [body["groupLabels"]["deployment"] for body in self.arrived]


def test_requests_run_side_by_side_and_critical_ones_go_first():
    warnings, urgent = ([f"{kind}-{n}" for n in range(WIDE)] for kind in ("warning", "critical"))
    turnstile = Turnstile()

    async def scenario(box):
        async with running(config("webhook", box, names=warnings + urgent)) as notifier:
            for name in warnings + urgent:
                notifier.note(failing(name, name.split("-")[0]))
            await until(lambda: len(turnstile.arrived) >= WIDE)
            assert sorted(turnstile.names()) == sorted(urgent)
            turnstile.opened.set()
            await delivered(notifier)

    with Inbox(turnstile) as box:
        asyncio.run(scenario(box))
    assert sorted(turnstile.names()) == sorted(warnings + urgent)


def test_an_ending_waits_for_its_own_page_and_holds_up_no_other():
    turnstile = Turnstile()

    async def scenario(box):
        async with running(config("webhook", box, names="ab")) as notifier:
            notifier.note(failing("a"))
            await until(lambda: turnstile.arrived)
            notifier.note(deployment(name="a"))
            notifier.note(failing("b"))
            await until(lambda: len(turnstile.arrived) >= 2)
            assert turnstile.names() == ["a", "b"]
            turnstile.opened.set()
            await delivered(notifier)

    with Inbox(turnstile) as box:
        asyncio.run(scenario(box))
    assert [body["status"] for body in turnstile.arrived] == ["firing", "firing", "resolved"]


def test_retry_after_holds_back_every_deployment():
    answers = iter([429])
    with Inbox(lambda body: next(answers, 200), {"Retry-After": "1"}) as box:

        async def scenario():
            async with running(config("webhook", box, names="ab")) as notifier:
                notifier.note(failing("a"))
                await until(lambda: notifier.stats()[0].failed)
                await delivered(notifier, failing("b", "warning"))

        asyncio.run(scenario())
    assert [body["groupLabels"]["deployment"] for body in box.taken] == ["a", "b"]
    assert box.posts[1].at - box.posts[0].at >= 0.99


def test_slack_gets_one_message_a_second_also_in_retries():
    answers = iter([500])
    with Inbox(lambda body: next(answers, 200)) as box:
        play(config("slack", box), FIRING, deployment())
    assert [after.at - before.at >= 0.99 for before, after in pairwise(box.posts)] == [True, True]


def test_alertmanager_is_not_sent_every_alert_at_each_change(monkeypatch):
    monkeypatch.setattr(formats.Alertmanager, "resend_every", 600)
    with Inbox() as box:
        play(config("alertmanager", box, names="abc"), *map(failing, "abc"))
    assert [[alert["labels"]["deployment"] for alert in body] for body in box.taken] == [
        ["a"],
        ["b"],
        ["c"],
    ]


def test_lookups_that_hang_delay_no_other_receiver_and_no_exit(monkeypatch):
    answers, look_up = threading.Event(), socket.getaddrinfo

    def getaddrinfo(host, *arguments, **keywords):
        if host.startswith("hung"):
            answers.wait()
            raise socket.gaierror
        return look_up("127.0.0.1", *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)

    async def scenario(box):
        settings = config("webhook", *[box] * 41)
        hosts = [*(f"hung-{n}.test" for n in range(40)), "sound.test"]
        receivers = [
            replace(each, url=each.url.replace("127.0.0.1", host))
            for each, host in zip(settings.receivers, hosts, strict=True)
        ]
        async with running(replace(settings, receivers=tuple(receivers))) as notifier:
            notifier.note(FIRING)
            await until(lambda: box.taken)

    with Inbox() as box:
        try:
            asyncio.run(scenario(box))
        finally:
            answers.set()
    assert [post.headers["Host"].split(":")[0] for post in box.posts] == ["sound.test"]
