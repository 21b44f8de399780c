"""A relay that asks for a token lets a holder open a queue to guests, and guests can do nothing else."""

import contextlib

import pytest
from harness import eventually
from releases import COMMITS, folder_of
from spy import Spy
from test_deploy import NamedConnection, is_listening, start_caddy, start_haproxy, start_nginx
from test_shares import relay_with
from test_upgrade import InstalledRelay
from wire import METRICS, Connection, batch, bearer, metrics, new_queue, request

TOKENS = "red1 name=red share=1M\nblue1 name=blue\n"
RED, BLUE = bearer("red1"), bearer("blue1")
RED_USED = 'share_used_bytes{name="red"}'


def ask(connection, target, queue, body=b"", fields=""):
    """On a connection of its own, since a refusal can end one."""
    with contextlib.closing(connection):
        return connection.write(request(target, queue, body, fields)).read()


def opened(connection, operation, token=RED):
    assert connection.write(request(f"/v1/guests?may={operation}", queue := new_queue(), fields=token)).read() == 204
    return queue


def test_a_guest_does_the_one_thing_that_a_queue_is_open_for(lab):
    waker = lab.relay("waker", "--push-server", Spy(lab).address)
    relay, _ = relay_with(lab, TOKENS, "--threads", 2, "--waker", waker.address)
    holder, guest = Connection(relay.port), Connection(relay.port)
    inward, outward = opened(holder, "send"), opened(holder, "fetch")
    assert guest.send(inward, b"question") == 204 and holder.send(outward, b"answer", fields=RED) == 204

    wake = f"Dyad-Wake: {new_queue()}\r\n"
    assert holder.send(private := new_queue(), b"x", fields=BLUE) == 204
    for target, queue, body, fields in [
        ("/v1/fetch", inward, b"", ""),
        ("/v1/send", outward, batch(b"x"), ""),
        ("/v1/send", new_queue(), batch(b"x"), ""),
        ("/v1/fetch", private, b"", ""),
        ("/v1/send", "no queue", batch(b"x"), ""),
        *[(f"/v1/guests?may={may}", queue, b"", "") for may in ("send", "fetch") for queue in (inward, outward)],
        ("/v1/guests?may=send", new_queue(), b"", ""),
        *[(target, queue, b"", wake) for target in ("/v1/bell", "/v1/ring") for queue in (inward, outward)],
        *[("/v1/send", inward, batch(b"x"), wrong) for wrong in (bearer("red2"), "Authorization:\r\n", RED + BLUE)],
        ("/v1/fetch", outward, b"", bearer("red2")),
    ]:
        assert ask(Connection(relay.port), target, queue, body, fields) == 401, (target, fields)
    # A guest's standing does not pass to the next request on its connection.
    assert guest.poll(inward, 0).read() == 401

    assert holder.fetch(inward, RED) == [b"question"] and guest.fetch(outward) == [b"answer"]
    seen = metrics(relay)
    assert seen["guest_queues"] == 2 and seen["wake_ids"] == 0
    assert seen['share_blobs_stored_total{name="red"}'] == seen['share_blobs_fetched_total{name="red"}'] == 2
    assert not any(queue in str(relay.process.errors) for queue in (inward, outward))


def test_what_guests_send_is_bounded_and_charged_to_the_opener(lab):
    relay, _ = relay_with(lab, TOKENS)
    holder, guest = Connection(relay.port), Connection(relay.port)
    queue = opened(holder, "send")
    idle = metrics(relay)[RED_USED]

    # The refusal comes though none of the body was sent, and a chunked body is cut off at the limit.
    head = f"POST /v1/send HTTP/1.1\r\nHost: x\r\nDyad-Queue: {queue}\r\n".encode()
    assert Connection(relay.port).write(head + b"Content-Length: 17000\r\n\r\n").read() == 413
    chunked = head + b"Transfer-Encoding: chunked\r\n\r\n100000\r\n" + batch(bytes(200_000))[:17_000]
    assert Connection(relay.port).write(chunked).read() == 413

    # Together these unfinished sends are larger than the share.
    before = metrics(relay)["memory_used_bytes"]
    unfinished = request("/v1/send", queue, batch(bytes(16_000)))[:-1]
    stalled = [Connection(relay.port).write(unfinished) for _ in range(80)]
    lab.closers += [connection.close for connection in stalled]
    eventually(lambda: metrics(relay)["memory_used_bytes"] > before + 80 * 32_000)
    assert metrics(relay)[RED_USED] == idle

    assert [guest.send(queue, bytes(size)) for size in (16_385, 16_000, 385, 384)] == [413, 204, 429, 204]
    assert metrics(relay)[RED_USED] > idle + 16_384
    assert len(holder.fetch(queue, RED)) == 2 and guest.send(queue, bytes(16_384)) == 204


def test_a_waiting_guest_gets_nothing_once_the_queue_is_opened_the_other_way(lab):
    relay, _ = relay_with(lab, TOKENS)
    holder = Connection(relay.port)
    queue = opened(holder, "fetch")
    guest = Connection(relay.port).poll(queue)
    eventually(lambda: metrics(relay)["waiting_fetches"] == 1)
    assert ask(Connection(relay.port), "/v1/guests?may=send", queue, fields=RED) == 204
    assert holder.send(queue, b"kept", fields=RED) == 204
    assert guest.read() == 401 and holder.fetch(queue, RED) == [b"kept"]


def test_a_relay_without_tokens_agrees_and_keeps_nothing(lab):
    relay = lab.relay(*METRICS)
    connection = Connection(relay.port)
    queue = opened(connection, "fetch", token="")
    assert metrics(relay)["guest_queues"] == 0 and connection.send(queue, bytes(100_000)) == 204
    for target in ("/v1/guests", "/v1/guests?may=", "/v1/guests?may=ring"):
        assert connection.write(request(target, queue)).read() == 400 and b"may=send" in connection.body


def test_the_released_relay_does_not_know_the_route(lab):
    relay = InstalledRelay(lab, program=folder_of(COMMITS[0]) / "dyad-relay")
    assert ask(Connection(relay.port), "/v1/guests?may=send", new_queue()) == 404


def test_open_queues_outlast_an_upgrade(lab):
    (tokens := lab.path("tokens")).write_text(TOKENS + "bare1\n")
    relay = InstalledRelay(lab, "--token-file", tokens, *METRICS)
    with contextlib.closing(Connection(relay.port)) as holder:
        inward, outward = opened(holder, "send"), opened(holder, "fetch", bearer("bare1"))
    used = metrics(relay)[RED_USED]
    relay.upgrade()
    assert metrics(relay)[RED_USED] == used > 0
    guest = Connection(relay.port)
    assert guest.send(inward, b"x") == 204 and guest.fetch(outward) == []
    assert guest.poll(inward, 0).read() == 401 and guest.send(outward, b"x") == 401
    assert metrics(relay)['share_blobs_stored_total{name="red"}'] == 1


@pytest.mark.parametrize("start", [start_nginx, start_caddy, start_haproxy])
def test_guests_reach_their_queues_through_each_proxy_and_the_cluster(isolated, lab, start):
    (tokens := lab.path("tokens")).write_text(TOKENS)
    relays = [lab.relay("--plain", "--token-file", tokens, *METRICS, port=port) for port in (8441, 8442, 8443)]
    start(lab)
    eventually(lambda: is_listening(443))
    holder, guest = NamedConnection(443), NamedConnection(443)
    for _ in range(30):
        inward, outward = opened(holder, "send"), opened(holder, "fetch")
        assert guest.send(inward, b"question") == 204
        guest.poll(outward)
        assert holder.fetch(inward, RED) == [b"question"] and holder.send(outward, b"answer", fields=RED) == 204
        assert guest.read() == 200 and guest.body == batch(b"answer")
    assert ask(NamedConnection(443), "/v1/fetch", inward) == 401
    assert ask(NamedConnection(443), "/v1/send", inward, batch(bytes(16_385))) == 413
    assert sum(metrics(relay)["guest_queues"] > 0 for relay in relays) == (3 if start is start_haproxy else 1)
