import Basics
import Noise
import Primitives
import Support
import Wire

extension Target {
    /// Send keys, letterboxes, notices, and each layer of a letter.
    static let letters = Self(
        "letters", [pastedKeys, keyBodies, letterboxes, notices, letterFields, letterPlaintexts, sealedLetters])
}

private let receiver = X25519(privateKey: Secret(copying: Bytes(1...32)))
private let letterbox = Letterbox(
    kind: .sendKey, id: 1, publicKey: receiver.publicKey, key: DayKey(day: 2, secret: Secret(copying: Bytes(2...33))))
private let mailbox = letterbox.mailbox(.first, on: .local)
private let sample = Letter(run: 1, number: 2, predecessor: 1, sent: 3, expires: 4, from: "ci", content: .message([5]))

private func keyTexts() throws -> [Bytes] {
    let texts = try Vectors.texts("send-key", "text")
    // The last of these glues a word to the end, which may be another key's remains.
    return dressed(texts[0]).dropLast() + [Bytes(texts.joined(separator: [10]))]
}

private let pastedKeys = Parser("pasted send keys", seeds: try keyTexts()) { input in
    let text = String(savedText: input)
    let keys = try SendKey.all(in: text)
    try require(!keys.isEmpty && SendKey.appears(in: text), "a key that can be read is refused in an argument")
    try require((try? SendKey.all(in: keys.map(\.text).joined(separator: " "))) == keys, "keys are found again")
}

/// The input lacks the length and the checksum, which no fuzzer would hit.
private let keyBodies = Parser(
    "send key bodies", seeds: try Vectors.hex("send-key", "bytes").map { Bytes($0.dropFirst(2).dropLast(5)) }
) { input in
    var bytes = Bytes()
    bytes.append(bigEndian: UInt16(clamping: input.count + 7))
    bytes += input
    bytes += SendKey.checksum(bytes)
    let key = try SendKey(bytes: bytes)
    try require(key.bytes == bytes && SendKey.sizes.contains(bytes.count), "a key has one spelling")
    _ = SealedLetter(sample, to: key.letterbox, entropy: SeededEntropy(1))
}

private let letterboxes = Parser.roundTrip("letterboxes", seeds: try Vectors.hex("letterbox", "fields")) { input in
    let letterbox = try Letterbox(Fields(input))
    _ = SealedLetter(sample, to: try accepted(letterbox.stepped(to: letterbox.key.day + 1)), entropy: SeededEntropy(1))
    return letterbox.fields.encoded
}

private let notices = Parser.roundTrip("letter notices", seeds: try Vectors.hex("letterbox", "notice")) {
    try LetterNotice(Fields($0)).envelope.payload
}

private let letterFields = Parser.roundTrip("letters", seeds: try Vectors.hex("letter", "letter_fields")) { input in
    let fields = try Fields(input)
    let letter = try (try? Letter(fields, in: .contact)) ?? Letter(fields, in: .sendKey)
    _ = (letter.sent + letter.expires) * 1000 + Int64(letter.number)
    return letter.fields.encoded
}

/// Opens a payload that the holder of the day's key has put in a good envelope.
private func open(payload: Bytes) throws -> Letter {
    var plaintext = [Envelope.Kind.letter.rawValue]
    plaintext.append(bigEndian: UInt32(payload.count))
    plaintext += payload
    plaintext += repeatElement(0, count: Envelope.bucket(for: plaintext.count) - plaintext.count)
    let blob = SaltedBox.seal(
        plaintext, key: letterbox.key.secret, label: "dyad1 letter envelope", context: mailbox.queue,
        entropy: SeededEntropy(1))
    return try accepted(
        SealedLetter(unwrapping: blob, from: mailbox, of: letterbox)?.opened(in: letterbox, with: receiver))
}

/// The input is sealed as the holder of a send key could seal it, so that it reaches the length and the padding.
private let letterPlaintexts = Parser(
    "letter plaintexts", seeds: [[0, 0, 0, UInt8(sample.fields.encoded.count)] + sample.fields.encoded]
) { input in
    let overhead = X25519.size + ChaChaPoly.tagSize
    let room = Envelope.capacity(forPayload: input.count + overhead) - overhead
    var handshake = try HandshakeState(
        .nPSK0, role: .initiator, prologue: "dyad1 letter".bytes + [1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 2],
        remoteStatic: receiver.publicKey,
        presharedKeys: [PresharedKey(secret: HKDF.key(from: letterbox.key.secret, label: "dyad1 letter psk"))])
    let letter = try open(payload: handshake.writeMessage(payload: input + repeatElement(0, count: room - input.count)))
    let again = SealedLetter(letter, to: letterbox, entropy: SeededEntropy(1))
    try require(again.opened(in: letterbox, with: receiver) == letter, "a letter can be sealed again")
}

private let sealedLetters = Parser(
    "sealed letters", seeds: [SealedLetter(sample, to: letterbox, entropy: SeededEntropy(1)).bytes]
) { input in
    try require(open(payload: input) == sample, "no change to a sealed letter gives another")
}
