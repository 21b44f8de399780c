"""`dyad post`, with the maker of the key at the other end."""

from harness import PATIENCE, numbered


def key_of(receiver, *relays):
    return receiver.run(
        "key", "create", "ci", *(word for relay in relays for word in ("--relay", relay.address))
    ).stdout


def test_many_copies_of_a_key_post_at_once_and_each_letter_shows_once_under_its_id(lab):
    receiver = lab.home()
    job = lab.home(env={"DYAD_KEY": key_of(receiver, lab.relay(), lab.relay())})
    receiver.run("stop")
    posters = [job.spawn("--json", "post", "--from", f"runner {number}", f"build {number}") for number in range(20)]
    assert [poster.wait() for poster in posters] == [0] * 20 and not job.path.exists()

    letters = receiver.json("recv", "--count", 20, "--timeout", PATIENCE)
    assert {letter["id"]: (letter["from"], letter["text"]) for letter in letters} == {
        poster.objects[0]["id"]: (f"runner {number}", f"build {number}") for number, poster in enumerate(posters)
    }
    job.run("post", "the last")
    assert receiver.texts(1) == ["the last"]


def test_lines_arrive_in_order_and_a_whole_body_exactly_at_each_of_two_receivers(lab, relay):
    receivers = [lab.home(), lab.home()]
    job = lab.home(env={"DYAD_KEY": "".join(key_of(receiver, relay) for receiver in receivers)})
    job.run("post", "--lines", input="\r\n".join(numbered(50)))
    assert [receiver.texts(50) for receiver in receivers] == [numbered(50)] * 2
    body = bytes(range(250)) * 1000
    job.run("post", input=body)
    for receiver in receivers:
        assert receiver.run("recv", "--count", 1, "--raw", "--timeout", PATIENCE).raw == body


def test_a_relay_that_is_really_full_says_so_and_keeps_what_was_left(lab):
    receiver = lab.home()
    job = lab.home(env={"DYAD_KEY": key_of(receiver, lab.relay("--max-memory", "1M"))})
    receiver.run("stop")
    body = "x" * 250_000
    job.run("post", input=body)
    assert job.fails(3, "post", "--timeout", "2s", input=body.upper()) == "relay-full"
    assert receiver.texts(1) == [body]
