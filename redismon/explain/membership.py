"""What one printout says of its cluster, or of the masters that its Sentinel watches."""

from collections.abc import Iterator

from redismon.explain.printouts import Printout
from redismon.explain.scene import Lines, Scene
from redismon.explain.trouble_log import trouble_scene
from redismon.facts.cluster import Cluster, ClusterView
from redismon.facts.logged import Trouble


def group_scenes(printout: Printout) -> Iterator[Scene]:
    if printout.fields.get("cluster_state") == "fail":
        quotes = printout.quotes_of("cluster_state", "cluster_slots_assigned", "cluster_slots_fail")
        yield trouble_scene(Trouble("cluster"), printout.address, printout.label, Lines(quotes))
    for key, value in printout.fields.items():
        if key.startswith("master") and (",status=odown" in value or ",status=sdown" in value):
            address = value.partition("address=")[2].partition(",")[0] or None
            trouble = Trouble("master", address or "of a group")
            yield trouble_scene(trouble, address, None, Lines(printout.quotes_of(key)))
    if printout.members:
        yield _members(printout)


def _members(printout: Printout) -> Scene:
    scene, members = Scene(0.0), printout.members
    anchor = scene.name(None)
    names = {key: scene.name(member.address, key[:8]) for key, member in members.items()}
    cluster = Cluster(anchor, addresses=names).with_view(ClusterView(anchor, 0.0, members))
    quotes = {name: printout.quotes_of(key) for key, name in names.items()}
    quotes[anchor] = printout.quotes_of(*(key for key in members if members[key].is_master))
    scene.lines["cluster_degraded"] = Lines(by_name=quotes)
    return scene.close(clusters=[cluster])
