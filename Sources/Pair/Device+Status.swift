import Basics
import Wire

/// How things stand with one contact.
package struct PeerStatus {
    package enum Connection: String {
        /// The inviter has not confirmed the pairing.
        case pending
        /// A hybrid pair, on a device that has lost ML-KEM.
        case unsupported
        /// There is no session.
        case connecting
        /// There is a session, but an answer is overdue.
        case silent
        case connected
    }

    package let contact: Contact
    package let connection: Connection
    package let lastHeard: Instant?
    package let roundTrip: Duration?
    package let relays: [RelayAddress]
    package let preferredRelay: RelayAddress?
    /// What we send goes over the local network, and by no relay.
    package let isDirect: Bool
    /// The local network carries both ways, whether or not a relay does too.
    package let isNearby: Bool
    package let queued: Int
    /// Those of `queued` whose letter a relay holds.
    package let left: Int
    /// Those of `left` whose sender asked for a letter.
    package let leftOnRequest: Int
    package let unread: Int
    /// Those of `unread` whose letter a relay holds.
    package let unreadLetters: Int
    /// Letters that have come, and wait for an earlier message.
    package let waitingLetters: Int
    /// What keeps every letter to this contact from being left.
    package let letterObstacle: LetterObstacle?
    /// The peer has so much unread that it takes no more.
    package let isHeldBack: Bool
    /// Messages wait until the contact is verified.
    package let isWithholding: Bool
    /// Within the last hour, the peer has also talked to a copy of this device.
    package let knowsOfCopy: Bool
    /// The lifetime that the peer says it applies.
    package let peerLifetime: Duration?
    /// What the peer's present run has listed. Nil until its first statement.
    package let capabilities: Capabilities?
    /// The cost of all messages that are in memory for this contact.
    package let memory: Int
}

extension Device {
    package func status(of id: Contact.ID) -> PeerStatus? {
        peers[id].map { PeerStatus($0, at: now.instant) }
    }
}

extension PeerStatus {
    /// How far the local network may lag behind the last thing heard by any way, for the peer to count as nearby.
    private static let nearbyLag = Duration.milliseconds(1500)

    fileprivate init(_ peer: Peer, at now: Instant) {
        let addresses = peer.paths.present
        let outbox = peer.delivery[outbox: .messages]
        contact = peer.contact
        connection = Connection(of: peer)
        lastHeard = peer.lastHeard
        roundTrip = peer.delivery.roundTrip
        relays = addresses.relays
        preferredRelay = addresses.preferred

        let isReachedLocally = !addresses.local.reached.isEmpty
        isDirect = addresses.local.isTrusted || (isReachedLocally && addresses.relays.isEmpty)
        if isReachedLocally, let heardLocally = addresses.local.lastHeard {
            isNearby = (peer.lastHeard ?? heardLocally) - heardLocally < Self.nearbyLag
        } else {
            isNearby = false
        }

        queued = outbox.queuedCount
        left = peer.letters.sender.leftCount(in: outbox)
        leftOnRequest = peer.letters.sender.leftOnRequestCount(in: outbox)
        unread = peer.conversation.unread.count
        unreadLetters = peer.letters.receiver.unreadCount
        waitingLetters = peer.letters.receiver.waitingCount
        letterObstacle = peer.letters.obstacle(for: peer)
        // Until its first packet, which brings its statement, a peer's room is 0 only because it is unknown.
        isHeldBack = connection == .connected && outbox.isHeldBack && peer.terms.theirs != nil
        isWithholding = outbox.isWithholding
        knowsOfCopy = peer.sessions.knowsOfCopy(at: now)
        peerLifetime = peer.terms.theirs?.currentLifetime.duration
        capabilities = peer.terms.theirs?.capabilities
        memory = Packet.Lane.allCases.reduce(peer.conversation.history.cost + peer.letters.receiver.cost) { sum, lane in
            sum + peer.delivery[outbox: lane].cost + peer.delivery[inbox: lane].cost
        }
    }
}

extension PeerStatus.Connection {
    fileprivate init(of peer: Peer) {
        if peer.contact.pending != nil {
            self = .pending
        } else if !peer.canConnect {
            self = .unsupported
        } else if !peer.hasSession {
            self = .connecting
        } else {
            self = peer.delivery.silentSince == nil ? .connected : .silent
        }
    }
}
