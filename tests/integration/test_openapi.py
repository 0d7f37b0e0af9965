"""A real daemon's replies are those that its OpenAPI document describes."""

import http.client
import json
from urllib.parse import urlencode

import pytest
from jsonschema import Draft202012Validator

from redismon.web.openapi.document import openapi_json

TOKEN = "t"


def closed(schema):
    """The document leaves room for later fields. Today's replies must have none that it omits."""
    if isinstance(schema, list):
        return [*map(closed, schema)]
    if not isinstance(schema, dict):
        return schema
    rest = {"additionalProperties": False} if "properties" in schema else {}
    return rest | {key: closed(value) for key, value in schema.items()}


class Client:
    def __init__(self, daemon):
        self._listen, self.succeeded = daemon.listen, set()
        self.document = closed(json.loads(daemon.get("/api/v1/openapi.json")[1]))

    def validate(self, value, schema):
        Draft202012Validator(schema | {"components": self.document["components"]}).validate(value)

    def ask(self, status, path, body=None, token=TOKEN, **parameters):
        [(method, operation)] = self.document["paths"][path].items()
        described = {each["name"]: each for each in operation["parameters"]}
        query = {k: v for k, v in parameters.items() if described[k]["in"] == "query"}
        if body is not None and status == 200:
            self.validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
        connection = http.client.HTTPConnection(self._listen, timeout=30)
        target = f"{path.format(**parameters)}?{urlencode(query)}"
        data = None if body is None else json.dumps(body)
        connection.request(method.upper(), target, data, {"Authorization": f"Bearer {token}"})
        with connection.getresponse() as response:
            media_type, text = response.headers.get_content_type(), response.read().decode()
        assert response.status == status, text
        reply = json.loads(text) if media_type == "application/json" else text
        self.validate(reply, operation["responses"][str(status)]["content"][media_type]["schema"])
        self.succeeded |= {path} if status == 200 else set()
        return reply


def test_each_schema_is_valid():
    for schema in json.loads(openapi_json())["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)


@pytest.mark.seconds(25)
def test_every_route_replies_as_described(lab, watch):
    master = lab.server(appendonly="yes")
    successor, spare, gone = (lab.replica(master) for _ in range(3))
    daemon = watch(master, successor, web={"admin_token": TOKEN})
    daemon.wait(lambda: len(daemon.report["links"]) == 3, "every link")
    client = Client(daemon)
    ask = client.ask

    can_stop = "/api/v1/can-stop"
    daemon.wait(lambda: daemon.get(f"{can_stop}?node={spare.address}")[0] == 200, "a yes")
    ask(200, can_stop, node=spare.address, for_good="true")
    ask(200, "/api/v1/stops", {"node": spare.address})
    for status, question in (503, {"host": "127.0.0.1"}), (404, {"node": "127.0.0.1:1"}), (400, {}):
        ask(status, can_stop, **question)
        ask(status, "/api/v1/stops", question)
    ask(200, "/api/v1/maintenance/start", {"node": gone.address, "seconds": 600, "reason": "a"})
    assert ask(200, "/api/v1/maintenance")["maintenance"]
    ask(200, "/api/v1/maintenance/end", {"node": gone.address})
    for change in ("maintenance/end", "forget"):
        ask(404, f"/api/v1/{change}", {"deployment": "other", "node": gone.address})
        ask(401, f"/api/v1/{change}", {}, token="wrong")
    ask(400, "/api/v1/maintenance/start", {})
    gone.kill()
    daemon.wait_firing("node_down", node=gone)
    ask(200, "/api/v1/forget", {"node": gone.address})

    master.kill()
    incident = daemon.wait_firing("node_down", node=master)["incident"]
    report = ask(200, "/api/v1/report")
    assert [name for name, entries in report.items() if not entries] == ["input_faults"]
    successor.call("REPLICAOF", "NO", "ONE")
    daemon.wait(lambda: ask(200, "/api/v1/review")["deployments"][0]["failovers"], "the failover")
    ask(400, "/api/v1/review", since="soon")
    for path in ("/api/v1/incidents/{id}", "/incidents/{id}", "/incidents/{id}.md"):
        ask(200, path, id=incident)
        ask(404, path, id="other")
    for name in ("incidents", "events"):
        cursor = ask(200, f"/api/v1/{name}", limit=1, since="1h")["next_cursor"]
        assert ask(200, f"/api/v1/{name}", cursor=cursor)[name]
        ask(400, f"/api/v1/{name}", limit=0)
    ask(200, "/api/v1/incidents", q="node_down")
    ask(200, "/runbook/{rule}", rule="node_down")
    ask(404, "/runbook/{rule}", rule="other")

    for path, item in client.document["paths"].items():
        if "get" in item and "{" not in path and path != can_stop:
            ask(200, path)
            if "deployment" in [each["name"] for each in item["get"]["parameters"]]:
                ask(404, path, deployment="other")
    assert client.succeeded == client.document["paths"].keys()
