import API
import Basics
import Vault

/// A client of one home's daemon.
///
/// Each call has a connection of its own, so any number may run at once, and a restart of the daemon fails only those
/// under way. Calls throw `DyadError`, or `CancellationError` as soon as their task is cancelled. None has a time limit.
public struct Dyad: Sendable {
    private let home: Home
    private let program: String?

    /// Connects to nothing yet. It throws `not-our-home` if the home is another user's.
    /// - Parameters:
    ///   - home: As `--home`. Without it, `DYAD_HOME` or the XDG directories.
    ///   - program: The `dyad` that starts the daemon when none is running: a path, or a name on the `PATH`. With nil,
    ///     such a call fails as `not-running`.
    public init(home: String? = nil, program: String? = "dyad") throws {
        do throws(Failure) {
            self.home = try Home(path: home.map { String(systemBytes: $0.utf8) })
            try self.home.checkOwner()
        } catch { throw DyadError(error) }
        self.program = program
    }

    /// The contacts, by name.
    public func contacts() async throws -> [Contact] {
        try await connect().call(RPC.ListContacts()).contacts.map { Contact($0.decoded) }
    }

    /// Makes a one-time code, gives it to `share`, and waits for the other device to join. If `share` throws or the
    /// task is cancelled, the code is revoked. Without `relays`, the home's own are used.
    public func invite(
        _ name: String, relays: [String] = [], life: Duration? = nil, requirePostQuantum: Bool = false,
        share: (_ code: String) async throws -> Void
    ) async throws -> Pairing {
        let request = RPC.Invite(
            contact: name, relays: relays, ttl: life.map { Int($0.components.seconds) }, requirePQ: requirePostQuantum,
            wait: true)
        return try await invite(request) { try await share($0.pairingCode) }
    }

    /// As `invite`, with a short code: four words and a relay, which live up to 15 minutes. `warning` says what the other
    /// device must do before they can work, if anything.
    public func inviteByWords(
        _ name: String, relays: [String] = [], life: Duration? = nil, requirePostQuantum: Bool = false,
        share: (_ code: String, _ warning: String?) async throws -> Void
    ) async throws -> Pairing {
        let request = RPC.Invite(
            contact: name, relays: relays, ttl: life.map { Int($0.components.seconds) }, requirePQ: requirePostQuantum,
            wait: true, short: true)
        return try await invite(request) { invitation in
            guard invitation.isShort else { throw DyadError(.daemonLacksShortCodes) }
            try await share(invitation.pairingCode, invitation.warning)
        }
    }

    private func invite(_ request: RPC.Invite, share: (RPC.Invite.Result) async throws -> Void) async throws -> Pairing
    {
        let connection = try await connect()
        try await share(connection.call(request))
        switch try await connection.nextNotification(RPC.PairingOutcome.self) {
        case .paired(let paired): return Pairing(paired.decoded)
        case .failed(let failure): throw DyadError(failure)
        }
    }

    /// Pairs by a short code that names no relay. `relay` is `HOST[:PORT][/PREFIX]`, or a whole address.
    public func join(_ name: String, code: String, relay: String, requirePostQuantum: Bool = false) async throws
        -> Pairing
    {
        let request = RPC.Join(contact: name, pairingCode: code, requirePQ: requirePostQuantum, relay: relay)
        return try await Pairing(connect().call(request))
    }

    /// Pairs with the device that made `code`, which is long or short, through the relays that the code names.
    public func join(_ name: String, code: String, requirePostQuantum: Bool = false) async throws -> Pairing {
        try await Pairing(connect().call(RPC.Join(contact: name, pairingCode: code, requirePQ: requirePostQuantum)))
    }

    /// Marks the contact verified if `sas`, as the other device shows it, matches. Otherwise throws `sas-mismatch`.
    public func verify(_ name: String, sas: String) async throws {
        _ = try await connect().call(RPC.Verify(contact: name, sas: sas))
    }

    /// Sends up to 1 MiB, and returns its id once it has reached `goal`. A cancelled wait leaves it queued.
    @discardableResult
    public func send(_ body: [UInt8], to name: String, until goal: MessageState = .queued) async throws -> String {
        try await send(body, to: name, notify: goal == .queued ? nil : goal.stage)
    }

    /// Sends text as UTF-8.
    @discardableResult
    public func send(_ text: String, to name: String, until goal: MessageState = .queued) async throws -> String {
        try await send(Array(text.utf8), to: name, until: goal)
    }

    /// Sends up to 250,000 bytes, and returns its id once a relay holds it as a letter, or it is read. It then arrives
    /// even if this device goes away.
    @discardableResult
    public func leave(_ body: [UInt8], for name: String) async throws -> String {
        try await send(body, to: name, notify: .left)
    }

    /// Leaves text as UTF-8.
    @discardableResult
    public func leave(_ text: String, for name: String) async throws -> String {
        try await leave(Array(text.utf8), for: name)
    }

    private func send(_ body: [UInt8], to name: String, notify goal: RPC.Stage?) async throws -> String {
        let connection = try await connect()
        let id = try await connection.call(RPC.Send(contact: name, bodies: [body], notify: goal)).ids.joined()
        guard let goal else { return id }
        while true {
            let news = try await connection.nextNotification(RPC.MessageState.self)
            if let obstacle = news.obstacle { throw DyadError(obstacle) }
            guard news.stage != .failed else {
                throw DyadError(
                    Failure(
                        .failed, .messageFailed, "message \(id) failed: \(news.reason?.name ?? "")",
                        remedy: "send it again if it still matters"))
            }
            if news.isLeft || news.stage == goal || news.stage == .read { return id }
        }
    }

    /// Makes a send key for `dyad post`, and returns its text, which is a secret and cannot be had again. Without
    /// `relays`, the home's own are used.
    public func createSendKey(_ name: String, relays: [String] = []) async throws -> String {
        try await connect().call(RPC.CreateKey(contact: name, relays: relays)).key
    }

    /// The names of the send keys.
    public func sendKeys() async throws -> [String] {
        try await connect().call(RPC.ListKeys()).keys.map(\.contact)
    }

    /// Destroys a send key, and its unread letters.
    public func revokeSendKey(_ name: String) async throws {
        _ = try await connect().call(RPC.RevokeKey(contact: name))
    }

    /// The unread messages, oldest first, and then each as it arrives. As with `recv --peek`, one stays unread until it
    /// is acknowledged, so the next reader sees whatever this one did not finish.
    public func messages(from name: String? = nil) async throws -> AsyncThrowingStream<Message, any Error> {
        let connection = try await connect()
        // One at a time, so that a message that was withdrawn meanwhile is not handed out from a stale batch.
        let request = RPC.Receive(contact: name, limit: 1, wait: true, peek: true)
        return AsyncThrowingStream {
            try await connection.call(request).messages.first.map { Message($0.decoded) }
        }
    }

    /// Marks a message read, and tells its sender. False if it was no longer unread.
    @discardableResult
    public func acknowledge(_ message: Message) async throws -> Bool {
        // Only keys share ids, and a contact may have been renamed since.
        let request = RPC.Acknowledge(ids: [message.id], contact: message.isBySendKey ? message.contact : nil)
        return try await connect().call(request).readCount == 1
    }

    /// The events since the daemon started, and then each as it happens.
    public func events() async throws -> AsyncThrowingStream<Event, any Error> {
        let connection = try await connect()
        try await connection.followEvents()
        return AsyncThrowingStream { try await Event(connection.nextEvent()) }
    }

    /// Calls any method of the socket, and returns its result.
    @discardableResult
    public func call(_ method: String, _ params: [String: JSONValue] = [:]) async throws -> JSONValue {
        try await JSONValue(connect().call(named: method, parameters: JSONValue.object(params).json))
    }

    private func connect() async throws -> Connection {
        var found = try Connection(to: home)
        if found == nil, let program {
            try await startDaemon(of: home, with: program)
            found = try Connection(to: home)
        }
        guard let connection = found else {
            throw DyadError(
                Failure(
                    .failed, .notRunning, "no daemon is running for \(home.directory)",
                    remedy: "start one with 'dyad daemon', or name the program that may start it"))
        }
        // Within one major version, methods and members are only added.
        let version = try await connection.call(RPC.Hello()).version
        guard version.split(separator: ".").first == dyadVersion.split(separator: ".").first else {
            throw DyadError(
                Failure(
                    .failed, .daemonVersion, "the running daemon is dyad \(version), and DyadKit is \(dyadVersion)",
                    remedy: "use the same major version of both"))
        }
        return connection
    }
}
