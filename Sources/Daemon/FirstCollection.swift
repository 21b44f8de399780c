import Basics
import Pair

/// The moments after a vault starts, when messages that waited at their senders or at a relay are still on their way.
///
/// A `recv` that does not wait for messages waits for this, or its empty answer would be wrong.
final class FirstCollection {
    /// From the start. A contact who is offline looks like one who is slow, and costs all of it.
    private static let patience = Duration.seconds(3)
    /// From the start. Letters that a working relay is handing over are sure to come, however slow the line.
    private static let letterPatience = Duration.minutes(2)
    fileprivate static let checkInterval = Duration.milliseconds(20)

    fileprivate let end: Instant
    fileprivate let letterEnd: Instant
    /// The readers, of one sender or of all, whose first letters have all come.
    fileprivate var haveLetters: Set<Contact.ID?> = []
    fileprivate var questions: [Contact.ID: CatchUpQuestion] = [:]
    fileprivate var settled: Set<Contact.ID> = []
    fileprivate var isCheckPlanned = false

    init(start: Instant) {
        end = start + Self.patience
        letterEnd = start + Self.letterPatience
    }
}

extension Daemon {
    private var collection: FirstCollection { openVault.firstCollection }

    /// Whether a reader of that contact or send key, or of all, should still wait. If so, readers are served again shortly.
    func awaitsCollection(from contact: Contact.ID?, hasMessages: Bool) -> Bool {
        guard loop.now < collection.end else {
            guard loop.now < collection.letterEnd, !hasMessages else { return false }
            guard lacksFirstLetters(from: contact, askedAt: loop.now) else {
                collection.haveLetters.insert(contact)
                return false
            }
            planCheck(of: collection)
            return true
        }
        let wanted = view.pairings.contacts.map(\.id).filter { contact == nil || $0 == contact }
        for id in wanted where !collection.settled.contains(id) { collect(from: id) }
        guard !wanted.allSatisfy(collection.settled.contains) || awaitsLetters(from: contact) else { return false }
        planCheck(of: collection)
        return true
    }

    /// Whether a reader that asked then would, if answered now, go without letters that waited for this start.
    func lacksFirstLetters(from sender: Contact.ID?, askedAt: Instant) -> Bool {
        askedAt < collection.letterEnd && !collection.haveLetters.contains(sender) && awaitsLetters(from: sender)
    }

    private func awaitsLetters(from sender: Contact.ID?) -> Bool {
        guard view.isCollectingLetters(from: sender) else { return false }
        let relays = sender.flatMap { view.status(of: $0)?.relays ?? view.sendKeyStatus(of: $0)?.relays } ?? knownRelays
        return relays.contains { transport.health.observations[$0]?.problem == nil }
    }

    private func collect(from id: Contact.ID) {
        switch collection.questions[id].map(view.answer(to:)) {
        case .awaited: break
        case .broughtNothing: collection.settled.insert(id)
        case .broughtMore, nil: collection.questions[id] = deviceToChange().askForWaitingMessages(from: id)
        }
        if isOutOfReach(id) { collection.settled.insert(id) }
    }

    private func isOutOfReach(_ id: Contact.ID) -> Bool {
        guard let peer = view.status(of: id), peer.connection != .unsupported else { return true }
        return !isOn(.lan) && peer.relays.allSatisfy { transport.health.observations[$0]?.problem != nil }
    }

    private func planCheck(of collection: FirstCollection) {
        guard !collection.isCheckPlanned else { return }
        collection.isCheckPlanned = true
        loop.after(FirstCollection.checkInterval) { [self] in
            collection.isCheckPlanned = false
            serveReaders()
        }
    }
}
