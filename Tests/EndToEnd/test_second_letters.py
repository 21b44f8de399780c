"""The client in Tests/SecondClient writes letters to the real programs and reads theirs, through the real relay."""

import random
import secrets
import time
from dataclasses import replace

import pytest
from harness import PATIENCE, eventually
from SecondClient import letters
from SecondClient.addressing import LETTER, RATCHET, Relay, seal_envelope
from SecondClient.letterboxes import CONTACT, DAY, FIRST_QUEUE, SEND_KEY, SPARE_QUEUE, Letterbox, SendKey
from SecondClient.letters import Letter
from SecondClient.notation import fields
from SecondClient.posting import collect, deposit, drain, give_notice, leave, today
from test_second_client import Pair, roles

LONGEST = random.Random(2).randbytes(125_000).hex()
WEEK = 7 * DAY


def new_letter(text, **changes):
    """The first of a new run, sent a minute ago."""
    sent = int(time.time()) - 60
    return replace(Letter(secrets.randbits(64), 1, sent, sent + WEEK, text.encode()), **changes)


def next_letter(letter, text, **changes):
    return replace(letter, number=letter.number + 1, predecessor=letter.number, body=text.encode(), **changes)


def take(home, count):
    """That many messages, after which no other is unread."""
    messages = home.json("recv", "--count", count, "--timeout", PATIENCE)
    assert home.json("recv") == []
    return messages


def take_texts(home, count):
    return [message["text"] for message in take(home, count)]


def create_key(home, relay, name="ci"):
    """Its relay, and its letterbox as of today."""
    key = SendKey.parse(home.run("key", "create", name, "--relay", relay.address).stdout)
    assert key.relays == (Relay.parse(relay.address),)
    return key.relays[0], key.letterbox.on(today())


def collect_all(relay, box, which):
    """From every day of the letterbox, since a test may run through midnight."""
    return [letter for day in range(box.day, today() + 1) for letter in collect(relay, box.on(day), which)]


class Contacts(Pair):
    """A pair that has exchanged letterboxes."""

    def __init__(self, lab, relay, role="joiner"):
        super().__init__(lab, relay, role, letters=True)
        self.relay, self.letterboxes = self.stored.relay, self.stored.letterboxes
        self.await_exchange()

    def await_exchange(self):
        device, boxes = self.client.device, self.letterboxes
        self.client.wait(lambda: device.statement and 8 in device.statement and boxes.theirs and not boxes.offer)

    def leave(self, *written):
        box = self.letterboxes.theirs.on(today())
        with self.client.lock:
            self.client.device.run.leaves_letters = True
        leave(self.relay, box, *written)
        give_notice(self.stored, box)

    def next_letters(self):
        """What the next notice brings. Both queues must hold the same."""
        box = self.client.wait(lambda: self.client.device.notices).pop(0)
        spare, first = (collect(self.relay, box, which) for which in (SPARE_QUEUE, FIRST_QUEUE))
        assert first == spare
        return first


def test_posts_with_a_key(lab, relay):
    home = lab.home()
    at, box = create_key(home, relay)
    short = new_letter("build 412 passed", sender="runner-é")
    longest, empty = next_letter(short, LONGEST), next_letter(next_letter(short, ""), "", sender=None)
    leave(at, box, short, longest, empty)
    shown = take(home, 3)
    assert [(each["id"], each["text"], each.get("from"), each["sent"]) for each in shown] == [
        (each.id, each.body.decode(), each.sender, each.sent) for each in (short, longest, empty)
    ]
    assert all(each["contact"] == "ci" and each["letter"] and not each.get("after_gap") for each in shown)

    leave(at, box, short, longest, empty, new_letter("after the repeats"))
    assert take_texts(home, 1) == ["after the repeats"]
    home.run("stop")
    leave(at, box, short, longest, empty, new_letter("after the restart"))
    assert take_texts(home, 1) == ["after the restart"]


def test_a_letter_waits_for_its_predecessor_and_then_comes_after_a_gap(lab, relay):
    home = lab.home()
    at, box = create_key(home, relay)
    late, lost = new_letter("late"), new_letter("lost")
    leave(at, box, next_letter(lost, "follows the lost"), next_letter(late, "follows the late"), new_letter("alone"))
    assert take_texts(home, 1) == ["alone"]
    leave(at, box, late)
    assert [(each["text"], each.get("after_gap", False)) for each in take(home, 3)] == [
        ("late", False),
        ("follows the late", False),
        ("follows the lost", True),
    ]


@pytest.mark.parametrize("which", [FIRST_QUEUE, SPARE_QUEUE])
def test_either_queue_is_enough_at_a_start(lab, relay, which):
    home = lab.home()
    at, box = create_key(home, relay)
    home.run("stop")
    leave(at, box, new_letter("one copy is lost"))
    assert len(drain(at, box.queue(which, at.authority))) == 1
    assert take_texts(home, 1) == ["one copy is lost"]


def test_a_stop_leaves_an_unread_letter_in_both_queues(lab, relay):
    home = lab.home()
    at, box = create_key(home, relay)
    home.run("stop")
    sealed = letters.seal(box, letters.pad(new_letter("unread").encode()))
    queues = [box.queue(which, at.authority) for which in (SPARE_QUEUE, FIRST_QUEUE)]
    posted = {queue: letters.wrap(box, queue, sealed) for queue in queues}
    for queue, blob in posted.items():
        deposit(at, queue, [blob])
    assert home.texts(1, "--peek") == ["unread"]
    home.run("stop")
    blobs = {queue: drain(at, queue) for queue in queues}
    for queue in queues:
        assert {letters.unwrap(box, queue, blob) for blob in blobs[queue]} == {sealed}
    assert any(posted[queue] not in blobs[queue] for queue in queues), "what is put back has a new envelope"


def test_reads_what_dyad_post_left(lab):
    relays = [Relay.parse(lab.relay().address) for _ in range(2)]
    box = Letterbox.make(SEND_KEY, time.time() - 3 * DAY)
    job, start = lab.home(env={"DYAD_KEY": SendKey(box, tuple(relays)).text}), int(time.time())
    posted = job.json("post", "build 412 passed", "--from", "runner-é")
    posted += job.json("post", input=LONGEST)
    posted += job.json("post", "--lines", input="one\ntwo\n")

    left = collect_all(relays[0], box, FIRST_QUEUE)
    assert [letter.id for letter in left] == [each["id"] for each in posted]
    assert [(letter.body.decode(), letter.sender, letter.number, letter.predecessor) for letter in left] == [
        ("build 412 passed", "runner-é", 1, None),
        (LONGEST, None, 1, None),
        ("one", None, 1, None),
        ("two", None, 2, 1),
    ]
    for letter in left:
        assert start <= letter.sent <= time.time()
        assert (letter.expires, letter.waits) == (letter.sent + WEEK, False)
    # The document allows a sender to repeat a letter.
    for relay, which in (relays[0], SPARE_QUEUE), (relays[1], FIRST_QUEUE), (relays[1], SPARE_QUEUE):
        assert set(collect_all(relay, box, which)) == set(left)


@roles
def test_exchanges_letterboxes_and_remarks(lab, relay, role):
    pair = Contacts(lab, relay, role)
    client, home, boxes, start = pair.client, pair.home, pair.letterboxes, int(time.time())
    theirs = boxes.theirs
    assert (theirs.kind, len(boxes.ours)) == (CONTACT, 1)
    assert theirs.day in (today() - 1, (start - PATIENCE) // DAY - 1)

    client.send(b"from an hour ago", sent=start - 3600)
    [shown] = take(home, 1)
    assert (shown["sent"], shown["letter"]) == (start - 3600, False)
    home.run("send", "second", "live", "--wait", "delivered")
    assert start <= client.peek(1)[0].sent <= time.time()
    assert not client.device.run.peer_leaves_letters

    pair.restart_client()
    pair.await_exchange()
    assert (boxes.theirs, len(boxes.ours)) == (theirs, 1)

    # As a client that was restored from before the exchange.
    pair.client.stop()
    boxes.theirs = None
    pair.restart_client()
    pair.await_exchange()
    assert boxes.theirs.id != theirs.id
    pair.leave(new_letter("in the new letterbox"))
    assert take_texts(home, 1) == ["in the new letterbox"]


@roles
def test_letters_wait_for_a_stopped_daemon(lab, relay, role):
    pair = Contacts(lab, relay, role)
    pair.client.stop()
    pair.home.run("stop")
    first = new_letter("first")
    regretted = next_letter(first, "never mind")
    last = next_letter(regretted, LONGEST)
    pair.leave(first, regretted, last)
    pair.leave(replace(regretted, body=None, waits=True))
    shown = take(pair.home, 2)
    assert [(each["id"], each["text"]) for each in shown] == [(first.id, "first"), (last.id, LONGEST)]
    assert all(each["contact"] == "second" and each["letter"] and not each.get("after_gap") for each in shown)


def test_a_withdrawal_drops_an_unread_letter(lab, relay):
    pair, letter = Contacts(lab, relay), new_letter("never mind")
    pair.leave(letter)
    assert pair.home.texts(1, "--peek") == ["never mind"]
    pair.leave(replace(letter, body=None, waits=True))
    eventually(lambda: pair.home.peer["unread"] == 0)
    pair.leave(letter, next_letter(letter, "instead", waits=True))
    assert take_texts(pair.home, 1) == ["instead"]


def test_a_message_that_comes_as_a_letter_and_live_is_shown_once(lab, relay):
    pair = Contacts(lab, relay)
    client, home = pair.client, pair.home
    client.lose = lambda blob: True
    message = client.send(b"both ways")
    pair.leave(new_letter("both ways", run=message.run, number=message.numbers.start))
    assert [(each["id"], each["letter"]) for each in take(home, 1)] == [(message.id, True)]
    home.run("stop")
    client.lose = lambda blob: False
    client.send(b"only live")
    assert take_texts(home, 1) == ["only live"]
    client.wait(lambda: message.state == "read")


@roles
def test_reads_what_the_daemon_left(lab, relay, role):
    pair, start = Contacts(lab, relay, role), int(time.time())
    client, home = pair.client, pair.home
    first = home.one("send", "second", "first", "--wait", "left")
    [letter] = pair.next_letters()
    assert (letter.id, letter.body, letter.predecessor, letter.waits) == (first["id"], b"first", None, False)
    assert start <= letter.sent == letter.expires - WEEK <= time.time()
    [live] = client.peek(1)
    assert (live.id, live.sent) == (letter.id, letter.sent)

    second = home.one("send", "second", "--wait", "left", input=LONGEST)
    [longest] = pair.next_letters()
    assert (longest.id, longest.body.decode(), longest.predecessor) == (second["id"], LONGEST, letter.number)
    client.wait(lambda: client.device.run.peer_leaves_letters)

    home.run("cancel", longest.id)
    [withdrawal] = pair.next_letters()
    assert (withdrawal.id, withdrawal.body) == (longest.id, None)
    assert (withdrawal.predecessor, withdrawal.waits) == (letter.number, True)


def test_reads_what_the_daemon_left_by_itself_and_at_its_stop(lab, relay):
    pair = Contacts(lab, relay)
    client, home = pair.client, pair.home
    home.run("send", "second", "unread", "--wait", "delivered")
    client.stop()
    home.run("send", "second", "unanswered")
    box, left = pair.letterboxes.ours[-1], []

    def has_left(count):
        left.extend(collect_all(pair.relay, box, FIRST_QUEUE))
        return len(left) >= count

    eventually(lambda: has_left(2))
    home.run("send", "second", "last")
    home.run("stop", "--leave")
    assert has_left(3)
    assert [(letter.body, letter.predecessor, letter.waits) for letter in left] == [
        (b"unread", None, True),
        (b"unanswered", 1, True),
        (b"last", 2, False),
    ]


@roles
def test_a_handover_brings_new_letterboxes(lab, relay, role):
    pair = Contacts(lab, relay, role)
    boxes, earlier = pair.letterboxes, pair.letterboxes.theirs.on(today())
    pair.move_to(lab.home(), relay)
    pair.await_exchange()
    pair.leave(new_letter("in the new letterbox"))
    leave(pair.relay, earlier, new_letter("in the earlier one"))
    give_notice(pair.stored, earlier)
    assert {each["text"]: each.get("unverified", False) for each in take(pair.home, 2)} == {
        "in the new letterbox": False,
        "in the earlier one": True,
    }

    pair.home.run("send", "second", "from the new device", "--wait", "left")
    assert pair.client.wait(lambda: pair.client.device.notices)[0].id == boxes.ours[-1].id != boxes.ours[0].id
    assert [letter.body for letter in pair.next_letters()] == [b"from the new device"]


class Writer:
    """Makes blobs for a letterbox's first queue, from whichever layer a rule is to be broken at."""

    def __init__(self, relay, box):
        self.box, self.queue = box, box.queue(FIRST_QUEUE, relay.authority)

    def from_sealed(self, sealed):
        return letters.wrap(self.box, self.queue, sealed)

    def from_plaintext(self, plaintext):
        return self.from_sealed(letters.seal(self.box, plaintext))

    def from_fields(self, data):
        return self.from_plaintext(letters.pad(data))

    def from_letter(self, text, **changes):
        return self.from_fields(new_letter(text, **changes).encode())


def broken_blobs(writer, other):
    """Each breaks one rule. Its text names the rule, so a failure tells which one is not kept."""
    box, queue = writer.box, writer.queue

    def padded(text):
        return letters.pad(new_letter(text).encode())

    def sealed(text, to=box):
        return letters.seal(to, padded(text))

    def without(tag):
        letter = new_letter(f"no field {tag}")
        values = {1: letter.run, 2: 1, 5: letter.sent, 6: letter.expires, 8: letter.body}
        return fields(*(pair for pair in values.items() if pair[0] != tag))

    blobs = [
        writer.from_sealed(sealed("tomorrow's seal", box.on(box.day + 1))),
        writer.from_sealed(sealed("another day in the prologue", replace(box, day=box.day - 1))),
        writer.from_sealed(sealed("another kind in the prologue", replace(box, kind=1 - box.kind))),
        writer.from_sealed(sealed("another id in the prologue", replace(box, id=other.id))),
        writer.from_sealed(sealed("another letterbox's seal", other)),
        letters.wrap(box.on(box.day + 1), queue, sealed("tomorrow's envelope")),
        letters.wrap(other, queue, sealed("another letterbox's envelope")),
        letters.wrap(box, bytes(32), sealed("another queue's envelope")),
        seal_envelope(box.day_key, letters.ENVELOPE_LABEL, queue, RATCHET, sealed("another kind of envelope")),
        seal_envelope(box.day_key, letters.ENVELOPE_LABEL, queue, LETTER, b""),
        writer.from_plaintext(padded("padding that is not zero")[:-1] + b"\1"),
        writer.from_plaintext(padded("an envelope that is not full")[:-1]),
        writer.from_plaintext(b"\0\0\1\0" + padded("a length past the end")[4:]),
        *(writer.from_fields(without(tag)) for tag in (1, 2, 5, 6, 8)),
        writer.from_fields(new_letter("a body and a withdrawal").encode() + fields((9, b""))),
        writer.from_fields(new_letter("from is not UTF-8").encode() + fields((7, b"\xc3("))),
        writer.from_letter("number 0", number=0),
        writer.from_letter("number 2^56", number=1 << 56),
        writer.from_letter("predecessor 0", predecessor=0),
        writer.from_letter("its own predecessor", predecessor=1),
        writer.from_letter("sent at 2^40", sent=1 << 40),
        writer.from_letter("expires at 2^40", expires=1 << 40),
        writer.from_letter("too long".ljust(250_001)),
    ]
    controls = "\0\n\x1b\x1f\x7f\x9f\u061c\u200e\u200f\u2028\u202e\u2066\u2069"
    senders = ["", "é" * 32 + "x", *(f"a{each}b" for each in controls)] if box.kind == SEND_KEY else ["a contact"]
    return blobs + [writer.from_letter(f"from {sender!r}", sender=sender) for sender in senders]


def check_that_only_good_letters_are_shown(home, relay, box, other, notify=lambda: None):
    writer = Writer(relay, box)
    broken = broken_blobs(writer, other)
    good = [
        writer.from_fields(new_letter("an unknown field").encode() + fields((99, b"later"))),
        writer.from_letter("the highest number", number=(1 << 56) - 1),
    ]
    deposit(relay, writer.queue, broken + good)
    notify()
    assert sorted(take_texts(home, 2)) == ["an unknown field", "the highest number"]
    senders = home.one("status")["contacts"] + home.json("key", "ls")
    assert [sender["waiting_letters"] for sender in senders] == [0, 0]


@pytest.mark.parametrize("kind", [CONTACT, SEND_KEY])
def test_its_own_reader_drops_broken_letters(kind):
    box, other = (Letterbox.make(kind, time.time()) for _ in range(2))
    writer = Writer(Relay.parse("https://relay.example"), box)

    def read(blob):
        return letters.unseal(box, letters.unwrap(box, writer.queue, blob))

    assert read(writer.from_letter("good")).body == b"good"
    for blob in broken_blobs(writer, other):
        with pytest.raises(ValueError):
            read(blob)


def test_broken_letters_for_a_key_are_not_shown(lab, relay):
    home = lab.home()
    at, box = create_key(home, relay)
    _, other = create_key(home, relay, "other")
    check_that_only_good_letters_are_shown(home, at, box, other)

    letter = new_letter("a key cannot withdraw", sender="é" * 32)
    leave(at, box, replace(letter, body=None, sender=None), letter)
    assert [(each["text"], each["from"]) for each in take(home, 1)] == [("a key cannot withdraw", "é" * 32)]


def test_broken_letters_of_a_contact_are_not_shown(lab, relay):
    pair = Contacts(lab, relay)
    box = pair.letterboxes.theirs.on(today())
    _, other = create_key(pair.home, relay)
    check_that_only_good_letters_are_shown(pair.home, pair.relay, box, other, lambda: give_notice(pair.stored, box))
