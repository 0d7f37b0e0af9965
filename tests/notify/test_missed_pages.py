"""Pages that wait while a receiver is away, the configuration changes or the daemon restarts."""

import asyncio
import json
import threading
import time
from datetime import datetime

import pytest
from msgspec.structs import replace

from redismon.notify import alertmanager, formats
from redismon.notify.notifier import Notifier
from redismon.report.result import Page, Severity
from tests.inbox import Inbox
from tests.notify.test_notifier import config, delivered, play, running, until
from tests.reports import REPLICA, deployment, finding

LINK = finding(replica=REPLICA, severity="warning", advice=("Promote it.",))
CUT, CALM = deployment(findings=[LINK]), deployment()


@pytest.fixture
def box():
    with Inbox() as box:
        yield box


@pytest.fixture
def away():
    with Inbox(503) as box:
        yield box


def after(settings, *reports):
    """A notifier that has delivered none of these reports."""
    notifier = Notifier(settings)
    for report in reports:
        notifier.note(report)
    return notifier


def drain(notifier):
    async def scenario():
        task = asyncio.create_task(notifier.run())
        await delivered(notifier)
        task.cancel()

    asyncio.run(scenario())


def alerts(box):
    return [a for body in box.taken for a in (body if isinstance(body, list) else body["alerts"])]


def missed(box):
    return [alert for alert in alerts(box) if alert["labels"].get("already_ended") == "true"]


def seconds_left(alert, ahead=0):
    return datetime.fromisoformat(alert["endsAt"]).timestamp() - time.time() - ahead


def test_a_webhook_is_told_after_a_restart_what_it_missed(box):
    recovering = Page(replace(LINK, summary="It recovers."), LINK.severity)
    settings = config("webhook", box)
    saved = after(settings, CUT, deployment(pages=(recovering,)), CALM).save()
    play(settings, CALM, saved=play(settings, CALM, saved=saved))
    first, last = missed(box)
    assert (first["status"], last["status"]) == ("firing", "resolved")
    assert [body["status"] for body in box.taken] == ["firing", "resolved"]
    assert first["annotations"]["summary"].startswith("Already ended: link_down on default/")
    assert first["annotations"]["summary"].endswith(LINK.summary)
    assert "advice" not in first["annotations"]


def test_slack_gets_one_message_for_what_it_missed(box):
    drain(after(config("slack", box), CUT, CALM, CUT, CALM))
    [message] = box.taken
    assert message["text"].startswith("FIRED AND RESOLVED RedisLinkDown")
    assert "2 times" in message["text"]


def test_a_fault_that_is_back_does_not_hide_the_missed_one_or_end_with_it(box):
    drain(after(config("webhook", box), CUT, CALM, deployment(findings=[replace(LINK, id="2")])))
    assert [alert["status"] for alert in missed(box)] == ["firing", "resolved"]
    assert {alert["status"] for alert in alerts(box) if alert not in missed(box)} == {"firing"}


def test_a_page_that_ends_during_its_request_is_not_missed():
    arrived, answer = threading.Event(), threading.Event()

    async def scenario(box):
        async with running(config("webhook", box)) as notifier:
            notifier.note(CUT)
            await until(arrived.is_set)
            notifier.note(CALM)
            answer.set()
            await delivered(notifier)

    with Inbox(lambda body: (arrived.set(), answer.wait(30), 200)[-1]) as box:
        asyncio.run(scenario(box))
    assert [alert["status"] for alert in alerts(box)] == ["firing", "resolved"]


def test_a_missed_page_fires_in_alertmanager_until_a_person_has_it(box, monkeypatch):
    monkeypatch.setattr(formats.Alertmanager, "resend_every", 0.05)
    monkeypatch.setattr(alertmanager, "FLUSH_TAKES", -299)

    async def scenario():
        async with running(config("alertmanager", box)) as notifier:
            await delivered(notifier, CUT, CALM)
            await until(lambda: seconds_left(missed(box)[-1]) < 0)

    asyncio.run(scenario())
    assert seconds_left(missed(box)[0]) > 240
    assert box.posts[-1].at - box.posts[0].at >= 1


@pytest.mark.parametrize("ends_first", [False, True])
def test_no_alertmanager_is_told_late_what_another_took(box, away, ends_first):
    async def scenario():
        async with running(config("alertmanager", box, away)) as notifier:
            notifier.note(CUT)
            if not ends_first:
                await until(lambda: not notifier.stats()[0].waiting)
            notifier.note(CALM)
            await until(lambda: not notifier.stats()[0].waiting and notifier.stats()[1].failed)
            away.status = 200
            await delivered(notifier)

    asyncio.run(scenario())
    assert (len(missed(box)), missed(away)) == (ends_first, [])


def test_state_of_the_last_release_tells_what_was_missed(box):
    settings = config("webhook", box)
    state = json.loads(after(settings, CUT, CALM).save())
    for key, ledger in state["ledgers"].items():
        state["ledgers"][key] = {"told": ledger["told"], "ended": ledger["ended"]}
    play(settings, CALM, saved=json.dumps(state).encode())
    assert [alert["status"] for alert in missed(box)] == ["firing", "resolved"]


def only_critical(settings):
    receivers = (replace(each, min_severity=Severity.CRITICAL) for each in settings.receivers)
    return replace(settings, receivers=tuple(receivers))


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("has_ended", [False, True])
@pytest.mark.parametrize(
    "change", ["url", "kind", "none for a while", "min_severity", "deployment", "labels"]
)
def test_no_change_of_configuration_drops_a_waiting_page(box, away, change, has_ended, restarts):
    first = {
        "url": config("webhook", away),
        "none for a while": config("webhook", away),
        "kind": config("slack", away),
    }.get(change, config("webhook", box))
    names = ["other"] if change == "deployment" else ["default"]
    steps = [only_critical(config("webhook", box, names=names))]
    if change == "none for a while":
        steps.insert(0, config("webhook"))
    notifier = after(first, CUT, *[CALM] * has_ended)
    for settings in steps:
        if restarts:
            notifier = Notifier(settings, notifier.save())
        else:
            notifier.reconfigure(settings)
    if change == "labels" and not has_ended:
        notifier.note(replace(CUT, labels={"team": "web"}))
    drain(notifier)
    [page] = [alert for alert in alerts(box) if alert["status"] == "firing"]
    assert page["labels"]["replica"] == REPLICA
    assert (page in missed(box)) == (has_ended or change == "deployment")


def test_a_raised_min_severity_holds_for_later_pages(box):
    notifier = after(config("webhook", box))
    notifier.reconfigure(only_critical(config("webhook", box)))
    for report in (CUT, CALM):
        notifier.note(report)
    assert notifier.stats()[0].waiting == 0


@pytest.mark.parametrize("ahead", [-7200, -360, 360, 7200])
def test_alertmanager_gets_times_on_its_own_clock_also_when_that_steps(box, ahead):
    box.clock_ahead = ahead

    async def scenario():
        async with running(config("alertmanager", box)) as notifier:
            await delivered(notifier, CUT)
            box.clock_ahead = -ahead
            await delivered(notifier, replace(CALM, evaluated_at=time.time()))

    asyncio.run(scenario())
    assert 290 < seconds_left(alerts(box)[0], ahead) <= 300
    assert -20 < seconds_left(alerts(box)[-1], -ahead) < 0


@pytest.mark.parametrize(
    ("route", "seconds"),
    [
        ("  group_interval: 1s\n", 30),
        ("  group_wait: 0s\n", 0),
        ("  group_wait: 100ms\n", 0.1),
        ("  routes:\n  - receiver: a\n    group_wait: 1s\n", 30),
        ("  routes:\n  - receiver: a\n    group_wait: 1h30m\n", 5400),
    ],
)
def test_the_longest_wait_of_any_route_counts(route, seconds):
    assert alertmanager.longest_timer(f"route:\n{route}", "group_wait") == seconds


def test_a_restored_page_is_repeated_only_once_it_cannot_be_shown_to_have_ended(box, monkeypatch):
    monkeypatch.setattr(formats.Alertmanager, "resend_every", 0.02)
    settings = config("alertmanager", box, names=["default", "other"])
    saved = play(settings, CUT)

    def repeated(name):
        return sum(alert["labels"]["deployment"] == name for alert in alerts(box))

    async def scenario():
        async with running(settings, saved) as notifier:
            notifier.note(deployment(findings=[LINK], name="other"))
            await until(lambda: repeated("other"))
            before = repeated("default")
            await until(lambda: repeated("other") > 3)
            assert repeated("default") == before
            for at in range(0, 70, 10):
                notifier.note(replace(CALM, evaluated_at=at))
            await until(lambda: repeated("default") > before)

    asyncio.run(scenario())
    assert seconds_left(alerts(box)[-1]) > 240
