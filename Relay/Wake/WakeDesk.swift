import Basics
import Net

/// A request about wake-ups. The first two are a relay's, and the others a waker's, with ids as their body.
enum WakeRequest: Equatable {
    case bell(QueueName, id: QueueName)
    case ring(QueueName)
    case subscribe(PushAddress)
    case unsubscribe
    case wake

    static let bodyLimit = Wake.batchLimit * Wake.idSize
}

/// Serves one side's wake-up routes, from any thread. It does no I/O and reads no clock.
protocol WakeDesk: Sendable {
    func serves(_ path: ArraySlice<UInt8>) -> Bool
    func request(for path: ArraySlice<UInt8>, _ head: HTTPHead) throws(Refusal) -> WakeRequest
    /// Returns whether something was registered that was not known.
    func perform(_ request: WakeRequest, body: Bytes, now: Instant) throws(Refusal) -> Bool
    func sweep(now: Instant)
    var count: Int { get }
    /// Its table and its unfinished work, for a snapshot.
    func listRecords(to emit: (Snapshot.Record) -> Void)
    /// Empties its table, once that is in a snapshot.
    func removeAll()
}

/// Takes work from a desk's backlog to another server.
protocol WakeCourier {
    /// Tells the backlog what it has taken and not yet delivered.
    func noteWorkUnderWay()
    /// Begins no further request, since a new program has that work now.
    func stop()
}

/// A relay's part: it maps bells to wake ids, and is never told an endpoint.
final class Bells: WakeDesk {
    let rung: Backlog<QueueName>
    private let table: Locked<WakeTable<QueueName>>

    /// They get an eighth of the memory, so that they cannot crowd out blobs.
    init(budget: MemoryBudget) throws(Failure) {
        rung = try Backlog()
        table = Locked(WakeTable(bytes: budget.limit / 8, budget: budget))
    }

    var count: Int { table.withLock { $0.count } }
    func sweep(now: Instant) { table.withLock { $0.sweep(now: now) } }
    func serves(_ path: ArraySlice<UInt8>) -> Bool { path.spells("/v1/bell") || path.spells("/v1/ring") }

    func request(for path: ArraySlice<UInt8>, _ head: HTTPHead) throws(Refusal) -> WakeRequest {
        guard let bell = head.name(in: "dyad-queue") else { throw .badQueue }
        if path.spells("/v1/ring") { return .ring(bell) }
        guard let id = head.name(in: "dyad-wake") else { throw .badWakeID }
        return .bell(bell, id: id)
    }

    func perform(_ request: WakeRequest, body: Bytes, now: Instant) throws(Refusal) -> Bool {
        switch request {
        case .bell(let bell, let id):
            return try table.withLock { table throws(Refusal) in try table.put(id, for: [bell], now: now) }
        case .ring(let bell):
            try rung.add(table.withLock { $0.value(for: bell, now: now) }.map { [$0] } ?? [], asked: 1)
            return false
        case .subscribe, .unsubscribe, .wake: throw .noSuchRoute
        }
    }

    func listRecords(to emit: (Snapshot.Record) -> Void) {
        table.withLock { table in
            table.list { bell, id, expiry in
                var body = bell.bytes + id.bytes
                body.append(expiry: expiry)
                emit(Snapshot.Record(kind: .bell, body: body))
            }
        }
        for id in rung.unfinished { emit(Snapshot.Record(kind: .rung, body: id.bytes)) }
    }

    func removeAll() { table.withLock { $0.removeAll() } }

    func restore(_ record: Snapshot.Record) throws(Malformed) {
        var body = ByteReader(record.body)
        let name = try body.name()
        guard record.kind == .bell else { return rung.restore(name) }
        let id = try body.name()
        let expiry = try body.expiry()
        table.withLock { $0.restore(id, for: name, expiry: expiry) }
    }
}

/// A waker's part: it maps wake ids to endpoints, and is never told a queue.
final class Subscriptions: WakeDesk {
    /// An endpoint, charged for as long as an id or a push needs it.
    final class Phone: Hashable, Sendable {
        let address: PushAddress
        private let budget: MemoryBudget
        private let cost: Int

        fileprivate init(_ address: PushAddress, budget: MemoryBudget) throws(Refusal) {
            // Each part of it is a string of its own.
            let cost = 512 + address.full.utf8.reduce(0) { $0 + ("/&".utf8.contains($1) ? 64 : 2) }
            guard budget.reserve(cost, for: .storage) else { throw .wakeTableFull }
            self.address = address
            self.budget = budget
            self.cost = cost
        }

        deinit { budget.release(cost, for: .storage) }

        static func == (left: Phone, right: Phone) -> Bool { left === right }
        func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
    }

    let woken: Backlog<Phone>
    private let servers: [PushAddress]
    private let budget: MemoryBudget
    private let table: Locked<WakeTable<Phone>>

    init(servers: [PushAddress], budget: MemoryBudget) throws(Failure) {
        self.servers = servers
        self.budget = budget
        woken = try Backlog()
        table = Locked(WakeTable(bytes: budget.limit / 2, budget: budget))
    }

    var count: Int { table.withLock { $0.count } }
    func sweep(now: Instant) { table.withLock { $0.sweep(now: now) } }

    func serves(_ path: ArraySlice<UInt8>) -> Bool {
        path.spells("/v1/subscribe") || path.spells("/v1/unsubscribe") || path.spells("/v1/wake")
    }

    func request(for path: ArraySlice<UInt8>, _ head: HTTPHead) throws(Refusal) -> WakeRequest {
        guard path.spells("/v1/subscribe") else { return path.spells("/v1/wake") ? .wake : .unsubscribe }
        guard let text = try? head.value(of: "dyad-endpoint"),
            let address = try? PushAddress(String(decoding: text, as: UTF8.self))
        else { throw .badEndpoint }
        guard servers.contains(where: address.isUnder) else { throw .unlistedServer }
        return .subscribe(address)
    }

    func perform(_ request: WakeRequest, body: Bytes, now: Instant) throws(Refusal) -> Bool {
        guard body.count.isMultiple(of: Wake.idSize) else { throw .badWakeID }
        let ids = Set(stride(from: 0, to: body.count, by: Wake.idSize).map { QueueName(body, at: $0) })
        switch request {
        case .subscribe(let address):
            let phone = try Phone(address, budget: budget)
            return try table.withLock { table throws(Refusal) in try table.put(phone, for: ids, now: now) }
        case .unsubscribe: table.withLock { $0.remove(ids) }
        case .wake:
            let phones = table.withLock { table in ids.compactMap { table.value(for: $0, now: now) } }
            try woken.add(phones, asked: ids.count)
        case .bell, .ring: throw .noSuchRoute
        }
        return false
    }

    func listRecords(to emit: (Snapshot.Record) -> Void) {
        var numbers: [Phone: UInt32] = [:]
        func number(of phone: Phone) -> UInt32 {
            if let known = numbers[phone] { return known }
            emit(Snapshot.Record(kind: .endpoint, body: Bytes(phone.address.full.utf8)))
            let next = UInt32(numbers.count)
            numbers[phone] = next
            return next
        }
        table.withLock { table in
            table.list { id, phone, expiry in
                var body = id.bytes
                body.append(expiry: expiry)
                emit(Snapshot.Record(kind: .subscription, number: number(of: phone), body: body))
            }
        }
        for phone in woken.unfinished { emit(Snapshot.Record(kind: .woken, number: number(of: phone))) }
    }

    func removeAll() { table.withLock { $0.removeAll() } }

    /// `phones` are the snapshot's endpoints so far. One that this program would not accept is nil, and is dropped.
    func restore(_ record: Snapshot.Record, phones: inout [Phone?]) throws(Malformed) {
        guard record.kind != .endpoint else {
            let address = try? PushAddress(String(decoding: record.body, as: UTF8.self))
            guard let address, servers.contains(where: address.isUnder) else { return phones.append(nil) }
            return phones.append(try? Phone(address, budget: budget))
        }
        guard record.number < phones.count else { throw Malformed() }
        guard let phone = phones[Int(record.number)] else { return }
        guard record.kind == .subscription else { return woken.restore(phone) }
        var body = ByteReader(record.body)
        let id = try body.name()
        let expiry = try body.expiry()
        table.withLock { $0.restore(phone, for: id, expiry: expiry) }
    }
}
