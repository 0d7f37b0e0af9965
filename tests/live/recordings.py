"""`make recordings`: record each incident on real servers, with the findings that it gave.

Takes incident names. The settings are the defaults.
"""

import asyncio
import gzip
import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from redismon.config.schema import Config, Deployment, Target
from redismon.demo.lab.lab import Lab
from redismon.recording.record import Recording
from redismon.recording.writer import pack
from tests.live.scenarios import SCENARIOS, HungSave, OverflowingSync, TimeoutLoop
from tests.recording.kept import FINDINGS, changes, path_of

RECIPES = {name: recipe for name, (recipe, _) in SCENARIOS.items()} | {
    "timeout-loop": TimeoutLoop,
    "overflowing-sync": OverflowingSync,
    "hung-save": HungSave,
}
HEALTHY = 8
BROKEN = 8  # after it has fired
FIRES_WITHIN = 900
# A loop's alert outlasts its cure by minutes, which would make the file large.
WAIT_FOR_RESOLVE = 45


async def follow(incident, path):
    reports = []
    targets = tuple(Target(server.address) for server in incident.servers)
    recording = Recording(
        Config(deployments=(Deployment(name="default", targets=targets),)), reports.append
    )
    stop = asyncio.Event()
    running = asyncio.create_task(recording.run(path, stop, lambda: None))

    def firing():
        findings = (f for f in reports[-1].findings if f.state == "firing")
        return {(f.node, f.replica) for f in findings if f.rule == incident.rule}

    async def until(reached, seconds):
        end = time.monotonic() + seconds
        while not reached() and time.monotonic() < end:
            await asyncio.sleep(0.2)
        return reached()

    await asyncio.sleep(HEALTHY)
    await asyncio.to_thread(incident.start)
    assert await until(lambda: incident.culprits <= firing(), FIRES_WITHIN), "it did not fire"
    await asyncio.sleep(BROKEN)
    await asyncio.to_thread(incident.cure)
    await until(lambda: reports[-1].status == "ok", WAIT_FOR_RESOLVE)
    await asyncio.sleep(2)
    stop.set()
    await running
    return reports


def tidied(recording):
    """In fewer gzip members, and without the directory of the lab's own Unix sockets."""
    return pack(re.sub(rb"addr=/\S*/", b"addr=/", gzip.decompress(recording)))


def record(name):
    with Lab() as lab:
        incident = RECIPES[name](lab)
        draft = lab.directory() / "recording"
        reports = asyncio.run(follow(incident, draft))
        path_of(name).write_bytes(tidied(draft.read_bytes()))
    live = {"rule": incident.rule, "changes": changes(reports)}
    (FINDINGS / f"{name}.json").write_text(json.dumps(live, indent=1) + "\n")
    print(f"{name}: {path_of(name).stat().st_size:,} bytes", flush=True)


if __name__ == "__main__":
    names = sys.argv[1:] or list(RECIPES)
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(record, names))
