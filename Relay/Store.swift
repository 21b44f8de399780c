import Basics
import Net

/// The connection on which a fetch waits. Waking the wrong one is harmless: it asks the store, and waits on.
struct Waiter: Equatable, Sendable {
    let worker: Int
    let socket: Int32
}

/// Every queue, shared by all threads. It does no I/O and reads no clock.
///
/// A send does not hand its blobs to a waiting fetch; it only says whom to resume. They stay here until a connection
/// that is known to be alive collects them, so a client that has hung up swallows nothing.
final class Store: Sendable {
    enum Collection {
        case blobs(BlobList)
        case keepWaiting
        /// The wait is over, or a newer fetch has taken its place.
        case nothing
    }

    struct Totals: Equatable {
        var queues = 0
        var blobs = 0
        var bytes = 0
        var expired = 0
        var waiters = 0
        var openQueues = 0
    }

    private struct Shard {
        let queues: QueueTable
        var limiter: RateLimiter
        /// Under the queues' lock, so that an open queue is never over its limit.
        var guests: GrantTable
        /// Each entry is charged as part of its connection.
        var waiters: [QueueName: Waiter] = [:]
    }

    /// Shards keep threads from waiting for each other, and make the pause when a table grows that much shorter.
    private static let shardBits = 6
    static let shardCount = 1 << shardBits

    let budget: MemoryBudget
    /// In milliseconds.
    private let lifetime: Int64
    private let shards: [Locked<Shard>]

    init(budget: MemoryBudget, lifetime: Duration, queueRate: Int) {
        self.budget = budget
        self.lifetime = lifetime.milliseconds
        let quota = GrantQuota(budget: budget)
        shards = (0..<Self.shardCount).map { _ in
            Locked(
                Shard(
                    queues: QueueTable(budget: budget), limiter: RateLimiter(rate: queueRate, budget: budget),
                    guests: GrantTable(quota: quota)))
        }
    }

    /// Stores all the blobs or none. Returns the fetch to resume.
    func send(_ blobs: BlobList, to name: QueueName, share: Share? = nil, now: Instant) throws(Refusal) -> Waiter? {
        let hash = name.hashValue
        return try shard(hash).withLock { shard throws(Refusal) in
            guard shard.limiter.admit(hash, now: now) else { throw .tooFast }
            shard.queues.expire(now: now)
            if shard.guests.grant(for: name, now: now) != nil {
                guard Self.fitsOpenQueue(blobs: blobs.count, bytes: blobs.byteCount) else {
                    throw .tooLargeForOpenQueue
                }
                let held = shard.queues.size(of: name)
                guard Self.fitsOpenQueue(blobs: held.blobs + blobs.count, bytes: held.bytes + blobs.byteCount) else {
                    throw .openQueueFull
                }
            }
            try shard.queues.append(
                blobs, to: name, expiry: Instant(milliseconds: now.milliseconds + lifetime),
                isCrowded: budget.isOverHalfFull || share?.isOverHalfFull == true)
            return shard.waiters[name]
        }
    }

    /// Makes `waiter` the queue's one fetch, until `collect` or `abandon` ends it. The displaced fetch is to be resumed.
    func beginFetch(
        from name: QueueName, by waiter: Waiter, now: Instant
    ) throws(Refusal) -> (displaced: Waiter?, hasBlobs: Bool) {
        let hash = name.hashValue
        return try shard(hash).withLock { shard throws(Refusal) in
            guard shard.limiter.admit(hash, now: now) else { throw .tooFast }
            return (shard.waiters.updateValue(waiter, forKey: name), shard.queues.contains(name))
        }
    }

    func collect(from name: QueueName, by waiter: Waiter, mayWait: Bool, now: Instant) -> Collection {
        shard(name.hashValue).withLock { shard in
            guard let index = shard.waiters.index(forKey: name), shard.waiters[index].value == waiter else {
                return .nothing
            }
            shard.queues.expire(now: now)
            let blobs = shard.queues.takeBatch(from: name)
            if blobs == nil, mayWait { return .keepWaiting }
            shard.waiters.remove(at: index)
            return blobs.map(Collection.blobs) ?? .nothing
        }
    }

    func abandon(_ name: QueueName, by waiter: Waiter) {
        shard(name.hashValue).withLock { if $0.waiters[name] == waiter { $0.waiters[name] = nil } }
    }

    /// Lets clients without a token do one thing with a queue, for `Limits.grantLife`.
    func open(_ name: QueueName, for operation: Grant.Operation, share: Share?, now: Instant) throws(Refusal) {
        let hash = name.hashValue
        try shard(hash).withLock { shard throws(Refusal) in
            guard shard.limiter.admit(hash, now: now) else { throw .tooFast }
            shard.queues.expire(now: now)
            let held = shard.queues.size(of: name)
            guard Self.fitsOpenQueue(blobs: held.blobs, bytes: held.bytes) else { throw .openQueueFull }
            try shard.guests.put(Grant(operation: operation, share: share, expiry: now + Limits.grantLife), for: name)
        }
    }

    /// The refusal is that of a missing token, so it does not tell a queue that is open for the other operation.
    func admitGuest(to name: QueueName, for operation: Grant.Operation, now: Instant) throws(Refusal) -> Grant {
        let grant = shard(name.hashValue).withLock { $0.guests.grant(for: name, now: now) }
        guard let grant, grant.operation == operation else { throw .unauthorized }
        return grant
    }

    /// Frees what has expired in shards that no request has touched.
    func sweep(now: Instant) {
        for shard in shards {
            shard.withLock { shard in
                shard.queues.expire(now: now)
                shard.limiter.forget(now: now)
                shard.guests.expire(now: now)
                // A dictionary never shrinks by itself.
                if shard.waiters.capacity > 16 + shard.waiters.count * 4 {
                    shard.waiters = Dictionary(uniqueKeysWithValues: shard.waiters.lazy.map { ($0, $1) })
                }
            }
        }
    }

    /// Empties the store. See `QueueTable.takeAll`.
    func takeAll(number: (QueueName) -> UInt32) -> BlobList {
        let blobs = BlobList(budget: budget)
        for shard in shards { shard.withLock { $0.queues.takeAll(into: blobs, number: number) } }
        return blobs
    }

    /// For blobs that were accepted before an upgrade.
    func restore(_ blobs: BlobList, to name: QueueName, expiry: Instant) throws(Refusal) {
        try shard(name.hashValue).withLock { shard throws(Refusal) in
            try shard.queues.append(blobs, to: name, expiry: expiry)
        }
    }

    func listGrants(to emit: (QueueName, Grant) -> Void) {
        for shard in shards {
            for (name, grant) in shard.withLock({ $0.guests.grants }) { emit(name, grant) }
        }
    }

    func removeGrants() {
        for shard in shards { shard.withLock { $0.guests.removeAll() } }
    }

    func restore(_ grant: Grant, for name: QueueName) {
        shard(name.hashValue).withLock { $0.guests.restore(grant, for: name) }
    }

    func moveToHeap(from addresses: Range<Int>, inShard index: Int) {
        shards[index].withLock { $0.queues.moveToHeap(from: addresses) }
    }

    var totals: Totals {
        shards.reduce(into: Totals()) { totals, shard in
            shard.withLock {
                totals.queues += $0.queues.queueCount
                totals.blobs += $0.queues.blobCount
                totals.bytes += $0.queues.byteCount
                totals.expired += $0.queues.expiredCount
                totals.waiters += $0.waiters.count
                totals.openQueues += $0.guests.grants.count
            }
        }
    }

    private static func fitsOpenQueue(blobs: Int, bytes: Int) -> Bool {
        blobs <= Limits.openQueueBlobs && bytes <= Limits.openQueueBytes
    }

    /// By the hash's high bits, because buckets go by the low ones.
    private func shard(_ hash: Int) -> Locked<Shard> {
        shards[Int(UInt(bitPattern: hash) >> (UInt.bitWidth - Self.shardBits))]
    }
}
