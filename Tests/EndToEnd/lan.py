"""Hosts on a network of their own, each a namespace with its own D-Bus and avahi-daemon. Use it under `isolated`.

The namespace that the test runs in is the switch, and has a relay's address on it, as a router would.
"""

import shlex
import subprocess

from harness import BIN, eventually
from network import run

ROUTER = "192.0.2.1"
BUS = """<busconfig><type>system</type><listen>unix:path={}</listen><auth>EXTERNAL</auth>
<policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>"""


class Host:
    def __init__(self, lab, number):
        self.lab, self.address, self.name = lab, f"192.0.2.{10 + number}", f"host{number}"
        self.holder = lab.spawn(
            ["unshare", "--net", "--mount", "sh", "-c", "mount -t tmpfs run /run && echo up && exec sleep 900"]
        )
        self.holder.line()
        self.enter = ["nsenter", "--target", str(self.holder.child.pid), "--net", "--mount"]
        run(f"ip link add port{number} master switch up type veth peer name eth0 netns {self.holder.child.pid}")
        for step in ("link set lo up", f"addr add {self.address}/24 dev eth0", "link set eth0 up"):
            self.run("ip", *step.split())
        folder = lab.path("host")
        folder.mkdir()
        self.env = {"DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/bus", "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        (folder / "bus.conf").write_text(BUS.format(folder / "bus"))
        self.spawn("dbus-daemon", "--nofork", "--print-address", "--config-file", folder / "bus.conf").line()
        self.config = folder / "avahi.conf"
        self.config.write_text(f"[server]\nhost-name={self.name}\n[wide-area]\nenable-wide-area=no\n")
        self.start_avahi()
        self.program = folder / "dyad"
        self.program.write_text(f'#!/bin/sh\nexec {shlex.join([*self.enter, str(BIN / "dyad")])} "$@"\n')
        self.program.chmod(0o755)

    def start_avahi(self):
        self.avahi = self.spawn("avahi-daemon", "--no-chroot", "--no-drop-root", "--no-rlimits", "--file", self.config)

    def spawn(self, *words):
        return self.lab.spawn([*self.enter, *words], env=self.env)

    def run(self, *words, input=None):
        return subprocess.run([*self.enter, *words], input=input, check=True, capture_output=True, text=True).stdout

    def home(self):
        eventually(lambda: any("startup complete" in line for line in self.avahi.errors))
        home = self.lab.home(program=self.program, env={"DBUS_SYSTEM_BUS_ADDRESS": self.env["DBUS_SYSTEM_BUS_ADDRESS"]})
        home.run("config", "set", "lan", "on")
        return home

    def filter(self, rule):
        """Applies a rule to what comes in. Without one, everything is let in again."""
        chain = f"table inet cut {{ chain in {{ type filter hook input priority 0; {rule}; }}; }}" if rule else ""
        self.run("nft", "-f", "-", input=f"flush ruleset\n{chain}\n")

    def isolate(self):
        """As a network that keeps its clients apart: only the router gets through."""
        self.filter(f"iif lo accept; ip saddr {ROUTER} accept; drop")


def hosts(lab, count):
    for step in ("link add switch up type bridge mcast_snooping 0", f"addr add {ROUTER}/24 dev switch"):
        run(f"ip {step}")
    return [Host(lab, number) for number in range(count)]
