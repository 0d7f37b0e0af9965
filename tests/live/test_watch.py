"""`redismon check --watch`, on a terminal and through a pipe."""

import os
import pty
import select
import signal
import subprocess
import termios

import pytest

from redismon.demo.lab.process import wait_until
from redismon.output.watch import ENTER, LEAVE
from tests.live.harness import PATIENCE, REDISMON

pytestmark = pytest.mark.seconds(8)


class Watching:
    def __init__(self, lab, ends, *targets):
        self._reader, self.writer = ends
        self._text = b""
        for end in ends:
            lab.callback(os.close, end)
        self.process = subprocess.Popen(
            [*REDISMON, "check", "--watch", *(target.address for target in targets)],
            stdin=subprocess.DEVNULL,
            stdout=self.writer,
            env={**os.environ, "TERM": "xterm", "NO_COLOR": "1", "PYTHONUTF8": "1"},
        )
        lab.callback(self.process.wait)
        lab.callback(self.process.kill)

    def text(self):
        while select.select([self._reader], [], [], 0)[0]:
            self._text += os.read(self._reader, 65536)
        return self._text.decode(errors="replace")

    def wait_for(self, words, times=1):
        wait_until(lambda: self.text().count(words) >= times, repr(words), PATIENCE)

    def stop(self, number):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_the_terminal_is_given_back_with_the_last_report(lab, number):
    master = lab.server()
    replica = lab.replica(master)
    ends = pty.openpty()
    before = termios.tcgetattr(ends[1])
    watching = Watching(lab, ends, master, replica)
    watching.wait_for("▁ peak")
    watching.process.send_signal(signal.SIGTSTP)
    watching.wait_for(LEAVE)
    os.waitpid(watching.process.pid, os.WUNTRACED)
    watching.process.send_signal(signal.SIGCONT)
    watching.wait_for(ENTER, times=2)
    assert watching.stop(number) == 0
    assert watching.text().split(LEAVE)[2].startswith("OK  no problem found")
    assert termios.tcgetattr(watching.writer) == before


def test_a_pipe_gets_plain_reports_when_something_changes(lab):
    master = lab.server()
    replica = lab.replica(master)
    watching = Watching(lab, os.pipe(), master, replica)
    watching.wait_for("1 of 1 link online")
    replica.call("REPLICAOF", "NO", "ONE")
    watching.wait_for(f"{replica.address} became a master")
    watching.wait_for("--- ", times=2)
    watching.stop(signal.SIGTERM)
    assert watching.text().count(f"{replica.address} became a master\n") == 1
    assert "\x1b" not in watching.text()
