import Basics
import CSystem

package enum SHA256 {
    package static let size = 32

    package static func hash(_ bytes: Bytes) -> Bytes {
        var digest = Bytes(repeating: 0, count: size)
        crypto_hash_sha256(&digest, bytes, UInt64(bytes.count))
        return digest
    }

    /// For input that is too long to hold. OpenSSL's is several times as fast as libsodium's on long input.
    package final class Stream {
        private let context = EVP_MD_CTX_new()

        package init() {
            Libraries.start
            insist(EVP_DigestInit_ex(context, EVP_sha256(), nil) == 1, "OpenSSL has no SHA-256")
        }

        deinit { EVP_MD_CTX_free(context) }

        package func update(_ bytes: ArraySlice<UInt8>) {
            _ = bytes.withUnsafeBytes { EVP_DigestUpdate(context, $0.baseAddress, $0.count) }
        }

        /// Of everything so far. More may follow.
        package var digest: Bytes {
            let copy = EVP_MD_CTX_new()
            defer { EVP_MD_CTX_free(copy) }
            var digest = Bytes(repeating: 0, count: SHA256.size)
            insist(
                EVP_MD_CTX_copy_ex(copy, context) == 1 && EVP_DigestFinal_ex(copy, &digest, nil) == 1,
                "OpenSSL could not hash")
            return digest
        }
    }
}

package enum SHA512 {
    package static let size = 64
    package static let blockSize = 128

    /// For input and output that are both secret.
    package static func hash(_ input: Secret) -> Secret {
        Secret(count: size) { output in _ = input.withBytes { crypto_hash_sha512(output, $0, UInt64(input.count)) } }
    }
}

/// HMAC-SHA256. OpenSSL's uses the processor's SHA instructions, and libsodium's does not.
package enum HMAC {
    // A fetched algorithm is immutable, and safe to share between threads.
    nonisolated(unsafe) private static let digest = EVP_MD_fetch(nil, "SHA256", nil)

    package static func compute(key: Secret, _ message: Bytes) -> Secret {
        key.withBytes { compute(key: $0, count: key.count, secret: nil, message) }
    }

    /// Over `secret` and then `message`, without copying the secret.
    static func compute(key: UnsafePointer<UInt8>, count: Int, secret: Secret?, _ message: Bytes) -> Secret {
        Secret { output in
            let status = secret?.withBytes {
                dyad_hmac(digest, key, count, $0, secret?.count ?? 0, message, message.count, output)
            }
            insist(
                status ?? dyad_hmac(digest, key, count, nil, 0, message, message.count, output) == 1,
                "OpenSSL has no HMAC")
        }
    }
}

/// HKDF-SHA256 (RFC 5869), in blocks of 32 bytes.
package enum HKDF {
    package static func blocks(_ count: Int, salt: Secret, input: Secret, info: Bytes = []) -> [Secret] {
        expand(count, salt.withBytes { HMAC.compute(key: $0, count: salt.count, secret: input, []) }, info: info)
    }

    /// One key. The info is the label, a zero byte and the context, so no two labels can run into each other.
    package static func key(from input: Secret, salt: Bytes = [], label: String, context: Bytes = []) -> Secret {
        // HMAC pads its key with zeros, so one zero byte stands for the RFC's absent salt.
        let extracted = HMAC.compute(key: salt.isEmpty ? [0] : salt, count: max(1, salt.count), secret: input, [])
        var info = Bytes()
        info.reserveCapacity(label.utf8.count + context.count + 2)
        info += label.utf8
        info.append(0)
        info += context
        info.append(1)
        return HMAC.compute(key: extracted, info)
    }

    private static func expand(_ count: Int, _ extracted: Secret, info: Bytes) -> [Secret] {
        var blocks: [Secret] = []
        for counter in 1...UInt8(count) {
            blocks.append(
                extracted.withBytes {
                    HMAC.compute(key: $0, count: extracted.count, secret: blocks.last, info + [counter])
                })
        }
        return blocks
    }
}
