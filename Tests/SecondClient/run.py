"""Reliable, ordered messages with receipts, over packets that may be lost, repeated or reordered."""

import secrets
from dataclasses import dataclass, field

from .notation import Reader, require
from .packets import FIRST, LAST, PIECE_SIZE, VOID, WITHDRAWAL, Packet, Piece, Remarks, Section, runs

CONTROL, MESSAGES, BULK = LANES = 0, 1, 2
ROOM, WINDOW, PACKET_SIZE = 32 << 20, 512 << 10, 192_036
NO_ANSWER, ANSWER, PROBE = 0, 1, 2


@dataclass
class Message:
    run: int
    numbers: range
    body: bytes
    state: str = "queued"
    sent: int | None = None  # Unix time. A receiver has it only from remarks.

    @property
    def id(self) -> str:
        return f"{self.run:016x}-{self.numbers.start}"


class Outgoing:
    """The sending half of a lane."""

    def __init__(self, run: int) -> None:
        self.run, self.next = run, 1
        self.messages: list[Message] = []
        self.pieces: dict[int, Piece] = {}
        self.start_over()

    def start_over(self) -> None:
        self.delivered = self.room = 0
        self.went_in: dict[int, int] = {}  # The packet of each piece that is on its way or has arrived.
        for message in self.messages:
            message.state = "queued"

    @property
    def floor(self) -> int:
        return min(self.pieces, default=self.next)

    def add(self, body: bytes, sent: int | None = None) -> Message:
        require(len(body) <= 1 << 20, "a message is at most 1 MiB")
        parts = [body[at : at + PIECE_SIZE] for at in range(0, len(body) or 1, PIECE_SIZE)]
        numbers = range(self.next, self.next + len(parts))
        for number, part in zip(numbers, parts, strict=True):
            self.pieces[number] = Piece(number, FIRST * (number == numbers[0]) | LAST * (number == numbers[-1]), part)
        self.next = numbers.stop
        self.messages.append(Message(self.run, numbers, body, sent=sent))
        return self.messages[-1]

    def take(self, packet: int, space: int) -> list[Piece]:
        taken: list[Piece] = []
        allowed = min(self.room, WINDOW)
        for number in range(max(self.floor, self.delivered), self.next):
            piece = self.pieces.get(number, Piece(number, VOID, b""))
            allowed -= piece.cost
            if number not in self.went_in:
                space -= len(piece.body) + 12
                if allowed < 0 or space < 0 or len(taken) == 2048:
                    break
                self.went_in[number] = packet
                taken.append(piece)
        return taken

    def times(self, pieces: list[Piece]) -> dict[int, int]:
        """When each message that starts among these was sent, by the index of its first piece."""
        sent = {message.numbers.start: message.sent for message in self.messages if message.sent is not None}
        return {index: sent[piece.number] for index, piece in enumerate(pieces) if piece.number in sent}

    def hear(self, section: Section, seen: int) -> None:
        self.delivered, self.room = min(section.delivered, self.next), section.room
        self.went_in = {
            number: packet
            for number, packet in self.went_in.items()
            if number >= self.delivered and (packet > seen or any(number in each for each in section.held))
        }
        for message in list(self.messages):
            if message.numbers.stop <= self.delivered:
                message.state = "delivered"
                if all(any(number in each for each in section.read) for number in message.numbers):
                    message.state = "read"
                    self.messages.remove(message)
                    for number in message.numbers:
                        del self.pieces[number]


@dataclass
class Incoming:
    """The receiving half of a lane, for one run of the peer."""

    run: int
    floor: int = 0
    delivered: int = 0
    read: set[int] = field(default_factory=set)
    held: dict[int, Piece] = field(default_factory=dict)
    partial: list[Piece] = field(default_factory=list)
    unread: dict[int, Message] = field(default_factory=dict)
    times: dict[int, int | None] = field(default_factory=dict)  # From remarks, by a message's number.

    @property
    def room(self) -> int:
        unread = sum(len(message.body) + 128 * len(message.numbers) for message in self.unread.values())
        return max(0, ROOM - unread - sum(piece.cost for piece in self.partial))

    def hear(self, section: Section) -> None:
        self.floor = max(self.floor, section.floor)
        self.delivered = max(self.delivered, self.floor)
        self.unread = {number: message for number, message in self.unread.items() if number >= self.floor}
        if self.partial and self.partial[0].number < self.floor:
            self._abandon()
        self.held |= {piece.number: piece for piece in section.pieces}
        while piece := self.held.pop(self.delivered, None):
            self.delivered += 1
            self._assemble(piece)
        self.held = {number: piece for number, piece in self.held.items() if number > self.delivered}
        self.read = {number for number in self.read if number >= self.floor}

    def finish(self, message: Message) -> None:
        del self.unread[message.numbers.start]
        self.read.update(message.numbers)

    def _assemble(self, piece: Piece) -> None:
        if piece.flags & FIRST:
            self._abandon()
        self.partial.append(piece)
        if piece.flags >= VOID or not self.partial[0].flags & FIRST:
            self._abandon()
            if piece.flags == WITHDRAWAL and (message := self.unread.get(Reader(piece.body).varint())):
                self.finish(message)
        elif piece.flags & LAST:
            numbers = range(self.partial[0].number, piece.number + 1)
            body = b"".join(part.body for part in self.partial)
            self.unread[numbers.start] = Message(self.run, numbers, body, sent=self.times.pop(numbers.start, None))
            self.partial = []

    def _abandon(self) -> None:
        self.read.update(piece.number for piece in self.partial)
        self.partial = []


class Run:
    """One run of this device towards its contact. `owed` is the `answer` of a packet that is due, or else None."""

    def __init__(self) -> None:
        self.id, self.number, self.seen = secrets.randbits(64), 0, 0
        self.peer: int | None = None
        self.outgoing = [Outgoing(self.id) for _ in LANES]
        self.incoming = [Incoming(0) for _ in LANES]
        self.leftovers: list[Message] = []
        self.owed: int | None = None
        self.probed = False
        self.awaited = 0  # The latest packet that wants an answer, until it has one.
        self.peer_lists_letters = False
        self.leaves_letters = self.peer_leaves_letters = False

    def meet(self, peer: int) -> bool:
        """Starts a session, and returns whether the peer's run is new."""
        self.owe(ANSWER)
        if peer == self.peer:
            return False
        self.leftovers = self.unread
        self.peer, self.seen, self.incoming = peer, 0, [Incoming(peer) for _ in LANES]
        self.peer_lists_letters = self.peer_leaves_letters = False
        for lane in self.outgoing:
            lane.start_over()
        return True

    def owe(self, answer: int) -> None:
        self.owed = max(answer, self.owed or 0)

    @property
    def unread(self) -> list[Message]:
        return self.leftovers + list(self.incoming[MESSAGES].unread.values())

    def mark_read(self, message: Message) -> None:
        if message in self.leftovers:
            self.leftovers.remove(message)
        else:
            self.incoming[MESSAGES].finish(message)
            self.owe(ANSWER)

    def hear(self, packet: Packet) -> list[bytes]:
        """Returns the control messages that it completes."""
        require((packet.source, packet.target) == (self.peer, self.id), "of other runs")
        if packet.remarks:
            self._hear_remarks(packet.remarks, packet.sections)
        for section in packet.sections:
            self.incoming[section.lane].hear(section)
            if packet.number > self.seen:
                self.outgoing[section.lane].hear(section, min(packet.seen, self.number))
        self.seen = max(self.seen, packet.number)
        if packet.seen >= self.awaited:
            self.awaited = 0
        if packet.answer:
            self.owe(NO_ANSWER)
            self.probed |= packet.answer == PROBE
        control = [message.body for message in self.incoming[CONTROL].unread.values()]
        for lane in self.incoming[CONTROL], self.incoming[BULK]:
            for message in list(lane.unread.values()):
                lane.finish(message)
        return control

    def next_packet(self) -> Packet | None:
        if self.peer is None:
            return None
        sections, space = [], 0 if self.owed == PROBE or self.probed else PACKET_SIZE
        for lane, ours, theirs in zip(LANES, self.outgoing, self.incoming, strict=True):
            if pieces := ours.take(self.number + 1, space):
                space -= sum(len(piece.body) + 12 for piece in pieces)
                self.owe(ANSWER)
            read, held = runs(theirs.read, theirs.floor), runs(theirs.held)
            sections.append(Section(lane, ours.floor, theirs.delivered, theirs.room, read, held, pieces))
        if self.owed is None:
            return None
        self.number += 1
        answer, self.owed, self.probed = self.owed, None, False
        if answer:
            self.awaited = self.number
        remarks = Remarks(self.leaves_letters, self.outgoing[MESSAGES].times(sections[MESSAGES].pieces))
        packet = Packet(self.id, self.peer, self.number, self.seen, answer, sections)
        if self.peer_lists_letters and (remarks.leaves_letters or remarks.times):
            packet.remarks = remarks
        return packet

    def _hear_remarks(self, remarks: Remarks, sections: list[Section]) -> None:
        self.peer_leaves_letters |= remarks.leaves_letters
        pieces = [piece for section in sections if section.lane == MESSAGES for piece in section.pieces]
        for index, piece in enumerate(pieces):
            if piece.flags & FIRST and piece.number >= self.incoming[MESSAGES].delivered:
                self.incoming[MESSAGES].times[piece.number] = remarks.time_of(index)
