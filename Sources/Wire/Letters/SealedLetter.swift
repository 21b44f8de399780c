import Basics
import Noise
import Primitives

/// A letter as Noise messages, which only the letterbox's private key opens.
///
/// It is padded inside, and fills its envelope exactly. Whoever has a day's key can take the envelope off, and so
/// learns no more of the length than a relay does.
package struct SealedLetter: Equatable, Sendable {
    private static let envelopeLabel = "dyad1 letter envelope"
    private static let lengthSize = 4

    /// The handshake message and any transport messages, joined. All but the last are of Noise's largest size.
    package let bytes: Bytes

    package init(_ letter: Letter, to letterbox: Letterbox, entropy: any Entropy) {
        let encoded = letter.fields.encoded
        let size = Self.size(forFields: encoded.count)
        var plaintext = Bytes()
        plaintext.append(bigEndian: UInt32(encoded.count))
        plaintext += encoded
        plaintext += repeatElement(0, count: size - Self.overhead(in: size) - plaintext.count)
        do {
            bytes = try Self.encrypt(plaintext, to: letterbox, ephemeral: X25519(entropy: entropy))
        } catch {
            preconditionFailure("a letterbox's public key is checked when it is read")
        }
    }

    /// In a fresh envelope each time, so that a relay cannot match the copies by their bytes.
    package func blob(for mailbox: Mailbox, of letterbox: Letterbox, entropy: any Entropy) -> Bytes {
        Envelope(.letter, bytes).sealed(
            label: Self.envelopeLabel, queue: mailbox.queue, key: letterbox.key.secret, entropy: entropy)
    }

    /// The most that a letter with such a body takes of a relay's queue.
    package static func blobSize(bodySize: Int) -> Int {
        Envelope.blobSize(forPayload: size(forFields: bodySize + Letter.overheadLimit))
    }

    /// Nil for anything but a letter's envelope for this very queue.
    package init?(unwrapping blob: Bytes, from mailbox: Mailbox, of letterbox: Letterbox) {
        let envelope = Envelope(
            opening: blob, label: Self.envelopeLabel, queue: mailbox.queue, key: letterbox.key.secret)
        // No run of whole Noise messages fills an envelope, so this also refuses a letter that lacks its last ones.
        guard let envelope, envelope.kind == .letter,
            envelope.payload.count == Envelope.capacity(forPayload: envelope.payload.count)
        else { return nil }
        bytes = envelope.payload
    }

    /// Nil unless it is authentic and well formed. `key` is the letterbox's own.
    package func opened(in letterbox: Letterbox, with key: X25519) -> Letter? {
        guard let plaintext = try? decrypt(in: letterbox, with: key) else { return nil }
        var reader = ByteReader(plaintext)
        guard let encoded = try? reader.take(Int(reader.bigEndian(UInt32.self))), reader.isOnlyPadding else {
            return nil
        }
        return try? Letter(Fields(encoded), in: letterbox.kind)
    }

    // MARK: Sizes

    /// The smallest payload that fills an envelope and has room for so many bytes of fields.
    private static func size(forFields count: Int) -> Int {
        var size = Envelope.capacity(forPayload: count)
        while size - overhead(in: size) < lengthSize + count { size = Envelope.capacity(forPayload: size + 1) }
        return size
    }

    /// The ephemeral key, and a tag for each message.
    private static func overhead(in size: Int) -> Int {
        X25519.size + (size + CipherState.messageLimit - 1) / CipherState.messageLimit * ChaChaPoly.tagSize
    }

    // MARK: Noise

    private static func encrypt(_ plaintext: Bytes, to letterbox: Letterbox, ephemeral: X25519) throws(NoiseError)
        -> Bytes
    {
        var handshake = try HandshakeState(
            .nPSK0, role: .initiator, prologue: letterbox.prologue, localStatic: nil, ephemeral: KeyPair(ephemeral),
            remoteStatic: letterbox.publicKey, presharedKeys: [letterbox.psk])
        let room = CipherState.messageLimit - ChaChaPoly.tagSize
        let first = plaintext.prefix(room - X25519.size)
        var bytes = try handshake.writeMessage(payload: Bytes(first))
        var cipher = try handshake.split().initiatorToResponder
        for start in stride(from: first.count, to: plaintext.count, by: room) {
            bytes += try cipher.encrypt(Bytes(plaintext[start...].prefix(room)))
        }
        return bytes
    }

    private func decrypt(in letterbox: Letterbox, with key: X25519) throws(NoiseError) -> Bytes {
        // The responder of a one-way pattern never uses an ephemeral key, so none is made for it.
        var handshake = try HandshakeState(
            .nPSK0, role: .responder, prologue: letterbox.prologue, localStatic: KeyPair(key), ephemeral: KeyPair(key),
            remoteStatic: nil, presharedKeys: [letterbox.psk])
        let limit = CipherState.messageLimit
        var plaintext = try handshake.readMessage(Bytes(bytes.prefix(limit)))
        var cipher = try handshake.split().initiatorToResponder
        for start in stride(from: limit, to: bytes.count, by: limit) {
            plaintext += try cipher.decrypt(Bytes(bytes[start...].prefix(limit)))
        }
        return plaintext
    }
}

extension Letterbox {
    fileprivate var prologue: Bytes {
        var prologue = Bytes("dyad1 letter".utf8) + [kind.rawValue]
        prologue.append(bigEndian: id)
        prologue.append(bigEndian: key.day)
        return prologue
    }

    fileprivate var psk: PresharedKey { PresharedKey(secret: HKDF.key(from: key.secret, label: "dyad1 letter psk")) }
}
