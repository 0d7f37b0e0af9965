"""What each kind of receiver is sent, and when."""

import json
from collections.abc import Mapping, Sequence, Set
from typing import Any

from redismon.config.links import public_url
from redismon.config.schema import Config, Receiver
from redismon.notify.notification import Batch, Notification
from redismon.notify.slack_text import slack_text
from redismon.output.json_report import timestamp

ALERTS_PER_REQUEST = 100
NEVER = "0001-01-01T00:00:00Z"


class Format:
    resend_every: float | None = None
    backdated_by = 0.0  # an end that lies in the receiver's future ends nothing
    quiet = 0.0  # a change waits until none has followed it for this long
    gap = 0.0  # between one request's end and the next one's start
    takes_updates = False  # an alert with a new topic is sent again, under the same labels
    most_requests = 1  # at once
    urls_are_one_receiver = False  # what one of them has taken has reached a person
    resolves_missed = True

    def __init__(self, config: Config) -> None:
        self.base_url = public_url(config)

    def batches(
        self, firing: list[Notification], ended: list[Notification], told: Set[str]
    ) -> list[Batch]:
        """The most urgent first, as in `firing`. `told` holds what not to send again."""
        raise NotImplementedError

    def lane(self, batch: Batch) -> str:
        return ""

    def has_words_for(self, batch: Batch, told: Set[str]) -> bool:
        return True

    def body(self, batch: Batch, told: Set[str], now: float, skew: float = 0.0) -> object:
        """The JSON to post. The receiver's clock is `skew` seconds ahead of `now`."""
        raise NotImplementedError

    def _alert(
        self, alert: Notification, firing_until: str, now: float, skew: float = 0.0
    ) -> dict[str, Any]:
        # After a step of the clock, a time may lie in the future.
        started_at, ended = min(alert.page.finding.started_at, now) + skew, None
        if alert.ended_at is not None:
            ended_at = min(alert.ended_at, now) + skew - self.backdated_by
            # Alertmanager refuses an end before the start.
            started_at, ended = min(started_at, ended_at), timestamp(ended_at)
        return {
            "labels": alert.labels,
            "annotations": alert.annotations(self.base_url),
            "startsAt": timestamp(started_at),
            "endsAt": ended or firing_until,
            "generatorURL": alert.link(self.base_url),
        }


class Alertmanager(Format):
    resend_every = 10.0  # it forgets its alerts when it restarts
    backdated_by = 10.0
    urls_are_one_receiver = True
    lifetime = 300.0  # outlasts a restart of redismon

    def batches(
        self, firing: list[Notification], ended: list[Notification], told: Set[str]
    ) -> list[Batch]:
        alerts = [*(alert for alert in firing if alert.fingerprint not in told), *ended]
        parts = (
            alerts[start : start + ALERTS_PER_REQUEST]
            for start in range(0, len(alerts), ALERTS_PER_REQUEST)
        )
        return [
            Batch([a for a in part if not a.ending], [a for a in part if a.ending])
            for part in parts
        ]

    def body(self, batch: Batch, told: Set[str], now: float, skew: float = 0.0) -> object:
        until = timestamp(now + skew + self.lifetime)
        return [self._alert(alert, until, now, skew) for alert in (*batch.firing, *batch.ended)]


class Webhook(Format):
    """A deployment is a group, sent whole on each change, so `status` holds for all of it."""

    most_requests = 32
    takes_updates = True

    def lane(self, batch: Batch) -> str:
        return (batch.firing or batch.ended)[0].labels["deployment"]

    def batches(
        self, firing: list[Notification], ended: list[Notification], told: Set[str]
    ) -> list[Batch]:
        news = (*(alert for alert in firing if alert.fingerprint not in told), *ended)
        groups = {alert.labels["deployment"]: Batch([], []) for alert in news}
        for alert in (*firing, *ended):
            if group := groups.get(alert.labels["deployment"]):
                (group.ended if alert.ending else group.firing).append(alert)
        return list(groups.values())

    def body(self, batch: Batch, told: Set[str], now: float, skew: float = 0.0) -> object:
        alerts: list[dict[str, Any]] = [
            self._alert(alert, NEVER, now)
            | {"status": "resolved" if alert.ending else "firing", "fingerprint": alert.fingerprint}
            for alert in (*batch.firing, *batch.ended)
        ]
        deployment = alerts[0]["labels"]["deployment"]
        return {
            "version": "4",
            "groupKey": f"{{}}:{{deployment={json.dumps(deployment, ensure_ascii=False)}}}",
            "truncatedAlerts": 0,
            "status": "firing" if batch.firing else "resolved",
            "receiver": "redismon",
            "groupLabels": {"deployment": deployment},
            "commonLabels": _common([alert["labels"] for alert in alerts]),
            "commonAnnotations": _common([alert["annotations"] for alert in alerts]),
            "externalURL": self.base_url or "",
            "alerts": alerts,
        }


class Slack(Format):
    gap = 1.0  # Slack allows one message a second
    resolves_missed = False  # one message says both

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        # Deployments are checked in turn, and a node's failure may be seen a round late.
        self.quiet = min(2 * config.interval + 1, 10.0)

    def batches(
        self, firing: list[Notification], ended: list[Notification], told: Set[str]
    ) -> list[Batch]:
        new = [alert for alert in firing if alert.fingerprint not in told]
        return [Batch(new, ended)] if new or ended else []

    def has_words_for(self, batch: Batch, told: Set[str]) -> bool:
        return bool(slack_text(batch, told, None))

    def body(self, batch: Batch, told: Set[str], now: float, skew: float = 0.0) -> object:
        text = slack_text(batch, told, self.base_url)
        switches = ("mrkdwn", "link_names", "unfurl_links", "unfurl_media")
        return {"text": text, "parse": "none", **dict.fromkeys(switches, False)}


def format_for(receiver: Receiver, config: Config) -> Format:
    formats = {"alertmanager": Alertmanager, "webhook": Webhook, "slack": Slack}
    return formats[receiver.kind](config)


def _common(mappings: Sequence[Mapping[str, str]]) -> dict[str, str]:
    return {k: v for k, v in mappings[0].items() if all(each.get(k) == v for each in mappings)}
