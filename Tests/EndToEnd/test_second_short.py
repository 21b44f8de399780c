"""The client in Tests/SecondClient exchanges short codes with the real daemon, through the real relay."""

import os
import time
from dataclasses import replace

import pytest
from harness import PATIENCE, eventually
from SecondClient import cpace
from SecondClient.addressing import EXCLUSIVE, HYBRID_REQUIRED, MOVING, Code, Relay, rendezvous_queue
from SecondClient.client import Client
from SecondClient.handshake import sas_text
from SecondClient.notation import public
from SecondClient.posting import drain
from SecondClient.short import (
    ENDED,
    FIRST,
    FOURTH,
    MOVE,
    PAIR,
    REFUSAL,
    SECOND,
    THIRD,
    USED,
    WRONG_WORDS,
    Frame,
    InviterSession,
    JoinerSession,
    ShortCode,
    confirmation,
)
from SecondClient.short_client import Inviter, Line, Refused, fetch_code
from test_second_client import Pair

FIELD = 2**255 - 19


def invalid_shares(valid):
    """The identity in two forms, a top bit, a negative number, and a number that is no point."""
    number = int.from_bytes(valid, "little")
    return [each.to_bytes(32, "little") for each in (0, FIELD, number | 1 << 255, FIELD - number, 2)]


def other(words, by=1):
    """The same nameplate with another password."""
    return replace(words, password=words.password ^ by)


def refusal_of(words):
    with pytest.raises(Refused) as refused:
        fetch_code(words)
    return refused.value.reason


def stray_code(relay, flags=0):
    """Nobody listens at its rendezvous."""
    return Code(flags, int(time.time()) + 300, os.urandom(32), public(os.urandom(32)), (Relay.parse(relay.address),))


def rendezvous(code):
    return drain(code.relays[0], rendezvous_queue(code.psk, code.relays[0].authority))


class PairByWords(Pair):
    def __init__(self, lab, home, client):
        self.home, self.client, self.stored = home, client, client.stored
        lab.closers.append(client.stop)

    def verify_and_converse(self):
        self.client.wait(lambda: self.client.device.session)
        self.home.run("verify", "second", sas_text(self.stored.sas))
        self.converse()


class Invitation:
    """The daemon invites, and the client has the joiner's end of the channel."""

    def __init__(self, lab, relay):
        self.home = lab.home()
        self.words = ShortCode.parse(self.home.invite("second", "--short", "--relay", relay.address))
        self.line = Line.joining(self.words)
        lab.closers.append(self.line.close)

    def session(self, wrong=0):
        return JoinerSession(self.line.channel, self.words.password ^ wrong)

    def third(self, session):
        return session.confirm(self.line.ask(session.first))

    def answers(self, *frames):
        """All the answers to these frames. The inviter answers in order, so a new session behind them marks the end."""
        marker, found = self.session().first, []
        self.line.post(*frames)
        for heard in self.line.repeat(marker):
            if heard.id == marker.id:
                return found
            if heard.id in {frame.id for frame in frames}:
                found.append(heard)


class Mock:
    """The client has the inviter's end of a channel, and the daemon joins."""

    def __init__(self, lab, relay, purpose=PAIR):
        self.home, self.words = lab.home(), ShortCode.draw(Relay.parse(relay.address))
        self.channel = self.words.channel(purpose)
        self.line = Line(Relay.parse(relay.address), self.channel, "inviter")
        self.command = ["join", "second"] if purpose == PAIR else ["move", "send", "--no-wait"]
        self.heard = []
        lab.closers.append(self.line.close)

    def join(self, answer):
        """Answers each frame until the command ends. Returns its status and the last object that it printed."""
        process = self.home.spawn("--json", *self.command, self.words.text)
        end = time.monotonic() + PATIENCE
        while process.child.poll() is None:
            assert time.monotonic() < end, "the command never ended"
            frames = self.line.hear(wait=0)
            for frame in frames:
                self.heard.append(frame)
                self.line.post(*answer(frame))
            time.sleep(0.02)
        self.heard += self.line.hear(wait=0)
        return process.wait(), process.objects[-1]

    def inviter(self, code):
        return Inviter(self.channel, self.words.password, code)

    def false_session(self, frame):
        """With other words, and a new share each time."""
        return InviterSession(self.channel, other(self.words).password, os.urandom(32), frame)

    @property
    def thirds(self):
        return [frame for frame in self.heard if frame.step == THIRD]


def test_the_invalid_shares_are_invalid():
    valid = cpace.generator(b"", b"", b"")
    for share in invalid_shares(valid):
        with pytest.raises(ValueError, match="share"):
            cpace.multiply(cpace.scalar(bytes(range(32))), share)


def test_joins_by_words_and_converses(lab, relay):
    invitation = Invitation(lab, relay)
    assert invitation.words.place == f"127.0.0.1:{relay.port}"
    code = fetch_code(invitation.words)
    assert (code.flags, code.relays) == (0, (Relay.parse(relay.address),))
    PairByWords(lab, invitation.home, Client.join(code.text, hybrid=True)).verify_and_converse()
    assert invitation.home.alarms() == []


def test_invites_by_words_and_converses(lab, relay):
    mock = Mock(lab, relay)
    pair = PairByWords(lab, mock.home, Client.invite(relay.address, hybrid=True))
    status, paired = mock.join(mock.inviter(pair.client.code).answer)
    assert (status, paired["event"]) == (0, "paired")
    pair.verify_and_converse()
    assert mock.home.alarms() == []


def test_joins_by_words_at_a_relay_that_asks_for_a_token(lab):
    (tokens := lab.path("tokens")).write_text("sesame")
    relay, home = lab.relay("--token-file", tokens), lab.home()
    words = ShortCode.parse(home.invite("second", "--short", "--relay", f"{relay.address}&token=sesame"))
    with pytest.raises(ValueError, match="401"):
        fetch_code(replace(words, nameplate=words.nameplate ^ 1))
    code = fetch_code(words)
    assert code.relays[0].token == "sesame"
    PairByWords(lab, home, Client.join(code.text, hybrid=True)).verify_and_converse()


def test_gets_the_code_of_a_move(lab, relay):
    printed = lab.home().json("move", "receive", "--short", "--relay", relay.address, "--no-wait")[0]["code"]
    assert fetch_code(ShortCode.parse(printed), MOVE).flags == EXCLUSIVE | HYBRID_REQUIRED | MOVING


def test_repeats_and_reordered_frames_are_no_guesses(lab, relay):
    invitation = Invitation(lab, relay)
    abandoned = [invitation.session(wrong).first for wrong in (1, 2, 3, 4)]
    seconds = invitation.answers(*abandoned, *reversed(abandoned))
    assert [frame.step for frame in seconds] == [SECOND] * 8 and seconds[:4] == seconds[:3:-1]

    session = invitation.session()
    third = invitation.third(session)
    answers = invitation.answers(third, session.first, third, third, session.first, third)
    fourths = [frame for frame in answers if frame.step != SECOND]
    assert [frame.step for frame in fourths] == [FOURTH] * 6 and len(set(fourths)) == 1
    assert session.open(fourths[0]).relays == (Relay.parse(relay.address),)
    assert invitation.home.alarms() == []


def test_a_repeated_wrong_guess_counts_once_and_cannot_be_mended(lab, relay):
    invitation = Invitation(lab, relay)
    session = invitation.session()
    right = invitation.third(session)
    wrong = replace(right, content=session.share + bytes(32))
    answers = invitation.answers(wrong, wrong, session.first, wrong, wrong, right)
    refusal = Frame(REFUSAL, session.id, bytes([WRONG_WORDS]))
    assert [frame for frame in answers if frame.step != SECOND] == [refusal] * 6
    assert invitation.home.alarms() == ["wrong-guess"]
    assert fetch_code(invitation.words).relays == (Relay.parse(relay.address),)


def test_invalid_shares_and_malformed_frames_are_no_guesses(lab, relay):
    invitation = Invitation(lab, relay)
    session = invitation.session()
    shares = invalid_shares(session.share)
    # An inviter that missed the identity would derive this key, with no need of the words.
    forged = confirmation(cpace.isk(session.id, bytes(32), bytes(32), bytes(32)))
    frames = [Frame(FIRST, session.id, share) for share in shares]
    frames += [Frame(THIRD, session.id, share + forged) for share in shares]
    frames += [Frame(THIRD, session.id, session.share + bytes(size)) for size in (0, 31, 33)]
    frames += [Frame(step, session.id, session.share) for step in (0, SECOND, FOURTH, REFUSAL, 6)]
    assert invitation.answers(*frames) == []
    assert session.open(invitation.line.ask(invitation.third(session))).relays == (Relay.parse(relay.address),)
    assert invitation.home.alarms() == []


def test_the_third_wrong_guess_ends_the_code(lab, relay):
    invitation = Invitation(lab, relay)
    home, words = invitation.home, invitation.words
    waiting = invitation.third(invitation.session())
    assert [refusal_of(other(words, by)) for by in (1, 2)] == [WRONG_WORDS] * 2
    assert len(home.one("status")["codes"]) == 1
    assert refusal_of(other(words, 3)) == WRONG_WORDS
    assert refusal_of(words) == ENDED
    assert invitation.line.ask(waiting) == Frame(REFUSAL, waiting.id, bytes([ENDED]))
    assert home.alarms() == ["wrong-guess"] * 3
    assert home.one("status")["codes"] == []


def test_only_three_of_many_guesses_in_one_batch_are_checked(lab, relay):
    invitation = Invitation(lab, relay)
    thirds = [invitation.third(invitation.session(wrong)) for wrong in (1, 2, 3, 4, 0)]
    refusals = [frame.content[0] for frame in invitation.answers(*thirds) if frame.step != SECOND]
    assert refusals == [WRONG_WORDS] * 3 + [ENDED] * 2


def test_two_wrong_guesses_leave_the_code_to_the_first_right_one(lab, relay):
    invitation = Invitation(lab, relay)
    home, words = invitation.home, invitation.words
    assert [refusal_of(other(words, by)) for by in (1, 2)] == [WRONG_WORDS] * 2
    code = fetch_code(words)
    assert [refusal_of(words), refusal_of(words)] == [USED, ENDED]
    assert home.alarms() == ["wrong-guess"] * 2 + ["code-reused"]
    PairByWords(lab, home, Client.join(code.text, hybrid=True)).verify_and_converse()


def test_a_false_inviter_gets_one_confirmation_from_a_join(lab, relay):
    mock = Mock(lab, relay)

    def answer(frame):
        """New shares at each frame, until the joiner has had time for two repeats."""
        if len(mock.thirds) >= 3:
            return [mock.false_session(frame).refusal(WRONG_WORDS)]
        return [mock.false_session(frame).second for _ in range(4)]

    status, error = mock.join(answer)
    assert (status, error["kind"]) == (4, "wrong-words")
    assert len(mock.thirds) >= 3 and len(set(mock.thirds)) == 1
    assert len({(frame.id, frame.content[:32]) for frame in mock.heard}) == 1


def test_a_false_inviter_gets_no_confirmation_from_the_fourth_join(lab, relay):
    mock = Mock(lab, relay)

    def answer(frame):
        if frame.step == THIRD:
            return [mock.false_session(frame).refusal(WRONG_WORDS)]
        return [mock.false_session(frame).second for _ in range(4)]

    for confirmations, kind in (1, "wrong-words"), (2, "wrong-words"), (3, "wrong-words"), (3, "too-many-attempts"):
        status, error = mock.join(answer)
        assert (status, error["kind"], len(set(mock.thirds))) == (4, kind, confirmations)


def test_a_joiner_ignores_invalid_shares_and_codes_that_do_not_open(lab, relay):
    mock = Mock(lab, relay)
    pair = PairByWords(lab, mock.home, Client.invite(relay.address, hybrid=True))
    inviter = mock.inviter(pair.client.code)

    def answer(frame):
        [good] = inviter.answer(frame)
        false = mock.false_session(frame)
        noise = [false.fourth(stray_code(relay)), replace(false.second, id=bytes(16))]
        noise += [replace(false.second, content=share) for share in invalid_shares(false.second.content)]
        return [*noise, good, good]

    assert mock.join(answer)[0] == 0
    assert len(set(mock.thirds)) == 1
    pair.verify_and_converse()


@pytest.mark.parametrize(
    ("purpose", "flags"),
    [
        (PAIR, MOVING),
        (PAIR, EXCLUSIVE | HYBRID_REQUIRED | MOVING),
        (MOVE, EXCLUSIVE | HYBRID_REQUIRED),
        (MOVE, EXCLUSIVE | MOVING),
    ],
)
def test_a_code_whose_flags_do_not_fit_the_purpose_is_refused(lab, relay, purpose, flags):
    mock, code = Mock(lab, relay, purpose), stray_code(relay, flags)
    inviter = mock.inviter(code)
    status, error = mock.join(inviter.answer)
    assert [verdict.step for verdict in inviter.verdicts.values()] == [FOURTH]
    assert (status, error["kind"]) == (4, "wrong-kind-of-code")
    assert rendezvous(code) == [] and mock.home.json("contacts") == []


def test_a_move_starts_with_a_code_whose_flags_fit(lab, relay):
    mock, code = Mock(lab, relay, MOVE), stray_code(relay, EXCLUSIVE | HYBRID_REQUIRED | MOVING)
    inviter = mock.inviter(code)
    mock.home.spawn(*mock.command, mock.words.text)

    def has_started():
        for frame in mock.line.hear(wait=0):
            mock.line.post(*inviter.answer(frame))
        return rendezvous(code)

    assert eventually(has_started)


def test_a_code_that_pins_another_key_than_the_unverified_relays_is_refused(lab, relay):
    mock, code = Mock(lab, relay), stray_code(relay)
    status, _ = mock.join(mock.inviter(replace(code, relays=(replace(code.relays[0], pin=bytes(32)),))).answer)
    assert (status, mock.home.alarms()) == (4, ["relay-impostor"])
