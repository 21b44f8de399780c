import Basics
import CSystem

/// ML-KEM-768 (FIPS 203). It is looked up by name, so one binary works with OpenSSL 3.0 and gains it with 3.5.
package struct MLKEM: Sendable {
    package static let publicKeySize = 1184
    package static let ciphertextSize = 1088
    private static let name = "ML-KEM-768"

    package static let isAvailable: Bool = {
        Libraries.start
        let context = EVP_PKEY_CTX_new_from_name(nil, name, nil)
        defer { EVP_PKEY_CTX_free(context) }
        ERR_clear_error()
        return context != nil
    }()

    package let publicKey: Bytes
    /// The private key in its short form, d || z.
    private let seed: Secret

    /// Nil where OpenSSL lacks the algorithm.
    package init?(entropy: any Entropy) {
        guard Self.isAvailable else { return nil }
        seed = entropy.secret(count: 64)
        guard let key = Self.expand(seed) else { return nil }
        defer { EVP_PKEY_free(key) }
        var publicKey = Bytes(repeating: 0, count: Self.publicKeySize)
        var size = publicKey.count
        guard EVP_PKEY_get_raw_public_key(key, &publicKey, &size) == 1 else { return nil }
        self.publicKey = publicKey
    }

    package static func encapsulate(
        to publicKey: Bytes, entropy: any Entropy
    ) throws(CryptoError) -> (ciphertext: Bytes, shared: Secret) {
        guard isAvailable, publicKey.count == publicKeySize else { throw .badKey }
        var ciphertext = Bytes(repeating: 0, count: ciphertextSize)
        let shared = try run(EVP_PKEY_new_raw_public_key_ex(nil, name, nil, publicKey, publicKey.count)) {
            context, output in
            var sizes = (ciphertext: ciphertextSize, shared: Secret.keySize)
            // FIPS 203 lets only tests choose the randomness, so the programs leave it to OpenSSL.
            let status =
                entropy is SystemEntropy
                ? EVP_PKEY_encapsulate_init(context, nil)
                : withParameter("ikme", entropy.secret()) { EVP_PKEY_encapsulate_init(context, $0) }
            return status == 1
                && EVP_PKEY_encapsulate(context, &ciphertext, &sizes.ciphertext, output, &sizes.shared) == 1
        }
        return (ciphertext, shared)
    }

    package func decapsulate(_ ciphertext: Bytes) throws(CryptoError) -> Secret {
        guard ciphertext.count == Self.ciphertextSize else { throw .badKey }
        return try Self.run(Self.expand(seed)) { context, output in
            var size = Secret.keySize
            return EVP_PKEY_decapsulate_init(context, nil) == 1
                && EVP_PKEY_decapsulate(context, output, &size, ciphertext, ciphertext.count) == 1
        }
    }

    private static func expand(_ seed: Secret) -> OpaquePointer? {
        let context = EVP_PKEY_CTX_new_from_name(nil, name, nil)
        defer { EVP_PKEY_CTX_free(context) }
        var key: OpaquePointer?
        if EVP_PKEY_keygen_init(context) == 1,
            withParameter("seed", seed, { EVP_PKEY_CTX_set_params(context, $0) }) == 1
        {
            EVP_PKEY_generate(context, &key)
        }
        return key
    }

    /// Runs one operation that yields a shared secret, and frees `key`.
    private static func run(
        _ key: OpaquePointer?, _ operation: (OpaquePointer, UnsafeMutablePointer<UInt8>) -> Bool
    ) throws(CryptoError) -> Secret {
        defer {
            EVP_PKEY_free(key)
            ERR_clear_error()  // TLS shares this thread's error queue.
        }
        guard let key, let context = EVP_PKEY_CTX_new_from_pkey(nil, key, nil) else { throw .badKey }
        defer { EVP_PKEY_CTX_free(context) }
        var succeeded = false
        let shared = Secret { succeeded = operation(context, $0) }
        guard succeeded else { throw .badKey }
        return shared
    }

    private static func withParameter(_ name: String, _ value: Secret, _ body: ([OSSL_PARAM]) -> Int32) -> Int32 {
        name.withCString { name in
            value.withBytes {
                let bytes = UnsafeMutableRawPointer(mutating: $0)
                return body([OSSL_PARAM_construct_octet_string(name, bytes, value.count), OSSL_PARAM_construct_end()])
            }
        }
    }
}
