"""A Debian under QEMU, with no KVM and no network, from the files of scripts/test-systemd."""

import base64
import shlex
import socket

from redismon.demo.lab.process import wait_until

PATIENCE = 240  # an emulated processor is slow


class Guest:
    def __init__(self, lab, files):
        home = lab.directory()
        listener = lab.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(home / "shell"))
        listener.listen()
        listener.settimeout(30)
        options = [
            ("-accel", "tcg"),
            ("-smp", "1"),
            ("-m", "768"),
            ("-nic", "none"),
            ("-display", "none"),
            ("-kernel", files / "kernel"),
            ("-initrd", files / "initrd"),
            ("-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1"),
            ("-drive", f"file={files / 'disk'},format=raw,if=virtio,cache=unsafe"),
            ("-serial", "stdio"),
            ("-serial", f"unix:{home / 'shell'}"),
        ]
        words = [word for option in options for word in option]
        lab.spawn(["qemu-system-x86_64", "-nodefaults", "-no-reboot", *words], home / "console")
        try:
            port = lab.enter_context(listener.accept()[0])
            port.settimeout(PATIENCE)
            self._shell = lab.enter_context(port.makefile("rwb"))
            greeting = self._shell.readline()
        except TimeoutError:
            greeting = None
        assert greeting == b"ready\n", (home / "console").read_text(errors="replace")

    def attempt(self, command):
        """The exit code and the output of a shell command."""
        self._shell.write(base64.b64encode(command.encode()) + b"\n")
        self._shell.flush()
        code, _, output = self._shell.readline().partition(b" ")
        return int(code), base64.b64decode(output).decode().strip()

    def run(self, command):
        code, output = self.attempt(command)
        assert code == 0, f"{command}\n{output}\n{self.journal()}"
        return output

    def write(self, path, text):
        self.run(f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} >{path}")

    def journal(self):
        return self.attempt("journalctl -q -o cat -u redismon")[1]

    def wait(self, probe, what):
        try:
            return wait_until(probe, what, PATIENCE, every=3)
        except TimeoutError as error:
            raise AssertionError(f"{error}\n{self.journal()}") from None
