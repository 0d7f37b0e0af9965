"""A real Kubernetes API server and its etcd, on loopback. It stores objects and runs nothing."""

import http.client
import json
import secrets
import ssl
from pathlib import Path

import trustme
import yaml

from redismon.demo.lab.process import LOOPBACK, wait_until

CRDS = Path(__file__).with_name("crds.yml")


class ApiServer:
    def __init__(self, lab):
        self._lab, self._home = lab, lab.directory()
        self._port, self._token = lab.port(), secrets.token_hex()
        self._ca = trustme.CA()
        self._ca.cert_pem.write_to_path(self._home / "ca.pem")
        self.kubeconfig = self._home / "kubeconfig"

    def start(self):
        home, store = self._home, self._start_etcd()
        certificate = self._ca.issue_cert(LOOPBACK)
        certificate.cert_chain_pems[0].write_to_path(home / "cert.pem")
        certificate.private_key_pem.write_to_path(home / "key.pem")
        (home / "tokens").write_text(f"{self._token},tester,1,system:masters\n")
        flags = {
            "etcd-servers": store,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "secure-port": self._port,
            "tls-cert-file": "cert.pem",
            "tls-private-key-file": "key.pem",
            "token-auth-file": "tokens",
            "authorization-mode": "RBAC",
            "service-account-issuer": f"https://{LOOPBACK}",
            "service-account-key-file": "key.pem",
            "service-account-signing-key-file": "key.pem",
            "service-cluster-ip-range": "10.96.0.0/24",
            # It would refuse to publish a loopback address as its own.
            "endpoint-reconciler-type": "none",
        }
        log = home / "api.log"
        child = self._lab.spawn(["kube-apiserver", *(f"--{k}={v}" for k, v in flags.items())], log)

        def ready():
            assert child.running, log.read_text() + (home / "etcd.log").read_text()
            try:
                return self.request("GET", "/readyz")[0] == 200
            except (OSError, http.client.HTTPException):
                return False

        wait_until(ready, "the API server", timeout=200, every=0.5)
        self._write_kubeconfig()
        self._define_monitoring_kinds()
        return self

    def _start_etcd(self):
        clients, peers = (f"http://{LOOPBACK}:{self._lab.port()}" for _ in range(2))
        flags = {
            "data-dir": "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        self._lab.spawn(
            ["etcd", *(f"--{k}={v}" for k, v in flags.items())], self._home / "etcd.log"
        )
        return clients

    def _write_kubeconfig(self):
        cluster = {"server": f"https://{LOOPBACK}:{self._port}", "certificate-authority": "ca.pem"}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def _define_monitoring_kinds(self):
        for definition in yaml.safe_load_all(CRDS.read_text()):
            self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
            path = f"/apis/monitoring.coreos.com/v1/{definition['spec']['names']['plural']}"
            wait_until(lambda p=path: self.request("GET", p)[0] == 200, path)

    def request(self, method, path, body=None):
        context = ssl.create_default_context(cafile=self._home / "ca.pem")
        connection = http.client.HTTPSConnection(LOOPBACK, self._port, timeout=60, context=context)
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def create(self, path, body):
        status, answer = self.request("POST", path, body)
        assert status == 201, answer

    def restricted_namespace(self):
        name = f"test-{secrets.token_hex(4)}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        # No controller runs to make it, and a pod needs it.
        self.create(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
        return name

    def collection(self, namespace, item):
        group = "/api" if item["apiVersion"] == "v1" else "/apis"
        return f"{group}/{item['apiVersion']}/namespaces/{namespace}/{item['kind'].lower()}s"

    def try_out(self, namespace, item):
        """Whether it would be created, with an unknown field counted as an error."""
        path = f"{self.collection(namespace, item)}?dryRun=All&fieldValidation=Strict"
        return self.request("POST", path, item)
