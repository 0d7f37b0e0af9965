"""The addresses in `kubectl get pods -o wide`."""

import re

from redismon.facts.address import split_address

MOST_PODS = 10_000
_POD = re.compile(r" \d{1,2}/\d{1,2} {1,40}[A-Z]\w{1,30} .{1,80}? ((?:\d{1,3}\.){3}\d{1,3})\b")


class PodList:
    def __init__(self) -> None:
        self._addresses: set[str] = set()

    def read(self, line: str) -> None:
        if "/" in line and len(self._addresses) < MOST_PODS and (found := _POD.search(line)):
            self._addresses.add(found[1])

    def lacks(self, address: str) -> bool:
        """Only within the pods' network, since Services and other hosts are not listed."""
        host = split_address(address)[0]
        networks = {tuple(each.split(".")[:2]) for each in self._addresses}
        return host not in self._addresses and tuple(host.split(".")[:2]) in networks
