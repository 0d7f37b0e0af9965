"""Which labels of a target list redismon uses. The others go no further than this module."""

import re
from collections.abc import Iterable, Mapping

from redismon.config.fields import is_free_label, parse_label_value
from redismon.errors import hide_passwords

_OF_THE_SCRAPE = ("job", "instance")  # on our series, they would replace those of redismon's job
_ZONE_LABELS = ("zone", "availability_zone", "topology_kubernetes_io_zone")
MACHINE = "__machine"  # under this name it is kept, and is no label of an alert
# Not `node` or `host`, which as often name the server itself.
_MACHINE_LABELS = (
    MACHINE,
    "machine",
    "kubernetes_node",
    "__meta_kubernetes_pod_node_name",
    "__meta_kubernetes_endpoint_node_name",
)
_NAMES_A_SECRET = re.compile(
    r"pass(?:word|wd|phrase)"
    r"|(?:secret|token|credentials?|requirepass|masterauth|authorization)$"
    r"|(?:api|access|private|secret)_?key$"
    r"|(?:^|_)(?:pass|pwd?|auth)$",
    re.IGNORECASE,
)


def label_text(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def used_labels(given: Mapping[str, object]) -> dict[str, str]:
    """They reach alerts, metrics and stored files, so none may hold a secret."""
    used = {
        name: value
        for name, value in given.items()
        if is_free_label(name) and name not in _OF_THE_SCRAPE and not _NAMES_A_SECRET.search(name)
    }
    used[MACHINE] = next(filter(label_text, map(given.get, _MACHINE_LABELS)), None)
    texts = ((name, label_text(value)) for name, value in used.items())
    return {name: hide_passwords(parse_label_value(text)) for name, text in texts if text}


def zone_in(labels: Mapping[str, str]) -> str | None:
    return next((labels[name] for name in _ZONE_LABELS if name in labels), None)


def agreed_labels(of_targets: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """An alert is about the deployment, so a label counts only if all its targets agree on it."""
    first, *others = of_targets
    return {key: value for key, value in first.items() if all(o.get(key) == value for o in others)}
