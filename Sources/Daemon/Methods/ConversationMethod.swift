import API
import Basics
import Pair
import Wire

extension Daemon {
    /// What one picture of a conversation holds at most of each of its three parts, though always one message.
    private static let pictureSize = 1 << 20

    /// Everything that a chat shows. A `changed` notification follows, once, when it is out of date.
    func conversation(_ call: TypedCall<RPC.Conversation>) throws(Failure) -> RPC.Conversation.Result {
        let contacts = sortedContacts.compactMap { view.status(of: $0.id) }
        let limit = min(call.parameters.limit ?? 200, 100_000)
        let named = try call.parameters.contact.map(view.contact(named:))?.id
        let shown = contacts.first { $0.contact.id == named } ?? contacts.first { $0.unread > 0 } ?? contacts.first
        call.client.watchesChanges = true
        let alarms = openVault.events.latest(20) { $0.name == .security || $0.name == .failed }
        let ofSafes = openVault.events.latest(20) {
            $0.name == .safe && $0.contact == shown?.contact.name
        }
        return RPC.Conversation.Result(
            contacts: contacts.map { RPC.UnreadCount(contact: $0.contact.name, unread: $0.unread) },
            keys: view.sendKeys.filter { $0.unread > 0 }.map { RPC.UnreadCount(contact: $0.name, unread: $0.unread) },
            peer: shown.map(describe), messages: shown.map { transcript($0.contact.id, limit: limit) } ?? [],
            events: alarms + ofSafes)
    }

    /// The latest of what is read or sent, and the earliest of what is unread.
    private func transcript(_ contact: Contact.ID, limit: Int) -> [RPC.ConversationMessage] {
        func within<Item>(_ items: some Sequence<Item>, size: (Item) -> Int) -> [Item] {
            var total = 0
            return items.prefix(limit).prefix { exchange(&total, with: total + size($0)) < Self.pictureSize }
        }
        typealias Row = (order: (Instant, RunID, UInt64), message: RPC.ConversationMessage)
        func row(_ message: Message, _ stage: RPC.Stage) -> Row {
            var shown = RPC.ConversationMessage(
                id: message.id.description, time: unixTime(message.time), stage: stage, isOutgoing: message.isOutgoing,
                body: RPC.MessageBody(message.body))
            shown.origin = origin(of: message)
            return ((message.time, message.id.run, message.id.number), shown)
        }
        func row(_ message: OutgoingMessage) -> Row {
            var shown = RPC.ConversationMessage(
                id: message.id.description, time: unixTime(message.queuedAt), stage: RPC.Stage(message.state),
                isOutgoing: true, body: RPC.MessageBody(view.body(of: message)))
            shown.isLeft = message.isLeft
            return ((message.queuedAt, message.id.run, message.id.number), shown)
        }
        let read = within(view.history(of: contact).reversed(), size: \.body.count).reversed()
        let sent = within(view.outbox(of: contact).reversed(), size: \.size).reversed()
        let unread = within(view.unread(from: contact, limit: limit), size: \.body.count)
        let rows = read.map { row($0, .read) } + sent.map(row) + unread.map { row($0, .unread) }
        // Many messages can share a millisecond, and the history is in the order of reading.
        return rows.sorted { $0.order < $1.order }.map(\.message)
    }
}
