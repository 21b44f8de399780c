"""A real terminal, in a tmux server of its own."""

import re
import shlex
import subprocess

from harness import BIN, PATIENCE, eventually


def grouped_code(screen):
    """The rows in which a long code is shown."""
    return re.search(r"^ +dyad1 .*\n(?: +\w.*\n)+", screen, re.MULTILINE).group()


class Terminal:
    def __init__(self, home, width=100, height=30):
        self.socket = home.lab.path("tmux")
        self.env = {**home.env, "PATH": f"{BIN}:{home.env['PATH']}", "LANG": "C.UTF-8", "HISTFILE": "/dev/null"}
        shell = shlex.join(["env", "PS1=$ ", "bash", "--norc", "--noprofile"])
        self.tmux("-f", "/dev/null", "new-session", "-d", "-c", home.lab.root, "-x", width, "-y", height, shell)
        home.lab.closers.append(lambda: self.tmux("kill-server"))
        self.shows("$")

    def tmux(self, *words, input=None):
        words = ["tmux", "-u", "-S", self.socket, *map(str, words)]
        return subprocess.run(words, env=self.env, input=input, capture_output=True, text=True, check=True).stdout

    def screen(self, *options):
        """With wrapped lines joined."""
        return self.tmux("capture-pane", "-p", "-J", *options)

    def shows(self, text):
        try:
            return eventually(lambda: text in (screen := self.screen()) and screen, patience=PATIENCE)
        except AssertionError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.screen()}") from None

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def enter(self, line):
        self.type(line)
        self.press("Enter")

    def paste(self, text):
        self.tmux("load-buffer", "-", input=text)
        self.tmux("paste-buffer", "-p")

    def paste_bytes(self, data):
        (path := self.socket.with_suffix(".paste")).write_bytes(data)
        self.tmux("load-buffer", path)
        self.tmux("paste-buffer", "-p")
