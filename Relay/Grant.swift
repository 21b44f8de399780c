import Basics
import Net

/// What a token's holder lets clients without a token do with one queue.
struct Grant {
    /// The numbers are those in a snapshot.
    enum Operation: UInt8 {
        case send = 1
        case fetch = 2
    }

    let operation: Operation
    /// The opener's. It pays for the grant, and for what guests send.
    let share: Share?
    let expiry: Instant
}

/// Counts the open queues of all shards, and charges for them.
final class GrantQuota: Sendable {
    private struct Counts {
        var total = 0
        /// By the share's number. Tokens with no name count together, under 0.
        var byShare: [UInt16: Int] = [:]

        mutating func add(_ amount: Int, for share: Share?) {
            total += amount
            byShare[share?.number ?? 0, default: 0] += amount
        }
    }

    /// A dictionary slot, at the lowest load that growing leaves.
    private static let cost = 3 * (MemoryLayout<QueueName>.stride + MemoryLayout<Grant>.stride)

    private let counts = Locked(Counts())
    private let budget: MemoryBudget

    init(budget: MemoryBudget) { self.budget = budget }

    func reserve(for share: Share?) throws(Refusal) {
        try counts.withLock { counts throws(Refusal) in
            guard counts.total < Limits.openQueues,
                counts.byShare[share?.number ?? 0, default: 0] < Limits.openQueuesOfOneName
            else { throw .tooManyOpenQueues }
            let fitsShare = share?.reserve(blobCost: Self.cost) ?? true
            guard fitsShare else { throw .shareFull }
            let fitsRelay = budget.reserve(Self.cost, for: .storage)
            guard fitsRelay else {
                share?.release(blobCost: Self.cost)
                throw .relayFull
            }
            counts.add(1, for: share)
        }
    }

    /// Whatever the limits.
    func overdraw(for share: Share?) {
        share?.charge(blobCost: Self.cost)
        budget.overdraw(Self.cost, for: .storage)
        counts.withLock { $0.add(1, for: share) }
    }

    func release(for share: Share?) {
        share?.release(blobCost: Self.cost)
        budget.release(Self.cost, for: .storage)
        counts.withLock { $0.add(-1, for: share) }
    }
}

/// The queues of one shard that are open to guests. When full it refuses; it never evicts.
struct GrantTable {
    private(set) var grants: [QueueName: Grant] = [:]
    private let quota: GrantQuota

    init(quota: GrantQuota) { self.quota = quota }

    func grant(for name: QueueName, now: Instant) -> Grant? {
        guard let grant = grants[name], now < grant.expiry else { return nil }
        return grant
    }

    /// It replaces an earlier grant, so a queue is never open for both operations.
    mutating func put(_ grant: Grant, for name: QueueName) throws(Refusal) {
        if let earlier = grants[name], earlier.share === grant.share {
            grants[name] = grant
            return
        }
        try quota.reserve(for: grant.share)
        insert(paidFor: grant, for: name)
    }

    /// For a grant that was made before an upgrade.
    mutating func restore(_ grant: Grant, for name: QueueName) {
        quota.overdraw(for: grant.share)
        insert(paidFor: grant, for: name)
    }

    mutating func expire(now: Instant) {
        let ended = grants.values.filter { $0.expiry <= now }
        guard !ended.isEmpty else { return }
        for grant in ended { quota.release(for: grant.share) }
        // Into a new dictionary, since one never shrinks by itself.
        grants = grants.filter { now < $0.value.expiry }
    }

    mutating func removeAll() { expire(now: Instant(milliseconds: .max)) }

    private mutating func insert(paidFor grant: Grant, for name: QueueName) {
        let replaced = grants.updateValue(grant, forKey: name)
        if let replaced { quota.release(for: replaced.share) }
    }
}
