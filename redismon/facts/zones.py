"""Which zone a node is in, where its server does not say."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from redismon.facts.address import ip_of, split_address
from redismon.facts.trust import AllowList


class Zones(Struct, frozen=True):
    listed: Mapping[str, str] = {}  # by a target's address, from the inventory's labels
    ranges: Mapping[str, AllowList] = {}  # by zone, from the configuration

    def __bool__(self) -> bool:
        return bool(self.listed or self.ranges)

    def of(self, addresses: Sequence[str]) -> str | None:
        """For a node with these addresses. None also if they point to several zones."""
        zones = {self.listed[each] for each in addresses if each in self.listed}
        hosts = {split_address(each)[0] for each in addresses}
        zones = zones or {zone for host in hosts for zone in self._around(host)}
        return zones.pop() if len(zones) == 1 else None

    def _around(self, host: str) -> list[str]:
        """Of two networks that hold an address, the smaller one counts."""
        ip = ip_of(host)
        if ip is None:
            return [zone for zone, listed in self.ranges.items() if listed.includes(host, "")]
        networks = [
            (network.prefixlen, zone)
            for zone, listed in self.ranges.items()
            for network in listed.networks
            if ip in network
        ]
        return [zone for length, zone in networks if length == max(networks)[0]]
