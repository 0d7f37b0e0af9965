"""What a deployment's configuration says about where its password may go."""

from collections.abc import Iterable
from ipaddress import ip_network

from redismon.config.schema import Deployment, Tls
from redismon.facts.address import split_address
from redismon.facts.trust import AllowList, Trust


def allow_list(entries: Iterable[str]) -> AllowList:
    networks, patterns = [], []
    for entry in entries:
        try:
            networks.append(ip_network(entry, strict=False))
        except ValueError:
            patterns.append(entry.lower())
    return AllowList(tuple(networks), tuple(patterns))


def trust_of(deployment: Deployment) -> Trust:
    tls = deployment.tls or Tls()
    names = frozenset(split_address(target.address)[0] for target in deployment.targets)
    return Trust(
        allowed=allow_list(deployment.discovery.allow or ()),
        mapped=frozenset(deployment.discovery.address_map.values()),
        verifies_certificates=deployment.uses_tls and tls.verify,
        certified_names=None if tls.ca_file or tls.server_name else names,
    )
