import Basics
import Primitives
import Wire

/// A state machine that owns mailboxes and a timer: a contact, a send key, an invitation or a join.
protocol Party: AnyObject {
    func receive(_ blob: Bytes, from mailbox: Mailbox)
    /// A sweep found the mailbox empty.
    func drained(_ mailbox: Mailbox)
    /// The driver has gained or lost its connection to a mailbox that was sought.
    func reach(_ mailbox: Mailbox, isConnected: Bool)
    /// Someone else has polled its mailbox, or so the relay makes it seem.
    func pollWasDisplaced()
    /// The mailbox's relay has said what time it is.
    func relayTold(unixTime: Int64, on mailbox: Mailbox)
    /// Its relay is back, and may have lost whatever it held.
    func regained()
    /// Does what is due, and returns when it next needs a turn.
    func advance() -> Instant?
}

extension Party {
    func drained(_ mailbox: Mailbox) {}
    func pollWasDisplaced() {}
    func relayTold(unixTime: Int64, on mailbox: Mailbox) {}
    func reach(_ mailbox: Mailbox, isConnected: Bool) {}
}

/// What all of a device's parties share: the time of this step, what is stored, and the effects so far.
final class Context {
    let entropy: any Entropy
    /// The suites that this device can run.
    let suites: Set<Suite>
    /// What this device lists to its peers.
    let capabilities: Capabilities
    private let save: (Pairings) throws(Failure) -> Void
    private(set) var pairings: Pairings
    var now: Moment
    var effects: [Effect] = []
    /// Nil for a driver whose posts take no time.
    var repeats: RepeatFilter?

    /// Orders unread messages across contacts.
    var arrivals: UInt64 = 0
    /// Counts packets that were authentic and new.
    var freshPackets: UInt64 = 0
    /// Whose each watched or sought mailbox is. `sweeps` and `sought` are subsets of its keys.
    private(set) var routes: [Mailbox: any Party] = [:]
    private(set) var sweeps: Set<Mailbox> = []
    private(set) var sought: Set<Mailbox> = []
    /// Whether its owner has turned the local network on.
    var usesLAN: Bool
    /// Whether this device is the link of a move, and so joins only with the pairing code of one.
    var isLink = false
    var errands = OpenErrands()
    var provenTime = ProvenTime()
    var lookPace = LookPace()
    /// The device is about to stop, and fetches no more letters.
    var isClosing = false
    /// Parties that have something to do. An array, so that a simulation can be replayed exactly.
    private(set) var scheduled: [any Party] = []
    private var scheduledIDs: Set<ObjectIdentifier> = []

    init(
        pairings: Pairings, suites: Set<Suite>, capabilities: Capabilities, entropy: any Entropy, now: Moment,
        save: @escaping (Pairings) throws(Failure) -> Void
    ) {
        self.pairings = pairings
        self.suites = suites
        self.capabilities = capabilities
        self.entropy = entropy
        self.now = now
        self.save = save
        usesLAN = pairings.usesLAN
        self.pairings.settle()
    }

    /// Storing is the one thing not left as an effect: what follows must not happen unless it succeeded.
    /// The store is given the draft, and must apply its `changes` durably, as a whole or not at all.
    func commit(_ change: (inout Pairings) -> Void) throws(Failure) {
        var draft = pairings
        if pairings.invitations.contains(where: { $0.pairingCode.expires <= now.unixTime }) {
            draft.invitations.removeAll { $0.pairingCode.expires <= now.unixTime }
        }
        change(&draft)
        try save(draft)
        // The draft must be gone before its edits are applied, or they would be applied to a copy of every contact.
        pairings = consume draft
        pairings.settle()
    }

    /// Whether contacts get letterboxes and letters. Send keys do not depend on it.
    var usesLetters: Bool { capabilities.contains(.letters) && !isLink && pairings.usesLetters }

    func report(_ notice: Notice) { effects.append(.notice(notice)) }

    /// The envelope is sealed afresh each time, so that a relay cannot tell a repeat.
    func post(_ envelope: Envelope, to mailbox: Mailbox, of recipient: Role, psk: Secret) {
        if repeats?.isNeedless(envelope, to: mailbox) == true { return }
        repeats?.notePosted(envelope, to: mailbox, at: now.instant)
        effects.append(
            .post(envelope.sealed(to: recipient, queue: mailbox.queue, psk: psk, entropy: entropy), to: mailbox))
    }

    /// For a pair that is about to be made. Each side will poll the queues of the current days, and post to one more.
    func expectPair(on relay: RelayAddress) {
        guard !relay.isLocal else { return }
        effects.append(.expectQueues(count: Rotation.currentDays(now).count + 1, on: relay))
    }

    /// With `once` the mailbox is swept, and otherwise it is polled.
    func watch(_ mailbox: Mailbox, for party: any Party, once: Bool = false) {
        routes[mailbox] = party
        if once { sweeps.insert(mailbox) } else { sweeps.remove(mailbox) }
        effects.append(once ? .sweep(mailbox) : .listen(mailbox))
    }

    func seek(_ mailbox: Mailbox, for party: any Party) {
        routes[mailbox] = party
        sought.insert(mailbox)
        effects.append(.seek(mailbox))
    }

    /// Changes what a party that is pairing listens to.
    func watch(_ wanted: [Mailbox], insteadOf present: inout [Mailbox], for party: any Party) {
        for mailbox in present where !wanted.contains(mailbox) { ignore(mailbox) }
        for mailbox in wanted where !present.contains(mailbox) { watch(mailbox, for: party) }
        present = wanted
    }

    /// Every way by which the two sides of a pairing code can reach each other.
    func ways(of pairingCode: PairingCode) -> [RelayAddress] { (usesLAN ? [.local] : []) + pairingCode.relays }

    func ignore(_ mailbox: Mailbox) {
        sweeps.remove(mailbox)
        sought.remove(mailbox)
        guard routes[mailbox] != nil else { return }
        routes[mailbox] = nil
        effects.append(.ignore(mailbox))
    }

    /// Gives the party a turn in the next `Device.advance`.
    func schedule(_ party: any Party) {
        let (isNew, _) = scheduledIDs.insert(ObjectIdentifier(party))
        if isNew { scheduled.append(party) }
    }

    func takeScheduled() -> [any Party] {
        let parties = scheduled
        scheduled = []
        scheduledIDs = []
        return parties
    }

    func forgetParties() {
        routes = [:]
        scheduled = []
        errands = OpenErrands()
    }
}

package func earliest(_ instants: Instant?...) -> Instant? { instants.lazy.compactMap { $0 }.min() }
