"""The format of packets."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from .notation import Reader, require, sized, varint

FIRST, LAST, VOID, WITHDRAWAL = 1, 2, 4, 8
PIECE_SIZE = 64_000
MESSAGES_LANE, REMARKS_LANE = 1, 3


def runs(numbers: Iterable[int], below: int = 0) -> list[range]:
    """The lowest 512 ranges of these numbers and all under `below`."""
    found = [range(below)] if below else []
    for number in sorted(numbers):
        if found and number <= found[-1].stop:
            found[-1] = range(found[-1].start, max(found[-1].stop, number + 1))
        else:
            found.append(range(number, number + 1))
    return found[:512]


def write_ranges(ranges: list[range]) -> bytes:
    out, end = varint(len(ranges)), 0
    for each in ranges:
        out, end = out + varint(each.start - end) + varint(len(each)), each.stop
    return out


def read_ranges(reader: Reader) -> list[range]:
    ranges, end, count = [], 0, reader.varint()
    require(count <= 512, "too many ranges")
    for _ in range(count):
        start = end + reader.varint()
        ranges.append(range(start, end := start + reader.varint()))
    require(end < 1 << 56, "a range ends too high")
    return ranges


@dataclass(frozen=True)
class Piece:
    number: int
    flags: int
    body: bytes

    @property
    def cost(self) -> int:
        return len(self.body) + 128


@dataclass(frozen=True)
class Section:
    lane: int
    floor: int
    delivered: int
    room: int
    read: list[range]
    held: list[range]
    pieces: list[Piece]

    def encode(self) -> bytes:
        out = varint(self.floor) + varint(self.delivered) + varint(self.room)
        out += write_ranges(self.read) + write_ranges(self.held)
        out += b"".join(varint(piece.number) + bytes([piece.flags]) + sized(piece.body) for piece in self.pieces)
        return bytes([self.lane]) + sized(out)

    @classmethod
    def decode(cls, lane: int, data: bytes) -> Self:
        reader = Reader(data)
        self = cls(
            lane, reader.varint(), reader.varint(), reader.varint(), read_ranges(reader), read_ranges(reader), []
        )
        while reader:
            self.pieces.append(Piece(reader.varint(), reader.integer(1), reader.sized()))
            require(len(self.pieces) <= 2048 and len(self.pieces[-1].body) <= PIECE_SIZE, "pieces over the limit")
        return self


@dataclass(frozen=True)
class Remarks:
    """`times` maps an index among the packet's pieces of the messages lane to a time of sending."""

    leaves_letters: bool
    times: dict[int, int]

    def time_of(self, index: int) -> int | None:
        return self.times.get(max((each for each in self.times if each <= index), default=-1))

    def encode(self) -> bytes:
        times = b"".join(varint(index) + varint(time) for index, time in sorted(self.times.items()))
        return bytes([REMARKS_LANE]) + sized(bytes([self.leaves_letters]) + times)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        reader = Reader(data)
        self = cls(bool(reader.integer(1) & 1), {})
        while reader:
            index, time = reader.varint(), reader.varint()
            require(time < 1 << 40, "a time is too late")
            self.times[index] = time
        return self


@dataclass
class Packet:
    source: int
    target: int
    number: int
    seen: int
    answer: int
    sections: list[Section]
    remarks: Remarks | None = None

    def encode(self) -> bytes:
        head = self.source.to_bytes(8) + self.target.to_bytes(8) + varint(self.number) + varint(self.seen)
        sections = b"".join(section.encode() for section in self.sections)
        return head + bytes([self.answer]) + sections + (self.remarks.encode() if self.remarks else b"")

    @classmethod
    def decode(cls, data: bytes) -> Self:
        reader = Reader(data)
        self = cls(reader.integer(8), reader.integer(8), reader.varint(), reader.varint(), reader.integer(1), [])
        while reader:
            lane, body = reader.integer(1), reader.sized()
            if lane <= 2:
                self.sections.append(Section.decode(lane, body))
            elif lane == REMARKS_LANE:
                require(not self.remarks, "two sections of remarks")
                self.remarks = Remarks.decode(body)
        pieces = sum(len(section.pieces) for section in self.sections if section.lane == MESSAGES_LANE)
        require(not self.remarks or all(index < pieces for index in self.remarks.times), "a remark names no piece")
        return self
