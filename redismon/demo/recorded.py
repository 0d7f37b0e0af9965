"""The demo where no server is installed: a recording of the same incident on real servers."""

import asyncio
import sys
from importlib.resources import files

from redismon.demo.aftermath import INTRODUCTION, Aftermath
from redismon.demo.scenarios import Scenario
from redismon.output.screen import Screen
from redismon.output.timeline import show_replay
from redismon.recording.replay import replay


def play(name: str, story: type[Scenario]) -> None:
    aftermath = Aftermath()
    with (files("redismon.demo") / "recordings" / f"{name}.jsonl.gz").open("rb") as stream:
        digest = replay(stream, f"the bundled recording {name}", on_step=aftermath.note)
    screen = Screen.fitting(sys.stdout)
    screen.paragraph(
        "Neither redis-server nor valkey-server is on PATH, so this demo plays a recording of "
        "real servers and evaluates it with the same rules. Install one of them to see the "
        "incident live.",
        "dim",
    )
    screen.gap()
    for number, sentence in enumerate((story.scene, story.fault, story.remedy), 1):
        screen.paragraph(sentence, "bold", lead=(f"{number}. ", "bold"))
    screen.gap()
    show_replay(screen, digest.report(), digest.timeline)
    screen.gap()
    screen.paragraph(INTRODUCTION, "bold", lead=("4. ", "bold"))
    print(screen.text(), end="", flush=True)
    asyncio.run(aftermath.show())
