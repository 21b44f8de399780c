import base64
import os
import re
import subprocess
import time

from harness import eventually, numbered
from terminal import Terminal

HOSTILE = "\x1b[2J\x1b]0;title\x07\r\x08\x9b31m\u202eevil\nbob: forged"


def test_ten_thousand_lines_arrive_once_and_in_order(pair):
    alice, bob = pair
    lines = numbered(10_000)
    sent = alice.json("send", "bob", "--lines", "--wait", "delivered", input="\n".join(lines))
    received = bob.json("recv")
    assert [message["text"] for message in received] == lines
    assert [message["id"] for message in received] == [row["id"] for row in sent]
    assert {row["state"] for row in sent} == {"delivered"} and bob.json("recv") == []
    eventually(lambda: alice.json("outbox") == [])


def test_lines_go_as_they_arrive_whatever_their_ends(pair):
    alice, bob = pair
    sending = alice.spawn("send", "bob", "--lines", stdin=subprocess.PIPE)
    os.write(sending.child.stdin.fileno(), b"\xef\xbb\xbffirst\r\n\n")
    assert bob.texts(2) == ["first", ""]
    os.write(sending.child.stdin.fileno(), b"last")
    sending.child.stdin.close()
    assert sending.wait() == 0 and bob.texts(1) == ["last"]


def test_utf16_lines_are_refused_by_name_and_a_whole_message_stays_exact(pair):
    alice, bob = pair
    for encoding in ["utf-16-le", "utf-16-be", "utf-32-le"]:
        for text in ["one\r\ntwo\r\n", "one", "日本\n語\n", "\ufeff日本"]:
            assert alice.fails(2, "send", "bob", "--lines", input=text.encode(encoding)) == "not-utf-8"
    appended = alice.spawn("send", "bob", "--lines", stdin=subprocess.PIPE)
    os.write(appended.child.stdin.fileno(), b"a\0b\n")
    assert bob.texts(1) == ["a\0b"]
    os.write(appended.child.stdin.fileno(), "two\n".encode("utf-16"))
    assert appended.wait() == 2 and "UTF-16" in appended.errors[0] and "before line 2" in appended.errors[0]
    alice.run("send", "bob", input="one\n".encode("utf-16"))
    assert bob.run("recv", "--raw", "--count", 1).raw == "one\n".encode("utf-16")


def test_bytes_that_are_not_utf8_are_spelt_out(pair):
    alice, bob = pair
    alice.run("send", "bob", "--wait", "delivered", input=b"caf\xe9 \xc3\xa9")
    assert bob.run("recv").stdout == "alice: caf\\xe9 é\n"
    assert bob.run("history", "alice").stdout == "from alice: caf\\xe9 é\n"


def test_any_bytes_up_to_the_limit_arrive_exactly(pair):
    alice, bob = pair
    for body in [b"", b"\xef\xbb\xbfa\r\n\x00", b"\x01" * (1 << 20), os.urandom(1 << 20)]:
        alice.run("send", "bob", input=body)
        assert bob.run("recv", "--raw", "--count", 1).raw == body
    alice.run("send", "bob", "--", b"-\xff\xfe")
    assert base64.b64decode(bob.one("recv", "--count", 1)["base64"]) == b"-\xff\xfe"


def test_an_oversized_message_is_refused_and_earlier_lines_are_kept(pair):
    alice, bob = pair
    too_long = b"x" * (1 << 20) + b"y"
    assert alice.fails(2, "send", "bob", input=too_long) == "message-too-large"
    assert "line 2" in alice.run("send", "bob", "--lines", input=b"one\n" + too_long + b"\nthree\n", status=2).stderr
    alice.run("send", "bob", "end")
    assert bob.texts(2) == ["one", "end"]


def test_a_message_cannot_control_the_terminal(pair):
    alice, bob = pair
    alice.run("send", "bob", HOSTILE, "--wait", "delivered")
    for words in [("recv", "--peek"), ("recv", "--peek", "--json")]:
        assert not re.search("[\x00-\x1f\x7f-\x9f\u202e]", bob.run(*words).stdout[:-1])
    assert bob.one("recv", "--peek")["text"] == HOSTILE
    terminal = Terminal(bob)
    terminal.enter("dyad recv --raw")
    terminal.shows("could control the terminal")
    assert bob.run("recv", "--raw").stdout == HOSTILE
    assert "\\x1b[2J" in bob.run("history", "alice").stdout


def test_count_takes_no_more_and_a_shortfall_exits_three(pair):
    alice, bob = pair
    assert bob.run("recv").stdout == ""
    alice.run("send", "bob", "--lines", "--wait", "delivered", input="a\nb\nc\n")
    assert bob.run("recv", "alice", "--count", 2).stdout == "alice: a\nalice: b\n"
    assert bob.run("recv", "--count", 2, "--timeout", 1, status=3).stdout == "alice: c\n"


def test_a_peeked_message_is_read_only_after_ack(pair):
    alice, bob = pair
    waiting = alice.spawn("--json", "send", "bob", "hi", "--wait", "read")
    message = bob.one("recv", "--peek", "--count", 1)
    eventually(lambda: alice.one("outbox")["state"] == "delivered")
    assert bob.one("recv", "--peek")["id"] == message["id"] and waiting.child.poll() is None
    bob.run("ack", message["id"])
    assert waiting.wait() == 0 and waiting.objects == [{"id": message["id"], "state": "read"}]
    assert bob.fails(1, "ack", message["id"]) == "no-such-message"


def test_a_message_that_could_not_be_written_out_stays_unread(pair):
    alice, bob = pair
    alice.run("send", "bob", "hi", "--wait", "delivered")
    with open("/dev/full", "wb") as full:
        assert (
            subprocess.run([bob.program, "recv"], env=bob.env, stdout=full, stderr=subprocess.DEVNULL).returncode == 1
        )
    assert bob.texts(1) == ["hi"]


def test_a_message_that_times_out_stays_queued_until_cancelled(pair):
    alice, bob = pair
    bob.run("stop")
    kept, error = alice.json("send", "bob", "kept", "--wait", "delivered", "--timeout", 1, status=3)
    dropped = alice.one("send", "bob", "dropped")
    assert error["kind"] == "timeout" and [row["id"] for row in alice.json("outbox")] == [kept["id"], dropped["id"]]
    assert alice.one("cancel", dropped["id"])["state"] == "failed"
    alice.run("send", "bob", "last")
    assert bob.texts(2) == ["kept", "last"]


def test_nothing_readable_is_left_in_any_file(lab, relay):
    names, secret = ("Wilhelmina", "Bartholomew"), "the ferry leaves at nine"
    alice, bob = lab.pair(relay, names=names)
    alice.run("send", names[1], secret)
    assert bob.texts(1) == [secret]
    bob.run("send", names[0], secret, "--wait", "delivered")
    files = [path for path in lab.root.rglob("*") if path.is_file()]
    everything = b"".join(bytes(path) + path.read_bytes() for path in files) + "".join(relay.process.errors).encode()
    assert len(files) >= 8
    for text in (*names, secret):
        assert all(
            form not in everything for form in (text.encode(), text.lower().encode(), text.encode().hex().encode())
        )
    assert all(path.stat().st_mode & 0o077 == 0 for home in (alice, bob) for path in [home.path, *home.path.rglob("*")])


def test_one_send_writes_to_several_contacts_or_with_a_wrong_name_to_none(lab, relay, pair):
    alice, bob = pair
    _, carol = lab.pair(relay, alice=alice, names=("alice", "carol"))
    both = ["send", "--to", "bob", "--to", "carol"]
    assert alice.fails(2, *both, "--to", "dave", "hi") == "no-such-contact"
    assert alice.fails(2, "send", "bob", "--to", "carol", "hi") == "usage" and alice.json("outbox") == []
    states = alice.json(*both, "--to", "BOB", "hi", "--wait", "delivered")
    assert sorted((state["contact"], state["state"]) for state in states) == [
        ("bob", "delivered"),
        ("carol", "delivered"),
    ]
    alice.run(*both, input="whole\n")
    alice.run(*both, "--lines", input="one\ntwo\n")
    assert bob.texts(4) == carol.texts(4) == ["hi", "whole\n", "one", "two"]
    carol.run("stop")
    late = alice.run(*both, "late", "--wait", "delivered", "--timeout", "2s", status=3)
    assert "carol is not delivered" in late.stderr or "carol are not delivered" in late.stderr
    assert bob.texts(1) == ["late"]


def test_history_without_a_name_shows_all_in_order_and_time_is_shown_on_request(lab, relay, pair):
    alice, bob = pair
    carol, _ = lab.pair(relay, bob=bob, names=("carol", "bob"))
    for sender, text in [(carol, "one"), (alice, "two"), (carol, "three")]:
        sender.run("send", "bob", text, "--wait", "delivered")
    bob.env["TZ"] = "UTC"
    lines = bob.run("recv", "--time").stdout.splitlines()
    assert [line[20:] for line in lines] == ["carol: one", "alice: two", "carol: three"]
    assert bob.run("history").stdout == "from carol: one\nfrom alice: two\nfrom carol: three\n"
    [two] = bob.json("history", "alice")
    shown = time.strftime("%F %T", time.gmtime(two["time"]))
    assert (
        lines[1] == f"{shown} alice: two"
        and bob.run("history", "alice", "--time").stdout == f"{shown} from alice: two\n"
    )
    assert bob.fails(2, "recv", "--raw", "--time") == "usage"
