import Basics
import CSystem
import Glibc

/// A non-blocking socket, with or without TLS. It owns the descriptor, and closes it when released.
package final class Channel {
    package enum Transfer: Equatable {
        case moved(Int)
        /// Try again when the socket is ready for this. TLS may need to write in order to read, and the reverse.
        case blocked(Interest)
        /// The peer has finished sending.
        case ended
        case broken
    }

    /// The most that one TLS record holds.
    package static let recordSize = 16384

    package let socket: Int32
    package private(set) var isHandshaking = false
    private var session: OpaquePointer?
    private var pin: Bytes?
    /// After a fatal error OpenSSL forbids a farewell.
    private var isBroken = false

    package init(socket: Int32) { self.socket = socket }

    deinit {
        SSL_free(session)
        close(socket)
    }

    // MARK: Handshake

    package func acceptTLS(_ context: TLSContext) throws(NetError) { SSL_set_accept_state(try makeSession(context)) }

    /// The server must have the endpoint's pin or, if there is none, a trusted chain for its host.
    package func startTLS(_ context: TLSContext, to endpoint: Endpoint) throws(NetError) {
        let session = try makeSession(context)
        SSL_set_connect_state(session)
        // Certificates and the server name extension leave out a name's final dot.
        let name = endpoint.host.hasSuffix(".") ? String(endpoint.host.dropLast()) : endpoint.host
        guard !name.isEmpty else { throw .unknownHost }  // OpenSSL would take it to mean "check no name".
        let literal = SocketAddress(literal: endpoint.host, port: 0)
        guard literal != nil || dyad_tls_set_server_name(session, name) else { throw .tls(TLSContext.takeError()) }

        pin = endpoint.pin
        guard pin == nil else { return }
        SSL_set_verify(session, SSL_VERIFY_PEER, nil)
        let checks = SSL_get0_param(session)
        X509_VERIFY_PARAM_set_hostflags(checks, UInt32(X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS))
        let result =
            literal.map { X509_VERIFY_PARAM_set1_ip_asc(checks, $0.host) }
            ?? X509_VERIFY_PARAM_set1_host(checks, name, name.utf8.count)
        guard result == 1 else { throw .badCertificate("no certificate can name this host") }
    }

    /// Returns what to wait for, or nil once the handshake is done and the server is the right one.
    package func handshake() throws(NetError) -> Interest? {
        guard isHandshaking, let session else { return nil }
        clearStaleErrors()
        let result = SSL_do_handshake(session)
        switch SSL_get_error(session, result) {
        case SSL_ERROR_NONE: break
        case SSL_ERROR_WANT_READ: return .read
        case SSL_ERROR_WANT_WRITE: return .write
        default: throw handshakeFailure(session)
        }
        // The handshake has proved that the server holds this certificate's key, whoever signed it.
        if let pin, SSL_get0_peer_certificate(session).flatMap(TLSContext.pin) != pin { throw .wrongPin }
        isHandshaking = false
        return nil
    }

    private func makeSession(_ context: TLSContext) throws(NetError) -> OpaquePointer {
        isHandshaking = true
        session = SSL_new(context.pointer)
        guard let session, SSL_set_fd(session, socket) == 1 else { throw .tls(TLSContext.takeError()) }
        return session
    }

    private func handshakeFailure(_ session: OpaquePointer) -> NetError {
        defer { ERR_clear_error() }
        let code = ERR_peek_error()
        switch ERR_GET_REASON(code) {
        case _ where code == 0 || ERR_GET_LIB(code) == ERR_LIB_SYS: return .cut
        case SSL_R_WRONG_VERSION_NUMBER, SSL_R_PACKET_LENGTH_TOO_LONG: return .notTLS
        case _ where pin == nil && SSL_get_verify_result(session) != X509_V_OK:
            return .badCertificate(String(cString: X509_verify_cert_error_string(SSL_get_verify_result(session))))
        default: return .tls(TLSContext.takeError())
        }
    }

    // MARK: Data

    /// True when TLS has taken bytes from the socket that `read` has not returned. Epoll will not report those.
    package var hasBufferedInput: Bool { session.map { SSL_has_pending($0) == 1 } ?? false }

    package var hasHungUp: Bool { dyad_has_hung_up(socket) }

    /// Overwrites the start of `buffer`.
    package func read(into buffer: inout Bytes) -> Transfer {
        guard !isHandshaking else { return .broken }
        return buffer.withUnsafeMutableBytes { space in
            guard let session else { return outcome(recv(socket, space.baseAddress, space.count, 0), awaiting: .read) }
            clearStaleErrors()
            return outcome(SSL_read(session, space.baseAddress, Int32(clamping: space.count)), of: session)
        }
    }

    /// After `blocked`, the next call must begin with the same bytes.
    package func write(_ bytes: ArraySlice<UInt8>) -> Transfer {
        guard !isHandshaking else { return .broken }
        return bytes.withUnsafeBytes { data in
            guard let session else {
                return outcome(send(socket, data.baseAddress, data.count, Int32(MSG_NOSIGNAL)), awaiting: .write)
            }
            clearStaleErrors()
            return outcome(SSL_write(session, data.baseAddress, Int32(clamping: data.count)), of: session)
        }
    }

    /// Tells the peer that nothing more will come, and drops TLS: `read` then returns raw bytes, fit only to discard.
    package func finish() {
        if let session, !isHandshaking, !isBroken, SSL_shutdown(session) < 0 { ERR_clear_error() }
        SSL_free(session.take())
        shutdown(socket, Int32(SHUT_WR))
    }

    /// SSL_get_error would blame this connection for an error that other code left on the thread.
    private func clearStaleErrors() {
        if ERR_peek_error() != 0 { ERR_clear_error() }
    }

    private func outcome(_ count: Int, awaiting interest: Interest) -> Transfer {
        if count >= 0 { return count > 0 ? .moved(count) : .ended }
        return errno == EAGAIN || errno == EINTR ? .blocked(interest) : .broken
    }

    private func outcome(_ count: Int32, of session: OpaquePointer) -> Transfer {
        if count > 0 { return .moved(Int(count)) }
        switch SSL_get_error(session, count) {
        case SSL_ERROR_WANT_READ: return .blocked(.read)
        case SSL_ERROR_WANT_WRITE: return .blocked(.write)
        case SSL_ERROR_ZERO_RETURN: return .ended
        default:
            ERR_clear_error()
            isBroken = true
            return .broken
        }
    }
}
