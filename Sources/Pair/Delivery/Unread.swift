import Basics
import Wire

/// One contact's messages that no client has taken yet, oldest first.
struct Unread {
    struct Entry {
        let message: Message
        /// Nil while it has come only as a letter.
        var footprint: Inbox.Footprint?
    }

    private var byID: [MessageID: Entry] = [:]
    /// Sorted by arrival. It may still name messages that were taken out of turn, but its first is always in `byID`.
    private var order = Deque<(arrival: UInt64, id: MessageID)>()

    var count: Int { byID.count }
    var oldest: Message? { order.first.flatMap { byID[$0.id]?.message } }

    subscript(id: MessageID) -> Entry? { byID[id] }

    mutating func append(_ message: Message, footprint: Inbox.Footprint?) {
        byID[message.id] = Entry(message: message, footprint: footprint)
        order.append((message.arrival, message.id))
    }

    mutating func setFootprint(_ footprint: Inbox.Footprint, of id: MessageID) { byID[id]?.footprint = footprint }

    mutating func remove(_ id: MessageID) -> Entry? {
        let removed = byID.removeValue(forKey: id)
        if removed != nil { compact() }
        return removed
    }

    /// The ids that a withdrawal of `numbers` may apply to. Some may not be unread.
    func ids(of run: RunID, in numbers: Range<UInt64>) -> [MessageID] {
        if numbers.count == 1 { return [MessageID(run: run, number: numbers.lowerBound)] }
        return order.lazy.map(\.id).filter { $0.run == run && numbers.contains($0.number) }
    }

    func messages(after arrival: UInt64, limit: Int, skipping isSkipped: (MessageID) -> Bool) -> [Message] {
        var found: [Message] = []
        for (_, id) in order[firstIndex(after: arrival)...] {
            guard found.count < limit else { break }
            if !isSkipped(id), let message = byID[id]?.message { found.append(message) }
        }
        return found
    }

    /// A binary search of `order`.
    private func firstIndex(after arrival: UInt64) -> Int {
        var low = 0
        var high = order.count
        while low < high {
            let middle = (low + high) / 2
            if order[middle].arrival <= arrival { low = middle + 1 } else { high = middle }
        }
        return low
    }

    /// Drops the names of messages that are gone: at once from the front, and elsewhere when they are over half of all.
    private mutating func compact() {
        while let first = order.first, byID[first.id] == nil { order.popFirst() }
        if order.count > 2 * byID.count + 64 { order = Deque(order.filter { byID[$0.id] != nil }) }
        // An emptied dictionary keeps its memory, and a new one has none.
        if byID.isEmpty { byID = [:] }
    }
}
