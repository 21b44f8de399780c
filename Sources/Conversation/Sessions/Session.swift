import Basics
import Primitives
import Ratchet
import Wire

/// The keys that one handshake gave. They are never stored.
package struct Session {
    private static let idSize = 8

    /// The start of the attempt's name. It stands before each ratchet message.
    let id: Bytes
    let peerStream: StreamID
    private var ratchet: Ratchet

    init(attempt: Bytes, ratchet: Ratchet, peerStream: StreamID) {
        (id, self.ratchet, self.peerStream) = (Bytes(attempt.prefix(Self.idSize)), ratchet, peerStream)
    }

    package mutating func seal(_ plaintext: Bytes, entropy: any Entropy) -> Envelope? {
        (try? ratchet.encrypt(plaintext, entropy: entropy)).map { Envelope(.ratchet, id + $0) }
    }

    /// Nil, with nothing changed, unless it is a new and authentic message of this session.
    package mutating func open(_ payload: Bytes) -> Bytes? {
        payload.starts(with: id) ? try? ratchet.decrypt(Bytes(payload.dropFirst(Self.idSize))) : nil
    }
}

/// The handshakes that an inviter has answered and not yet seen finished, oldest first.
struct Attempts {
    private var responders: [Responder] = []

    /// A repeated message 1 gets the same reply.
    mutating func reply(
        to attempt: Bytes, first: Bytes, setup: HandshakeSetup, stream: ResetRequest, entropy: any Entropy
    ) throws(HandshakeError) -> HandshakeFrame {
        if let known = self[attempt] { return known.second }
        let responder = try Responder(setup, attempt: attempt, first: first, stream: stream, entropy: entropy)
        responders = responders.suffix(Limits.attempts - 1) + [responder]
        return responder.second
    }

    subscript(attempt: Bytes) -> Responder? { responders.first { $0.second.attempt == attempt } }

    mutating func forget(_ attempt: Bytes) { responders.removeAll { $0.second.attempt == attempt } }

    /// Earlier attempts go too: a late message 3 for one of them would bring back a session that the joiner has left.
    mutating func forget(through attempt: Bytes) {
        if let index = responders.firstIndex(where: { $0.second.attempt == attempt }) {
            responders.removeSubrange(...index)
        }
    }
}
