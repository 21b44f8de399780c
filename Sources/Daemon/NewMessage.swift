import Basics
import Pair

extension Daemon {
    /// What a notification says of that contact: their newest unread message, unless it is older than one already told.
    func newMessage(from contact: Contact.ID) -> Notifier.News? {
        let untold = view.unread(from: contact, after: notifier.lastArrivalTold, limit: .max) { _, _ in false }
        guard let newest = untold.last else { return nil }
        notifier.lastArrivalTold = newest.arrival
        // The sender chose the label, so it is shown only where the text is.
        let label = newest.letter?.from.map { Bytes("(\($0)) ".utf8) } ?? []
        return (name(contact), label + newest.body)
    }
}
