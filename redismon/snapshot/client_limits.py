"""How large the buffers of a server's clients can grow before it disconnects them."""

from redismon.facts.numbers import amount
from redismon.facts.sample import Client, ClientSurvey, Sample
from redismon.facts.unknown import at_least
from redismon.snapshot.node import Node

SURVEY_HOLDS = 35.0


def recent_survey(node: Node, now: float) -> ClientSurvey | None:
    return node.survey if node.survey and now - node.survey.time < SURVEY_HOLDS else None


def client_buffers_cap(node: Node, now: float) -> float | None:
    """None unless a limit is known to stop them."""
    sample = node.current
    if sample is None:
        return None
    caps = (_by_output_limit(node, sample, now), _by_maxmemory_clients(node, sample))
    return min(filter(None, caps), default=None)


def _by_output_limit(node: Node, sample: Sample, now: float) -> float | None:
    """The limit is for each client. Those that do not read are taken to grow alike."""
    survey, held = recent_survey(node, now), sample.info.mem_clients_normal
    client, largest = survey.largest if survey else None, node.history.client_buffer.last
    if survey is None or client is None or not held or not largest:
        return None
    series = node.history.client_buffer
    is_the_one = at_least(client.omem, series.ago(max(sample.time - survey.time, 0)) / 2)
    limit = _hard_limit(client, node) if is_the_one else None
    return limit * max(held / largest, 1) if limit else None


def _hard_limit(client: Client, node: Node) -> int | None:
    if client.subscribed:
        return node.settings.pubsub_buffer.hard if node.settings.pubsub_buffer else None
    limits = node.profile.settings.get("client-output-buffer-limit normal", "")
    return amount(limits.partition(" ")[0])


def _by_maxmemory_clients(node: Node, sample: Sample) -> float | None:
    value = node.profile.settings.get("maxmemory-clients", "")
    if not value.endswith("%"):
        return amount(value)
    return (amount(value[:-1]) or 0) * (sample.info.maxmemory or 0) / 100
