import Basics
import Primitives
import Wire

/// One contact while the daemon runs. Each part below does one job and knows nothing of the others' state; this type
/// passes frames and news between them.
///
///     blob -> paths -> envelope -> sessions -> packet -> delivery -> conversation, terms or a service
///                                            letters -> conversation
final class Peer: Party {
    /// Each kind of security event is raised at most this often, so that repeats cannot bury other events.
    private static let alarmPause = Duration.hours(1)

    private let context: Context
    /// As it is stored.
    private(set) var contact: Contact
    var paths: Paths
    var sessions: SessionKeeper
    var delivery: Delivery
    let conversation: Conversation
    let letters: PeerLetters
    private(set) var terms = TermsExchange()
    private var rekeying = Rekeying()
    private var pings = Pings()
    /// When a handshake or a new packet last came.
    private(set) var lastHeard: Instant?
    private var lastAlarms: [SecurityEvent: Instant] = [:]

    /// How a peer comes to exist, which decides where its first session comes from.
    enum Origin {
        /// The contact was read from the store, so a session must be made.
        case stored
        /// An inviter has just read message 3.
        case invited(Session)
        /// A joiner has just written message 3.
        case joined(JoinerReconnection.Candidate)
    }

    init(_ contact: Contact, run: RunID, origin: Origin, context: Context) {
        self.contact = contact
        self.context = context
        paths = Paths(pairKey: contact.pairKey, role: contact.role, context: context)
        delivery = Delivery(run: run)
        conversation = Conversation(with: contact.id, stored: contact.letters.incoming, context: context)
        letters = PeerLetters(contact, run: run, conversation: conversation, context: context)

        let setup = HandshakeSetup.reconnecting(with: contact, identity: context.pairings.identity)
        switch contact.role {
        case .inviter:
            sessions = SessionKeeper(reconnection: InviterReconnection(setup: setup, run: run))
        case .joiner:
            let candidate: JoinerReconnection.Candidate? = if case .joined(let made) = origin { made } else { nil }
            sessions = SessionKeeper(reconnection: JoinerReconnection(setup: setup, run: run, candidate: candidate))
        }

        paths.use(wantedRelays)
        if let nextKeys = contact.nextKeys { expect(nextKeys) }
        switch origin {
        case .stored:
            if canConnect { sessions.wantSessionUrgently(at: now) }
        case .invited(let session):
            adopt(session)
            // This probe is what confirms the pairing to the joiner.
            delivery.ask(.onEveryRelay)
        case .joined:
            break
        }
        context.schedule(self)
    }

    private var now: Instant { context.now.instant }
    private var identity: X25519 { context.pairings.identity }

    /// False for a hybrid pair on a device that has lost ML-KEM.
    var canConnect: Bool { context.suites.contains(contact.suite) }
    var hasSession: Bool { sessions.current != nil }
    var wantedRelays: [RelayAddress] { contact.relaysToUse(configured: context.pairings.relays) }
    /// There is no session, or an answer is overdue.
    var isAway: Bool { !hasSession || delivery.silentSince != nil }

    /// Whether a message that has no letter is unread here, or not yet delivered there.
    var holdsMessages: Bool {
        conversation.unread.count > letters.receiver.unreadCount
            || delivery[outbox: .messages].queuedCount > letters.sender.leftCount(in: delivery[outbox: .messages])
    }

    // MARK: What the device asks

    /// Changes the contact durably, or not at all.
    func store(_ change: (inout Contact) -> Void) throws(Failure) {
        var draft = contact
        change(&draft)
        try context.commit { $0.put(draft) }
        adopt(draft)
    }

    /// Takes over a contact that has been stored, and tells the peer whatever that changes.
    func adopt(_ stored: Contact) {
        contact = stored
        terms.contactChanged()
        letters.review()
        delivery[outbox: .messages].withholding = withholding
        context.schedule(self)
    }

    func markRead(_ id: MessageID) {
        conversation.markRead(id)
        passOnReleases()
        context.schedule(self)
    }

    func leave(_ numbers: [UInt64]) {
        letters.sender.leave(numbers.compactMap(delivery[outbox: .messages].message(_:)), because: .request)
    }

    func report(_ changes: [Outbox.Change]) {
        letters.sender.note(changes)
        conversation.report(changes, of: delivery.run)
    }

    func ping(id: UInt64) {
        pings.add(id, answeredWith: delivery.nextPacket)
        delivery.ask(.onEveryRelay)
    }

    /// Fails every message that is not read yet, and lets go of the mailboxes. A letter is not lost by a move.
    func close(reason: MessageState.Reason) {
        let failed = delivery[outbox: .messages].messages.filter {
            reason != .moved || !letters.sender.isLeft($0.number)
        }
        report(failed.map { Outbox.Change(number: $0.number, state: .failed(reason)) })
        letters.close()
        paths.close()
    }

    // MARK: What the driver reports

    func drained(_ mailbox: Mailbox) { paths.drained(mailbox) }

    func relayTold(unixTime: Int64, on mailbox: Mailbox) {
        guard context.capabilities.contains(.relayDay) else { return }
        let isNews = paths.relayTold(unixTime: unixTime, by: mailbox.relay)
        if isNews { context.schedule(self) }
    }

    func reach(_ mailbox: Mailbox, isConnected: Bool) {
        paths.reach(mailbox, isConnected: isConnected)
        if isConnected { hurry() }
    }

    func pollWasDisplaced() {
        guard canConnect, contact.pending == nil else { return }
        sessions.sawSignOfCopy()
        sessions.hurry(at: now)
    }

    func regained() {
        letters.relayIsBack()
        hurry()
    }

    private func hurry() {
        sessions.hurry(at: now)
        if hasSession { delivery.probeSoon(at: now) }
    }

    // MARK: Receiving

    func receive(_ blob: Bytes, from mailbox: Mailbox) {
        guard canConnect, let (envelope, key) = paths.open(blob, from: mailbox) else { return }
        if key == .next {
            do { try switchToNextKeys() } catch { return context.report(.cannotStore(error)) }
        }
        switch envelope.kind {
        case .handshake, .reset:
            paths.heardHandshake(on: mailbox)
            perform(sessions.receive(envelope, by: mailbox.relay, in: context), answering: mailbox.relay)
        case .ratchet:
            let freshBefore = context.freshPackets
            receive(ratchetPayload: envelope.payload, from: mailbox)
            paths.heardPayload(envelope.payload, isNew: context.freshPackets > freshBefore, by: mailbox.relay)
        case .notice:
            guard let notice = try? LetterNotice(Fields(envelope.payload)) else { return }
            letters.receiver.heard(notice, by: mailbox.relay)
        case .letter, .shortCode:
            break  // They belong in other queues, under other keys.
        }
    }

    private func receive(ratchetPayload payload: Bytes, from mailbox: Mailbox) {
        let opened = sessions.open(payload, at: now)
        switch opened {
        case .inCurrentSession(let plaintext):
            receive(packet: plaintext, from: mailbox, inCurrentSession: true)
        case .inPreviousSession(let plaintext):
            receive(packet: plaintext, from: mailbox, inCurrentSession: false)
        case .inNewSession(let session, let plaintext):
            perform([.established(session)], answering: mailbox.relay)
            receive(packet: plaintext, from: mailbox, inCurrentSession: true)
        case .unreadable:
            break
        }
    }

    private func receive(packet plaintext: Bytes, from mailbox: Mailbox, inCurrentSession: Bool) {
        guard let packet = try? Packet(plaintext), delivery.accepts(packet) else { return }
        let news = delivery.receive(packet, at: now)
        lastHeard = now
        context.freshPackets += 1
        paths.heardPacket(on: mailbox)
        if news.progress == .endedSilence { paths.prefer(mailbox.relay) }
        if news.provesCopy {
            sessions.sawProofOfCopy(at: now)
            raise(.identityUsedTwice)
            peerHasForgottenUs()
        }
        if news.progress != .none {
            sessions.peerAnswered(at: now)
            if sessions.active.isReplacementOverdue { raise(.replacementOverdue) }
        }
        if inCurrentSession, packet.carriesPieces { sessions.carriedPieces(at: now) }

        let answeredPings = pings.takeAnswered(acknowledged: delivery.acknowledged)
        for id in answeredPings { context.report(.pong(contact.id, ping: id)) }
        report(news.changes)
        for lane in Packet.Lane.recordLanes {
            for case .message(let footprint, let record, _) in news.arrivals[lane] ?? [] {
                delivery[inbox: lane].markRead(footprint)
                receive(record: record)
            }
        }
        if packet.remarks?.hasLeftLetter == true { conversation.noteLetter(of: packet.from, on: context.now.day) }
        conversation.take(news.arrivals[.messages] ?? [], from: packet.from)
        passOnReleases()
    }

    /// Gives back the room of the messages that the conversation has let go of, and tells their sender.
    private func passOnReleases() {
        for release in conversation.takeReleases() {
            if release.isFinished { letters.receiver.finished(release.id) }
            guard let footprint = release.footprint else { continue }
            if release.isFinished, release.id.run == delivery.peerRun {
                delivery[inbox: .messages].markRead(footprint)
            } else {
                delivery[inbox: .messages].release(footprint)
            }
            if release.isFinished { delivery.ask(.wanted) }
        }
    }

    private func receive(record: Bytes) {
        guard record.first == Statement.kind else { return context.report(.record(record, contact.id)) }
        if let statement = try? Statement(Fields(Bytes(record.dropFirst()))) { terms.heard(statement) }
    }

    // MARK: A turn

    func advance() -> Instant? {
        let termsDeadline = settleTerms()
        expireMessages()
        if let session = rekeying.sessionToRetry(at: now) { adopt(session) }
        paths.refresh(for: self, breadth: breadth)
        probeForNextKeys()
        if hasSession, delivery.unacknowledged >= Limits.abandonment { sessions.abandon(at: now) }
        perform(sessions.advance(in: context), answering: nil)
        reviewPaths()
        delivery[outbox: .messages].withholding = withholding
        delivery.hasSeveralWays = paths.present.relays.count + paths.present.local.reached.count > 1
        let lettersDeadline = letters.advance(for: self)
        passOnReleases()
        if hasSession { sendPackets() }
        return earliest(
            termsDeadline, lettersDeadline, conversation.expiry(lifetime: contact.lifetime.value.duration),
            delivery[outbox: .messages].expiry, rekeying.deadline, paths.deadline, sessions.deadline,
            hasSession ? delivery.probeDue : nil)
    }

    private func expireMessages() {
        let failed = delivery[outbox: .messages].expire(at: now)
        // The floor has risen, and the peer must hear of that to drop its copies.
        if !failed.isEmpty { delivery.ask(.wanted) }
        report(failed)
        conversation.expire(lifetime: contact.lifetime.value.duration)
        passOnReleases()
    }

    /// A peer that does not answer may have restarted as an earlier release, so what it listed no longer counts.
    private var breadth: Rotation.Breadth {
        guard contact.pending == nil else { return .wide }
        return !isAway && terms.theirs?.capabilities.contains(.relayDay) == true ? .narrow : .normal
    }

    /// Returns when to try again, if it had to wait.
    private func settleTerms() -> Instant? {
        let settlement = terms.settle(
            contact, hasSession: hasSession, isClockRight: paths.present.relayClocks.vouch(for: context.now),
            in: context)
        switch settlement {
        case .nothingToDo:
            return nil
        case .postponed(let until):
            return until
        case .settled(let stored):
            contact = stored
            letters.review()
            let relays = wantedRelays
            if relays != paths.present.relays {
                paths.use(relays)
                hurry()
            }
            guard delivery.peerRun != nil else { return nil }
            return terms.tell(about: contact, on: &delivery[outbox: .control], in: context)
        }
    }

    /// An overdue answer brings a probe, a turn for the next relay, and doubt of the local network.
    private func reviewPaths() {
        if hasSession, let due = delivery.probeDue, now >= due {
            delivery.probeTimerExpired(at: now, entropy: context.entropy)
            paths.failOver()
        }
        paths.reviewLocalPath(isAnswerOverdue: hasSession && delivery.isOverdue(at: now))
        // Packets may be stuck on the direct path that we are leaving, and the answer to a probe shows which.
        if delivery.path == .direct, paths.kind == .relayed, delivery.silentSince == nil { hurry() }
        delivery.use(paths.kind)
    }

    private var withholding: Outbox.Withholding {
        if contact.isVerified { return .nothing }
        return context.pairings.requiresVerified ? .everything : .marked
    }

    /// A session's first messages cross the peer's statement, so until that comes its earlier run's list counts.
    private var readsRemarks: Bool {
        context.capabilities.intersection(terms.theirs?.capabilities ?? contact.lastCapabilities).contains(.letters)
    }

    private func sendPackets() {
        while true {
            let next = delivery.takePacket(at: now)
            guard case (var packet, let route)? = next else { return }
            if readsRemarks { packet.remarks = Packet.Remarks(hasLeftLetter: letters.sender.hasLeftAny) }
            let envelope = sessions.seal(packet.padded(overhead: Session.overhead), entropy: context.entropy)
            guard let envelope else { return }
            if packet.carriesPieces { sessions.carriedPieces(at: now) }
            paths.post(packet: envelope, route)
        }
    }

    // MARK: New sessions

    /// `relay` is the way that the frame came which caused these effects, if a frame did.
    private func perform(_ effects: [ReconnectionEffect], answering relay: RelayAddress?) {
        for effect in effects {
            switch effect {
            case .broadcast(let envelope): paths.post(envelope, .everyRelay)
            case .reply(let envelope): paths.post(envelope, relay.map { .relay($0) } ?? .everyRelay)
            case .probe: delivery.probeSoon(at: now)
            case .alarm(let event): raise(event)
            case .established(let session):
                adopt(session)
                if let relay { paths.prefer(relay) }
            }
        }
    }

    private func adopt(_ session: Session) {
        var session = session
        rekeying.dropPostponedSession()
        if let handover = session.handover {
            do {
                try accept(handover)
            } catch {
                context.report(.cannotStore(error))
                rekeying.postpone(session, at: now)
                return
            }
            // It holds the session secret, which must not outlast this.
            session.handover = nil
        }
        sessions.adopt(session, at: now)
        lastHeard = now
        // A run that has ended never completes another handshake, so this one ran beside its successor.
        if delivery.formerRuns.contains(session.peerRun) { raise(.contactUsedTwice) }
        let counterpart = delivery.beginSession(with: session.peerRun)
        if case .newRun(let requeued) = counterpart {
            peerHasForgottenUs()
            report(requeued)
        }
    }

    /// The terms, and whatever runs on top of the pair, must be stated again.
    private func peerHasForgottenUs() {
        terms.peerRestarted()
        context.report(.connected(contact.id))
    }

    private func raise(_ event: SecurityEvent) {
        if let last = lastAlarms[event], now - last < Self.alarmPause { return }
        lastAlarms[event] = now
        context.report(.security(event, name: contact.name))
    }

    // MARK: Handover, in the steps that `Rekeying` describes

    /// Stores what a handshake after a move has changed, and starts to wait for the next keys.
    private func accept(_ handover: HandoverResult) throws(Failure) {
        let formerPeerKey = contact.peerKey
        var draft = contact
        let nextKeys = draft.accept(handover, identity: identity.publicKey)
        try store { $0 = draft }
        if contact.peerKey != formerPeerKey { delivery.forgetPeer() }
        expect(nextKeys)
        sessions.use(.reconnecting(with: contact, identity: identity), at: now)
        // Until the contact is verified, each handover raises this again, ours included, since each has its own SAS.
        if contact.isNewDevice { context.report(.security(.newDevice, name: contact.name)) }
    }

    private func expect(_ nextKeys: PairKeys) {
        paths.expect(nextKey: nextKeys.pairKey)
        rekeying.expect(nextKeys, as: contact.role, at: now)
    }

    private func probeForNextKeys() {
        guard let due = rekeying.probeDue, now >= due else { return }
        rekeying.probeTimerExpired(at: now, entropy: context.entropy)
        // While an answer is awaited, delivery sends probes of its own.
        if hasSession, delivery.probeDue == nil { delivery.ask(.onEveryRelay) }
    }

    private func switchToNextKeys() throws(Failure) {
        guard let nextKeys = rekeying.nextKeys else { return }
        try store { $0.replaceKeys(with: nextKeys, identity: identity.publicKey) }
        paths.switchToNextKey()
        // A postponed session's handover started from the keys that have just gone, so another handshake is needed.
        if rekeying.hasPostponedSession { sessions.wantSessionUrgently(at: now) }
        rekeying = Rekeying()
        sessions.use(.reconnecting(with: contact, identity: identity), at: now)
        delivery.ask(.onEveryRelay)
    }
}

extension Packet {
    fileprivate var carriesPieces: Bool { sections.values.contains { !$0.pieces.isEmpty } }
}
