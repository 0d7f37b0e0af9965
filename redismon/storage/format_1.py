"""Turns a deployment in state format 1 into format 2. Both are plain decoded MessagePack here.

Format 1 kept each node, link and alert as one flat record. Format 2 splits each by owner, under
the same field names, and the reader of each part skips the rest.
"""

from redismon.storage.format_1_lineage import PlainRecord, migrate_lineage, server_id


def migrate(old: PlainRecord) -> PlainRecord:
    nodes, alerts = old.get("nodes", {}), old.get("alerts", [])
    timelines, losses, splits = migrate_lineage(old.get("lineage", {}), nodes, alerts)
    return {
        "judged_at": old.get("judged_at"),
        "tracked": {
            "endpoints": {address: _endpoint(node) for address, node in nodes.items()},
            "pools": old.get("pools", {}),
            "presences": {a: node | {"linked_at": node["last_seen"]} for a, node in nodes.items()},
            "groups": {
                "clusters": [each | {"opinions": {}} for each in old.get("clusters", [])],
                "sentinels": [_sentinels(each) for each in old.get("sentinels", [])],
                "ever_in_cluster": [a for a, node in nodes.items() if node["cluster_id"]],
                "retired": old.get("retired", []),
            },
            "links": [_link(link) for link in old.get("links", [])],
            "timelines": timelines,
            "losses": {"found": losses},
            "splits": {"found": splits},
        },
        "alerts": [_alert(alert) for alert in alerts],
        "caused_by": {each["id"]: each["caused_by"] for each in alerts if each["caused_by"]},
        "incidents": [_incident(a) for a in alerts if a["paged"] and a["severity"] != "info"],
        "maintenance": {},
        "events": [_event(event) for event in old.get("events", [])],
    }


def _endpoint(node: PlainRecord) -> PlainRecord:
    refused = node["failure"] is not None and node["failure"]["kind"] == "refused"
    contact = node | {
        "is_fresh": node["current"] is not None,
        "stopped_since": node["failing_since"] if refused else None,
    }
    return node | {"contact": contact, "server": _server(node) if node["state"] else None}


def _server(node: PlainRecord) -> PlainRecord:
    history = node["history"]
    events = {kind: [_event(event) for event in each] for kind, each in history["events"].items()}
    return node | {
        "id": server_id(node),
        "sample": node["state"],
        "history": history | {"events": events},
    }


def _link(link: PlainRecord) -> PlainRecord:
    progress = {"last_known": link["state"]} | link | {"lag": {"series": link["gap"]}}
    return {"pair": link, "progress": progress, "syncs": link, "drift": {"found": {}}}


def _sentinels(sentinels: PlainRecord) -> PlainRecord:
    return sentinels | {"views": {name: [group] for name, group in sentinels["groups"].items()}}


def _event(event: PlainRecord) -> PlainRecord:
    return event | {"expected": event.get("excused", False)}


def _alert(alert: PlainRecord) -> PlainRecord:
    if alert["fired_at"] is None:
        return alert | {"state": "pending"}
    if alert["cleared_at"] is None:
        return alert | {"state": "firing", "since": alert["fired_at"]}
    return alert | {"state": "clearing", "since": alert["cleared_at"]}


def _incident(alert: PlainRecord) -> PlainRecord:
    """Format 1 paged for each alert by itself. Its effects join it at the first step."""
    key = alert["rule"], alert["node"], alert["replica"]
    return alert | {"key": key, "paged_at": alert["started_at"], "members": [alert["id"]]}
