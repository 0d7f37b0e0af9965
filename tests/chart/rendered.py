"""What the chart renders. `make test-chart` names this file."""

import json
import shutil
import subprocess

import pytest
import yaml

from redismon.demo.lab.process import wait_until
from tests.chart.helm import CHART, EXAMPLES, LEAST, ROOT, helm, pod_of, render
from tests.live.harness import REDISMON, http_get, redismon

RULES = ROOT / "config/prometheus/rules.yml"
WITH_RULES = {"prometheusRule": {"enabled": True}}


def container_of(objects):
    [container] = pod_of(objects)["spec"]["containers"]
    return container


def config_of(objects):
    return yaml.safe_load(objects["ConfigMap"]["data"]["redismon.yml"])


def mount(objects, root, password="secret"):
    """Lays the pod's volumes out under `root`, and gives the container's arguments for that."""
    container, text = container_of(objects), objects["ConfigMap"]["data"]["redismon.yml"]
    arguments = container["args"]
    for each in container["volumeMounts"]:
        assert "subPath" not in each
        path = each["mountPath"]
        (directory := root / path.lstrip("/")).mkdir(parents=True)
        text = text.replace(f"{path}/", f"{directory}/")
        arguments = [word.replace(f"{path}/", f"{directory}/") for word in arguments]
        if each["name"].startswith("secret"):
            for key in ("password", "redis-password", "auth"):
                (directory / key).write_text(password)
        elif each["name"].startswith("configmap"):
            (directory / "targets.json").write_text('[{"targets": ["127.0.0.1:6379"]}]')
    (root / "etc/redismon/redismon.yml").write_text(text)
    return arguments


def test_helm_finds_no_fault():
    done = helm("lint", "--strict", CHART, values=WITH_RULES)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("values", [each for each in EXAMPLES if "config" in each])
def test_the_manuals_values_give_a_valid_configuration(values, tmp_path):
    assert values.keys() <= yaml.safe_load((CHART / "values.yaml").read_text()).keys()
    mount(render(values), tmp_path)
    assert redismon("validate", "--config", tmp_path / "etc/redismon/redismon.yml").code == 0


def test_the_configuration_arrives_as_it_was_given():
    deployment = {
        "targets": ["[::1]:6379"],
        "labels": {"code": "0123", "on": "yes", "text": "{{ a }}: ${B}"},
        "declared": {"memory_limit": 2**33, "save": ""},
        "discover": False,
    }
    config = {"deployments": [deployment], "external_url": "https://redismon.example.com"}
    objects = render({"config": config})
    assert config_of(objects) == config
    assert str(2**33) in objects["ConfigMap"]["data"]["redismon.yml"]


def test_links_lead_to_the_service():
    objects = render({}, release="cache")
    assert objects["Service"]["metadata"]["name"] == "cache-redismon"
    assert config_of(objects)["external_url"] == "http://cache-redismon.monitoring.svc:19121"


def test_a_new_configuration_makes_a_new_pod():
    changed = {"config": LEAST["config"] | {"interval": "1s"}}
    assert pod_of(render({})) == pod_of(render({})) != pod_of(render(changed))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"image": ""}, "set image"),
        ({"config": {}}, "set config.deployments"),
        ({"config": LEAST["config"] | {"listen": ":80"}}, "remove config.listen"),
        ({"config": LEAST["config"] | {"state_directory": "/a"}}, "remove config.state_directory"),
    ],
)
def test_values_that_cannot_work_are_refused(values, words):
    done = helm("template", CHART, values=values)
    assert done.returncode == 1
    assert words in done.stderr


def test_the_pod_fits_the_image():
    objects, dockerfile = render({}), (ROOT / "Dockerfile").read_text()
    container, ids = container_of(objects), pod_of(objects)["spec"]["securityContext"]
    assert f"CMD {json.dumps(container['args'])}" in dockerfile
    assert f"USER {ids['runAsUser']}:{ids['runAsGroup']}" in dockerfile
    assert container["securityContext"]["readOnlyRootFilesystem"] is True
    [writable] = [each for each in container["volumeMounts"] if not each.get("readOnly")]
    assert f"STATE_DIRECTORY={writable['mountPath']} " in dockerfile


def test_the_pods_command_watches_a_server_and_passes_its_probes(lab):
    server, root, listen = lab.server(), lab.directory(), f"127.0.0.1:{lab.port()}"
    server.configure(requirepass="mounted-3391")
    deployment = {"targets": [server.address], "password_file": "/secrets/redis/password"}
    objects = render({"secrets": ["redis"], "config": {"deployments": [deployment]}})
    arguments = mount(objects, root, "mounted-3391")
    arguments[arguments.index("0.0.0.0:19121")] = listen
    log = lab.directory() / "log"
    lab.spawn([*REDISMON, *arguments], log)
    wait_until(lambda: "listening on" in log.read_text(), "the daemon")
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        path = container_of(objects)[probe]["httpGet"]["path"]
        wait_until(lambda p=path: http_get(listen, p)[0] == 200, probe)
    [node] = json.loads(http_get(listen, "/api/v1/report")[1])["nodes"]
    assert (node["up"], node["role"]) == (True, "master")


def test_probes_and_scrapes_follow_web_tls():
    config = LEAST["config"] | {"web": {"tls": {"cert_file": "/secrets/web/tls.pem"}}}
    objects = render({"config": config, "serviceMonitor": {"enabled": True}})
    probes = [value for key, value in container_of(objects).items() if key.endswith("Probe")]
    assert [probe["httpGet"]["scheme"] for probe in probes] == ["HTTPS"] * 3
    assert objects["ServiceMonitor"]["spec"]["endpoints"][0]["scheme"] == "https"


def test_by_default_a_new_pod_gets_the_state_of_the_old_one():
    objects = render({})
    claim = {"claimName": objects["PersistentVolumeClaim"]["metadata"]["name"]}
    assert {"name": "state", "persistentVolumeClaim": claim} in pod_of(objects)["spec"]["volumes"]
    assert objects["Deployment"]["spec"]["strategy"] == {"type": "Recreate"}


def test_an_existing_claim_is_used_and_none_is_made():
    objects = render({"persistence": {"enabled": True, "existingClaim": "mine"}})
    assert "PersistentVolumeClaim" not in objects
    state = {"name": "state", "persistentVolumeClaim": {"claimName": "mine"}}
    assert state in pod_of(objects)["spec"]["volumes"]


def test_the_scrape_finds_the_pod_under_the_job_name_that_the_rules_expect():
    own = {"action": "labeldrop", "regex": "container"}
    monitor = {"enabled": True, "endpoint": {"relabelings": [own]}}
    objects = render({"serviceMonitor": monitor}, release="cache")
    service, spec = objects["Service"], objects["ServiceMonitor"]["spec"]
    assert spec["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod_of(objects)["metadata"]["labels"].items()
    [endpoint], [port] = spec["endpoints"], service["spec"]["ports"]
    assert endpoint["port"] == port["name"]
    assert port["targetPort"] == container_of(objects)["ports"][0]["name"]
    assert endpoint["honorLabels"] is True
    first, job = endpoint["relabelings"]
    assert first == own
    assert f'up{{{job["targetLabel"]}="{job["replacement"]}"}}' in RULES.read_text()


def test_a_packaged_chart_has_the_shipped_rules_and_they_pass_their_tests(tmp_path):
    assert helm("package", CHART, "--destination", tmp_path).returncode == 0
    [package] = tmp_path.glob("*.tgz")
    rules = render(WITH_RULES, chart=package)["PrometheusRule"]["spec"]
    assert rules == yaml.safe_load(RULES.read_text())
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rules))
    tests = shutil.copy(RULES.with_name("rules.test.yml"), tmp_path)
    assert subprocess.call(["promtool", "test", "rules", tests]) == 0


def test_a_daemon_that_pushes_gets_only_the_rules_about_itself():
    config = LEAST["config"] | {"alertmanager": {"urls": ["http://127.0.0.1:9093"]}}
    groups = render(WITH_RULES | {"config": config})["PrometheusRule"]["spec"]["groups"]
    assert [group["name"] for group in groups] == ["redismon-itself"]
