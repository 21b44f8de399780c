"""Short codes through a daemon's socket."""

import json
import select
from dataclasses import replace

from harness import converse
from rpc import Caller
from SecondClient.short import ShortCode


def offer(home, *relays, name="bob", **more):
    """The result of `invite`."""
    addresses = [getattr(relay, "address", relay) for relay in relays]
    return Caller(home).result("invite", {"contact": name, "relays": addresses, "short": True, **more})


def misheard(code, number=1):
    """Other words with the same nameplate and a good checksum."""
    parsed = ShortCode.parse(code)
    return replace(parsed, password=parsed.password ^ number).text


class Joining(Caller):
    """A `join` whose answer is read later."""

    def __init__(self, home, code, name="alice", **more):
        super().__init__(home)
        request = {"jsonrpc": "2.0", "id": 1, "method": "join", "params": {"contact": name, "code": code, **more}}
        self.connection.sendall(json.dumps(request).encode() + b"\n")

    def answer(self):
        return json.loads(self.answers.readline())

    def failure(self):
        """The error's status and kind."""
        error = self.answer()["error"]
        assert error["message"] and error["data"]["hint"]
        return error["code"], error["data"]["kind"]

    def is_unanswered(self):
        """After longer than a repeat of its first frame takes."""
        return not select.select([self.connection], [], [], 2)[0]

    def leave(self):
        self.answers.close()
        self.connection.close()


def join_and_converse(alice, bob, code, **more):
    answer = Joining(bob, code, **more).answer()
    assert "result" in answer, answer
    alice.run("verify", "bob", answer["result"]["sas"])
    converse(alice, bob)


def relay_with_token(lab):
    """Returns the relay, and its address with the token."""
    (tokens := lab.path("tokens")).write_text("sesame\n")
    relay = lab.relay("--token-file", tokens)
    return relay, relay.address + "&token=sesame"


def short_invitation(lab, relay):
    """The inviter, the four words, and the relay as the code names it."""
    alice = lab.home()
    words, _, place = alice.invite("bob", "--short", "--relay", relay.address).partition("@")
    return alice, words.split("-"), place
