"""Pairing and moving by four words, through each kind of relay and with none."""

import json
import re
import time

import pytest
from faulty import FaultyProxy, faithful
from harness import Relay, converse, eventually, free_port
from lan import ROUTER, hosts
from releases import COMMITS, folder_of
from rpc import Caller
from SecondClient.short import ShortCode
from test_deploy import ADDRESS, is_listening, start_haproxy
from wire import METRICS, batch, metrics
from words import Joining, join_and_converse, misheard, offer, relay_with_token


class ReleasedRelay(Relay):
    def start(self):
        words = [folder_of(COMMITS[0]) / "dyad-relay", "--listen", f"{self.host}:{self.port}", *self.options]
        self.process = self.lab.spawn(words, env={"STATE_DIRECTORY": str(self.state)})
        self.address = self.process.line()


@pytest.fixture
def homes(lab):
    return lab.home(), lab.home()


def everything_shown(home):
    return "".join(home.run("--json", *words).stdout for words in (["status"], ["events"], ["move", "status"]))


def test_words_pair_through_a_self_signed_relay_that_the_joiner_has_never_seen(homes, relay):
    alice, bob = homes
    result = offer(alice, relay)
    assert re.fullmatch(rf"([a-z]+-){{3}}[a-z]+@127\.0\.0\.1:{relay.port}", result["code"]) and "warning" not in result
    assert 290 < result["expires"] - time.time() <= 300
    assert alice.one("status")["codes"] == [{"contact": "bob", "expires": result["expires"]}]
    join_and_converse(alice, bob, result["code"])
    # From here on the relay is known by the inviter's pin.
    assert [known["relay"] for known in bob.one("status")["relays"]] == [relay.address]
    assert alice.alarms() == bob.alarms() == []
    assert "dyad1" not in (everything_shown(alice) + everything_shown(bob)).lower()


def test_words_pair_through_a_relay_that_an_authority_vouches_for(lab):
    cert, key = lab.certificate()
    relay = lab.relay("--cert", cert, "--key", key)
    alice, bob, carol = (lab.home(env=env) for env in [{"SSL_CERT_FILE": str(cert)}] * 2 + [{}])
    address = f"https://localhost:{relay.port}"
    join_and_converse(alice, bob, offer(alice, address)["code"])
    # Without that authority nothing vouches for the key, since the code has no pin.
    assert Joining(carol, offer(alice, address, name="carol")["code"]).failure() == (4, "relay-impostor")


@pytest.mark.parametrize("way", ["location", "whole address", "default"])
def test_words_alone_find_their_relay(homes, relay, way):
    alice, bob = homes
    words, _, location = offer(alice, relay)["code"].partition("@")
    assert Joining(bob, words).failure() == (2, "no-relay")
    if way == "default":
        bob.run("relay", "add", relay.address)
    given = {"location": location, "whole address": relay.address, "default": None}[way]
    join_and_converse(alice, bob, words, relay=given)


def test_the_relay_after_the_words_comes_before_any_other(lab, homes, relay):
    alice, bob = homes
    bob.run("relay", "add", lab.relay().address)
    join_and_converse(alice, bob, offer(alice, relay)["code"], relay=f"127.0.0.1:{free_port()}")


def test_words_name_the_first_relay_that_works(homes, relay):
    alice, bob = homes
    dead = relay.at(free_port())
    assert Caller(alice).refusal("invite", {"contact": "bob", "relays": [dead], "short": True})["kind"] == (
        "relay-unreachable"
    )
    code = offer(alice, dead, relay)["code"]
    assert code.endswith(f":{relay.port}")
    join_and_converse(alice, bob, code)


def test_words_are_drawn_again_while_their_queues_are_in_use(homes, relay):
    alice, bob = homes
    proxy, filled = FaultyProxy(relay), []

    def fill(limit):
        def behaviour(exchange):
            if not exchange.is_fetch or len(filled) >= limit:
                return faithful(exchange)
            filled.append(exchange)
            body = batch(b"x" * 256)
            exchange.write(f"HTTP/1.1 200 X\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)

        return behaviour

    proxy.behaviour = fill(1)
    code = offer(alice, proxy)["code"]
    assert len({queue for _, queue, _ in proxy.requests}) == 4
    join_and_converse(alice, bob, code)
    proxy.behaviour = fill(1000)
    refusal = Caller(alice).refusal("invite", {"contact": "carol", "relays": [proxy.address], "short": True})
    assert refusal["kind"] == "relay-busy" and alice.one("status")["codes"] == []


def test_words_pair_through_a_relay_that_asks_for_a_token_even_after_it_restarts(lab, homes):
    alice, bob = homes
    relay, address = relay_with_token(lab)
    result = offer(alice, address)
    assert "warning" not in result
    elsewhere = ShortCode(ShortCode.parse(result["code"]).nameplate ^ 1, 0, result["code"].partition("@")[2])
    refusal = Caller(bob).refusal("join", {"contact": "alice", "code": elsewhere.text})
    assert refusal["kind"] == "bad-token" and "needs a token" in refusal["message"] and "words" in refusal["hint"]
    join_and_converse(alice, bob, result["code"])

    carol, code = lab.home(), offer(alice, address, name="carol")["code"]
    relay.kill()
    relay.start()
    eventually(lambda: "result" in Joining(carol, code).answer())


def test_words_pair_through_a_released_relay(lab, homes):
    alice, bob = homes
    result = offer(alice, ReleasedRelay(lab))
    assert "warning" not in result
    join_and_converse(alice, bob, result["code"])


@pytest.mark.parametrize("is_configured", [False, True])
def test_a_released_relay_with_a_token_must_be_known_to_the_joiner(lab, homes, is_configured):
    alice, bob = homes
    (tokens := lab.path("tokens")).write_text("sesame\n")
    address = ReleasedRelay(lab, "--token-file", tokens).address + "&token=sesame"
    result = offer(alice, address)
    assert "must first configure it" in result["warning"] and "sesame" not in json.dumps(result)
    assert Joining(bob, result["code"]).failure() == (4, "bad-token")
    if is_configured:
        bob.run("relay", "add", address)
    join_and_converse(alice, bob, result["code"], relay=None if is_configured else address)


def test_words_pair_through_the_cluster(isolated, lab):
    (tokens := lab.path("tokens")).write_text("sesame\n")
    for port in (8441, 8442, 8443):
        lab.relay("--plain", "--token-file", tokens, port=port)
    _, authority = start_haproxy(lab)
    alice, bob = (lab.home(env={"SSL_CERT_FILE": str(authority)}) for _ in range(2))
    address = ADDRESS + "#token=sesame"
    eventually(lambda: is_listening(443) and alice.run("relay", "test", address, status=None).returncode == 0)
    code = offer(alice, address)["code"]
    assert code.endswith("@localhost")
    join_and_converse(alice, bob, code)


def test_words_pair_on_a_local_network_with_no_relay(isolated, lab):
    alice, bob = (host.home() for host in hosts(lab, 2))
    code = offer(alice)["code"]
    assert "@" not in code
    assert Joining(bob, misheard(code)).failure() == (4, "wrong-words")
    join_and_converse(alice, bob, code)
    assert alice.peer["relays"] == [] and alice.alarms() == ["wrong-guess"]


def test_guesses_that_race_by_the_relay_and_by_the_local_network_count_together(isolated, lab):
    alice, near = (host.home() for host in hosts(lab, 2))
    far = lab.home()
    code = offer(alice, lab.relay(host=ROUTER))["code"]
    guesses = [(far, misheard(code, 1)), (near, misheard(code, 2).partition("@")[0]), (far, misheard(code, 3))]
    racing = [Joining(home, guess, name=f"alice{number}") for number, (home, guess) in enumerate(guesses)]
    assert [joining.failure() for joining in racing] == [(4, "wrong-words")] * 3
    assert Joining(near, code.partition("@")[0]).failure() == (4, "code-revoked")
    assert alice.alarms() == ["wrong-guess"] * 3


def test_the_local_network_stands_in_for_a_relay_that_is_down(isolated, lab):
    alice, bob = (host.home() for host in hosts(lab, 2))
    relay = lab.relay(host=ROUTER)
    alice.run("relay", "add", relay.address)
    relay.kill()
    result = offer(alice)
    assert "only on the local network" in result["warning"]
    join_and_converse(alice, bob, result["code"])


def receive_move(new, relay):
    caller = Caller(new)
    answer = caller.ask("move.receive", {"relays": [relay.address], "short": True})
    if answer.get("error", {}).get("data", {}).get("kind") == "pq-unavailable":
        pytest.skip("a move by words needs ML-KEM")
    return caller, answer["result"]["code"]


def test_a_vault_moves_by_words(lab, relay, pair):
    (old, friend), new = pair, lab.home()
    waiting, code = receive_move(new, lab.relay())
    assert new.one("move", "status")["code"] == code and "dyad1" not in everything_shown(new).lower()
    assert Caller(old).refusal("move.send", {"code": misheard(code)})["kind"] == "wrong-words"
    assert json.loads(waiting.answers.readline())["params"]["kind"] == "wrong-guess"
    assert old.one("move", "status")["state"] == "none"

    Caller(old).result("move.send", {"code": code})
    sas = eventually(lambda: old.one("move", "status")["sas"])
    eventually(lambda: new.one("move", "status")["sas"] == sas)
    for home in (old, new):
        home.run("move", "confirm", sas)
    eventually(lambda: [home.one("move", "status")["state"] for home in (old, new)] == ["done", "done"])
    converse(new, friend)
    assert old.json("contacts") == []


def test_words_for_a_move_reach_no_pairing(lab, relay):
    new, other = lab.home(), lab.home()
    _, code = receive_move(new, relay)
    assert Joining(other, code).is_unanswered()
    assert new.one("move", "status")["code"] == code and new.alarms() == []


def test_a_move_without_ml_kem_is_refused_before_any_words_are_used(lab, relay):
    classical = lab.home(program=lab.bare_program())
    caller = Caller(classical)
    if classical.one("status")["ml_kem"]:
        pytest.skip("the system's OpenSSL has ML-KEM")
    assert caller.refusal("move.receive", {"relays": [relay.address], "short": True})["kind"] == "pq-unavailable"
    code = ShortCode(1, 2, f"127.0.0.1:{free_port()}").text
    assert caller.refusal("move.send", {"code": code})["kind"] == "pq-unavailable"


def test_a_restart_ends_a_move_that_waits_for_words(lab, relay):
    new = lab.home()
    receive_move(new, relay)
    new.kill()
    assert "dyad1" not in everything_shown(new).lower()
    eventually(lambda: new.one("move", "status")["state"] in ("cancelled", "none"))
    assert new.one("move", "status").get("code") is None
    receive_move(new, relay)


def test_words_expire_and_leave_no_poll(lab, homes):
    alice, _ = homes
    relay, waiting = lab.relay(*METRICS), Caller(alice)
    params = {"contact": "bob", "relays": [relay.address], "short": True, "wait": True}
    assert [waiting.refusal("invite", {**params, "ttl": ttl})["kind"] for ttl in (0, 901)] == ["usage"] * 2
    waiting.result("invite", {**params, "ttl": 1})
    assert json.loads(waiting.answers.readline())["params"]["error"]["data"]["kind"] == "code-expired"
    assert alice.one("status")["codes"] == []
    # The revoked pairing code still answers for its last minute.
    eventually(lambda: metrics(relay)["waiting_fetches"] == 1)


def test_a_joiner_that_leaves_stops_asking(lab, homes):
    _, bob = homes
    relay = lab.relay(*METRICS)
    joining = Joining(bob, ShortCode(1, 2, f"127.0.0.1:{relay.port}").text)
    eventually(lambda: metrics(relay)["waiting_fetches"] == 1)
    joining.leave()
    eventually(lambda: metrics(relay)["waiting_fetches"] == 0)


def test_a_relay_that_cannot_be_reached_is_named_at_once(homes):
    assert Joining(homes[1], ShortCode(1, 2, f"127.0.0.1:{free_port()}").text).failure() == (1, "relay-unreachable")
