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
    }

    private struct Shard {
        let queues: QueueTable
        var limiter: RateLimiter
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
        shards = (0..<Self.shardCount).map { _ in
            Locked(Shard(queues: QueueTable(budget: budget), limiter: RateLimiter(rate: queueRate, budget: budget)))
        }
    }

    /// Stores all the blobs or none. Returns the fetch to resume.
    func send(_ blobs: BlobList, to name: QueueName, share: Share? = nil, now: Instant) throws(Refusal) -> Waiter? {
        let hash = name.hashValue
        return try shard(hash).withLock { shard throws(Refusal) in
            guard shard.limiter.admit(hash, now: now) else { throw .tooFast }
            shard.queues.expire(now: now)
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

    /// Frees what has expired in shards that no request has touched.
    func sweep(now: Instant) {
        for shard in shards {
            shard.withLock { shard in
                shard.queues.expire(now: now)
                shard.limiter.forget(now: now)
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
            }
        }
    }

    /// By the hash's high bits, because buckets go by the low ones.
    private func shard(_ hash: Int) -> Locked<Shard> {
        shards[Int(UInt(bitPattern: hash) >> (UInt.bitWidth - Self.shardBits))]
    }
}
