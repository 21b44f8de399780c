import Primitives

/// Noise §5.1: a key and a counter for one direction. Encrypt with only one copy of it, or a nonce will repeat.
public struct CipherState: Sendable {
    /// Noise §3.
    public static let messageLimit = 65535

    package let key: Secret
    private var nonce: UInt64 = 0

    init(key: Secret) { self.key = key }

    public mutating func encrypt(_ plaintext: [UInt8], authenticating context: [UInt8] = []) throws(NoiseError)
        -> [UInt8]
    {
        guard plaintext.count + ChaChaPoly.tagSize <= Self.messageLimit else { throw .badLength }
        guard nonce < .max else { throw .nonceExhausted }
        defer { nonce += 1 }
        return ChaChaPoly.seal(plaintext, key: key, counter: nonce, authenticating: context)
    }

    /// A failure leaves the counter where it was.
    public mutating func decrypt(_ ciphertext: [UInt8], authenticating context: [UInt8] = []) throws(NoiseError)
        -> [UInt8]
    {
        guard ciphertext.count <= Self.messageLimit else { throw .badLength }
        guard nonce < .max else { throw .nonceExhausted }
        guard let plaintext = try? ChaChaPoly.open(ciphertext, key: key, counter: nonce, authenticating: context) else {
            throw .notAuthentic
        }
        nonce += 1
        return plaintext
    }
}
