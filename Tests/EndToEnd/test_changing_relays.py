import socket

import pytest
from harness import converse, eventually


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_with_no_relay_sending_queues_and_says_so(lab, relay):
    alice, bob = lab.pair(relay, options=["--exclusive"])
    spare = lab.relay()
    for home in (alice, bob):
        home.run("relay", "add", spare.address)
    relay.kill()
    alice.run("stop")
    assert "cannot reach the relay" in alice.run("send", "bob", "patient").stderr
    assert "exclusive" in alice.peer["stuck"] and alice.peer["stuck"] in alice.run("status").stdout
    assert alice.fails(3, "ping", "bob", "--timeout", 1) == "timeout"
    relay.start()
    assert bob.texts(1) == ["patient"] and alice.one("ping", "bob")["milliseconds"] >= 0
    eventually(lambda: alice.peer["stuck"] is None)


def test_status_tells_an_absent_peer_from_a_dead_relay(pair):
    alice, bob = pair
    converse(alice, bob)
    bob.run("stop")
    alice.run("send", "bob", "hello")
    assert "stopped answering" in eventually(lambda: alice.peer["stuck"])


def test_a_pair_moves_to_a_proposed_relay(lab, relay, pair):
    alice, bob = pair
    new = lab.relay()
    alice.run("relay", "propose", "bob", new.address)
    assert str(new.port) in eventually(lambda: bob.peer["notes"])[0]
    bob.run("relay", "accept", "alice")
    relay.kill()
    eventually(lambda: alice.peer["relays"] == bob.peer["relays"] == [new.address.partition("#")[0]])
    converse(alice, bob)


def test_replace_gives_a_pair_a_relays_new_key(lab, relay):
    alice, bob = lab.pair(relay, options=["--exclusive"])
    old, relay.state = relay.address, lab.path("fresh")
    relay.kill()
    relay.start()
    alice.run("send", "bob", "waiting")
    assert eventually(alice.alarms) == ["wrong-pin"]
    for home in (alice, bob):
        assert home.one("relay", "replace", old, relay.address)["pairs"] == 1
    assert bob.texts(1) == ["waiting"]


def test_a_relay_is_reached_by_name(lab, relay):
    converse(*lab.pair(relay.at(relay.port, "LocalHost")))


@pytest.mark.skipif(not has_ipv6(), reason="this host has no IPv6 loopback")
def test_a_relay_is_reached_over_ipv6(lab):
    converse(*lab.pair(lab.relay(host="[::1]")))
