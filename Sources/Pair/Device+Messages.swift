import Basics
import Wire

/// A message that is not read yet, as its sender sees it.
package struct OutgoingMessage {
    package let id: MessageID
    package let contact: Contact.ID
    package let state: MessageState
    package let size: Int
    package let queuedAt: Instant
    /// A relay holds its letter.
    package let isLeft: Bool
}

/// Sending and reading.
extension Device {
    /// Queues all of them or none. With `onlyIfVerified` they wait whenever the contact is not verified, as after its move.
    /// With `asLetters` they are also left at once, and a `left` or a `cannotLeave` follows for each that is not read first.
    package func send(_ bodies: [Bytes], to contact: Contact.ID, onlyIfVerified: Bool = false, asLetters: Bool = false)
        throws(DeviceError)
        -> [MessageID]
    {
        let peer = try confirmedPeer(contact)
        guard bodies.allSatisfy({ $0.count <= Limits.messageSize }) else { throw .messageTooLarge }
        let cost = bodies.reduce(0) { $0 + $1.count + Limits.pieceCost }
        guard peer.delivery[outbox: .messages].cost + cost <= Limits.outbox else { throw .outboxFull(contact) }
        if asLetters {
            guard !withholds(from: contact, onlyIfVerified: onlyIfVerified) else {
                throw .cannotLeave(.unverified, contact)
            }
            let obstacle = peer.letters.obstacle(toBodies: bodies.map(\.count), for: peer)
            if let obstacle { throw .cannotLeave(obstacle, contact) }
        }
        context.schedule(peer)
        let numbers = bodies.map {
            peer.delivery.queue($0, on: .messages, at: now.instant, sent: now.unixTime, onlyIfVerified: onlyIfVerified)
        }
        if asLetters { peer.leave(numbers) }
        return numbers.map { MessageID(run: peer.delivery.run, number: $0) }
    }

    /// Returns whether it had left this device, in which case the peer may read it before the withdrawal arrives.
    package func cancel(_ id: MessageID) throws(DeviceError) -> Bool {
        let peer = runs[id.run].flatMap { peers[$0] }
        guard let peer, let message = peer.delivery[outbox: .messages].message(id.number) else {
            throw .noSuchMessage(id)
        }
        let hadLetter = peer.letters.sender.hasLetter(id.number)
        peer.letters.sender.withdraw(message, in: peer.delivery[outbox: .messages])
        let cancellation = peer.delivery[outbox: .messages].cancel(id.number, at: now.instant, hadLetter: hadLetter)
        peer.report([.init(number: id.number, state: .failed(.cancelled))])
        context.schedule(peer)
        return cancellation == .withdrawn
    }

    package func outbox(of contact: Contact.ID) -> [OutgoingMessage] {
        guard let peer = peers[contact] else { return [] }
        return peer.delivery[outbox: .messages].messages.map {
            OutgoingMessage(
                id: MessageID(run: peer.delivery.run, number: $0.number), contact: contact, state: $0.state,
                size: $0.size, queuedAt: $0.queuedAt, isLeft: peer.letters.sender.isLeft($0.number))
        }
    }

    package func body(of message: OutgoingMessage) -> Bytes {
        peers[message.contact]?.delivery[outbox: .messages].body(of: message.id.number) ?? []
    }

    /// Queues a service's record. It arrives once and in order within its lane, unless this
    /// device restarts. A peer that provokes records and never takes them gets no more once they fill the lane.
    package func post(record: Bytes, on lane: Packet.Lane = .control, to contact: Contact.ID) {
        guard let peer = peers[contact] else { return }
        let backlog = lane == .bulk ? Limits.bulkBacklog + Limits.messageSize : Limits.controlBacklog
        guard peer.delivery[outbox: lane].cost < backlog else { return }
        peer.delivery.queue(record, on: lane, at: now.instant)
        context.schedule(peer)
    }

    /// Keeps so little on its way to the contact that a record is answered within `limit`, if the path allows. Nil ends that.
    package func keepRoundTrips(to contact: Contact.ID, under limit: Duration?) {
        peers[contact]?.delivery.roundTripLimit = limit
    }

    /// Whether the bulk lane would send more soon.
    package func wantsBulk(for contact: Contact.ID) -> Bool {
        peers[contact].map { $0.delivery.wantsBulk } ?? false
    }

    /// Oldest first, from one contact or send key, or from all.
    package func unread(
        from contact: Contact.ID? = nil, after arrival: UInt64 = 0, limit: Int,
        skipping isSkipped: (Contact.ID, MessageID) -> Bool = { _, _ in false }
    ) -> [Message] {
        let found = (contact.map { [$0] } ?? withUnread).flatMap { id in
            conversation(with: id)?.unread.messages(after: arrival, limit: limit) { isSkipped(id, $0) } ?? []
        }
        return Array(found.sorted { $0.arrival < $1.arrival }.prefix(limit))
    }

    /// The contacts and send keys that have an unread message with that id.
    package func senders(ofUnread id: MessageID) -> [Contact.ID] {
        withUnread.filter { conversation(with: $0)?.isUnread(id) == true }.sorted()
    }

    /// Returns whose it was, or nil if it is not unread.
    @discardableResult
    package func markRead(_ id: MessageID, from contact: Contact.ID? = nil) -> Contact.ID? {
        for candidate in contact.map({ [$0] }) ?? Array(withUnread)
        where conversation(with: candidate)?.isUnread(id) == true {
            if let peer = peers[candidate] { peer.markRead(id) } else { keyHolders[candidate]?.markRead(id) }
            return candidate
        }
        return nil
    }

    package func history(of contact: Contact.ID) -> [Message] {
        conversation(with: contact).map { Array($0.history.messages) } ?? []
    }

    private func conversation(with id: Contact.ID) -> Conversation? {
        peers[id]?.conversation ?? keyHolders[id]?.conversation
    }

    /// Whether ending now would lose a message that has no letter: one that is unread here, or not yet delivered there.
    package var holdsMessages: Bool { !busy.isEmpty }

    /// A `pong` with `id` follows once the peer has answered something sent after this call.
    package func ping(_ contact: Contact.ID, id: UInt64) throws(DeviceError) {
        let peer = try confirmedPeer(contact)
        peer.ping(id: id)
        context.schedule(peer)
    }
}
