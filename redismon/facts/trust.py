"""Which addresses may get a deployment's password."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from ipaddress import IPv4Network, IPv6Network

from msgspec import Struct

from redismon.facts.address import ip_of, split_address


class AllowList(Struct, frozen=True):
    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    patterns: tuple[str, ...] = ()

    def includes(self, host: str, resolved: str) -> bool:
        ip = ip_of(resolved)
        if ip is not None and any(ip in network for network in self.networks):
            return True
        return not ip_of(host) and any(fnmatchcase(host.lower(), p) for p in self.patterns)


class Trust(Struct, frozen=True, kw_only=True):
    """What the user has written, beside the targets."""

    allowed: AllowList = AllowList()
    mapped: frozenset[str] = frozenset()  # the addresses and hosts that the address map leads to
    verifies_certificates: bool = False
    # Anyone can get a public CA's certificate for a name of their own, so only these names count.
    # None: the user has chosen the CA or the name, so every verified certificate counts.
    certified_names: frozenset[str] | None = None

    def maps_to(self, address: str) -> bool:
        return address in self.mapped or split_address(address)[0] in self.mapped

    def covers(
        self, address: str, resolved: str, confirmed: Collection[str], server_name: str | None
    ) -> bool:
        """For a discovered address whose host leads to the IP address `resolved`."""
        name = server_name or split_address(address)[0]
        return self.covers_without_tls(address, resolved, confirmed) or self._certifies(name)

    def covers_without_tls(self, address: str, resolved: str, confirmed: Collection[str]) -> bool:
        host = split_address(address)[0]
        return (
            host in confirmed
            or str(ip_of(resolved)) in confirmed
            or self.maps_to(address)
            or self.allowed.includes(host, resolved)
        )

    def _certifies(self, name: str) -> bool:
        names = self.certified_names
        return self.verifies_certificates and (names is None or name in names or bool(ip_of(name)))
