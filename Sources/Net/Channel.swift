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

    /// More than OpenSSL holds at any point of an ordinary handshake.
    package static let handshakeFootprint = 96 << 10
    /// Less than OpenSSL holds for any connection.
    private static let leastFootprint = 12 << 10
    /// Key updates in a row, with no data between them.
    private static let keyUpdateLimit = 32

    package let socket: Int32
    package private(set) var isHandshaking = false
    private var ssl: OpaquePointer?
    private var pin: Bytes?
    /// It is given the server's certificate, before the chain is checked.
    private var beforeChainCheck: ((OpaquePointer) -> Void)?
    private var isCorked = false
    /// After a fatal error OpenSSL forbids a farewell.
    private var isBroken = false
    /// What OpenSSL has allocated in this channel's calls and not yet freed, in a program that has it count.
    private var tlsMemory = 0
    private var keyUpdatesSinceData = 0

    package init(socket: Int32) { self.socket = socket }

    deinit {
        SSL_free(ssl)
        close(socket)
    }

    // MARK: Handshake

    package func acceptTLS(_ context: TLSContext) throws(NetError) {
        SSL_set_accept_state(try makeSSL(context))
        SSL_set_ex_data(ssl, 0, Unmanaged.passUnretained(self).toOpaque())
        SSL_set_info_callback(ssl) { ssl, event, _ in
            guard event == SSL_ST_ACCEPT | SSL_CB_EXIT, let owner = SSL_get_ex_data(ssl, 0) else { return }
            Unmanaged<Channel>.fromOpaque(owner).takeUnretainedValue().noteHandshakeMessage()
        }
    }

    /// After the handshake such a message can only be a key update. One SSL_read works through as many as keep coming,
    /// so without a limit a client could have the thread to itself.
    private func noteHandshakeMessage() {
        guard !isHandshaking else { return }
        keyUpdatesSinceData += 1
        if keyUpdatesSinceData > Self.keyUpdateLimit { SSL_set_shutdown(ssl, SSL_RECEIVED_SHUTDOWN) }
    }

    /// The server must have the endpoint's pin or, if there is none, a trusted chain for its host.
    ///
    /// With `goesOnUntrusted` the chain is checked all the same, but a bad one only shows in `serverKey`.
    package func startTLS(_ context: TLSContext, to endpoint: Endpoint, goesOnUntrusted: Bool = false) throws(NetError)
    {
        let ssl = try makeSSL(context)
        SSL_set_connect_state(ssl)
        // Certificates and the server name extension leave out a name's final dot.
        let name = endpoint.host.hasSuffix(".") ? String(endpoint.host.dropLast()) : endpoint.host
        guard !name.isEmpty else { throw .unknownHost }  // OpenSSL would take it to mean "check no name".
        let literal = SocketAddress(literal: endpoint.host, port: 0)
        guard literal != nil || dyad_tls_set_server_name(ssl, name) else { throw .tls(TLSContext.takeError()) }

        pin = endpoint.pin
        guard pin == nil else { return }
        SSL_set_verify(ssl, goesOnUntrusted ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nil)
        let checks = SSL_get0_param(ssl)
        X509_VERIFY_PARAM_set_hostflags(checks, UInt32(X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS))
        let result =
            literal.map { X509_VERIFY_PARAM_set1_ip_asc(checks, $0.host) }
            ?? X509_VERIFY_PARAM_set1_host(checks, name, name.utf8.count)
        guard result == 1 else { throw .badCertificate("no certificate can name this host") }
    }

    /// Puts `load` off until the server has shown a certificate for this host, since no authority could make another
    /// one good. A relay's self-made certificate names no host.
    func loadTrustOnDemand(_ load: @escaping () -> Void) {
        guard let ssl else { return }
        SSL_set_ex_data(ssl, 0, Unmanaged.passUnretained(self).toOpaque())
        beforeChainCheck = { certificate in
            if Self.names(certificate, hostOf: SSL_get0_param(ssl)) { load() }
        }
    }

    private static func names(_ certificate: OpaquePointer, hostOf checks: OpaquePointer?) -> Bool {
        if let host = X509_VERIFY_PARAM_get0_host(checks, 0) {
            return X509_check_host(certificate, host, 0, 0, nil) == 1
        }
        guard let address = X509_VERIFY_PARAM_get1_ip_asc(checks) else { return false }
        defer { CRYPTO_free(address, nil, 0) }
        return X509_check_ip_asc(certificate, address, 0) == 1
    }

    /// OpenSSL's own check of a chain, for a client's context.
    static func checkChain(_ check: OpaquePointer?) -> Int32 {
        let ssl = X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx())
        if let ssl, let owner = SSL_get_ex_data(OpaquePointer(ssl), 0), let leaf = X509_STORE_CTX_get0_cert(check) {
            Unmanaged<Channel>.fromOpaque(owner).takeUnretainedValue().beforeChainCheck?(leaf)
        }
        return X509_verify_cert(check)
    }

    /// Returns what to wait for, or nil once the handshake is done and the server is the right one.
    package func handshake() throws(NetError) -> Interest? {
        guard isHandshaking, let ssl else { return nil }
        clearStaleErrors()
        let result = countingMemory { SSL_do_handshake(ssl) }
        switch SSL_get_error(ssl, result) {
        case SSL_ERROR_NONE: break
        case SSL_ERROR_WANT_READ: return .read
        case SSL_ERROR_WANT_WRITE: return .write
        default: throw handshakeFailure(ssl)
        }
        // The handshake has proved that the server holds this certificate's key, whoever signed it.
        if let pin, SSL_get0_peer_certificate(ssl).flatMap(TLSContext.pin) != pin { throw .wrongPin }
        isHandshaking = false
        if SSL_is_server(ssl) == 1 { countingMemory { dyad_tls_forget_key_share(ssl) } }
        return nil
    }

    /// Nil until the handshake is done.
    var serverKey: ServerKey? {
        guard let ssl, !isHandshaking, let pin = SSL_get0_peer_certificate(ssl).flatMap(TLSContext.pin) else {
            return nil
        }
        return ServerKey(pin: pin, hasTrustedChain: SSL_get_verify_result(ssl) == X509_V_OK)
    }

    private func makeSSL(_ context: TLSContext) throws(NetError) -> OpaquePointer {
        isHandshaking = true
        ssl = countingMemory { SSL_new(context.pointer) }
        guard let ssl else { throw .tls(TLSContext.takeError()) }
        let result = countingMemory { SSL_set_fd(ssl, socket) }
        guard result == 1 else { throw .tls(TLSContext.takeError()) }
        return ssl
    }

    private func handshakeFailure(_ ssl: OpaquePointer) -> NetError {
        defer { ERR_clear_error() }
        let errorNumber = ERR_peek_error()
        switch ERR_GET_REASON(errorNumber) {
        case _ where errorNumber == 0 || ERR_GET_LIB(errorNumber) == ERR_LIB_SYS: return .cut
        case SSL_R_WRONG_VERSION_NUMBER, SSL_R_PACKET_LENGTH_TOO_LONG: return .notTLS
        case _ where SSL_get_verify_mode(ssl) == SSL_VERIFY_PEER && SSL_get_verify_result(ssl) != X509_V_OK:
            return .badCertificate(String(cString: X509_verify_cert_error_string(SSL_get_verify_result(ssl))))
        default: return .tls(TLSContext.takeError())
        }
    }

    // MARK: Data

    /// True when TLS has taken bytes from the socket that `read` has not returned. Epoll will not report those.
    package var hasBufferedInput: Bool { ssl.map { SSL_has_pending($0) == 1 } ?? false }

    /// The memory that TLS holds now, or may need to finish its handshake. See `TLSContext.countMemory`.
    package var footprint: Int {
        guard ssl != nil else { return 0 }
        return max(tlsMemory, isHandshaking ? Self.handshakeFootprint : Self.leastFootprint)
    }

    package var hasHungUp: Bool { dyad_has_hung_up(socket) }

    /// Overwrites the start of `buffer`.
    package func read(into buffer: inout Bytes) -> Transfer {
        guard !isHandshaking else { return .broken }
        guard let ssl else { return readSocket(into: &buffer) }
        clearStaleErrors()
        let count = countingMemory { SSL_read(ssl, &buffer, Int32(clamping: buffer.count)) }
        if count > 0 { keyUpdatesSinceData = 0 }
        return outcome(count, of: ssl)
    }

    /// After `blocked`, the next call must begin with the same bytes.
    package func write(_ bytes: ArraySlice<UInt8>) -> Transfer {
        guard !isHandshaking else { return .broken }
        guard let ssl else { return writeSocket(bytes) }
        clearStaleErrors()
        let count = countingMemory {
            bytes.withUnsafeBytes { SSL_write(ssl, $0.baseAddress, Int32(clamping: $0.count)) }
        }
        return outcome(count, of: ssl)
    }

    /// While corked, the kernel sends only full segments, which takes a long transfer far fewer interrupts than one for
    /// each record. Whoever corks must uncork before waiting.
    package func setCorked(_ shouldCork: Bool) {
        guard shouldCork != isCorked else { return }
        isCorked = shouldCork
        var value: Int32 = shouldCork ? 1 : 0
        setsockopt(socket, Int32(IPPROTO_TCP), TCP_CORK, &value, socklen_t(MemoryLayout<Int32>.size))
    }

    private func readSocket(into buffer: inout Bytes) -> Transfer {
        outcome(recv(socket, &buffer, buffer.count, 0), awaiting: .read)
    }

    private func writeSocket(_ bytes: ArraySlice<UInt8>) -> Transfer {
        bytes.withUnsafeBytes { outcome(send(socket, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL)), awaiting: .write) }
    }

    /// Tells the peer that nothing more will come, and drops TLS: `read` then returns raw bytes, fit only to discard.
    package func finish() {
        if let ssl, !isHandshaking, !isBroken, SSL_shutdown(ssl) < 0 { ERR_clear_error() }
        SSL_free(ssl.take())
        shutdown(socket, Int32(SHUT_WR))
    }

    private func countingMemory<Result>(_ call: () -> Result) -> Result {
        let before = dyad_tls_memory_balance()
        defer { tlsMemory += dyad_tls_memory_balance() - before }
        return call()
    }

    /// SSL_get_error would blame this connection for an error that other code left on the thread.
    private func clearStaleErrors() {
        if ERR_peek_error() != 0 { ERR_clear_error() }
    }

    private func outcome(_ count: Int, awaiting interest: Interest) -> Transfer {
        if count >= 0 { return count > 0 ? .moved(count) : .ended }
        return errno == EAGAIN || errno == EINTR ? .blocked(interest) : .broken
    }

    private func outcome(_ count: Int32, of ssl: OpaquePointer) -> Transfer {
        if count > 0 { return .moved(Int(count)) }
        switch SSL_get_error(ssl, count) {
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
