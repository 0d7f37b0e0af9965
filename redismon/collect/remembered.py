"""A check that goes on from where the last one ended: `check --state`."""

import asyncio
import errno
import logging
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from redismon.collect.one_shot_check import OneShotCheck
from redismon.config.loading import DEFAULT_NAME
from redismon.config.schema import Config, Deployment
from redismon.errors import hide_passwords
from redismon.report.result import DeploymentReport, Report, Status, Unchecked, worst_status
from redismon.storage.state import Saved, freeze, pack
from redismon.storage.state_file import StateFile

log = logging.getLogger(__name__)

LOCK_WAIT = 3.0
MOST_OTHERS = 1000  # a count and not an age, which a wrong clock would reach at once


async def look_again(
    config: Config,
    path: Path,
    window: float,
    timeout: float,
    on_progress: Callable[[float], None] | None = None,
) -> Report:
    """Its events are those since the last run."""
    file = StateFile(path)
    file.refuse_foreign()
    saved = file.load()
    saved.resume(time.time())
    ours = {
        each.name: memory
        for each in config.deployments
        if (memory := saved.deployments.get(_key(each))) is not None
    }
    for memory in ours.values():
        memory.events.clear()
    check = OneShotCheck(config, window, Saved(saved.saved_at, ours))
    report = await check.take(timeout, on_progress)
    fault = await _save(file, check)
    if fault is None:
        return report
    reason = f"{path} cannot be written ({fault.strerror}), so nothing is remembered between runs"
    reason = hide_passwords(reason)
    log.warning("%s", reason)
    return Report(tuple(_forgetful(each, reason) for each in report.deployments))


def _key(deployment: Deployment) -> str:
    """Checks of different targets may share a file, though each calls its deployment `default`."""
    if deployment.name != DEFAULT_NAME:
        return deployment.name
    return " ".join((DEFAULT_NAME, *sorted(target.address for target in deployment.targets)))


async def _save(file: StateFile, check: OneShotCheck) -> OSError | None:
    """Reads the file again under the lock, so that what an overlapping run saved is kept."""
    try:
        if file.path.exists() and not file.path.is_file():
            raise OSError(errno.EINVAL, "Not a regular file")
        give_up_at = check.clock.now() + LOCK_WAIT
        while not file.lock():
            if check.clock.now() > give_up_at:
                raise OSError(errno.EBUSY, "Another process holds its lock")
            await asyncio.sleep(0.02)
        file.refuse_foreign()
        saved, now = file.load(), check.clock.now()
        ours = {_key(core.deployment): freeze(core.memory) for core in check.cores}
        # In the order of their last checks.
        others = [key for key in saved.deployments if key not in ours][-MOST_OTHERS:]
        memories = {key: freeze(saved.deployments[key]) for key in others} | ours
        file.write(pack(max(now, saved.saved_at), memories, saved.notifier, time.time()))
    except OSError as error:
        return error
    finally:
        file.unlock()
    return None


def _forgetful(report: DeploymentReport, reason: str) -> DeploymentReport:
    """A check that was asked to remember and cannot is not fully healthy."""
    gaps = (
        Unchecked(rule, report.name, None, reason) for rule in ("full_resync_loop", "writes_lost")
    )
    status = worst_status((report.status, Status.UNKNOWN))
    return replace(report, status=status, unchecked=(*report.unchecked, *gaps))
