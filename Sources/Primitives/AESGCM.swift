import Basics
import CSystem

/// AES-256-GCM. The nonce is four zero bytes and a big-endian counter.
package enum AESGCM {
    package static let tagSize = 16

    // OpenSSL's fetched algorithms are immutable and safe to share between threads.
    nonisolated(unsafe) private static let cipher = EVP_CIPHER_fetch(nil, "AES-256-GCM", nil)

    /// Returns `prefix`, the ciphertext and the tag, so that a caller with a header need not copy them again.
    package static func seal(_ plaintext: Bytes, key: Secret, counter: UInt64 = 0, behind prefix: Bytes = []) -> Bytes {
        let size = prefix.count + plaintext.count + tagSize
        return Bytes(unsafeUninitializedCapacity: size) { output, count in
            let body = output.baseAddress! + output.initialize(fromContentsOf: prefix)
            let context = start(key: key, counter: counter, encrypting: true)
            defer { EVP_CIPHER_CTX_free(context) }
            var written: Int32 = 0
            let succeeded =
                EVP_CipherUpdate(context, body, &written, plaintext, Int32(plaintext.count)) == 1
                && EVP_CipherFinal_ex(context, body + plaintext.count, &written) == 1
                && EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, Int32(tagSize), body + plaintext.count) == 1
            precondition(succeeded, "OpenSSL could not encrypt")
            count = size
        }
    }

    package static func open(_ sealed: ArraySlice<UInt8>, key: Secret, counter: UInt64 = 0) throws(CryptoError) -> Bytes
    {
        guard sealed.count >= tagSize, let size = Int32(exactly: sealed.count - tagSize) else { throw .notAuthentic }
        let context = start(key: key, counter: counter, encrypting: false)
        defer { EVP_CIPHER_CTX_free(context) }
        var tag = Bytes(sealed.suffix(tagSize))
        var isAuthentic = false
        let plaintext = Bytes(unsafeUninitializedCapacity: sealed.count) { output, count in
            var written: Int32 = 0
            isAuthentic =
                sealed.withUnsafeBufferPointer {
                    EVP_CipherUpdate(context, output.baseAddress, &written, $0.baseAddress, size) == 1
                }
                && EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, Int32(tagSize), &tag) == 1
                && EVP_CipherFinal_ex(context, output.baseAddress! + Int(size), &written) == 1
            count = isAuthentic ? Int(size) : 0
        }
        guard isAuthentic else { throw .notAuthentic }
        return plaintext
    }

    private static func start(key: Secret, counter: UInt64, encrypting: Bool) -> OpaquePointer? {
        precondition(key.count == Secret.keySize)
        var nonce: Bytes = [0, 0, 0, 0]
        nonce.append(bigEndian: counter)
        let context = EVP_CIPHER_CTX_new()
        let status = key.withBytes { EVP_CipherInit_ex2(context, cipher, $0, nonce, encrypting ? 1 : 0, nil) }
        precondition(status == 1, "OpenSSL has no AES-256-GCM")
        return context
    }
}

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
