"""Certificates for servers and for redismon."""

import trustme


class Pki:
    def __init__(self, lab, name="redis.test"):
        self.directory, self._ca = lab.directory(), trustme.CA()
        self.ca_file = str(self.directory / "ca.pem")
        self._ca.cert_pem.write_to_path(self.ca_file)
        certificate, key = self.issue(name)
        self.server = {"tls_cert_file": certificate, "tls_key_file": key}
        self.server["tls_ca_cert_file"] = self.ca_file
        certificate, key = self.issue("monitor.test")
        self.client = {"ca_file": self.ca_file, "cert_file": certificate, "key_file": key}
        self.client["server_name"] = name

    def issue(self, name, directory=None, **dates):
        issued = self._ca.issue_cert(name, **dates)
        paths = [
            str((directory or self.directory) / f"{name}.{ending}") for ending in ("pem", "key")
        ]
        issued.cert_chain_pems[0].write_to_path(paths[0])
        issued.private_key_pem.write_to_path(paths[1])
        return paths
