"""Pairing, reconnection and handover with one contact. It has no I/O and no clock: `client.py` brings both."""

import os
from dataclasses import dataclass, field

from .addressing import (
    HANDSHAKE,
    NOTICE,
    OTHER,
    RATCHET,
    RESET,
    Code,
    Relay,
    Role,
    pair_queue,
    rendezvous_queue,
    reply_queue,
    unwrap,
    wrap,
)
from .handshake import (
    REFUSAL,
    InviterAttempt,
    JoinerAttempt,
    Request,
    Secrets,
    Session,
    Side,
    frame,
    pair_keys,
    read_frame,
    read_request,
    write_request,
)
from .letterboxes import DAY, Exchange, Letterbox
from .notation import Fields, fields, public, require
from .packets import Packet
from .run import CONTROL, PROBE, Run
from .sealed import Direction, Offer, Prekeys

PAUSE, STATEMENT, UNKNOWN_ATTEMPT = 0.5, b"\1", 1
LETTERS = 8  # The capability.


@dataclass
class Stored:
    """What outlasts a restart. `keys` are the pair key and the handover key."""

    role: Role
    relay: Relay
    hybrid: bool
    letterboxes: Exchange | None = None  # With None it lists no capability, like the first release.
    static: bytes = field(default_factory=lambda: os.urandom(32))
    prekeys: Prekeys = field(default_factory=Prekeys)
    keys: tuple[bytes, bytes] | None = None
    next_keys: tuple[bytes, bytes] | None = None
    peer_key: bytes = b""
    sas: bytes = b""

    def seal(self, data: bytes) -> bytes:
        number, prekey = self.prekeys.spend()
        direction = self._direction(OTHER[self.role])
        return direction.seal(data, number, prekey, self.prekeys.offer(), os.urandom(32), os.urandom(16))

    def unseal(self, file: bytes) -> bytes:
        data, number, offer = self._direction(self.role).open(file, self.prekeys.ours)
        self.prekeys.take(offer)
        if number:
            del self.prekeys.ours[number]
        return data

    def _direction(self, to: Role) -> Direction:
        assert self.keys
        ours, theirs = public(self.static), self.peer_key
        return Direction(to, self.keys[0], ours + theirs if self.role == "inviter" else theirs + ours)


class Device:
    """Pairs under `code`, or reconnects without one. Feed it with `hear`, and post what `step` returns."""

    def __init__(self, stored: Stored, code: Code | None = None) -> None:
        self.stored, self.code, self.run = stored, code, Run()
        self.session: Session | None = None
        self.statement: Fields | None = None  # The peer's latest.
        self.notices: list[Letterbox] = []  # Ours, each as of the day that a notice named.
        self.refusal = 0
        self.out: list[tuple[bytes, bytes]] = []
        self.now = self.due = 0.0
        # The joiner's:
        self.attempt: JoinerAttempt | None = None
        self.served: set[Request] = set()
        self.unserved: set[Request] = set()
        # The inviter's:
        self.serial = 0 if code else 1
        self.unfinished: dict[bytes, InviterAttempt] = {}
        self.finished: set[bytes] = set()
        if stored.role == "joiner":
            self._begin()

    def queues(self, now: float) -> dict[bytes, bytes]:
        """Those to poll, each with its PSK."""
        stored, authority, today = self.stored, self.stored.relay.authority, int(now // DAY)
        found = {
            pair_queue(key, stored.role, day, authority): key
            for key in self._pair_keys()
            for day in (today - 1, today, today + 1)
        }
        if self.code and self.attempt:
            found[reply_queue(self.code.psk, self.attempt.attempt, authority)] = self.code.psk
        elif self.code:
            found[rendezvous_queue(self.code.psk, authority)] = self.code.psk
        return found

    def step(self, now: float) -> list[tuple[bytes, bytes]]:
        """The queues and blobs that are due."""
        self.now = now
        if now >= self.due:
            self.due = now + PAUSE
            if self.attempt:
                self._post_frame(self.attempt.frame)
            elif not self.session and not self.code:
                self._post(RESET, write_request((self.run.id, self.serial)))
            if self.run.awaited or self.stored.next_keys and self.stored.role == "joiner":
                self.run.owe(PROBE)
        while self.session and (packet := self.run.next_packet()):
            self._post(RATCHET, self.session.encrypt(packet.encode()))
            if packet.answer and not self.attempt:
                self.due = now + PAUSE
        out, self.out = self.out, []
        return out

    def hear(self, queue: bytes, blob: bytes, now: float) -> None:
        """Raises ValueError for what it drops as malformed. Stale frames are only ignored."""
        self.now, stored = now, self.stored
        if not (psk := self.queues(now).get(queue)):
            return
        kind, payload = unwrap(psk, stored.role, queue, blob)
        if stored.next_keys and psk == stored.next_keys[0]:
            stored.keys, stored.next_keys, self.unfinished = stored.next_keys, None, {}
            self.run.owe(PROBE)
        if kind == RATCHET:
            self._hear_ratchet(payload[:8], payload[8:])
        elif kind == HANDSHAKE:
            (self._hear_inviter if stored.role == "joiner" else self._hear_joiner)(*read_frame(payload))
        elif kind == NOTICE and stored.letterboxes:
            self.notices.append(stored.letterboxes.noticed(payload))
        elif kind == RESET and stored.role == "joiner" and (request := read_request(payload)) not in self.served:
            self.unserved.add(request)
            if not self.attempt:
                self._begin()

    def state_terms(self, proposal: bytes | None = None) -> None:
        """Sends a statement, perhaps with a proposal for the lifetime."""
        offer = self.stored.prekeys.offer(batch=False)
        statement = fields((1, fields((1, proposal))), (2, b""), (3, DAY.to_bytes(4)), (5, offer))
        statement += fields((7, LETTERS if self.stored.letterboxes else None), (8, self._letter_terms()))
        self.run.outgoing[CONTROL].add(STATEMENT + statement)

    def _letter_terms(self) -> bytes | None:
        return self.stored.letterboxes.terms() if self.stored.letterboxes and self.run.peer_lists_letters else None

    def _side(self) -> Side:
        stored = self.stored
        if self.code:
            return Side.pairing(stored.role, stored.static, self.code, stored.hybrid, stored.prekeys.offer())
        assert stored.keys
        return Side.reconnection(stored.role, stored.static, stored.keys, stored.peer_key, stored.hybrid)

    def _begin(self) -> None:
        self.served, self.unserved = self.served | self.unserved, set()
        self.attempt, self.due = JoinerAttempt(self._side(), self.run.id, Secrets()), 0

    def _hear_inviter(self, step: int, attempt: bytes, body: Fields) -> None:
        if not self.attempt or attempt != self.attempt.attempt:
            return
        if step == 2 and not self.attempt.session:
            self._store_pairing(self.attempt.read_second(body))
            self.due = 0
        elif step == REFUSAL and body.number(3) == UNKNOWN_ATTEMPT:
            self._begin()
        elif step == REFUSAL and self.code:
            self.refusal, self.attempt = body.number(3), None

    def _hear_joiner(self, step: int, attempt: bytes, body: Fields) -> None:
        if attempt in self.finished:
            return
        if step == 1:
            if attempt not in self.unfinished:
                request = self.run.id, self.serial
                self.unfinished[attempt] = InviterAttempt(self._side(), request, Secrets(), attempt, body)
            self._post_frame(self.unfinished[attempt].frame)
        elif step == 3 and attempt in self.unfinished:
            session = self.unfinished[attempt].read_third(body)
            attempts = list(self.unfinished)
            for earlier in attempts[: attempts.index(attempt) + 1]:
                del self.unfinished[earlier]
            self.finished.add(attempt)
            self._store_pairing(session)
            self._switch(session)
            self.run.owe(PROBE)
        elif step == 3:
            self._post_frame(frame(REFUSAL, attempt, (3, UNKNOWN_ATTEMPT)))

    def _hear_ratchet(self, session_id: bytes, message: bytes) -> None:
        sessions = self.session, self.attempt.session if self.attempt else None
        if not (session := next((each for each in sessions if each and each.id == session_id), None)):
            return
        try:
            plaintext = session.ratchet.decrypt(message)
        except ValueError:
            return  # A repeat, as from a joiner that posts under two keys.
        if self.attempt and session is self.attempt.session:
            self.served.add(self.attempt.request)
            self.attempt = None
            self._switch(session)
            if self.unserved - self.served:
                self._begin()
        for control in self.run.hear(Packet.decode(plaintext)):
            if control.startswith(STATEMENT):
                self._hear_statement(Fields(control[1:]))

    def _hear_statement(self, statement: Fields) -> None:
        self.statement, stated = statement, self._letter_terms()
        if 5 in statement:
            self.stored.prekeys.take(Offer.decode(statement[5]))
        if not (letterboxes := self.stored.letterboxes):
            require(8 not in statement, "letter terms, though we do not list the capability")
            return
        self.run.peer_lists_letters = 7 in statement and bool(statement.number(7) & LETTERS)
        if not self.run.peer_lists_letters:
            letterboxes.theirs = None
        elif 8 in statement:
            letterboxes.hear(Fields(statement[8]), self.now)
        if self._letter_terms() != stated:
            self.state_terms()

    def _store_pairing(self, session: Session) -> None:
        if self.code:
            stored = self.stored
            stored.keys, stored.hybrid = pair_keys(self.code.psk, session.secret), session.hybrid
            stored.peer_key, stored.sas = session.peer_key, session.sas
            if session.peer_offer:
                stored.prekeys.take(Offer.decode(session.peer_offer))

    def _switch(self, session: Session) -> None:
        stored, self.session, self.code = self.stored, session, None
        if session.handover and stored.keys:
            stored.peer_key, stored.sas = session.peer_key, session.sas
            stored.next_keys = pair_keys(stored.keys[0], session.secret)
            if stored.letterboxes:
                stored.letterboxes.hand_over()
        if self.run.meet(session.peer_run):
            if stored.letterboxes:
                stored.letterboxes.offer = None  # A letterbox is offered to one run only.
            self.state_terms()

    def _pair_keys(self) -> list[bytes]:
        return [keys[0] for keys in (self.stored.keys, self.stored.next_keys) if keys]

    def _post_frame(self, payload: bytes) -> None:
        if not self.code:
            return self._post(HANDSHAKE, payload)
        psk, authority, to = self.code.psk, self.stored.relay.authority, OTHER[self.stored.role]
        queue = rendezvous_queue(psk, authority) if to == "inviter" else reply_queue(psk, payload[1:33], authority)
        self.out.append((queue, wrap(psk, to, queue, HANDSHAKE, payload)))

    def _post(self, kind: int, payload: bytes) -> None:
        to = OTHER[self.stored.role]
        for key in self._pair_keys()[: 2 if to == "inviter" else 1]:
            queue = pair_queue(key, to, int(self.now // DAY), self.stored.relay.authority)
            self.out.append((queue, wrap(key, to, queue, kind, payload)))
