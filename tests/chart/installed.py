"""The chart on a real API server. `make test-chart` names this file."""

import json
from itertools import product

import pytest
import yaml

from redismon.demo.lab.lab import Lab
from tests.chart.api_server import ApiServer
from tests.chart.helm import CHART, helm

OPTIONAL = {
    "persistence": "PersistentVolumeClaim",
    "serviceMonitor": "ServiceMonitor",
    "prometheusRule": "PrometheusRule",
}
COMBINATIONS = [
    [part for part, on in zip(OPTIONAL, switches, strict=True) if on]
    for switches in product((False, True), repeat=len(OPTIONAL))
]
EVERY_VALUE = {
    "imagePullSecrets": [{"name": "pull"}],
    "secrets": ["redis", "with.dots"],
    "configMaps": ["targets"],
    "env": [{"name": "no_proxy", "value": ".svc"}],
    "listenHost": "[::]",
    "persistence": {"enabled": True, "size": "2Gi", "storageClass": "fast"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "p"}, "endpoint": {"interval": "5s"}},
    "prometheusRule": {"enabled": True, "labels": {"release": "p"}},
    "resources": {"limits": {"memory": "1Gi"}},
    "podSecurityContext": None,
    "podLabels": {"team": "web"},
    "podAnnotations": {"note": "a: b"},
    "nodeSelector": {"pool": "system"},
    "affinity": {
        "podAntiAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [
                {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "redis"}}}
            ]
        }
    },
    "tolerations": [{"key": "system", "operator": "Exists"}],
    "priorityClassName": "system-cluster-critical",
}


@pytest.fixture(scope="module")
def api():
    with Lab() as lab:
        yield ApiServer(lab).start()


class Release:
    def __init__(self, api, name="redismon"):
        self._api, self._name = api, name
        self.namespace = api.restricted_namespace()

    def _helm(self, *words, values=None):
        where = f"--kubeconfig={self._api.kubeconfig}", f"--namespace={self.namespace}"
        done = helm(*words, *where, values=values)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply(self, values):
        """Installs or upgrades. Gives the objects as they are stored, by kind."""
        self._helm("upgrade", "--install", self._name, CHART, values=values)
        stored = {}
        for item in filter(None, yaml.safe_load_all(self._helm("get", "manifest", self._name))):
            metadata = item["metadata"]
            path = f"{self._api.collection(self.namespace, item)}/{metadata['name']}"
            stored[item["kind"]] = json.loads(self._api.request("GET", path)[1])
            # Helm may only warn of a field that the server does not know.
            copy = item | {"metadata": metadata | {"name": "copy"}}
            status, answer = self._api.try_out(self.namespace, copy)
            assert status == 201, answer
        return stored

    def bind(self, claim):
        """No controller runs to give it a volume."""
        path = f"{self._api.collection(self.namespace, claim)}/{claim['metadata']['name']}/status"
        status, answer = self._api.request("PUT", path, claim | {"status": {"phase": "Bound"}})
        assert status == 200, answer

    def admit(self, template):
        """Pod Security is enforced on pods only, and no controller runs to make one."""
        metadata = template["metadata"] | {"name": "pod"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
        return self._api.try_out(self.namespace, pod)


@pytest.mark.parametrize("parts", COMBINATIONS, ids=lambda parts: "+".join(parts) or "none")
def test_each_combination_installs_and_its_pod_is_admitted(api, parts):
    release = Release(api)
    stored = release.apply({part: {"enabled": part in parts} for part in OPTIONAL})
    assert stored.keys() == {"ConfigMap", "Deployment", "Service", *map(OPTIONAL.get, parts)}
    status, answer = release.admit(stored["Deployment"]["spec"]["template"])
    assert status == 201, answer


def test_the_namespace_refuses_a_pod_that_may_be_root(api):
    release = Release(api)
    stored = release.apply({"podSecurityContext": {"runAsUser": 0}})
    status, answer = release.admit(stored["Deployment"]["spec"]["template"])
    assert status == 403
    assert "violates PodSecurity" in answer


def test_every_value_at_once_under_the_longest_name(api):
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    assert EVERY_VALUE.keys() == defaults.keys() - {"image", "config"}
    release = Release(api, "a" * 53)
    stored = release.apply(EVERY_VALUE)
    pod = stored["Deployment"]["spec"]["template"]
    status, answer = release.admit(pod)
    assert status == 201, answer
    assert "runAsUser" not in pod["spec"]["securityContext"]
    for key in ("imagePullSecrets", "nodeSelector", "affinity", "tolerations", "priorityClassName"):
        assert pod["spec"][key] == EVERY_VALUE[key]
    for kind in ("ServiceMonitor", "PrometheusRule"):
        assert stored[kind]["metadata"]["labels"]["release"] == "p"


def strategy_of(stored):
    return stored["Deployment"]["spec"]["strategy"]["type"]


def test_a_new_release_keeps_its_state_and_never_runs_two_pods(api):
    release = Release(api)
    for _ in range(2):
        stored = release.apply({})
        assert "PersistentVolumeClaim" in stored
        assert strategy_of(stored) == "Recreate"


def test_a_pod_without_a_volume_is_not_stopped_before_there_is_one(api):
    release = Release(api)
    release.apply({"persistence": {"enabled": False}})
    for _ in range(2):
        stored = release.apply({})
        assert strategy_of(stored) == "RollingUpdate"
    release.bind(stored["PersistentVolumeClaim"])
    assert strategy_of(release.apply({})) == "Recreate"


def test_upgrades_turn_the_optional_parts_on_and_off(api):
    release = Release(api)
    for on in (True, False, True):
        stored = release.apply({part: {"enabled": on} for part in OPTIONAL})
        assert stored.keys() & OPTIONAL.values() == (set(OPTIONAL.values()) if on else set())
        assert on or strategy_of(stored) == "RollingUpdate"
