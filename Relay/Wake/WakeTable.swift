import Basics
import Net

/// Bells or wake ids, each kept for `Wake.life` from when it was last put. When full it refuses; it never evicts.
struct WakeTable<Value> {
    private typealias Entry = (value: Value, expiry: Instant)

    /// A dictionary slot, at the lowest load that growing leaves.
    static var entryCost: Int { 3 * (MemoryLayout<QueueName>.stride + MemoryLayout<Entry>.stride) }

    private let capacity: Int
    private let budget: MemoryBudget
    private var entries: [QueueName: Entry] = [:]
    private var nextSweep = Instant(milliseconds: 0)

    init(bytes: Int, budget: MemoryBudget) {
        capacity = bytes / Self.entryCost
        self.budget = budget
    }

    var count: Int { entries.count }

    func value(for name: QueueName, now: Instant) -> Value? {
        entries[name].flatMap { $0.expiry > now ? $0.value : nil }
    }

    /// Puts all or none. Returns whether any was new, which tells a client that the others are lost too.
    mutating func put(_ value: Value, for names: Set<QueueName>, now: Instant) throws(Refusal) -> Bool {
        let added = names.count { entries[$0] == nil }
        guard added == 0 || (count + added <= capacity && budget.reserve(added * Self.entryCost, for: .storage)) else {
            throw .wakeTableFull
        }
        let isNew = names.contains { self.value(for: $0, now: now) == nil }
        for name in names { entries[name] = (value, now + Wake.life) }
        return isNew
    }

    mutating func remove(_ names: some Sequence<QueueName>) {
        for name in names where entries.removeValue(forKey: name) != nil {
            budget.release(Self.entryCost, for: .storage)
        }
    }

    func list(to emit: (QueueName, Value, _ expiry: Instant) -> Void) {
        for (name, entry) in entries { emit(name, entry.value, entry.expiry) }
    }

    /// For an entry that was accepted before an upgrade.
    mutating func restore(_ value: Value, for name: QueueName, expiry: Instant) {
        if entries.updateValue((value, expiry), forKey: name) == nil { budget.overdraw(Self.entryCost, for: .storage) }
    }

    mutating func removeAll() {
        budget.release(count * Self.entryCost, for: .storage)
        entries = [:]
    }

    mutating func sweep(now: Instant) {
        guard now >= nextSweep else { return }
        nextSweep = now + .minutes(10)
        remove(entries.compactMap { $0.value.expiry <= now ? $0.key : nil })
        // A dictionary never shrinks by itself.
        if entries.capacity > 16 + count * 4 { entries = entries.filter { _ in true } }
    }
}

/// Work that any thread may leave for the main one. Repeats merge, and it is bounded.
final class Backlog<Item: Hashable & Sendable>: Sendable {
    private let items = Locked<Set<Item>>([])
    private let signal: ThreadQueue<Void>
    /// What was taken and is not done. Whoever took it fills this in before a snapshot.
    let underWay = Locked<[Item]>([])

    init() throws(Failure) { signal = try ThreadQueue() }

    /// `onWork` runs each time that it stops being empty.
    func attach(to loop: EventLoop, onWork: @escaping () -> Void) throws(Failure) {
        try signal.attach(to: loop) { onWork() }
    }

    /// There must be room for all that were `asked` for, known or not, so that a refusal does not tell which were.
    func add(_ new: [Item], asked: Int) throws(Refusal) {
        let wasEmpty = try items.withLock { items throws(Refusal) in
            guard items.count + asked <= Limits.wakeBacklog else { throw .wakeTableFull }
            defer { items.formUnion(new) }
            return items.isEmpty
        }
        if wasEmpty, !new.isEmpty { signal.post(()) }
    }

    var unfinished: Set<Item> { items.withLock { $0 }.union(underWay.withLock { $0 }) }

    /// For work that was accepted before an upgrade.
    func restore(_ item: Item) {
        let wasEmpty = items.withLock { items in
            defer { items.insert(item) }
            return items.isEmpty
        }
        if wasEmpty { signal.post(()) }
    }

    func take(upTo limit: Int) -> [Item] {
        items.withLock { items in
            let taken = Array(items.prefix(limit))
            items.subtract(taken)
            return taken
        }
    }
}
