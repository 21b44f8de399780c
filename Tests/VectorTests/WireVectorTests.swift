import Basics
import Primitives
import Ratchet
import Testing
import Wire

@Suite struct WireVectorTests {
    @Test func codesAreWrittenAndReadAsFrozen() throws {
        struct Vector: Decodable {
            let flags: UInt8
            let expires: Int64
            let psk, inviterKey, bytes: Hex
            let relays: [String]
            let text: String
        }
        for vector in try Frozen.list("code", of: Vector.self, count: 3) {
            let code = PairingCode(
                flags: .init(rawValue: vector.flags), expires: vector.expires, psk: vector.psk.secret,
                inviterKey: vector.inviterKey.bytes, relays: try vector.relays.map(RelayAddress.init))
            #expect(code.bytes == vector.bytes.bytes && code.text == vector.text)
            #expect(try PairingCode(findingIn: vector.text) == code)
        }
    }

    @Test func shortStringsAreSpeltAsFrozen() throws {
        struct Vector: Decodable {
            let digest: Hex
            let text, words: String
        }
        for vector in try Frozen.list("sas", of: Vector.self, count: 4) {
            let sas = SAS(digest: vector.digest.bytes)
            #expect(sas.description == vector.text && sas.words == vector.words)
        }
    }

    @Test func envelopesAreSealedAndOpenedAsFrozen() throws {
        struct Vector: Decodable {
            let psk, queue, payload, salt, blob: Hex
            let to: Side
            let kind: UInt8
        }
        for vector in try Frozen.list("envelope", of: Vector.self, count: 4) {
            let envelope = Envelope(try #require(Envelope.Kind(rawValue: vector.kind)), vector.payload.bytes)
            #expect(
                envelope.sealed(
                    to: vector.to.role, queue: vector.queue.bytes, psk: vector.psk.secret,
                    entropy: Scripted(vector.salt)) == vector.blob.bytes)
            #expect(
                Envelope(
                    opening: vector.blob.bytes, as: vector.to.role, queue: vector.queue.bytes, psk: vector.psk.secret)
                    == envelope)
        }
    }

    @Test func queuesAreDerivedAsFrozen() throws {
        struct Vector: Decodable {
            let relay, authority: String
            let key, attempt, rendezvous, reply, toInviter, toJoiner: Hex
            let day: Int64
        }
        for vector in try Frozen.list("addresses", of: Vector.self, count: 3) {
            let (relay, key) = (try RelayAddress(vector.relay), vector.key.secret)
            #expect(relay.authority == vector.authority)
            #expect(Mailbox.rendezvous(psk: key, relay: relay).queue == vector.rendezvous.bytes)
            #expect(Mailbox.reply(psk: key, attempt: vector.attempt.bytes, relay: relay).queue == vector.reply.bytes)
            #expect(Mailbox.pair(key: key, to: .inviter, day: vector.day, relay: relay).queue == vector.toInviter.bytes)
            #expect(Mailbox.pair(key: key, to: .joiner, day: vector.day, relay: relay).queue == vector.toJoiner.bytes)
        }
    }

    @Test func theRatchetWritesAndReadsAsFrozenInEitherOrder() throws {
        struct Vector: Decodable {
            struct Message: Decodable {
                let sender: Side
                let plaintext, message: Hex
                let ratchetPrivate: Hex?
            }
            let root, context, inviterRatchetPrivate: Hex
            let messages: [Message]
            let arrivalOrder: [Int]
        }
        let vector: Vector = try Frozen.load("ratchet")
        try #require(vector.messages.count == 7)
        let (root, context, key) = (vector.root.secret, vector.context.bytes, vector.inviterRatchetPrivate.keyPair)
        for order in [Array(vector.messages.indices), vector.arrivalOrder] {
            var sides = [
                Role.joiner: Ratchet(root: root, context: context, theirs: key.publicKey),
                .inviter: Ratchet(root: root, context: context, ours: key),
            ]
            var unsent = vector.messages.enumerated().map { $0 }[...]
            for index in order {
                while let (next, step) = unsent.first, next <= index {
                    let sent = try sides[step.sender.role]?.encrypt(
                        step.plaintext.bytes, entropy: Scripted(step.ratchetPrivate))
                    #expect(sent == step.message.bytes)
                    unsent.removeFirst()
                }
                let step = vector.messages[index]
                #expect(try sides[step.sender.role.other]?.decrypt(step.message.bytes) == step.plaintext.bytes)
            }
        }
    }

    @Test func packetsAreWrittenAndReadAsFrozen() throws {
        struct Vector: Decodable {
            struct Piece: Decodable {
                let number: UInt64
                let flags: UInt8
                let body: Hex
            }
            struct Section: Decodable {
                let lane: UInt8
                let floor, deliveredBelow, room: UInt64
                let read, held: [Range<UInt64>]
                let pieces: [Piece]
            }
            let from, to, bytes: Hex
            let number, seen: UInt64
            let answer: UInt8
            let sections: [Section]
        }
        for vector in try Frozen.list("packet", of: Vector.self, count: 3) {
            var packet = Packet(
                from: vector.from.number, to: vector.to.number, number: vector.number, seen: vector.seen,
                answer: try #require(Packet.Answer(rawValue: vector.answer)))
            for section in vector.sections {
                var receipt = Packet.Receipt()
                (receipt.deliveredBelow, receipt.room) = (section.deliveredBelow, section.room)
                (receipt.read, receipt.held) = (section.read, section.held)
                let lane = try #require(Packet.Lane(rawValue: section.lane))
                packet.sections[lane] = .init(
                    floor: section.floor, receipt: receipt,
                    pieces: section.pieces.map {
                        .init(number: $0.number, flags: .init(rawValue: $0.flags), body: $0.body.bytes)
                    })
            }
            #expect(packet.encoded == vector.bytes.bytes)
            #expect(try Packet(vector.bytes.bytes) == packet)
        }
    }
}
