import Basics
import Net
import Wire

/// One end's two queues of a short code's channel at a relay, each with its own connection.
protocol ShortQueues: AnyObject {
    /// From the queue towards this end.
    func fetch(wait: Duration, then completion: @escaping (Result<[Bytes], RelayProblem>) -> Void)
    /// To the queue towards the other end.
    func send(_ batch: Bytes, then completion: @escaping (RelayProblem?) -> Void)
    /// No completion is called after this.
    func close()
}

/// At a relay that is verified as any other is.
final class VerifiedQueues: ShortQueues {
    let relay: RelayAddress
    let incoming: QueueClient
    let outgoing: QueueClient
    /// For requests about the incoming queue, which would wait behind its poll. It connects only if it is used.
    let besidePoll: QueueClient
    private let health: RelayHealth

    init(_ channel: ShortChannel, as role: Role, on relay: RelayAddress, transport: Transport) {
        self.relay = relay
        health = transport.health
        incoming = transport.client(relay: relay, queue: channel.mailbox(to: role, on: relay).queue)
        outgoing = transport.client(relay: relay, queue: channel.mailbox(to: role.other, on: relay).queue)
        besidePoll = transport.client(relay: relay, queue: channel.queue(to: role), takesSpare: false)
        incoming.dial(as: .command)
        outgoing.dial(as: .command)
    }

    func fetch(wait: Duration, then completion: @escaping (Result<[Bytes], RelayProblem>) -> Void) {
        incoming.fetch(wait: wait) { [health, relay] result in
            switch result {
            case .success: health.note(nil, .fetching, on: relay)
            // A long poll that breaks proves little; the quick one that follows decides.
            case .failure(let problem): if wait == .zero { health.note(problem.failure, .fetching, on: relay) }
            }
            completion(result)
        }
    }

    func send(_ batch: Bytes, then completion: @escaping (RelayProblem?) -> Void) {
        outgoing.send(batch) { [health, relay] problem in
            // This connection may be the first to meet a wrong key, which is a security event.
            if let problem, problem.cause == .wrongPin { health.note(problem.failure, .fetching, on: relay) }
            completion(problem)
        }
    }

    func close() {
        for client in [incoming, outgoing, besidePoll] { client.close() }
    }
}

/// At a relay that a joiner knows only by its name. This is the one exception to "a relay is always verified".
///
/// It gives out no address and no connection, so it cannot be stored, and can carry no other queue. It has no token.
final class UnverifiedQueues: ShortQueues {
    private let incoming: QueueClient
    private let outgoing: QueueClient

    /// `onKey` is told of each connection's key, before anything that the connection brings.
    init(_ channel: ShortChannel, at named: RelayAddress, transport: Transport, onKey: @escaping (ServerKey) -> Void) {
        func client(to recipient: Role) -> QueueClient {
            let queue = channel.queue(to: recipient)
            let http = transport.unverifiedConnection(host: named.host, port: named.port, queue: queue, onKey: onKey)
            http.priority = .command
            // What an unknown server says of the time is not for `status`, so nobody reads this health.
            let health = RelayHealth(clock: transport.loop.clock)
            return QueueClient(relay: named.withoutPinAndToken, queue: queue, http: http, health: health)
        }
        incoming = client(to: .joiner)
        outgoing = client(to: .inviter)
    }

    func fetch(wait: Duration, then completion: @escaping (Result<[Bytes], RelayProblem>) -> Void) {
        incoming.fetch(wait: wait, then: completion)
    }

    func send(_ batch: Bytes, then completion: @escaping (RelayProblem?) -> Void) {
        outgoing.send(batch, then: completion)
    }

    func close() {
        incoming.close()
        outgoing.close()
    }
}
