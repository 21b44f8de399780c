import Basics

/// `salt (16) || AES-256-GCM(plaintext) || tag (16)` under HKDF(key, salt, label). The random salt makes each key
/// single-use, which is what makes the fixed nonce safe.
package enum SaltedBox {
    package static let saltSize = 16
    package static let overhead = saltSize + AESGCM.tagSize

    package static func seal(_ plaintext: Bytes, key: Secret, label: String, context: Bytes = [], entropy: any Entropy)
        -> Bytes
    {
        let salt = entropy.bytes(saltSize)
        return AESGCM.seal(
            plaintext, key: HKDF.key(from: key, salt: salt, label: label, context: context), behind: salt)
    }

    package static func open(_ box: Bytes, key: Secret, label: String, context: Bytes = []) throws(CryptoError) -> Bytes
    {
        let once = HKDF.key(from: key, salt: Bytes(box.prefix(saltSize)), label: label, context: context)
        return try AESGCM.open(box.dropFirst(saltSize), key: once)
    }
}
