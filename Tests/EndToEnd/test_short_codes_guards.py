"""What a short code refuses: guesses, second uses, and relays that are not what they seem."""

import json

import pytest
from faulty import FaultyProxy, faithful
from harness import eventually
from rpc import Caller
from SecondClient.short import PAIR, ShortCode
from socks import RecordingProxy
from wire import METRICS, metrics
from words import Joining, join_and_converse, misheard, offer, relay_with_token


@pytest.fixture
def homes(lab):
    return lab.home(), lab.home()


def stand_in_front(lab, relay, home):
    """From now on `home` reaches the relay through a server with another key. Returns that, and the heads it sees."""
    front, heads, way = FaultyProxy(relay), [], RecordingProxy(lab)
    front.tls.load_cert_chain(*lab.certificate())
    front.behaviour = lambda exchange: heads.append(exchange.head) or faithful(exchange)
    way.detours[relay.port] = front.server.getsockname()[1]
    home.run("config", "set", "proxy", way.url)
    return front, heads


def test_three_wrong_guesses_end_the_code_and_the_waiting_inviter_hears_of_each(homes, relay):
    alice, bob = homes
    waiting = Caller(alice)
    code = waiting.result("invite", {"contact": "bob", "relays": [relay.address], "short": True, "wait": True})["code"]
    for number in (1, 2, 3):
        assert Joining(bob, misheard(code, number)).failure() == (4, "wrong-words")
        assert json.loads(waiting.answers.readline())["params"]["kind"] == "wrong-guess"
    assert json.loads(waiting.answers.readline())["params"]["error"]["data"]["kind"] == "code-revoked"
    assert Joining(bob, code).failure() == (4, "code-revoked")
    assert alice.alarms() == ["wrong-guess"] * 3 and alice.one("status")["codes"] == bob.json("contacts") == []


def test_two_wrong_guesses_do_not(homes, relay):
    alice, bob = homes
    code = offer(alice, relay)["code"]
    assert [Joining(bob, misheard(code, number)).failure() for number in (1, 2)] == [(4, "wrong-words")] * 2
    join_and_converse(alice, bob, code)


def test_racing_guesses_get_three_tries_between_them(lab, relay):
    alice, guessers = lab.home(), [lab.home() for _ in range(4)]
    for guesser in guessers:
        guesser.run("contacts")
    code = offer(alice, relay)["code"]
    racing = [Joining(guesser, misheard(code, number)) for number, guesser in enumerate(guessers, 1)]
    assert sorted(joining.failure()[1] for joining in racing) == ["code-revoked"] + ["wrong-words"] * 3
    assert alice.alarms() == ["wrong-guess"] * 3


def test_a_second_device_with_the_right_words_is_refused_and_raises_an_alarm(lab, homes, relay):
    alice, bob = homes
    code = offer(alice, relay)["code"]
    join_and_converse(alice, bob, code)
    assert Joining(lab.home(), code).failure() == (4, "code-used")
    assert alice.alarms() == ["code-reused"] and len(alice.json("contacts")) == 1


def test_the_fourth_try_of_the_same_words_is_refused_even_in_another_vault(lab, homes):
    alice, bob = homes
    relay = lab.relay(*METRICS)
    (passcode := lab.path("code")).write_text("the main code")
    bob.run("vault", "code", "--new-code-file", passcode)
    wrong = misheard(offer(alice, relay)["code"])
    assert [Joining(bob, wrong).failure() for _ in range(3)] == [(4, "wrong-words")] * 3
    assert Joining(bob, wrong).failure() == (4, "too-many-attempts")
    bob.run("lock", "--all")
    bob.run("unlock", "--code-file", passcode)
    assert Joining(bob, wrong).failure() == (4, "too-many-attempts")


def test_a_join_that_cannot_work_does_not_use_the_words_up(lab, homes, relay):
    alice, bob = homes
    lab.pair(relay, bob=bob, names=("carol", "bob"))
    code = offer(alice, relay)["code"]
    assert Joining(bob, code, name="Carol").failure()[1] == "name-taken"
    assert Joining(bob, code, name="-x").failure()[1] == "bad-name"
    assert Joining(bob, code, relay="not a:relay").failure()[1] == "bad-relay-address"
    assert Joining(alice, code, name="myself").failure()[1] == "own-code"
    join_and_converse(alice, bob, code)
    assert alice.alarms() == []


@pytest.mark.parametrize("way", ["cancel", "hang up", "invite again"])
def test_revoked_words_are_refused(homes, relay, way):
    alice, bob = homes
    waiting = Caller(alice)
    code = waiting.result("invite", {"contact": "bob", "relays": [relay.address], "short": True, "wait": True})["code"]
    if way == "cancel":
        alice.run("invite", "bob", "--cancel")
    elif way == "hang up":
        waiting.answers.close()
        waiting.connection.close()
        eventually(lambda: alice.one("status")["codes"] == [])
    else:
        offer(alice, relay)
    assert Joining(bob, code).failure() == (4, "code-revoked")


def test_a_restart_ends_the_words_and_their_pairing_code(homes, relay):
    alice, bob = homes
    code = offer(alice, relay)["code"]
    alice.kill()
    alice.run("contacts")
    assert alice.one("status")["codes"] == []
    assert Joining(bob, code).is_unanswered()
    join_and_converse(alice, bob, offer(alice, relay)["code"])


@pytest.mark.parametrize("options, polls", [([], 1), (["--all"], 0)])
def test_a_lock_ends_both_sides(lab, options, polls):
    home, relay = lab.home(), lab.relay(*METRICS)
    (passcode := lab.path("code")).write_text("the main code")
    home.run("vault", "code", "--new-code-file", passcode)
    nameplate = ShortCode.parse(offer(home, relay)["code"]).nameplate
    joining = Joining(home, ShortCode(nameplate ^ 1, 2, f"127.0.0.1:{relay.port}").text)
    eventually(lambda: metrics(relay)["waiting_fetches"] == 3)
    home.run("lock", *options)
    assert joining.failure()[1] == "locked"
    # Only the revoked pairing code still answers, while its vault runs.
    eventually(lambda: metrics(relay)["waiting_fetches"] == polls)
    home.run("unlock", "--code-file", passcode)
    assert home.one("status")["codes"] == []


def test_a_server_in_between_is_refused_and_sees_no_token_and_no_other_queue(lab, homes):
    alice, bob = homes
    relay, address = relay_with_token(lab)
    bob.run("relay", "add", relay_with_token(lab)[1])
    front, heads = stand_in_front(lab, relay, bob)
    code = offer(alice, address)["code"]

    assert Joining(bob, code).failure() == (4, "relay-impostor")
    assert bob.alarms() == ["relay-impostor"] and bob.json("contacts") == alice.json("contacts") == []
    assert len(heads) >= 4 and not any(b"authorization" in head.lower() or b"sesame" in head for head in heads)
    channel = ShortCode.parse(code).channel(PAIR)
    uses = {(connection, queue) for connection, queue, _ in front.requests}
    assert sorted(queue for _, queue in uses) == sorted(channel.queue(role).hex() for role in ("inviter", "joiner"))
    assert len({connection for connection, _ in uses}) == 2


@pytest.mark.parametrize("use", ["configured", "contact", "send key"])
def test_a_known_relay_with_a_wrong_pin_gets_no_fallback(lab, homes, relay, use):
    alice, bob = homes
    # The first relay that a home is given becomes its default.
    bob.run("relay", "add", (relay if use == "configured" else lab.relay()).address)
    if use == "contact":
        lab.pair(relay, bob=bob, names=("carol", "bob"))
    elif use == "send key":
        bob.run("key", "create", "ci", "--relay", relay.address)
    front, _ = stand_in_front(lab, relay, bob)
    assert Joining(bob, offer(alice, relay)["code"]).failure() == (4, "wrong-pin")
    assert front.requests == [] and set(bob.alarms()) == {"wrong-pin"}


def test_a_token_that_is_given_without_a_pin_does_not_replace_a_known_pin(lab, homes, relay):
    alice, bob = homes
    bob.run("relay", "add", relay.address)
    front, _ = stand_in_front(lab, relay, bob)
    given = relay.address.split("#")[0] + "#token=sesame"
    assert Joining(bob, offer(alice, relay)["code"], relay=given).failure() == (4, "wrong-pin")
    assert front.requests == []


def test_a_known_relay_does_not_stand_in_for_another_prefix(homes, relay):
    alice, bob = homes
    bob.run("relay", "add", relay.address)
    assert Joining(bob, offer(alice, relay)["code"] + "/other").failure()[0] == 1
    assert bob.run("contacts").stdout == ""


def test_a_proxy_is_obeyed(lab, homes, relay):
    alice, bob = homes
    proxies = [RecordingProxy(lab), RecordingProxy(lab)]
    for home, proxy in zip(homes, proxies, strict=True):
        home.run("config", "set", "proxy", proxy.url)
    # Only the proxies know this name.
    code = offer(alice, relay.at(relay.port, "a" * 56 + ".onion"))["code"]
    join_and_converse(alice, bob, code)
    logins = [asked.login for asked in proxies[1].asked]
    assert len(logins) == len(set(logins))


def test_nothing_goes_round_a_proxy_that_is_down(lab, homes, relay):
    alice, bob = homes
    proxy = RecordingProxy(lab)
    bob.run("config", "set", "proxy", proxy.url)
    proxy.close()
    assert Joining(bob, offer(alice, relay)["code"]).failure() == (1, "proxy-unreachable")
