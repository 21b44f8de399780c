import Basics
import Primitives
import Testing
import Wire

private struct FrozenLetterbox: Decodable {
    let kind: UInt8
    let day: Int64
    let id, privateKey, publicKey, dayKey: Hex

    func value() throws -> Letterbox {
        #expect(privateKey.keyPair.publicKey == publicKey.bytes)
        return Letterbox(
            kind: try #require(Letterbox.Kind(rawValue: kind)), id: id.number, publicKey: publicKey.bytes,
            key: DayKey(day: day, secret: dayKey.secret))
    }
}

@Suite struct LetterVectorTests {
    @Test func letterboxesTheirAddressesAndNoticesAreAsFrozen() throws {
        struct Vector: Decodable {
            let letterbox: FrozenLetterbox
            let laterDay: Int64
            let relay: String
            let fields, laterKey, first, spare, bell, notice: Hex
        }
        for vector in try Frozen.list("letterbox", of: Vector.self, count: 2) {
            let letterbox = try vector.letterbox.value()
            #expect(letterbox.fields.encoded == vector.fields.bytes)
            #expect(try Letterbox(Fields(vector.fields.bytes)) == letterbox)

            let later = try #require(letterbox.stepped(to: vector.laterDay))
            let relay = try RelayAddress(vector.relay)
            #expect(later.key.secret == vector.laterKey.secret)
            #expect(later.mailbox(.first, on: relay).queue == vector.first.bytes)
            #expect(later.mailbox(.spare, on: relay).queue == vector.spare.bytes)
            #expect(later.bell(on: relay).queue == vector.bell.bytes)

            let notice = LetterNotice(letterbox: letterbox.id, day: vector.laterDay)
            #expect(notice.envelope.kind.rawValue == 5 && notice.envelope.payload == vector.notice.bytes)
            #expect(try LetterNotice(Fields(vector.notice.bytes)) == notice)
        }
    }

    @Test func lettersAreAsFrozen() throws {
        struct Vector: Decodable {
            let letterbox: FrozenLetterbox
            let relay: String
            let queue: UInt8
            let number: UInt64
            let predecessor: UInt64?
            let waits: Bool
            let sent, expires: Int64
            let from: String?
            let bodySize: Int?
            let blobSize: Int
            let run, ephemeralPrivate, salt, blobHash: Hex
            let body, letterFields, sealed, blob: Hex?
        }
        for vector in try Frozen.list("letter", of: Vector.self, count: 6) {
            let letterbox = try vector.letterbox.value()
            let queue = try #require(LetterQueue(rawValue: vector.queue))
            let mailbox = letterbox.mailbox(queue, on: try RelayAddress(vector.relay))
            let body = vector.body?.bytes ?? vector.bodySize.map { size in (0..<size).map { UInt8($0 % 251) } }
            let letter = Letter(
                run: vector.run.number, number: vector.number, predecessor: vector.predecessor,
                waitsForPredecessor: vector.waits, sent: vector.sent, expires: vector.expires, from: vector.from,
                content: body.map { .message($0) } ?? .withdrawal)

            let sealed = SealedLetter(letter, to: letterbox, entropy: Scripted(vector.ephemeralPrivate))
            let blob = sealed.blob(for: mailbox, of: letterbox, entropy: Scripted(vector.salt))
            #expect(blob.count == vector.blobSize && SHA256.hash(blob) == vector.blobHash.bytes)
            if vector.bodySize == nil {
                #expect(letter.fields.encoded == vector.letterFields?.bytes)
                #expect(sealed.bytes == vector.sealed?.bytes && blob == vector.blob?.bytes)
            }
            let unwrapped = SealedLetter(unwrapping: blob, from: mailbox, of: letterbox)
            #expect(unwrapped?.opened(in: letterbox, with: vector.letterbox.privateKey.keyPair) == letter)
        }
    }

    @Test func sendKeysAreAsFrozen() throws {
        struct Vector: Decodable {
            let letterbox: FrozenLetterbox
            let relays: [String]
            let bytes: Hex
            let text: String
        }
        for vector in try Frozen.list("send-key", of: Vector.self, count: 2) {
            let key = SendKey(letterbox: try vector.letterbox.value(), relays: try vector.relays.map(RelayAddress.init))
            #expect(key.bytes == vector.bytes.bytes && key.text == vector.text)
            #expect(try SendKey.all(in: vector.text) == [key])
        }
    }
}
