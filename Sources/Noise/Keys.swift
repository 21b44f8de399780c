import Primitives

public enum NoiseError: Error, Equatable {
    /// A tag did not verify: the message was changed, or a key or the prologue differs.
    case notAuthentic
    /// A key has the wrong size or is of low order.
    case badKey
    /// The peer's static key is not the expected one.
    case unexpectedPeer
    /// The pattern needs a key that was not given.
    case missingKey
    /// The message is shorter than its tokens need, or longer than 65,535 bytes.
    case badLength
    /// It is the other side's turn, or the handshake is at another stage.
    case outOfTurn
    /// This handshake failed earlier, and stays failed.
    case failed
    case nonceExhausted

    init(_ error: CryptoError) { self = error == .badKey ? .badKey : .notAuthentic }
}

/// An X25519 key pair. The private half is erased with the last copy.
public struct KeyPair: Sendable {
    package let key: X25519

    package init(_ key: X25519) { self.key = key }

    /// A fresh random pair.
    public init() { key = X25519(entropy: SystemEntropy()) }

    public init(privateKey: [UInt8]) throws(NoiseError) {
        guard privateKey.count == X25519.size else { throw .badKey }
        key = X25519(privateKey: Secret(copying: privateKey))
    }

    public var publicKey: [UInt8] { key.publicKey }
}

/// A 32-byte pre-shared key, erased with the last copy.
public struct PresharedKey: Sendable {
    let secret: Secret

    package init(secret: Secret) { self.secret = secret }

    public init(_ bytes: [UInt8]) throws(NoiseError) {
        guard bytes.count == Secret.keySize else { throw .badKey }
        secret = Secret(copying: bytes)
    }
}
