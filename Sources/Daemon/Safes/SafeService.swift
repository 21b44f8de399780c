import Basics
import Control
import Conversation
import Safe

/// Drives the safes of one vault: carries their records, streams their items and answers the `safe.` methods.
final class SafeService {
    private unowned let daemon: Daemon

    init(daemon: Daemon) { self.daemon = daemon }

    /// The pool's files that belong to safes.
    static func objects(in pairings: Pairings) -> [String] { [] }

    func handle(_ call: Call) throws(Failure) -> JSON? { throw .noSuchMethod(call.method) }

    /// The first session with this run of the contact's daemon.
    func connected(to contact: Contact.ID) {}

    func receive(_ record: Bytes, from contact: Contact.ID) {}

    /// After each turn of the device, when the bulk lane may have room again.
    func pump() {}

    /// A client has left.
    func prune() {}

    /// Refuses if removing the contact would destroy a safe unawares.
    func checkRemoval(of contact: Contact) throws(Failure) {}

    /// The vault is being locked, closed or moved.
    func closeAll() {}

    /// What waits for this person's answer, as `status` and chat list it.
    func requests(from contact: Contact.ID) -> [JSON] { [] }
}
