"""The files in deploy/, run by the real servers."""

import shutil
import socket
import subprocess
from collections import Counter

import pytest
from harness import BIN, ROOT, converse, eventually, numbered
from wire import METRICS, Connection, metrics, new_queue

DEPLOY = ROOT / "deploy"
ADDRESS = "https://localhost"


def plain_relay(lab, port):
    return lab.relay("--plain", *METRICS, port=port)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_nginx(lab):
    (folder := lab.path("nginx") / "dyad").mkdir(parents=True)
    for source, name in zip(lab.certificate(), ["fullchain.pem", "privkey.pem"], strict=True):
        shutil.copy(source, folder / name)
    # Stands in for Debian's nginx.conf, which logs unless told otherwise.
    main = "daemon off; pid pid; error_log stderr; events {} http { access_log access.log; include %s; }"
    (folder.parent / "main.conf").write_text(main % (DEPLOY / "nginx.conf"))
    return lab.spawn(["/usr/sbin/nginx", "-p", folder.parent, "-c", "main.conf"]), folder / "fullchain.pem"


def start_caddy(lab):
    env = {"DYAD_HOST": "localhost", "HOME": str(folder := lab.path("caddy"))}
    process = lab.spawn([shutil.which("caddy"), "run", "--config", DEPLOY / "Caddyfile"], env=env)
    eventually(lambda: list(folder.rglob("localhost.crt")))
    return process, next(folder.rglob("root.crt"))


def start_haproxy(lab):
    (both := lab.path("pem")).write_bytes(b"".join(path.read_bytes() for path in lab.certificate()))
    return lab.spawn(["/usr/sbin/haproxy", "-db", "-f", DEPLOY / "haproxy.cfg"], env={"DYAD_PEM": str(both)}), both


def pair_through(lab, authority):
    alice, bob = (lab.home(env={"SSL_CERT_FILE": str(authority)}) for _ in range(2))
    eventually(lambda: is_listening(443) and alice.run("relay", "test", ADDRESS, status=None).returncode == 0)
    return lab.pair(ADDRESS, alice=alice, bob=bob)


@pytest.mark.parametrize("start", [start_nginx, start_caddy])
def test_a_pair_converses_through_a_proxy_that_logs_nothing(isolated, lab, start):
    relay = plain_relay(lab, 8443)
    proxy, authority = start(lab)
    alice, bob = pair_through(lab, authority)
    converse(alice, bob)
    alice.run("send", "bob", input=(body := b"x" * (1 << 20)))
    assert bob.run("recv", "--raw", "--count", 1).raw == body

    # A failed request is what tempts a proxy to log.
    relay.kill()
    assert "status 502" in eventually(lambda: alice.peer["stuck"])
    relay.start()
    converse(alice, bob)
    logs = "\n".join(proxy.lines + proxy.errors + [path.read_text() for path in lab.root.rglob("*.log")])
    assert "/v1/" not in logs and "Dyad-Queue" not in logs


def test_a_cluster_loses_nothing_when_a_relay_dies_and_returns(isolated, lab):
    relays = [plain_relay(lab, port) for port in (8441, 8442, 8443)]
    proxy, authority = start_haproxy(lab)
    alice, bob = pair_through(lab, authority)
    lines, reading = numbered(10_000), bob.spawn("--json", "recv", "--count", 10_000)

    def send(part, *options):
        alice.run("send", "bob", "--lines", *options, input="\n".join(part))

    send(lines[:3000], "--wait", "read")
    bob.run("send", "alice", "--wait", "delivered", "small")
    carrier = max(relays, key=lambda relay: metrics(relay)["blobs_stored_total"])
    send(lines[3000:4000])
    carrier.kill()
    send(lines[4000:7000])
    eventually(lambda: any("is DOWN" in line for line in proxy.errors) and len(reading.lines) == 7000)
    carrier.start()
    send(lines[7000:8000])
    eventually(lambda: any("is UP" in line for line in proxy.errors))
    send(lines[8000:])
    assert reading.wait() == 0 and [message["text"] for message in reading.objects] == lines

    # Queues spread over all three again, and each is found where it was put.
    before, queues, connection = (
        [metrics(relay)["queues"] for relay in relays],
        [new_queue() for _ in range(90)],
        Connection(443),
    )
    assert Counter(connection.send(queue, queue.encode()) for queue in queues) == {204: 90}
    assert all(metrics(relay)["queues"] > count + 5 for relay, count in zip(relays, before, strict=True))
    assert all(Connection(443).fetch(queue) == [queue.encode()] for queue in queues)


def test_tor_accepts_the_onion_service_example(lab):
    """It only reads the file: tor is never started."""

    def verify(text):
        (path := lab.path("torrc")).write_text(text.replace("/var/lib/tor", str(lab.root)))
        words = [
            "tor",
            "--verify-config",
            "--defaults-torrc",
            "/dev/null",
            "-f",
            path,
            "--DataDirectory",
            lab.root / "tor",
        ]
        return subprocess.run(words, capture_output=True, text=True)

    example = (DEPLOY / "torrc").read_text()
    assert "Configuration was valid" in verify(example).stdout
    assert verify(example.replace("HiddenServicePort 443", "HiddenServicePort x")).returncode != 0


@pytest.mark.parametrize("name", ["relay", "waker"])
def test_the_systemd_unit_is_valid_and_hardened(lab, name):
    unit = lab.root / f"dyad-{name}.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("ExecStart=", f"ExecStart={BIN}/"))
    verify = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verify.returncode, verify.stderr) == (0, "")
    # Exposure runs from 0 to 100, and an ordinary unit scores over 90.
    subprocess.run(
        ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True, capture_output=True
    )
