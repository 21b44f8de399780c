"""A relay changes to a new program and keeps all that it holds, or goes on with the old one."""

import contextlib
import fcntl
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import handover
import pytest
from harness import BIN, PATIENCE, ROOT, Relay, converse, eventually, is_alive, memory, numbered
from releases import COMMITS, folder_of
from spy import Spy
from test_wake import tell
from wire import METRICS, Connection, batch, bearer, metrics, new_queue, request, unbatch

PROGRAM = BIN / "dyad-relay"
VECTOR = {
    name: bytes.fromhex(text) for name, text in json.loads((ROOT / "Vectors/relay-upgrade.json").read_text()).items()
}


class InstalledRelay(Relay):
    """It runs from a link, which `install` points at another program."""

    def __init__(self, lab, *options, program=PROGRAM, prefix=(), **spawning):
        self.path, self.prefix, self.spawning = lab.path("dyad-relay"), prefix, spawning
        self.install(program)
        super().__init__(lab, *options)

    def start(self):
        words = [*self.prefix, self.path, *self.options, "--listen", f"{self.host}:{self.port}"]
        self.process = self.lab.spawn(words, env={"STATE_DIRECTORY": str(self.state)}, **self.spawning)
        self.address = self.process.line()
        self.port = int(self.address.partition("#")[0].rpartition(":")[2])
        self.pid = self.process.child.pid

    def install(self, program):
        self.path.unlink(missing_ok=True)
        self.path.symlink_to(program)

    def install_script(self, *words):
        (script := self.lab.path("script")).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
        script.chmod(0o755)
        self.install(script)

    def signal(self):
        """Returns a function that waits for the outcome."""
        seen = len(self.process.errors)
        os.kill(self.pid, signal.SIGUSR2)

        def outcomes():
            return [line for line in self.process.errors[seen:] if re.match("dyad-relay: (not )?upgraded", line)]

        return lambda: eventually(outcomes)[0]

    def upgrade(self):
        """Returns the process that now serves."""
        outcome = self.signal()()
        assert "not upgraded" not in outcome, self.process.errors
        return int(re.search(r"process (\d+)", outcome)[1])


def command(*words):
    return subprocess.run([PROGRAM, "upgrade", *map(str, words)], capture_output=True, text=True, timeout=PATIENCE)


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def stock(relay, fields=""):
    """Leaves blobs of many sizes, and returns them by queue."""
    held = {new_queue(): [os.urandom(size) for size in sizes] for sizes in [(1, 70_000, 9), (256 << 10,), (5,) * 300]}
    with contextlib.closing(Connection(relay.port)) as connection:
        assert all(connection.send(queue, *blobs, fields=fields) == 204 for queue, blobs in held.items())
    return held


def fetch_all(relay, queues, fields=""):
    with contextlib.closing(Connection(relay.port)) as connection:
        return {queue: connection.fetch(queue, fields) for queue in queues}


def test_blobs_shares_and_counters_outlast_upgrades_and_no_file_is_written(lab):
    (tokens := lab.path("tokens")).write_text("t name=ops share=1M\n")
    relay = InstalledRelay(lab, "--token-file", tokens, "--threads", 2, *METRICS, cwd=lab.root)
    held = stock(relay, bearer("t"))

    def lasting():
        return {name: value for name, value in metrics(relay).items() if re.search("share|blob|queues|status", name)}

    def files():
        return {path: path.read_bytes() for path in lab.root.rglob("*") if path.is_file() and path != relay.path}

    before, written = lasting(), files()
    processes = [relay.upgrade() for _ in range(3)]
    assert lasting() == before and before["blobs_stored_total"] == 304 and files() == written
    eventually(lambda: children(relay.pid) == processes[-1:])
    assert Connection(relay.port).send(new_queue(), *[bytes(250_000)] * 3, fields=bearer("t")) == 503
    assert Connection(relay.port).send(new_queue(), b"x") == 401
    assert fetch_all(relay, held, bearer("t")) == held
    assert metrics(relay)['share_used_bytes{name="ops"}'] == 0
    assert relay.process.lines == [relay.address] and not any(queue in str(relay.process.errors) for queue in held)


def test_a_blob_expires_when_it_would_have(lab):
    relay = InstalledRelay(lab, "--ttl", "1s", *METRICS)
    stock(relay)
    eventually(lambda: relay.upgrade() and metrics(relay)["blobs_expired_total"] == 304)


def test_every_accepted_blob_is_fetched_once_and_in_order_across_good_and_failed_upgrades(lab):
    relay = InstalledRelay(lab, "--threads", 2, "--queue-rate", 0)
    queues, is_done = [new_queue() for _ in range(3)], threading.Event()
    accepted, fetched = {queue: [] for queue in queues}, {queue: [] for queue in queues}

    def exchanges(make_request):
        """Each answer. A connection that is refused fails the test; one that ends between requests is made again."""
        while True:
            with contextlib.closing(Connection(relay.port)) as connection:
                while True:
                    try:
                        connection.write(make_request())
                        if not connection.reader.peek(1):
                            break
                    except OSError:
                        break
                    yield connection.read(), connection.body

    def send(queue):
        def blob():
            return str(len(accepted[queue])).encode().ljust(2000)

        for status, _ in exchanges(lambda: request("/v1/send", queue, batch(blob()))):
            assert status in (204, 429, 503)
            if status == 204:
                accepted[queue].append(blob())
            if is_done.is_set():
                return

    def receive(queue):
        for status, body in exchanges(lambda: request("/v1/fetch?wait=1", queue)):
            assert status in (200, 204, 503)
            fetched[queue] += unbatch(body) if status == 200 else []
            if is_done.is_set():
                return

    def await_traffic():
        count = len(fetched[queues[0]])
        eventually(lambda: len(fetched[queues[0]]) > count + 20 or any(job.done() for job in jobs))

    with ThreadPoolExecutor(5) as pool:
        # Nobody reads the last queue.
        jobs = [pool.submit(send, queue) for queue in queues] + [pool.submit(receive, queue) for queue in queues[:2]]
        try:
            for _ in range(3):
                await_traffic()
                relay.install_script(sys.executable, handover.__file__, "crashes midway", lab.path("report"))
                assert "not upgraded" in relay.signal()()
                await_traffic()
                relay.install(PROGRAM)
                relay.upgrade()
            await_traffic()
        finally:
            is_done.set()
    for job in jobs:
        job.result()
    for queue in queues:
        while rest := fetch_all(relay, [queue])[queue]:
            fetched[queue] += rest
        assert fetched[queue] == accepted[queue] != []


@pytest.mark.parametrize("release", [None, *COMMITS])
def test_a_pair_converses_through_upgrades(lab, release):
    relay = InstalledRelay(lab)
    program = (folder_of(release) if release else BIN) / "dyad"
    alice, bob = lab.pair(relay, alice=lab.home(program=program), bob=lab.home(program=program))
    lines = numbered(600)
    for start in (0, 200, 400):
        alice.run("send", "bob", "--lines", input="\n".join(lines[start : start + 200]))
        relay.upgrade()
    assert bob.texts(600) == lines
    converse(alice, bob)


def test_requests_under_way_are_finished_or_refused_and_never_half_done(lab):
    relay = InstalledRelay(lab, *METRICS)
    empty, quick, slow, large = (new_queue() for _ in range(4))
    blobs = [os.urandom(250_000) for _ in range(16)]
    assert Connection(relay.port).send(large, *blobs) == 204
    reader = Connection(relay.port)
    reader.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    reader.poll(large)
    poll = Connection(relay.port).poll(empty)
    uploads = [Connection(relay.port).write(request("/v1/send", queue, batch(b"ab"))[:-1]) for queue in (quick, slow)]
    eventually(lambda: (seen := metrics(relay))["waiting_fetches"] == 1 and seen["blobs_fetched_total"] == 16)

    outcome = relay.signal()
    assert poll.read() == 204 and poll.headers["Connection"] == "close"
    assert uploads[0].write(b"b").read() == 204
    assert "not upgraded" not in outcome()
    assert uploads[1].write(b"b").read() == 503 and uploads[1].headers["Retry-After"] == "1"
    relay.upgrade()
    assert reader.read() == 200 and unbatch(reader.body) == blobs
    assert fetch_all(relay, [quick, slow, large]) == {quick: [b"ab"], slow: [], large: []}


@pytest.mark.parametrize(
    "fault, words",
    [
        ("crashes at the start", "ended by signal 9"),
        ("crashes when ready", "ended by signal 9"),
        ("crashes midway", "ended by signal 9"),
        ("hangs at the start", "did not start within"),
        ("hangs when ready", "did not take over within"),
        ("hangs midway", "did not take over within"),
        ("reads only later versions", "cannot read a snapshot of version 1"),
        ("is too large", "more than --max-memory"),
        ("repeats itself", "out of turn"),
    ],
)
def test_the_old_program_goes_on_with_every_blob_if_the_new_one(lab, fault, words):
    relay = InstalledRelay(lab, "--client-timeout", "4s" if "hangs" in fault else "20s")
    held, report = stock(relay), lab.path("report")
    relay.install_script(sys.executable, handover.__file__, fault, report)
    done = command(relay.pid)
    assert done.returncode == 1 and "the old program goes on" in done.stderr and words in done.stderr
    assert children(relay.pid) == []
    if "midway" in fault:
        found = json.loads(report.read_text())
        assert found["queues"] == {queue: [blob.hex() for blob in blobs] for queue, blobs in held.items()}
        assert found["file"].startswith("/memfd:")
    first, *others = held
    assert fetch_all(relay, [first]) == {first: held.pop(first)}
    relay.install(PROGRAM)
    relay.upgrade()
    assert fetch_all(relay, others) == held


@pytest.mark.parametrize("fault", ["missing", "cut short", "not executable", "bad tokens", *COMMITS])
def test_a_program_that_cannot_start_disturbs_no_poll(lab, fault):
    (tokens := lab.path("tokens")).write_text("t")
    relay = InstalledRelay(lab, "--token-file", tokens, *METRICS)
    held = stock(relay, bearer("t"))
    poll = Connection(relay.port).poll(queue := new_queue(), fields=bearer("t"))
    if fault == "bad tokens":
        tokens.write_text("t share=1M")
    elif fault in COMMITS:
        relay.install(folder_of(fault) / "dyad-relay")
    else:
        relay.install(other := lab.path("program"))
        if fault != "missing":
            other.write_bytes(PROGRAM.read_bytes()[:20_000])
            other.chmod(0o755 if fault == "cut short" else 0o644)
    assert "not upgraded, and the old program goes on" in relay.signal()()
    assert Connection(relay.port).send(queue, b"x", fields=bearer("t")) == 204 and poll.read() == 200
    assert fetch_all(relay, held, bearer("t")) == held


def family(pid):
    return [pid, *(descendant for child in children(pid) for descendant in family(child))]


def footprint(first):
    """Of a relay's processes and of the snapshots that they hold, mapped or not. A library's page counts once.

    Zero if a process or a file went during the reading."""
    heaps, libraries, snapshots = {}, 0, {}
    try:
        for pid in family(first):
            # Between vfork and exec a child has its parent's memory, and so the same place for its stack.
            stack = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[25]
            heaps[stack] = memory(pid, "RssAnon")
            libraries = max(libraries, memory(pid, "RssFile"))
            for file in [*Path(f"/proc/{pid}/fd").iterdir(), *Path(f"/proc/{pid}/map_files").iterdir()]:
                if "dyad-snapshot" in os.readlink(file):
                    snapshots[file.stat().st_ino] = file.stat().st_blocks * 512
    except (OSError, StopIteration):
        return 0
    return sum(heaps.values()) + libraries + sum(snapshots.values())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may look at the descriptors of a relay")
@pytest.mark.parametrize("size, count", [(100_000, 5), (1000, 500)])
def test_a_full_relay_upgrades_within_its_memory(lab, size, count):
    limit = 64 << 20
    relay = InstalledRelay(lab, "--max-memory", limit)
    held, connection = {}, Connection(relay.port)
    while connection.send(queue := new_queue(), *(blobs := [os.urandom(size)] * count)) == 204:
        held[queue] = blobs
    connection.close()
    assert len(held) * size * count > limit // 2

    peak = 0
    with ThreadPoolExecutor(1) as pool:
        upgrades = pool.submit(lambda: [relay.upgrade() for _ in range(2)])
        while not upgrades.done():
            # A reading takes time, in which blobs move from what it has counted to what it has yet to count.
            peak = max(peak, min(footprint(relay.pid) for _ in range(2)))
    upgrades.result()
    assert limit // 2 < peak <= limit
    assert fetch_all(relay, held) == held


def test_bells_subscriptions_and_a_ring_under_way_outlast_upgrades(lab):
    phone = Spy(lab)
    waker = InstalledRelay(lab, "waker", "--push-server", phone.address)
    relay = InstalledRelay(lab, "--waker", waker.address)
    bells = {name: new_queue() for name in ("early", "late")}

    def ring(name):
        with contextlib.closing(Connection(relay.port)) as connection:
            assert connection.write(request("/v1/ring", bells[name])).read() == 204

    for name, bell in bells.items():
        assert tell(waker, "subscribe", wake_id := os.urandom(32), endpoint=f"{phone.address}/{name}") == 200
        with contextlib.closing(Connection(relay.port)) as connection:
            assert connection.write(request("/v1/bell", bell, fields=f"Dyad-Wake: {wake_id.hex()}\r\n")).read() == 200
    os.kill(serving := waker.upgrade(), signal.SIGSTOP)
    try:
        ring("early")
        relay.upgrade()
    finally:
        os.kill(serving, signal.SIGCONT)
    ring("late")
    eventually(lambda: {seen.path for seen in phone.seen} == {"/early", "/late"})


def test_the_first_process_stands_for_the_relay_in_every_signal(lab):
    (tokens := lab.path("tokens")).write_text("old")
    relay = InstalledRelay(lab, "--token-file", tokens)
    serving = relay.upgrade()
    tokens.write_text("new")
    os.kill(relay.pid, signal.SIGHUP)
    eventually(lambda: "dyad-relay: reloaded" in relay.process.errors)
    assert Connection(relay.port).send(new_queue(), b"x", fields=bearer("new")) == 204
    assert relay.process.kill(signal.SIGTERM) == 0
    eventually(lambda: not is_alive(serving))

    relay.start()
    serving = relay.upgrade()
    relay.kill()
    eventually(lambda: not is_alive(serving))

    relay.start()
    os.kill(relay.upgrade(), signal.SIGKILL)
    assert relay.process.wait() == 1 and "blobs are lost" in str(relay.process.errors)


def test_a_stop_during_an_upgrade_ends_both_programs(lab):
    relay = InstalledRelay(lab)
    relay.install_script(sys.executable, handover.__file__, "hangs midway", report := lab.path("report"))
    relay.signal()
    eventually(report.exists)
    [new] = children(relay.pid)
    assert relay.process.kill(signal.SIGTERM) == 0 and not is_alive(new)


def test_process_1_of_a_container_upgrades_and_stays(lab):
    prefix = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        assert not os.environ.get("CI"), "CI must be able to make a PID namespace"
        pytest.skip("needs the right to make a PID namespace")
    relay = InstalledRelay(lab, prefix=prefix)
    [first], held = children(relay.pid), stock(relay)
    for _ in range(2):
        subprocess.run(["nsenter", "--target", str(first), "--pid", "--mount", PROGRAM, "upgrade", "1"], check=True)
    eventually(lambda: len(children(first)) == 1)
    assert fetch_all(relay, held) == held
    os.kill(first, signal.SIGTERM)
    assert relay.process.wait() == 0


def test_tokens_from_standard_input_outlast_an_upgrade(lab):
    (tokens := lab.path("tokens")).write_text("t")
    with tokens.open() as source:
        relay = InstalledRelay(lab, "--token-file", "-", stdin=source)
    for _ in range(2):
        relay.upgrade()
    assert [Connection(relay.port).send(new_queue(), b"x", fields=bearer(word)) for word in "tu"] == [204, 401]


def reload_as_systemd_does(relay, name="relay"):
    lines = re.findall(r"^ExecReload=(.*)", (ROOT / f"deploy/dyad-{name}.service").read_text(), re.M)
    env = {"PATH": f"{BIN}:/usr/bin:/bin", "MAINPID": str(relay.pid)}
    return subprocess.run(["sh", "-ec", "\n".join(lines)], env=env, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("name", ["relay", "waker"])
def test_the_units_reload_upgrades_only_a_program_that_has_changed(lab, name):
    relay = InstalledRelay(lab)
    held = stock(relay)
    assert "has not changed" in reload_as_systemd_does(relay, name).stdout and children(relay.pid) == []
    eventually(lambda: "dyad-relay: reloaded" in relay.process.errors)
    relay.install_script(PROGRAM)
    done = reload_as_systemd_does(relay, name)
    assert done.returncode == 0 and "with 304 blobs" in done.stdout
    assert "has not changed" in reload_as_systemd_does(relay, name).stdout
    assert fetch_all(relay, held) == held


@pytest.mark.parametrize("release", COMMITS)
def test_the_units_reload_leaves_a_released_relay_running(lab, release):
    relay = InstalledRelay(lab, program=folder_of(release) / "dyad-relay")
    held = stock(relay)
    relay.install(PROGRAM)
    done = reload_as_systemd_does(relay)
    assert done.returncode == 1 and "must be restarted" in done.stderr
    assert fetch_all(relay, held) == held
    assert relay.process.kill(signal.SIGUSR2) == -signal.SIGUSR2


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_another_user_cannot_order_an_upgrade(lab):
    relay = InstalledRelay(lab)
    script = """if True:
        import os, socket, sys
        name = f"\\0dyad-relay/{os.stat('/proc/self/ns/pid').st_ino}/{sys.argv[1]}"
        os.setuid(int(sys.argv[2]))
        link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        link.connect(name)
        try:
            link.send(b"C")
            print(link.recv(1).decode())
        except ConnectionError:
            print()"""
    answers = [subprocess.check_output([sys.executable, "-c", script, str(relay.pid), user]) for user in ("0", "12345")]
    assert answers == [b"n\n", b"\n"]


@pytest.mark.parametrize(
    "words, status, text",
    [
        (["upgrade"], 2, "takes the process id"),
        (["upgrade", "0"], 2, "takes the process id"),
        (["upgrade", "7", "--ttl", "1d"], 2, "keeps the relay's options"),
        (["upgrade", str(2**31 - 1)], 1, "there is no process"),
        (["upgrade", str(os.getpid())], 1, "is not a relay"),
        (["--if-changed"], 2, "is for 'upgrade'"),
        (["take-over"], 2, "dyad-relay upgrade PID"),
    ],
    ids=range(7),
)
def test_a_mistaken_command_says_what_to_do(words, status, text):
    done = subprocess.run([PROGRAM, *words], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == status and text in done.stderr


def take_over_from_sample(lab, snapshot, *options):
    """Plays the old program, with the frozen bytes. Returns the ports of the new one and of its metrics."""

    def memory_file(data):
        os.write(file := os.memfd_create("sample"), data)
        os.lseek(file, 0, os.SEEK_SET)
        return open(file, "rb")

    (control, far_control), (keeper, far_keeper) = (socket.socketpair(type=socket.SOCK_SEQPACKET) for _ in range(2))
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    for end in (far_control, far_keeper, *listeners):
        end.setblocking(False)
    given = [far_control, memory_file(VECTOR["greeting"]), memory_file(snapshot), far_keeper, *listeners]
    copies = [fcntl.fcntl(file, fcntl.F_DUPFD, 100) for file in given]
    moves = " ".join(f"{place}<&{copy}-" for place, copy in enumerate(copies, handover.CONTROL))
    words = [PROGRAM, "take-over", *options, "--plain", "--token-file", "-", *METRICS]
    lab.spawn(["bash", "-c", f'exec "$@" {moves}', "bash", *words], pass_fds=copies)
    for copy in copies:
        os.close(copy)
    lab.closers += [end.close for end in (control, keeper, *given)]
    control.settimeout(PATIENCE)
    assert control.recv(8192)[:7] == b"1" + VECTOR["readiness"][:6]
    control.send(b"2")
    assert control.recv(8192) == b"3"
    control.send(b"4")
    assert keeper.recv(8192)[:1] == b"u"
    return [listener.getsockname()[1] for listener in listeners]


def test_the_frozen_snapshot_of_a_relay_is_taken_over(lab):
    waker = Spy(lab, status=204, certificate=(certificate := lab.certificate()))
    key = subprocess.check_output(f"openssl pkey -in {certificate[1]} -pubout -outform der | sha256sum", shell=True)
    port, metrics_port = take_over_from_sample(
        lab, VECTOR["relay"], "--waker", f"{waker.address}#pin={key[:64].decode()}"
    )
    (counts := Connection(metrics_port, tls=None)).get("/metrics")
    for row in ["stored_total 10", "fetched_total 5", "expired_total 1", '"204"} 12', 'stored_total{name="ops"} 4']:
        assert f"{row}\n" in counts.body.decode()
    connection = Connection(port, tls=None)
    assert connection.fetch("a1" * 32, bearer("t")) == [b"first", b"second, and longer", b"third"]
    assert connection.fetch("a2" * 32, bearer("t")) == [b"alone"]
    eventually(lambda: "c2" * 32 in waker.everything)
    assert connection.write(request("/v1/ring", "b1" * 32, fields=bearer("t"))).read() == 204
    eventually(lambda: "c1" * 32 in waker.everything)


def test_the_frozen_snapshot_with_guests_is_taken_over(lab):
    port, _ = take_over_from_sample(lab, VECTOR["guests"])
    guest = Connection(port, tls=None)
    assert guest.send("a1" * 32, b"x") == 204 and guest.fetch("a2" * 32) == []
    assert guest.poll("a1" * 32, 0).read() == 401 and guest.send("a3" * 32, b"x") == 401


def test_the_frozen_snapshot_of_a_waker_is_taken_over(lab):
    phone = Spy(lab)
    # The sample's endpoint gives way to one of the same length that is on this machine.
    endpoint = f"{phone.address}/".ljust(len(sample := b"https://push.example/up/a"), "a")
    snapshot = VECTOR["waker"].replace(sample, endpoint.encode())
    _, metrics_port = take_over_from_sample(lab, snapshot, "waker", "--push-server", phone.address)
    (counts := Connection(metrics_port, tls=None)).get("/metrics")
    assert b"wake_ids 2\n" in counts.body
    assert [phone.address + seen.path for seen in eventually(lambda: phone.seen)] == [endpoint]
