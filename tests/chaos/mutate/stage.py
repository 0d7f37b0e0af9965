"""One deployment with its client, and what the two of them say is wrong. redismon has no part."""

import subprocess
from contextlib import suppress

import redis

from redismon.errors import UserError
from tests.chaos.mutate.client import LOGIN, Client
from tests.chaos.stage import ClientStage

KEYS, ROUTE, TAKEOVER = "keeping the keys", "finding the master", "the failover"
FOLLOWING, STARTING = "replication to", "starting"
OF_SERVERS = (KEYS, ROUTE, TAKEOVER, FOLLOWING, STARTING)
# Sentinel leaves a returning master alone for about 10 s before it makes it a replica.
FOLLOWING_TAKES = {"star": 8, "cluster": 12, "sentinel": 30}
SYNC_TAKES = 30  # more, on a busy machine, for one that is under way
RECOVERY_TAKES = 6
# A cache evicts all the time, and a few more connections or buffers cost it some keys.
CACHE_MAY_SHRINK_TO = 0.8


def news(faults, known):
    """The faults that were not there before."""
    if LOGIN in known:  # then nobody knows what else the client could not have done
        faults = {what: why for what, why in faults.items() if what.startswith(OF_SERVERS)}
    return {what: why for what, why in faults.items() if what not in known}


class MutationStage(ClientStage):
    """A fault is an entry of {what fails: why}."""

    def __init__(self, lab, loop, plan):
        super().__init__(lab, loop, plan)
        self._keys_held = 0
        self.client = Client(plan)
        lab.callback(self.client.close)
        self.client.turn_to(self.nodes[0])
        if failures := self.client.fill():
            raise RuntimeError(f"could not write the first keys: {failures}")
        self.note("the deployment has its data")

    def stop(self, node):
        """As a service manager does: SIGTERM, and SIGKILL if that does not end it."""
        self.note(f"stop {node}")
        with suppress(subprocess.TimeoutExpired):
            node.stop()
        node.kill()

    def start(self, node):
        """Gives the fault if it does not start."""
        self.note(f"start {node}")
        try:
            node.start()
        except (UserError, TimeoutError, redis.RedisError) as error:
            node.kill()
            return {f"{STARTING} {node}": str(error).strip().splitlines()[-1]}
        return {}

    def pause_client(self):
        """The gate allows for losing the writes in flight, so let there be none."""
        self.client.finish()
        if master := self.master():
            written = _offset(master)
            linked = [node for node in self.nodes if _is_linked(node, master)]
            self.wait(2, lambda: all(_offset(node) >= written for node in linked))

    def faults(self, known=()):
        """What stays wrong. It does not wait for the end of the faults that are `known`."""
        links = self._lasting(self._link_faults, FOLLOWING_TAKES[self.plan.topology], known)
        if news(links, known) and any(map(_is_syncing, self.nodes)):
            links = self._lasting(self._link_faults, SYNC_TAKES, known)
        return links | self._lasting(self._client_faults, RECOVERY_TAKES, known) | self._lost_keys()

    def _lasting(self, probe, seconds, known):
        faults = {}

        def is_over():
            nonlocal faults
            self.client.turn_to(self.master())
            faults = probe()
            return not news(faults, known)

        self.wait(seconds, is_over)
        return faults

    def _client_faults(self):
        if not self.master():
            return {ROUTE: "clients get an address where no server listens"}
        return self.client.try_everything()

    def _link_faults(self):
        master = self.master()
        replicas = [node for node in self.nodes if master and node.alive and node is not master]
        unlinked = (node for node in replicas if not _is_linked(node, master))
        return {f"{FOLLOWING} {node}": "it has no link" for node in unlinked}

    def _lost_keys(self):
        master = self.master()
        if not (master and master.alive):
            return {}
        try:
            lost, acknowledged, held = self.client.settle_up(lambda each: _keys(master, each))
        except redis.ConnectionError:  # the client's own faults say so
            return {}
        before, self._keys_held = self._keys_held, held
        if self.plan.cache:
            shrank = held < before * CACHE_MAY_SHRINK_TO
            return {KEYS: f"the cache went from {before} keys to {held}"} if shrank else {}
        return {KEYS: f"{lost} of {acknowledged} acknowledged keys are gone"} if lost else {}


def replication(node):
    """Empty if the node does not answer."""
    with suppress(redis.RedisError):
        return node.info("replication") if node.alive else {}
    return {}


def _offset(node):
    return replication(node).get("master_repl_offset", 0)


def _is_syncing(node):
    link = replication(node) if node.alive else {}
    lines = (line for name, line in link.items() if name.startswith("slave") and type(line) is dict)
    return link.get("master_sync_in_progress") or any(each["state"] != "online" for each in lines)


def _is_linked(node, master):
    link = replication(node)
    return (link.get("master_port"), link.get("master_link_status")) == (master.port, "up")


def _keys(node, database):
    if database == 0:
        return node.call("KEYS", "*")
    steps = node.server.client.pipeline(transaction=False)
    selected, keys, _ = steps.select(database).keys().select(0).execute(raise_on_error=False)
    return [] if isinstance(selected, Exception) else keys
