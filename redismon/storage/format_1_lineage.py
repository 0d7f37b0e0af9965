"""Format 1 kept streams and how they ended. Each stream is a timeline, and each takeover a fork."""

from typing import Any

from msgspec import convert

from redismon.facts.sample import Sample

PlainRecord = dict[str, Any]

# For the fields that the earliest files lack.
_STREAM: PlainRecord = {"keys": None, "lasting_keys": None, "led_at": 0.0, "chatter": 128}
_ENDING: PlainRecord = {"restart": False, "lost_keys": None, "rejoined": False}


def server_id(node: PlainRecord) -> str:
    name: str = node["state"]["info"].get("run_id") or node["address"]
    return name


def migrate_lineage(
    lineage: PlainRecord, nodes: dict[str, PlainRecord], alerts: list[PlainRecord]
) -> tuple[PlainRecord, list[PlainRecord], list[PlainRecord]]:
    """The timelines, the losses and the splits."""
    streams = {name: _STREAM | each for name, each in lineage.get("streams", {}).items()}
    endings = {name: _ENDING | each for name, each in lineage.get("endings", {}).items()}
    timelines = {name: _timeline(name, each, endings.get(name)) for name, each in streams.items()}
    holdings, led = {}, {}
    for address, node in nodes.items():
        if node["state"] is None or node["state"]["role"] == "sentinel" or node["same_as"]:
            continue
        # One that was still loading after a restart is compared with its last sample before that.
        state = lineage.get("restarting", {}).get(address, node["state"])
        sample = convert(state, Sample)
        position: PlainRecord | None = None
        if sample.stream in timelines and sample.role == "master":
            position, led[address] = {"timeline": sample.stream}, sample.stream
        elif sample.stream in timelines and sample.offset is not None:
            position = {"timeline": sample.stream, "offset": sample.offset}
        holdings[server_id(node)] = {"sample": state, "position": position}

    firing = [a for a in alerts if a["rule"] == "writes_lost" and a["fired_at"] is not None]
    losses = [loss for alert in firing if (loss := _loss(alert, endings, streams))]
    # The other streams that ended were reported long ago, or lost nothing.
    is_pending = any(a["rule"] == "writes_lost" and a["fired_at"] is None for a in alerts)
    ended = set() if is_pending else {ending["stream"] for ending in endings.values()}
    going_on = {name for at, name in led.items() if not (nodes[at]["failure"] and name in ended)}
    for name in {*going_on, *(loss["timeline"] for loss in losses)}:
        timelines[name]["written_to"] = _written_to(streams[name], name not in led.values())
    splits = [
        {"label": alert["node"], "timeline": led[alert["node"]], "seen_at": alert["confirmed_at"]}
        for alert in alerts
        if alert["rule"] == "split_brain" and alert["node"] in led
    ]
    return {"by_id": timelines, "holdings": holdings}, losses, splits


def _timeline(name: str, stream: PlainRecord, ending: PlainRecord | None) -> PlainRecord:
    timeline = {
        "id": name,
        "first_seen": ending["time"] if ending else 0.0,
        "last_seen": stream["seen_at"],
        "master": stream["holder"] if stream["led_at"] else None,
        "led_at": stream["led_at"] or None,
        "end": stream["offset"],
        "keys": {"total": stream["keys"], "lasting": stream["lasting_keys"]},
    }
    if ending is None or ending["stream"] == name:
        return timeline
    at = {"timeline": ending["stream"], "offset": ending["offset"]}
    fork = {"at": at, "cause": "restart" if ending["restart"] else "promotion"}
    return timeline | {"fork": fork, "start": ending["offset"]}


def _written_to(stream: PlainRecord, is_lost: bool) -> int:
    end: int = stream["offset"]
    if is_lost:
        return end
    if stream["write_before"] is None:
        return int(stream["first_offset"] - 12 * stream["chatter"])
    after = 0 if stream["write_after"] is None else stream["write_after"] + 1
    return int(max(after, stream["write_before"] - stream["chatter"]))


def _loss(
    alert: PlainRecord, endings: dict[str, PlainRecord], streams: dict[str, PlainRecord]
) -> PlainRecord | None:
    kept_offset = alert["evidence"].get("kept_offset")
    own = (e for e in endings.values() if e["node"] == alert["node"] and e["stream"] in streams)
    ending = max(own, key=lambda each: (each["offset"] == kept_offset, each["time"]), default=None)
    if ending is None:
        return None
    stream, keys = streams[ending["stream"]], ending["lost_keys"]
    if ending["restart"]:
        story, old_master = "older_snapshot" if keys is None else "empty_restart", ending["node"]
    else:
        story, old_master = "demoted" if ending["rejoined"] else "was_behind", stream["holder"]
    return {
        "timeline": ending["stream"],
        "heir": ending["node"],
        "old_master": old_master,
        "story": story,
        "time": ending["time"] if ending["restart"] else max(ending["time"], stream["led_at"]),
        "writes": keys or 1,  # format 1 did not count them
        "bytes": alert["evidence"].get("lost_bytes") or 1,
        "kept": {"timeline": ending["stream"], "offset": ending["offset"]},
        "keys": keys,
        "confirmed": True,
    }
