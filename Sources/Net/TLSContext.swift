import Basics
import CSystem
import Glibc

/// The settings that TLS connections are made from. OpenSSL lets threads share one once it is set up.
package final class TLSContext: @unchecked Sendable {
    package enum Role { case client, server }

    /// Named, because the defaults can settle on a curve several times as slow. The slower ones come last, for proxies
    /// that allow nothing else. The first list that this OpenSSL understands is used. A star sends a key share, which
    /// saves a round trip to servers without ML-KEM, and a server goes past the slash only if it must.
    private static let groupLists = [
        "*X25519MLKEM768:*X25519:P-256/P-384:P-521:X448", "X25519:P-256:P-384:P-521:X448",
    ]
    private static let cipherSuites = "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384"

    package let pointer: OpaquePointer

    package init(_ role: Role) throws(Failure) {
        Self.initializeLibrary()
        // OpenSSL writes to sockets without MSG_NOSIGNAL.
        signal(SIGPIPE, SIG_IGN)
        guard let context = SSL_CTX_new(role == .client ? TLS_client_method() : TLS_server_method()) else {
            throw Self.unusable()
        }
        pointer = context
        guard dyad_tls_require_version_1_3(context), SSL_CTX_set_ciphersuites(context, Self.cipherSuites) == 1,
            Self.groupLists.contains(where: { dyad_tls_set_groups(context, $0) })
        else { throw Self.unusable() }
        ERR_clear_error()

        // Resumption would let a relay link one connection's queue to another's.
        dyad_tls_disable_session_cache(context)
        SSL_CTX_set_num_tickets(context, 0)
        // HTTP's own framing detects truncation, and many servers close without saying so in TLS.
        SSL_CTX_set_options(context, dyad_tls_option_no_ticket | dyad_tls_option_ignore_unexpected_eof)
        dyad_tls_set_mode(
            context,
            Int(SSL_MODE_RELEASE_BUFFERS) | Int(SSL_MODE_ENABLE_PARTIAL_WRITE)
                | Int(SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER) | Int(SSL_MODE_NO_AUTO_CHAIN))
        // Reading ahead saves a system call for each record. A server has many connections, so its buffers stay small.
        dyad_tls_set_read_ahead(context)
        guard role == .client else { return }
        SSL_CTX_set_default_read_buffer_len(context, 4 * Channel.recordSize)
        SSL_CTX_set_cert_verify_callback(context, { check, _ in Channel.checkChain(check) }, nil)
    }

    deinit { SSL_CTX_free(pointer) }

    /// Must precede any other use of OpenSSL, which would otherwise load a configuration file that can weaken it.
    /// Skipping its exit handler keeps it from being torn down under threads that still run.
    package static func initializeLibrary() {
        OPENSSL_init_ssl(UInt64(OPENSSL_INIT_NO_LOAD_CONFIG) | UInt64(OPENSSL_INIT_NO_ATEXIT), nil)
    }

    /// Makes `Channel.footprint` exact, since a client chooses much of what OpenSSL keeps for it. It works only before
    /// `initializeLibrary`; false means that footprints are lower bounds.
    package static func countMemory() -> Bool { dyad_tls_count_memory() }

    /// The first of this thread's OpenSSL errors, which is the root cause. Clears them all.
    package static func takeError() -> String {
        defer { ERR_clear_error() }
        let errorNumber = ERR_peek_error()
        if ERR_GET_LIB(errorNumber) == ERR_LIB_SYS { return String(cString: strerror(ERR_GET_REASON(errorNumber))) }
        return ERR_reason_error_string(errorNumber).map { String(cString: $0) } ?? "unknown error"
    }

    /// The SHA-256 of an X509 certificate's DER SubjectPublicKeyInfo.
    package static func pin(of certificate: OpaquePointer) -> Bytes? {
        var encoded: UnsafeMutablePointer<UInt8>?
        let count = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &encoded)
        defer { CRYPTO_free(encoded, nil, 0) }
        var digest = Bytes(repeating: 0, count: 32)
        return count > 0 && EVP_Digest(encoded, Int(count), &digest, nil, EVP_sha256(), nil) == 1 ? digest : nil
    }

    private static func unusable() -> Failure {
        Failure(.failed, .tls, "cannot set up TLS 1.3: \(takeError())", remedy: "install OpenSSL 3.0 or later")
    }
}
