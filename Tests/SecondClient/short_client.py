"""Runs a short code's exchange at a relay, from either side, on the caller's thread."""

import os
import ssl
import time
from collections.abc import Iterator
from contextlib import closing

from .addressing import OTHER, Code, Relay, Role
from .client import Connection
from .notation import require
from .short import (
    ENDED,
    FIRST,
    FOURTH,
    PAIR,
    REFUSAL,
    SECOND,
    USED,
    WRONG_WORDS,
    Channel,
    Frame,
    InviterSession,
    JoinerSession,
    ShortCode,
)

PAUSE, PATIENCE, GUESSES = 1, 60, 3


class Line:
    """One role's end of a channel. It is stricter than a real client: a blob that does not open raises ValueError."""

    def __init__(self, relay: Relay, channel: Channel, role: Role) -> None:
        self.channel, self.role = channel, role
        self.unverified_pins: set[bytes] = set()
        self.incoming = self._connect(relay, channel.queue(role))
        self.outgoing = self._connect(relay, channel.queue(OTHER[role]))

    @classmethod
    def joining(cls, words: ShortCode, purpose: int = PAIR) -> "Line":
        """At a relay of which the joiner knows only what the words say."""
        return cls(Relay.parse(f"https://{words.place}"), words.channel(purpose), "joiner")

    def post(self, *frames: Frame) -> None:
        if frames:
            self.outgoing.send(*(self.channel.wrap(OTHER[self.role], frame) for frame in frames))

    def hear(self, wait: int = PAUSE) -> list[Frame]:
        return [self.channel.unwrap(self.role, blob) for blob in self.incoming.fetch(wait)]

    def repeat(self, frame: Frame) -> Iterator[Frame]:
        """Yields all that it hears, and posts the frame again after each pause."""
        end, due = time.monotonic() + PATIENCE, 0.0
        while (now := time.monotonic()) < end:
            if now >= due:
                due = now + PAUSE
                self.post(frame)
            yield from self.hear()
        raise TimeoutError("the frame got no answer")

    def ask(self, frame: Frame) -> Frame:
        """The answer to a frame 1 or 3."""
        steps = (SECOND if frame.step == FIRST else FOURTH, REFUSAL)
        return next(heard for heard in self.repeat(frame) if heard.id == frame.id and heard.step in steps)

    def check_relay(self, code: Code) -> None:
        listed = {relay.pin for relay in code.relays if relay.authority == self.channel.authority}
        require(self.unverified_pins <= listed, "the relay is an impostor")

    def close(self) -> None:
        self.incoming.close()
        self.outgoing.close()

    def _connect(self, relay: Relay, queue: bytes) -> Connection:
        try:
            return Connection(relay, queue)
        except ssl.SSLCertVerificationError:
            connection = Connection(Relay.parse(f"https://{relay.place}"), queue, unverified=True)
            self.unverified_pins.add(connection.pin)
            return connection


class Refused(Exception):
    def __init__(self, refusal: Frame) -> None:
        self.reason = refusal.content[0] if refusal.content[0] in (WRONG_WORDS, USED) else ENDED
        super().__init__(f"refused with reason {self.reason}")


def fetch_code(words: ShortCode, purpose: int = PAIR) -> Code:
    """One guess, as the joiner."""
    with closing(Line.joining(words, purpose)) as line:
        session = JoinerSession(line.channel, words.password)
        answer = line.ask(session.first)
        if answer.step == SECOND:
            answer = line.ask(session.confirm(answer))
        if answer.step == REFUSAL:
            raise Refused(answer)
        code = session.open(answer)
        line.check_relay(code)
        return code


class Inviter:
    """Answers the frames of one channel. It has no rate limit and no expiry, and revokes nothing."""

    def __init__(self, channel: Channel, password: int, code: Code) -> None:
        self.channel, self.password, self.code, self.seed = channel, password, code, os.urandom(32)
        self.verdicts: dict[tuple[bytes, bytes], Frame] = {}  # By id and share.

    def answer(self, frame: Frame) -> list[Frame]:
        session = InviterSession(self.channel, self.password, self.seed, frame)
        name, steps = (frame.id, frame.content[:32]), [verdict.step for verdict in self.verdicts.values()]
        if name in self.verdicts:
            return [self.verdicts[name]]
        if steps.count(REFUSAL) >= GUESSES:
            return [session.refusal(ENDED)]
        if frame.step == FIRST:
            return [session.second]
        if not session.is_confirmed_by(frame):
            self.verdicts[name] = session.refusal(WRONG_WORDS)
        else:
            self.verdicts[name] = session.refusal(USED) if FOURTH in steps else session.fourth(self.code)
        return [self.verdicts[name]]
