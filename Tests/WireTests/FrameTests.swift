import Basics
import Primitives
import Simulation
import Support
import Testing
import Wire

@Suite struct EnvelopeTests {
    private let random = SeededEntropy(1)
    private let queue = Bytes(0..<32)
    private let psk = SeededEntropy(2).secret()

    @Test(arguments: [
        (0, 288), (251, 288), (252, 1056), (1019, 1056), (1020, 4128), (4091, 4128), (4092, 8224), (258_043, 258_080),
    ])
    func aRelaySeesOnlyBucketSizes(payload: Int, blob: Int) {
        let envelope = Envelope(.ratchet, random.bytes(payload))
        let sealed = envelope.sealed(to: .joiner, queue: queue, psk: psk, entropy: random)
        #expect(sealed.count == blob)
        #expect(Envelope(opening: sealed, as: .joiner, queue: queue, psk: psk) == envelope)
    }

    @Test(arguments: [Role.inviter, .joiner])
    func onlyItsRecipientOpensItAndOnlyOnItsQueue(recipient: Role) {
        let sealed = Envelope(.reset, [1]).sealed(to: recipient, queue: queue, psk: psk, entropy: random)
        #expect(Envelope(opening: sealed, as: recipient, queue: queue, psk: psk) == Envelope(.reset, [1]))
        #expect(Envelope(opening: sealed, as: recipient.other, queue: queue, psk: psk) == nil)
        #expect(Envelope(opening: sealed, as: recipient, queue: queue, psk: random.secret()) == nil)
        #expect(Envelope(opening: sealed, as: recipient, queue: random.bytes(32), psk: psk) == nil)
    }

    @Test func aRepeatSharesNothingWithTheOriginal() {
        let blobs = (0..<20).map { _ in
            Envelope(.reset, []).sealed(to: .joiner, queue: queue, psk: psk, entropy: random)
        }
        let blocks = blobs.flatMap { blob in stride(from: 0, to: 288, by: 16).map { blob[$0..<$0 + 16] } }
        #expect(Set(blocks).count == 20 * 18)
    }

    @Test func everyChangeAndCutIsRefused() {
        let sealed = Envelope(.handshake, [1]).sealed(to: .joiner, queue: queue, psk: psk, entropy: random)
        for index in sealed.indices {
            #expect(Envelope(opening: sealed.flippingBit(inByte: index), as: .joiner, queue: queue, psk: psk) == nil)
            #expect(Envelope(opening: Bytes(sealed.prefix(index)), as: .joiner, queue: queue, psk: psk) == nil)
        }
    }

    @Test(arguments: [
        ("0100000001ff", 256, true), ("0100000001ff", 257, false), ("0700000000", 256, false),
        ("01000000fc", 256, false),
        ("01ffffffff", 256, false), ("010000000001", 256, false),
    ])
    func anAuthenticBoxMustStillBeWellFormed(start: String, size: Int, opens: Bool) throws {
        let start = try #require(Bytes(hex: start))
        let plaintext = start + Bytes(repeating: 0, count: size - start.count)
        let box = SaltedBox.seal(
            plaintext, key: psk, label: "dyad1 envelope to joiner", context: queue, entropy: random)
        #expect((Envelope(opening: box, as: .joiner, queue: queue, psk: psk) != nil) == opens)
    }
}

@Suite struct FrameTests {
    private let random = SeededEntropy(1)
    private let attempt = Bytes(0..<32)

    private var frames: [HandshakeFrame] {
        [.first(noise: attempt + [1]), .second(noise: [2]), .third(noise: [3], opener: [4]), .refused(.codeUsed)]
            .map { HandshakeFrame(attempt: attempt, $0) }
    }

    private func packet() -> Packet {
        func number() -> UInt64 { random.number() >> (12 + random.below(52)) }
        func ranges() -> [Range<UInt64>] {
            let bounds = Set((0..<random.below(8)).map { _ in number() }).sorted()
            return stride(from: 1, to: bounds.count, by: 2).map { bounds[$0 - 1]..<bounds[$0] }
        }
        var packet = Packet(
            from: random.number(), to: random.number(), number: number(), seen: number(),
            answer: random.pick([.none, .wanted, .onEveryRelay]))
        for lane in Packet.Lane.allCases where random.chance(percent: 80) {
            var receipt = Packet.Receipt()
            (receipt.deliveredBelow, receipt.room, receipt.read, receipt.held) = (
                number(), number(), ranges(), ranges()
            )
            let pieces = (0..<random.below(3)).map {
                Packet.Piece(
                    number: number(), flags: .init(rawValue: UInt8(random.below(16))), body: random.bytes($0 * 9))
            }
            packet.sections[lane] = .init(floor: number(), receipt: receipt, pieces: pieces)
        }
        return packet
    }

    @Test func framesRoundTripAndSkipUnknownFields() throws {
        for frame in frames {
            #expect(try HandshakeFrame(frame.envelope.payload) == frame)
            #expect(try HandshakeFrame(frame.envelope.payload + [99, 1, 0]) == frame)
        }
        let request = ResetRequest(run: .max, serial: 0)
        #expect(try ResetRequest(Fields(request.envelope.payload)) == request)
    }

    @Test func anUnknownReasonIsStillARefusal() throws {
        #expect(try HandshakeFrame([4] + attempt + [3, 1, 99]).step == .refused(.other))
    }

    @Test func message1MustBeNamedForItsEphemeralKey() {
        let payload = HandshakeFrame(attempt: attempt, .first(noise: random.bytes(48))).envelope.payload
        #expect(throws: Malformed()) { try HandshakeFrame(payload) }
    }

    @Test func packetsRoundTripAndSkipUnknownLanes() throws {
        for _ in 0..<200 {
            let packet = packet()
            #expect(try Packet(packet.encoded) == packet)
            #expect(try Packet(packet.encoded + [9, 2, 0xff, 0xff]) == packet)
        }
    }

    @Test func aPacketBeyondItsLimitsIsRefused() {
        func encoded(read: [Range<UInt64>] = [], size: Int = 0, count: Int = 1) -> Bytes {
            var (packet, receipt) = (packet(), Packet.Receipt())
            receipt.read = read
            packet.sections[.messages] = .init(
                floor: 1, receipt: receipt,
                pieces: Array(repeating: .init(number: 1, flags: [], body: random.bytes(size)), count: count))
            return packet.encoded
        }
        let ranges = (UInt64(0)...512).map { 2 * $0..<2 * $0 + 1 }
        #expect(throws: Never.self) { try Packet(encoded(read: ranges.dropLast(), size: 64000)) }
        #expect(throws: Malformed()) { try Packet(encoded(read: ranges)) }
        #expect(throws: Never.self) { try Packet(encoded(count: 2048)) }
        #expect(throws: Malformed()) { try Packet(encoded(count: 2049)) }
        #expect(throws: Malformed()) { try Packet(encoded(size: 64001)) }
        #expect(throws: Malformed()) { try Packet(encoded(read: [1 << 55..<1 << 56])) }
    }

    @Test func damagedFramesAndPacketsAreRefusedOrReadBackTheSame() throws {
        let (frames, packets) = (frames.map(\.envelope.payload), (0..<20).map { _ in packet().encoded })
        for _ in 0..<2000 {
            if let frame = try? HandshakeFrame(random.mutation(of: random.pick(frames))) {
                #expect(try HandshakeFrame(frame.envelope.payload) == frame)
            }
            if let packet = try? Packet(random.mutation(of: random.pick(packets))) {
                #expect(try Packet(packet.encoded) == packet)
            }
        }
    }
}
