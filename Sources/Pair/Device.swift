import Basics
import Primitives
import Wire

/// One device's whole protocol, with no I/O and no clock.
///
/// Its driver sets `now`, tells it what happened or what the user wants, then calls `advance` and carries out the
/// effects. The daemon is one such driver and the simulator is another.
package final class Device {
    let context: Context
    private(set) var peers: [Contact.ID: Peer] = [:]
    var keyHolders: [Contact.ID: KeyHolder] = [:]
    var invitations: [Inviting] = []
    var joins: [Joining] = []
    var guest: Guest?
    /// While it is suspended it has no peers, invitations or joins, and watches none of their mailboxes.
    private var isSuspended = true
    /// Each contact, by its name in lower case.
    var names: [String: Contact.ID] = [:]
    /// Peers with a message that only this run has: see `holdsMessages`.
    private(set) var busy: Set<Contact.ID> = []
    /// Contacts and send keys with an unread message.
    private(set) var withUnread: Set<Contact.ID> = []
    /// Each contact, by the id of our run towards it, with which a message's id starts.
    private(set) var runs: [RunID: Contact.ID] = [:]
    private var timers = Timers()
    /// The pairs that have had a turn since `takeChangedContacts`, in that order.
    private var changedContacts = OrderedSet<Contact.ID>()

    /// When `advance` is next needed. It may be early, never late.
    package var deadline: Instant? { timers.deadline }

    /// Whether `advance` has something to do or to return, whatever the time.
    package var hasWork: Bool { !context.scheduled.isEmpty || !context.effects.isEmpty }

    /// `save` must make the pairings durable before it returns. With fewer `capabilities` it is an earlier release.
    package init(
        _ pairings: Pairings, canRunHybrid: Bool, capabilities: Capabilities = .all, entropy: any Entropy, now: Moment,
        save: @escaping (Pairings) throws(Failure) -> Void
    ) {
        context = Context(
            pairings: pairings, suites: canRunHybrid ? [.classical, .hybrid] : [.classical], capabilities: capabilities,
            entropy: entropy, now: now,
            save: save)
        // With a move stored, the contacts may be another device's by now. Only the move's service can tell.
        setSuspended(pairings.storedMove != nil)
    }

    /// A device that is suspended forgets its sessions and messages. One that works again starts from what is stored.
    package func setSuspended(_ shouldSuspend: Bool) {
        useLAN(pairings.usesLAN)
        guard shouldSuspend != isSuspended else { return }
        isSuspended = shouldSuspend
        if shouldSuspend { stopParties() } else { startParties() }
    }

    private func startParties() {
        for contact in pairings.contacts {
            add(Peer(contact, run: context.entropy.number(), origin: .stored, context: context))
            guard let pairingCode = contact.pending?.pairingCode else { continue }
            // A new attempt may not be weaker than the one that it replaces.
            let suites = contact.suite == .hybrid ? context.suites.intersection([.hybrid]) : context.suites
            joins.append(
                Joining(name: contact.name, pairingCode: pairingCode, suites: suites, pending: contact, device: self))
        }
        for key in pairings.sendKeys { keyHolders[key.id] = KeyHolder(key, context: context) }
        invitations = pairings.invitations.map { Inviting($0, device: self) }
    }

    private func stopParties() {
        for open in invitations where open.invitation.state == .open {
            context.report(.pairingFailed(name: open.invitation.name, .revoked))
        }
        for join in joins { context.report(.pairingFailed(name: join.name, .revoked)) }
        for peer in orderedPeers { forget(peer, .moved) }
        for holder in orderedKeyHolders { forget(holder) }
        for (mailbox, party) in context.routes where party !== guest { context.ignore(mailbox) }
        // A timer would keep its party, and with it this device's keys, in memory.
        for party in invitations as [any Party] + joins { timers.set(nil, for: party) }
        invitations = []
        joins = []
    }

    func drop(_ join: Joining) {
        join.end()
        timers.set(nil, for: join)
        joins.removeAll { $0 === join }
    }

    deinit { context.forgetParties() }

    package var now: Moment {
        get { context.now }
        set { context.now = newValue }
    }

    package var pairings: Pairings { context.pairings }
    package var entropy: any Entropy { context.entropy }

    /// True if it was provably new, so that a driver can slow down for a relay that serves only rubbish and replays.
    @discardableResult
    package func receive(_ blob: Bytes, from mailbox: Mailbox) -> Bool {
        guard let party = context.routes[mailbox] else { return false }
        let before = context.freshPackets
        party.receive(blob, from: mailbox)
        context.schedule(party)
        return context.freshPackets > before
    }

    /// A sweep found the mailbox empty.
    package func drained(_ mailbox: Mailbox) {
        context.routes[mailbox]?.drained(mailbox)
    }

    /// The mailbox's relay answers again after a failure.
    package func regained(_ mailbox: Mailbox) {
        guard let party = context.routes[mailbox] else { return }
        party.regained()
        context.schedule(party)
    }

    /// An answer about this mailbox bore the relay's time.
    package func relayTold(unixTime: Int64, on mailbox: Mailbox) {
        context.provenTime.noteRelay(unixTime: unixTime, at: now.instant)
        context.routes[mailbox]?.relayTold(unixTime: unixTime, on: mailbox)
    }

    /// A poll ended early and empty, as when a newer one has taken its place.
    package func displaced(_ mailbox: Mailbox) {
        guard let party = context.routes[mailbox] else { return }
        party.pollWasDisplaced()
        context.schedule(party)
    }

    package func reach(_ mailbox: Mailbox, isConnected: Bool) {
        guard let party = context.routes[mailbox] else { return }
        party.reach(mailbox, isConnected: isConnected)
        context.schedule(party)
    }

    func useLAN(_ isOn: Bool) {
        guard isOn != context.usesLAN else { return }
        context.usesLAN = isOn
        parties.forEach(context.schedule)
    }

    /// Asks for every mailbox again, for a driver that stopped watching them for a while.
    package func watchAgain() {
        context.isClosing = false
        failErrands()
        context.effects.append(.bellsChanged)
        for holder in orderedKeyHolders {
            holder.regained()
            context.schedule(holder)
        }
        for (mailbox, party) in context.routes {
            guard !context.sought.contains(mailbox) else {
                reach(mailbox, isConnected: false)
                context.seek(mailbox, for: party)
                continue
            }
            context.watch(mailbox, for: party, once: context.sweeps.contains(mailbox))
            regained(mailbox)
        }
    }

    /// The wall clock has stepped, or the machine has slept.
    package func clockJumped() { parties.forEach(context.schedule) }

    package func advance() -> [Effect] {
        if let due = deadline, now.instant >= due {
            timers.takeDue(at: now.instant).forEach(context.schedule)
        }
        while !context.scheduled.isEmpty {
            for party in context.takeScheduled() { advance(party) }
        }
        let effects = context.effects
        context.effects = []
        return effects
    }

    /// The contacts that may have changed, as stored or in their status, since the last call.
    package func takeChangedContacts() -> [Contact.ID] { changedContacts.takeAll() }

    private func advance(_ party: any Party) {
        // A party may have been removed since it was scheduled.
        guard isPresent(party) else { return }
        let next = party.advance()
        timers.set(next, for: party)
        if let peer = party as? Peer {
            noteTurn(of: peer)
        } else if let holder = party as? KeyHolder {
            withUnread.set(holder.key.id, isMember: holder.conversation.unread.count > 0)
        }
    }

    private func noteTurn(of peer: Peer) {
        let id = peer.contact.id
        changedContacts.insert(id)
        busy.set(id, isMember: peer.holdsMessages)
        withUnread.set(id, isMember: peer.conversation.unread.count > 0)
        // A join ends once its contact is confirmed.
        if peer.contact.pending == nil { joins.filter { $0.contactID == id }.forEach(context.schedule) }
    }

    /// In a fixed order, so that a simulation can be replayed exactly.
    var parties: [any Party] { orderedPeers as [any Party] + orderedKeyHolders + others }
    var orderedPeers: [Peer] { pairings.contacts.compactMap { peers[$0.id] } }
    var orderedKeyHolders: [KeyHolder] { pairings.sendKeys.compactMap { keyHolders[$0.id] } }

    private func isPresent(_ party: any Party) -> Bool {
        if let peer = party as? Peer { return peers[peer.contact.id] === peer }
        if let holder = party as? KeyHolder { return keyHolders[holder.key.id] === holder }
        return party === guest || invitations.contains { $0 === party } || joins.contains { $0 === party }
    }

    private var others: [any Party] { invitations as [any Party] + joins + (guest.map { [$0] } ?? []) }

    func add(_ peer: Peer) {
        peers[peer.contact.id] = peer
        names[peer.contact.name.lowercased()] = peer.contact.id
        runs[peer.delivery.run] = peer.contact.id
    }

    func remove(_ peer: Peer) throws(Failure) {
        try context.commit { $0.remove(peer.contact) }
        forget(peer, .removed)
    }

    private func forget(_ peer: Peer, _ reason: MessageState.Reason) {
        let id = peer.contact.id
        peer.close(reason: reason)
        peers[id] = nil
        names[peer.contact.name.lowercased()] = nil
        runs[peer.delivery.run] = nil
        timers.set(nil, for: peer)
        busy.remove(id)
        withUnread.remove(id)
        context.report(.removed(id))
    }

    func forget(_ holder: KeyHolder) {
        let id = holder.key.id
        holder.close()
        keyHolders[id] = nil
        timers.set(nil, for: holder)
        withUnread.remove(id)
        context.report(.removed(id))
    }

    func peer(_ id: Contact.ID) throws(DeviceError) -> Peer {
        guard let peer = peers[id] else { throw .contactRemoved }
        return peer
    }
}

extension Set {
    fileprivate mutating func set(_ element: Element, isMember: Bool) {
        if isMember { insert(element) } else { remove(element) }
    }
}
