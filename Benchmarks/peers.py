"""croc and the two wormholes, with every flag that they get.

All three contact public hosts by default. So they run only in network namespaces from which nothing leads out.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import HERE, QUIET, Word, await_port, running
from links import OWN_NAMESPACE, Namespace

TOOLS = Path(sys.executable).parent
CROC = HERE.parent / ".tools/croc/bin/croc"
# peers.txt pins the peers that come from PyPI, and scripts/croc.sh and ntfy.sh pin theirs. These are Debian 12's.
DEBIAN_VERSIONS = {
    "age": "1.1.1",
    "curl": "7.88.1",
    "libnginx-mod-nchan": "1:1.3.6",
    "libsignal-protocol-c-dev": "2.3.3",
    "nginx-light": "1.22.1",
    "wormhole-william": "1.0.6",
}
CROC_PORTS = [9009, 9010, 9011, 9012, 9013]
MAILBOX_PORT, TRANSIT_PORT = 4000, 4001
PAIRING_CODE = "1-bench-mark"
FIRST_NAMESPACE = os.readlink(OWN_NAMESPACE)
# Nothing is inherited, since a proxy or a relay that the environment names would be used.
ENVIRONMENT = {"PATH": os.environ["PATH"], "CROC_SECRET": PAIRING_CODE}


@contextmanager
def isolated() -> Iterator[None]:
    """Moves this thread, and whatever it starts, to a namespace that has only loopback."""
    with ExitStack() as closers, Namespace(closers).entered():
        yield


def require_isolation() -> None:
    if os.readlink(OWN_NAMESPACE) == FIRST_NAMESPACE:
        raise RuntimeError("croc and the wormholes contact public hosts; start them under `isolated` or in a `Network`")


def warn_of_other_versions() -> None:
    """A distribution offers one version of each package, so these can be checked but not chosen."""
    for package, version in DEBIAN_VERSIONS.items():
        words = ["dpkg-query", "--show", "--showformat=${Version}", package]
        found = subprocess.run(words, capture_output=True, text=True).stdout if shutil.which(words[0]) else ""
        if not re.match(rf"{re.escape(version)}[-+~]", found):
            print(f"warning: the docs measure {package} {version}, not {found or 'an unknown one'}", file=sys.stderr)


def with_own_names(scratch: Path) -> list[Word]:
    """A prefix, under which the name of wormhole-william's transit relay means loopback and other look-ups fail at once.

    wormhole-william has no flag for its transit relay, and croc looks its public relays up even when given another.
    """
    (scratch / "hosts").write_text("127.0.0.1 localhost transit.magic-wormhole.io\n")
    (scratch / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    # A resolver that is asked over a Unix socket would be outside the namespace.
    (scratch / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    files = "hosts resolv.conf nsswitch.conf"
    script = f'for name in {files}; do mount --bind "$0/$name" "/etc/$name" || exit; done; exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, scratch]


@dataclass
class Croc:
    command: list[Word]
    relay: str

    def sender(self, source: Path, *options: Word) -> list[Word]:
        return [*self.command, "--no-compress", "--disable-clipboard", "send", "--no-local", *options, source]

    def receiver(self, folder: Path) -> list[Word]:
        return [*self.command, "--ip", self.relay, "--out", folder]


@contextmanager
def croc(scratch: Path, host: str) -> Iterator[Croc]:
    """Starts its relay in this thread's namespace, which must have that address."""
    require_isolation()
    if not CROC.exists():
        raise FileNotFoundError(f"{CROC} is missing; scripts/croc.sh fetches it")
    program: list[Word] = [*with_own_names(scratch), "env", f"CROC_CONFIG_DIR={scratch / 'croc'}", CROC]
    ports, relay = ",".join(map(str, CROC_PORTS)), f"{host}:{CROC_PORTS[0]}"
    with running(*program, "relay", "--ports", ports, env=ENVIRONMENT, stdout=QUIET, stderr=QUIET):
        for port in CROC_PORTS:
            await_port(port)
        yield Croc([*program, "--relay", relay, "--relay6", "", "--ignore-stdin", "--yes"], relay)


@dataclass
class Wormhole:
    name: str
    command: list[Word]
    options: list[Word]

    def sender(self, *what: Word) -> list[Word]:
        return [*self.command, "send", *self.options, "--code", PAIRING_CODE, *what]

    def receiver(self) -> list[Word]:
        """It asks before it saves a file, and saves it in its working directory."""
        return [*self.command, "receive", *self.options, PAIRING_CODE]


@contextmanager
def wormholes(scratch: Path) -> Iterator[tuple[Wormhole, Wormhole]]:
    """magic-wormhole and wormhole-william, which share the former's servers."""
    require_isolation()
    with ExitStack() as servers:
        for plugin, port in [("wormhole-mailbox", MAILBOX_PORT), ("transitrelay", TRANSIT_PORT)]:
            words: list[Word] = [TOOLS / "twist", plugin, f"--port=tcp:{port}:interface=127.0.0.1"]
            servers.enter_context(running(*words, cwd=scratch, env=ENVIRONMENT, stdout=QUIET, stderr=QUIET))
            await_port(port)
        mailbox = ["--relay-url", f"ws://127.0.0.1:{MAILBOX_PORT}/v1"]
        transit = ["--transit-helper", f"tcp:127.0.0.1:{TRANSIT_PORT}"]
        yield (
            Wormhole("magic-wormhole", [TOOLS / "wormhole", *mailbox, *transit], ["--hide-progress", "--no-listen"]),
            Wormhole("wormhole-william", ["wormhole-william", *mailbox], ["--hide-progress"]),
        )
