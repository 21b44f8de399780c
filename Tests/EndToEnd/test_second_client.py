"""The client in Tests/SecondClient talks to the real daemon, through the real relay."""

import random
from dataclasses import replace

import pytest
from harness import eventually
from SecondClient.addressing import Relay
from SecondClient.client import Client, Connection
from SecondClient.handshake import sas_text, sas_words
from SecondClient.notation import fields
from SecondClient.sealed import armor, unarmor

roles = pytest.mark.parametrize("role", ["inviter", "joiner"])
LONG = random.Random(1).randbytes(350_000).hex()  # Eleven pieces, and more than the first window.


class Pair:
    """The client, in that role, and a daemon that knows it as `second`."""

    def __init__(self, lab, relay, role, hybrid=True, letters=False):
        self.home = home = lab.home()
        if role == "inviter":
            self.client = Client.invite(relay.address, hybrid, letters)
        else:
            self.client = Client.join(home.invite("second", "--relay", relay.address), hybrid, letters)
        lab.closers.append(lambda: self.client.stop())
        if role == "inviter":
            home.run("join", "second", input=self.client.code.text)
        self.client.wait(lambda: self.client.device.session)
        self.stored = self.client.stored
        home.run("verify", "second", sas_text(self.stored.sas))

    def restart_client(self):
        self.client.stop()
        self.client = Client(self.stored)

    def move_to(self, new, relay):
        """Returns once the client has the keys of the handover."""
        old, keys = self.home, self.stored.keys
        code = new.json("move", "receive", "--relay", relay.address, "--no-wait")[0]["code"]
        old.run("move", "send", "--no-wait", input=code)
        sas = eventually(lambda: old.one("move", "status")["sas"] and new.one("move", "status")["sas"])
        for home in old, new:
            home.run("move", "confirm", sas)
        self.client.wait(lambda: self.stored.keys != keys)
        self.home = new

    def converse(self, text="hello"):
        """Each way, with both receipts."""
        client, home = self.client, self.home
        sent = client.send(text.encode())
        client.wait(lambda: sent.state != "queued")
        [got] = home.json("recv", "--peek", "--count", 1)
        assert (got["id"], got["text"], sent.state) == (sent.id, text, "delivered")
        home.run("ack", sent.id)
        client.wait(lambda: sent.state == "read")

        state = home.one("send", "second", "--wait", "delivered", input=text[::-1])
        [got] = client.peek(1)
        assert (got.id, got.body.decode()) == (state["id"], text[::-1])
        assert self.outbox() == [(got.id, "delivered")]
        client.read(got)
        eventually(lambda: not self.outbox())

    def outbox(self):
        return [(message["id"], message["state"]) for message in self.home.json("outbox")]


@roles
@pytest.mark.parametrize("suite", ["classical", "hybrid"])
def test_pairs_converses_and_reconnects(lab, relay, role, suite):
    pair = Pair(lab, relay, role, suite == "hybrid")
    shown = pair.home.one("verify", "second")
    assert (shown["sas"], shown["words"]) == (sas_text(pair.stored.sas), sas_words(pair.stored.sas))
    assert (shown["suite"], pair.stored.hybrid) == (suite, suite == "hybrid")
    pair.converse()
    pair.converse(LONG)
    assert pair.home.alarms() == []

    pair.home.kill()
    pair.home.run("contacts")
    pair.converse("after the daemon's restart")
    pair.restart_client()
    pair.converse("after the client's restart")
    assert pair.home.alarms() == []


def test_lost_pieces_are_sent_again(lab, relay):
    pair, large = Pair(lab, relay, "joiner"), []

    def lose_every_third_large_blob(blob):
        large.extend([blob] * (len(blob) > 60_000))
        return len(blob) > 60_000 and len(large) % 3 == 1

    pair.client.lose = lose_every_third_large_blob
    pair.converse(LONG)
    assert len(large) > 8


def test_a_restarted_reader_gets_only_what_was_unread(lab, relay):
    pair = Pair(lab, relay, "joiner")
    home, texts = pair.home, ["one", "two", "three"]
    home.run("send", "second", "--lines", input="\n".join(texts))
    first, second, third = pair.client.peek(3)
    pair.client.read(second)
    eventually(lambda: len(pair.outbox()) == 2)
    pair.restart_client()
    assert pair.client.peek(2) == [first, third]

    first, second, third = (pair.client.send(text.encode()) for text in texts)
    pair.client.wait(lambda: third.state == "delivered")
    home.run("ack", second.id)
    pair.client.wait(lambda: second.state == "read")
    home.kill()
    assert [message["id"] for message in home.json("recv", "--count", 2)] == [first.id, third.id]


def test_terms_and_withdrawals_are_understood(lab, relay):
    pair = Pair(lab, relay, "inviter")
    client, home = pair.client, pair.home
    assert client.wait(lambda: client.device.statement)[3] == (86_400).to_bytes(4)
    with client.lock:
        client.device.state_terms(fields((1, 7), (2, (600).to_bytes(4))))
    assert eventually(lambda: home.peer["offered_lifetime"]) == 600

    home.run("send", "second", "never mind")
    home.run("cancel", client.peek(1)[0].id)
    client.wait(lambda: not client.device.run.unread)


@roles
def test_accepts_a_handover(lab, relay, role):
    pair = Pair(lab, relay, role)
    stored, new = pair.stored, lab.home()
    before = replace(stored)
    pair.move_to(new, relay)
    assert stored.peer_key != before.peer_key
    assert new.one("verify", "second")["sas"] == sas_text(stored.sas) != sas_text(before.sas)
    pair.converse()
    pair.restart_client()
    pair.converse("under only the new keys")
    assert new.run("unseal", input=stored.seal(b"sealed since")).raw == b"sealed since"


@roles
def test_sealed_files_open_both_ways(lab, relay, role):
    pair = Pair(lab, relay, role)
    home, stored = pair.home, pair.stored
    pair.client.stop()
    for data in b"", LONG.encode()[:65_536], LONG.encode():
        assert home.run("unseal", input=stored.seal(data)).raw == data
        assert stored.unseal(home.run("seal", "second", input=data).raw) == data
    assert home.run("unseal", input=armor(stored.seal(b"text"))).raw == b"text"
    assert stored.unseal(unarmor(home.run("seal", "second", "--armor", input=b"text").stdout)) == b"text"


def test_reads_a_refusal(lab, relay):
    client = Client.join(lab.home().invite("second", "--relay", relay.address, "--require-pq"), hybrid=False)
    lab.closers.append(client.stop)
    assert client.wait(lambda: client.device.refusal) == 4


def test_checks_the_pin(relay):
    with pytest.raises(ValueError, match="pinned"):
        Connection(replace(Relay.parse(relay.address), pin=bytes(32)), bytes(32))
