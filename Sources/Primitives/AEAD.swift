import Basics
import CSystem

/// One of OpenSSL's ciphers with a 32-byte key, a 12-byte nonce and a 16-byte tag.
struct AEAD: @unchecked Sendable {
    static let tagSize = 16

    // OpenSSL's fetched algorithms are immutable and safe to share between threads.
    private let cipher: OpaquePointer?

    init(_ name: String) {
        Libraries.start
        cipher = EVP_CIPHER_fetch(nil, name, nil)
    }

    /// Returns `prefix`, the ciphertext and the tag, so that a caller with a header need not copy them again.
    func seal(_ plaintext: Bytes, key: Secret, nonce: Bytes, authenticating data: Bytes = [], behind prefix: Bytes)
        -> Bytes
    {
        let size = prefix.count + plaintext.count + Self.tagSize
        return Bytes(unsafeUninitializedCapacity: size) { output, count in
            let body = output.baseAddress! + output.initialize(fromContentsOf: prefix)
            let context = start(key: key, nonce: nonce, authenticating: data, encrypting: true)
            defer { EVP_CIPHER_CTX_free(context) }
            var written: Int32 = 0
            let succeeded =
                EVP_CipherUpdate(context, body, &written, plaintext, Int32(plaintext.count)) == 1
                && EVP_CipherFinal_ex(context, body + plaintext.count, &written) == 1
                && EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, Int32(Self.tagSize), body + plaintext.count) == 1
            insist(succeeded, "OpenSSL could not encrypt")
            count = size
        }
    }

    func open(_ sealed: ArraySlice<UInt8>, key: Secret, nonce: Bytes, authenticating data: Bytes = [])
        throws(CryptoError) -> Bytes
    {
        guard sealed.count >= Self.tagSize, let size = Int32(exactly: sealed.count - Self.tagSize) else {
            throw .notAuthentic
        }
        let context = start(key: key, nonce: nonce, authenticating: data, encrypting: false)
        defer { EVP_CIPHER_CTX_free(context) }
        var tag = Bytes(sealed.suffix(Self.tagSize))
        var isAuthentic = false
        let plaintext = Bytes(unsafeUninitializedCapacity: sealed.count) { output, count in
            var written: Int32 = 0
            isAuthentic =
                sealed.withUnsafeBufferPointer {
                    EVP_CipherUpdate(context, output.baseAddress, &written, $0.baseAddress, size) == 1
                }
                && EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, Int32(Self.tagSize), &tag) == 1
                && EVP_CipherFinal_ex(context, output.baseAddress! + Int(size), &written) == 1
            count = isAuthentic ? Int(size) : 0
        }
        guard isAuthentic else { throw .notAuthentic }
        return plaintext
    }

    private func start(key: Secret, nonce: Bytes, authenticating data: Bytes, encrypting: Bool) -> OpaquePointer? {
        precondition(key.count == Secret.keySize && nonce.count == 12)
        let context = EVP_CIPHER_CTX_new()
        var written: Int32 = 0
        let isReady =
            key.withBytes { EVP_CipherInit_ex2(context, cipher, $0, nonce, encrypting ? 1 : 0, nil) } == 1
            && (data.isEmpty || EVP_CipherUpdate(context, nil, &written, data, Int32(data.count)) == 1)
        insist(isReady, "OpenSSL lacks a cipher")
        return context
    }

    /// Four zero bytes and the counter, big-endian.
    static func nonce(_ counter: UInt64) -> Bytes {
        var nonce: Bytes = [0, 0, 0, 0]
        nonce.append(bigEndian: counter)
        return nonce
    }
}
