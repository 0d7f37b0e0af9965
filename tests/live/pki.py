"""Certificates for servers and for redismon."""

import trustme


class Pki:
    def __init__(self, lab, name="redis.test"):
        self._directory, self._ca = lab.directory(), trustme.CA()
        self.ca_file = str(self._directory / "ca.pem")
        self._ca.cert_pem.write_to_path(self.ca_file)
        certificate, key = self._issue(name)
        self.server = {"tls_cert_file": certificate, "tls_key_file": key}
        self.server["tls_ca_cert_file"] = self.ca_file
        certificate, key = self._issue("monitor.test")
        self.client = {"ca_file": self.ca_file, "cert_file": certificate, "key_file": key}
        self.client["server_name"] = name

    def _issue(self, name):
        issued = self._ca.issue_cert(name)
        paths = [str(self._directory / f"{name}.{ending}") for ending in ("pem", "key")]
        issued.cert_chain_pems[0].write_to_path(paths[0])
        issued.private_key_pem.write_to_path(paths[1])
        return paths
