import Basics
import Primitives
import Support
import Testing
import Wire

extension Letterbox {
    static func sample(seed: UInt64 = 1, kind: Kind = .sendKey) -> (letterbox: Letterbox, key: X25519) {
        let random = SeededEntropy(seed)
        let key = X25519(entropy: random)
        let dayKey = DayKey(day: 20_000, secret: random.secret())
        return (Letterbox(kind: kind, id: random.number(), publicKey: key.publicKey, key: dayKey), key)
    }

    /// Zero, one, a point of order 8, and the field's prime.
    static let lowOrderKeys = [
        Bytes(repeating: 0, count: 32), [1] + Bytes(repeating: 0, count: 31),
        Bytes(hex: "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800") ?? [],
        [0xed] + Bytes(repeating: 0xff, count: 30) + [0x7f],
    ]
}

/// Fields with some values replaced. Nil leaves one out.
private func changing(_ fields: Fields, _ changes: [Int: Bytes?]) -> Fields {
    var changed = Fields()
    for tag in 1...20 { changed.add(tag, changes[tag] ?? fields[tag]) }
    return changed
}

@Suite struct LetterboxTests {
    private let letterbox = Letterbox.sample().letterbox

    @Test func aKeyStepsOnlyForwardsAndByAnyRouteToTheSameKey() throws {
        let key = letterbox.key
        #expect(key.stepped(to: key.day) == key)
        #expect(key.stepped(to: key.day + 3)?.stepped(to: key.day + 9) == key.stepped(to: key.day + 9))
        #expect(try #require(key.stepped(to: key.day + 1)).secret != key.secret)
        for day in [key.day - 1, key.day + DayKey.stepLimit + 1, .min, .max] { #expect(key.stepped(to: day) == nil) }
    }

    @Test func noTwoQueuesBellsDaysOrRelaysShareAnAddress() throws {
        let relays = try ["https://a.example", "https://a.example:444", "https://b.example"].map(RelayAddress.init)
        let days = [letterbox, try #require(letterbox.stepped(to: 20_001)), Letterbox.sample(seed: 2).letterbox]
        let mailboxes = days.flatMap { day in
            relays.flatMap { [day.mailbox(.first, on: $0), day.mailbox(.spare, on: $0), day.bell(on: $0)] }
        }
        #expect(Set(mailboxes.map(\.queue)).count == 27)
    }

    @Test func aLetterboxThatCouldNotBeUsedIsRefused() throws {
        #expect(try Letterbox(changing(letterbox.fields, [20: [1]])) == letterbox)
        var changes: [[Int: Bytes?]] = [[1: [2]], [1: [1, 0]], [3: [9]], [4: [16, 0, 0]], [5: [1]]]
        changes.append([4: Bytes(repeating: 255, count: 8)])
        changes += Letterbox.lowOrderKeys.map { [3: $0] }
        changes += (1...5).map { [$0: nil] }
        for change in changes {
            #expect(throws: Malformed.self, "\(change)") { try Letterbox(changing(letterbox.fields, change)) }
        }
    }

    @Test func aNoticeNeedsALetterboxAndAPossibleDay() throws {
        let fields = try Fields(LetterNotice(letterbox: 7, day: 20_000).envelope.payload)
        let changes: [[Int: Bytes?]] = [[1: nil], [2: nil], [2: [16, 0, 0]], [2: Bytes(repeating: 255, count: 8)]]
        for change in changes { #expect(throws: Malformed.self) { try LetterNotice(changing(fields, change)) } }
    }
}

@Suite struct LetterTests {
    private let random = SeededEntropy(3)
    private let letterbox = Letterbox.sample().letterbox
    private let key = Letterbox.sample().key
    private let relay: RelayAddress
    private let letter = Letter(run: 9, number: 5, predecessor: 4, sent: 100, expires: 200, content: .message([1, 2]))

    init() throws { relay = try RelayAddress("https://relay.example") }

    private var first: Mailbox { letterbox.mailbox(.first, on: relay) }

    private func blob(of letter: Letter) -> Bytes {
        SealedLetter(letter, to: letterbox, entropy: random).blob(for: first, of: letterbox, entropy: random)
    }

    private func open(_ blob: Bytes) -> Letter? {
        SealedLetter(unwrapping: blob, from: first, of: letterbox)?.opened(in: letterbox, with: key)
    }

    /// What the holder of a day's key can do: put any payload in a good envelope.
    private func wrap(_ payload: Bytes, kind: UInt8 = 4) -> Bytes {
        var plaintext = [kind]
        plaintext.append(bigEndian: UInt32(payload.count))
        plaintext += payload
        plaintext += repeatElement(0, count: Envelope.bucket(for: plaintext.count) - plaintext.count)
        return SaltedBox.seal(
            plaintext, key: letterbox.key.secret, label: "dyad1 letter envelope", context: first.queue, entropy: random)
    }

    /// Around the edges of buckets and of Noise messages, with the longest fields that a letter can have.
    @Test(arguments: [0, 1, 81, 82, 83, 849, 850, 3921, 3922, 65_358, 65_359, 65_360, 65_500, 131_000, 250_000])
    func aLetterOfAnySizeFillsABucketWithinItsBudget(size: Int) {
        let largest = Letter(
            run: .max, number: 1 << 56 - 1, predecessor: 1 << 56 - 2, waitsForPredecessor: true, sent: 1 << 40 - 1,
            expires: 1 << 40 - 1, from: String(repeating: "x", count: 64), content: .message(random.bytes(size)))
        let blob = blob(of: largest)
        #expect(open(blob) == largest)
        #expect(blob.count == Envelope.bucket(for: blob.count - 32) + 32)
        #expect(blob.count <= SealedLetter.blobSize(bodySize: size) && blob.count <= 256 << 10)
    }

    @Test func aDaysKeyAloneShowsNeitherTheTextNorItsLength() throws {
        let texts = [Bytes(), Bytes("the ferry leaves at nine".utf8)]
        let seen = try texts.map { text in
            var letter = letter
            letter.content = .message(text)
            return try #require(SealedLetter(unwrapping: blob(of: letter), from: first, of: letterbox))
        }
        #expect(seen[0].bytes.count == seen[1].bytes.count && !seen[1].bytes.holds(texts[1]))
        #expect(seen[1].opened(in: letterbox, with: X25519(entropy: random)) == nil)
    }

    @Test func thePrivateKeyAndALaterDaysKeyDoNotOpenALetter() throws {
        let sealed = SealedLetter(letter, to: letterbox, entropy: random)
        let next = try #require(letterbox.stepped(to: 20_001))
        let backdated = Letterbox(
            kind: .sendKey, id: next.id, publicKey: next.publicKey, key: DayKey(day: 20_000, secret: next.key.secret))
        for thief in [next, backdated] {
            #expect(SealedLetter(unwrapping: blob(of: letter), from: first, of: thief) == nil)
            #expect(sealed.opened(in: thief, with: key) == nil)
        }
    }

    @Test func aLetterIsBoundToItsLetterboxsKindIDAndDay() {
        let sealed = SealedLetter(letter, to: letterbox, entropy: random)
        let id = letterbox.id
        let others: [(Letterbox.Kind, UInt64, Int64)] = [
            (.contact, id, 20_000), (.sendKey, id ^ 1, 20_000), (.sendKey, id, 20_001),
        ]
        for (kind, id, day) in others {
            let other = Letterbox(
                kind: kind, id: id, publicKey: key.publicKey, key: DayKey(day: day, secret: letterbox.key.secret))
            #expect(sealed.opened(in: other, with: key) == nil)
        }
        #expect(sealed.opened(in: letterbox, with: key) == letter)
    }

    @Test func aRelayCannotMoveALetterToAnotherQueueOrMatchItsCopies() throws {
        let sealed = SealedLetter(letter, to: letterbox, entropy: random)
        let others = [
            letterbox.mailbox(.spare, on: relay), letterbox.mailbox(.first, on: try RelayAddress("https://b.example")),
        ]
        for other in others { #expect(SealedLetter(unwrapping: blob(of: letter), from: other, of: letterbox) == nil) }
        let copies = ([first, first] + others).map { sealed.blob(for: $0, of: letterbox, entropy: random) }
        let blocks = copies.flatMap { blob in stride(from: 0, to: 288, by: 16).map { blob[$0..<$0 + 16] } }
        #expect(Set(blocks).count == 4 * 18)
    }

    @Test func theHolderOfADaysKeyCannotChangeOrCutALetter() {
        let short = SealedLetter(letter, to: letterbox, entropy: random).bytes
        #expect(open(wrap(short)) == letter && open(wrap(short, kind: 1)) == nil)
        for index in short.indices { #expect(open(wrap(short.flippingBit(inByte: index))) == nil) }

        // Its second message holds only padding, so cutting that off would leave the letter whole.
        var padded = letter
        padded.content = .message(Bytes(repeating: 7, count: 65_462))
        let long = SealedLetter(padded, to: letterbox, entropy: random).bytes
        #expect(long.count > 65_535 && open(wrap(long)) == padded)
        for size in [0, 251, 65_531, 65_535, long.count - 1] { #expect(open(wrap(Bytes(long.prefix(size)))) == nil) }
        #expect(open(wrap(long.flippingBit(inByte: long.count - 1))) == nil)
    }

    @Test func fieldsOutsideTheirLimitsAreRefused() throws {
        #expect(try Letter(changing(letter.fields, [20: [1]]), in: .sendKey) == letter)
        let labels = ["", "a\nb", "\u{1b}[2J", "a\u{202e}b", "\u{85}", String(repeating: "é", count: 33)]
        var changes: [[Int: Bytes?]] = [[2: [], 3: nil], [2: [1, 0, 0, 0, 0, 0, 0, 0]], [3: []], [3: [5]], [3: [6]]]
        changes += [[5: [1, 0, 0, 0, 0, 0]], [6: Bytes(repeating: 255, count: 8)], [7: [0xff]], [9: []]]
        changes.append([8: Bytes(repeating: 0, count: 250_001)])
        changes += [1, 2, 5, 6, 8].map { [$0: nil] }
        changes += labels.map { [7: Bytes($0.utf8)] }
        for (index, change) in changes.enumerated() {
            #expect(throws: Malformed.self, "\(index)") { try Letter(changing(letter.fields, change), in: .sendKey) }
        }
    }

    @Test func onlyAContactWithdrawsAndOnlyASendKeyHasALabel() throws {
        let withdrawal = changing(letter.fields, [8: nil, 9: []])
        #expect(try Letter(withdrawal, in: .contact).content == .withdrawal)
        #expect(throws: Malformed.self) { try Letter(withdrawal, in: .sendKey) }
        let labelled = changing(letter.fields, [7: Bytes("ci".utf8)])
        #expect(try Letter(labelled, in: .sendKey).from == "ci")
        #expect(throws: Malformed.self) { try Letter(labelled, in: .contact) }
    }
}
