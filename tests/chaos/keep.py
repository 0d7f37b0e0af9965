"""Keeps what is needed to understand a wrong episode: a note, recordings and the servers' logs."""

import gzip
import json
import shutil
import time
from contextlib import suppress

from tests.chaos.network import CUT, MONITOR
from tests.chaos.stories.claims import clock

RECORDER_TAKES = 40


def keep(directory, heading, stage, monitor, watch):
    ended = time.time()
    directory.mkdir(parents=True)
    (directory / "note.txt").write_text(_note(heading, stage, monitor, watch))
    for node in stage.topology.everyone:
        shutil.copy(node.server.log, directory / f"{node}.log")

    def recorded():
        return any(_read(path, ended)[1] for path in monitor.recordings(watch)[-1:])

    # The daemon saves its polls only around an alert, and the mistake may be that there was none.
    # So cause one, and leave it out of the copy.
    stage.network.impair(MONITOR, stage.topology.everyone, CUT)
    stage.wait(RECORDER_TAKES, until=recorded)
    for number, path in enumerate(monitor.recordings(watch), 1):
        lines = [*_read(path, ended)[0], b'{"type":"end"}\n']
        (directory / f"recording-{number}.jsonl.gz").write_bytes(gzip.compress(b"".join(lines)))


def keep_stories(directory, outcome, stage):
    told = {name: getattr(outcome, name) for name in ("post_mortems", "events", "review")}
    truth = "".join(f"{clock(each.start)} {each}\n" for each in outcome.chronicle.happenings)
    (directory / "post-mortems.json").write_text(_with_names(json.dumps(told, indent=1), stage))
    (directory / "chronicle.txt").write_text(_with_names(truth, stage))


def _with_names(text, stage):
    for node in stage.topology.everyone:
        text = text.replace(node.address, node.name)
    return text


def _read(path, until):
    """A recording's lines up to its last step before a time, and whether it goes on after it."""
    lines, whole = [], 0
    with suppress(EOFError), gzip.open(path) as file:  # it may be growing
        for line in file:
            lines.append(line)
            if b'"step"' in line[:20]:
                if json.loads(line)["time"] > until:
                    return lines[:whole], True
                whole = len(lines)
    return lines[:whole], False


def _note(heading, stage, monitor, watch):
    events = [
        *stage.diary,
        *((at, f"  {f['severity']} {f['rule']}: {f['summary']}") for at, f in watch.history),
        *((at, f"  PAGE {page['rule']} {page.get('node')}") for at, page in monitor.pages(watch)),
    ]
    began, to_unix = stage.diary[0][0], time.time() - time.monotonic()
    text = "\n".join(
        f"{clock(at + to_unix)} {at - began:6.1f}  {what}" for at, what in sorted(events)
    )
    names = "\n".join(f"{node} is {node.address}" for node in stage.topology.everyone)
    return f"{heading}\n\n{names}\n\nUTC       seconds\n{_with_names(text, stage)}\n"
