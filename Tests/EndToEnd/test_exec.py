"""`recv --exec`."""

import json
import signal
import sys

import pytest
from harness import PATIENCE, eventually, is_alive

# It records each run. A body that it knows says what to do next.
HANDLER = """
import json, os, pathlib, signal, sys, time

folder, body = pathlib.Path(sys.argv[1]), sys.stdin.buffer.read()
if body == b"stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if body == b"graceful":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
run = {"body": body.decode("latin-1"), "words": sys.argv[2:], "env": dict(os.environ), "pid": os.getpid()}
with open(folder / "runs", "a") as runs:
    print(json.dumps({**run, "at": time.monotonic()}), file=runs)
while body in (b"slow", b"stubborn", b"graceful") and not (folder / "go").exists():
    time.sleep(0.02)
if body == b"killed" and not (folder / "go").exists():
    os.kill(os.getpid(), signal.SIGKILL)
sys.exit(7 if body == b"bad" and not (folder / "go").exists() else 0)
"""


class Handler:
    def __init__(self, lab):
        self.folder = lab.path("handler")
        self.folder.mkdir()
        (self.folder / "runs").touch()
        self.program = self.folder / "handle"
        self.program.write_text(f"#!{sys.executable} -IS\n{HANDLER}")
        self.program.chmod(0o700)
        self.command = f"{self.program} {self.folder}"

    @property
    def runs(self):
        return [json.loads(line) for line in (self.folder / "runs").read_text().split("\n")[:-1]]

    @property
    def bodies(self):
        return [run["body"] for run in self.runs]

    def go(self):
        (self.folder / "go").touch()


@pytest.fixture
def handler(lab):
    return Handler(lab)


def has_said(process, words):
    return any(words in line for line in list(process.errors))


def test_the_body_comes_on_standard_input_and_no_shell_sees_the_command(pair, handler):
    alice, bob = pair
    body = b"$(touch x); \xff\x00\n"
    sent = alice.one("send", "bob", "--wait", "delivered", input=body)
    bob.run("recv", "--exec", handler.command + """ 'two words' $HOME "a;b" \\* ''""")
    [run], [read] = handler.runs, bob.json("history")
    assert run["body"].encode("latin-1") == body and run["words"] == ["two words", "$HOME", "a;b", "*", ""]
    assert [run["env"][f"DYAD_{name}"] for name in ["CONTACT", "ID", "TIME"]] == [
        "alice",
        sent["id"],
        str(read["time"]),
    ]
    assert "touch" not in json.dumps(run["env"])
    eventually(lambda: alice.json("outbox") == [])


def test_a_handler_need_not_read_and_keeps_our_outputs_and_home(lab, pair):
    alice, bob = pair
    alice.run("send", "bob", "--wait", "delivered", input=b"x" * (1 << 20))
    script = f"""echo out; echo err >&2; {bob.program} send "$DYAD_CONTACT" thanks"""
    done = lab.home().run("--home", bob.path, "recv", "--exec", f"sh -c '{script}'")
    assert (done.stdout, done.stderr, alice.texts(1), bob.peer["unread"]) == ("out\n", "err\n", ["thanks"], 0)


def test_a_failing_message_is_retried_ever_later_and_holds_back_only_its_contact(lab, relay, pair, handler):
    alice, bob = pair
    carol, _ = lab.pair(relay, bob=bob, names=("carol", "bob"))
    alice.run("send", "bob", "--lines", "--wait", "delivered", input="bad\nbehind\n")
    reader = bob.spawn("recv", "--count", 3, "--exec", handler.command)
    carol.run("send", "bob", "other", "--wait", "read")
    eventually(lambda: has_said(reader, "tried again in 2s"))
    assert "behind" not in handler.bodies and "exited with status 7" in reader.errors[0]
    handler.go()
    assert reader.wait() == 0 and handler.bodies[-2:] == ["bad", "behind"]
    first, second, third, *_ = (run["at"] for run in handler.runs if run["body"] == "bad")
    assert second - first > 0.9 and third - second > 1.9


def test_without_waiting_each_is_tried_once_and_a_failure_is_the_status(lab, relay, pair, handler):
    alice, bob = pair
    carol, _ = lab.pair(relay, bob=bob, names=("carol", "bob"))
    killed, _ = alice.json("send", "bob", "--lines", "--wait", "delivered", input="killed\nbehind\n")
    carol.run("send", "bob", "other", "--wait", "delivered")
    done = bob.run("--json", "recv", "--exec", handler.command, status=1)
    assert json.loads(done.stdout)["kind"] == "handler-failed" and handler.bodies == ["killed", "other"]
    assert "killed by signal 9" in done.stderr and f"dyad ack {killed['id']}" in done.stderr
    bob.run("ack", killed["id"])
    bob.run("recv", "--exec", handler.command)
    assert handler.bodies == ["killed", "other", "behind"]


def test_a_handler_that_cannot_start_is_refused_at_first_and_retried_later(pair, handler):
    alice, bob = pair
    for command in ["no-such-program", "~/handle", handler.folder, handler.folder / "runs"]:
        assert bob.fails(2, "recv", "--follow", "--exec", command) == "no-program"
    for words in [[""], ["true 'open"], ["true", "--peek"], ["true", "--raw"], ["true", "--time"]]:
        assert bob.fails(2, "recv", "--exec", *words) == "usage"
    reader = bob.spawn("recv", "--count", 2, "--exec", handler.command)
    alice.run("send", "bob", "one", "--wait", "read")
    handler.program.chmod(0o600)
    alice.run("send", "bob", "two")
    eventually(lambda: has_said(reader, "cannot run"))
    handler.program.chmod(0o700)
    assert reader.wait() == 0 and handler.bodies == ["one", "two"]


def test_it_outlives_a_stop_without_undoing_it_and_handles_nothing_twice(pair, handler):
    alice, bob = pair
    reader = bob.spawn("recv", "--follow", "--exec", handler.command)
    alice.run("send", "bob", "slow")
    eventually(lambda: handler.bodies)
    bob.run("stop", "--force")
    handler.go()
    eventually(lambda: has_said(reader, "waiting for the next"))
    assert bob.one("status")["running"] is False
    bob.run("contacts")
    alice.run("send", "bob", "after", "--wait", "read")
    assert handler.bodies == ["slow", "after"] and alice.json("outbox") == []


def test_it_replaces_a_daemon_that_crashed(pair, handler):
    alice, bob = pair
    bob.spawn("recv", "--follow", "--exec", handler.command)
    alice.run("send", "bob", "before", "--wait", "read")
    bob.kill()
    alice.run("send", "bob", "after", "--wait", "read", "--timeout", PATIENCE)
    assert handler.bodies == ["before", "after"]


def test_it_waits_through_a_lock_and_handles_nothing_twice(lab, pair, handler):
    alice, bob = pair
    (code := lab.path("code")).write_text("a long enough code")
    bob.run("vault", "code", "--new-code-file", code)
    reader = bob.spawn("recv", "--follow", "--exec", handler.command)
    alice.run("send", "bob", "slow")
    eventually(lambda: handler.bodies)
    bob.run("lock")
    handler.go()
    eventually(lambda: has_said(reader, "locked"))
    alice.run("send", "bob", "meanwhile", "--wait", "delivered")
    assert handler.bodies == ["slow"] and bob.fails(5, "recv", "--exec", handler.command) == "locked"
    bob.run("unlock", "--code-file", code)
    eventually(lambda: alice.json("outbox") == [])
    assert handler.bodies == ["slow", "meanwhile"]


@pytest.mark.parametrize(
    ("body", "number", "unread"),
    [("slow", signal.SIGINT, 1), ("graceful", signal.SIGTERM, 0), ("stubborn", signal.SIGTERM, 1)],
)
def test_a_signal_reaches_the_handler_whose_status_still_counts(pair, handler, body, number, unread):
    alice, bob = pair
    reader = bob.spawn("recv", "--follow", "--exec", handler.command)
    alice.run("send", "bob", body)
    [run] = eventually(lambda: handler.runs)
    assert reader.kill(number) == -number
    assert not is_alive(run["pid"]) and bob.peer["unread"] == unread


def test_a_timeout_ends_the_handler_and_a_signal_ends_an_idle_reader(pair, handler):
    alice, bob = pair
    alice.run("send", "bob", "slow", "--wait", "delivered")
    assert bob.fails(3, "recv", "--count", 1, "--timeout", "1s", "--exec", handler.command) == "timeout"
    assert not any(is_alive(run["pid"]) for run in handler.runs) and bob.peer["unread"] == 1
    handler.go()
    reader = bob.spawn("recv", "--follow", "--exec", handler.command)
    eventually(lambda: alice.json("outbox") == [])
    assert reader.kill(signal.SIGINT) == -signal.SIGINT and reader.errors == []
