import Synchronization

/// The one account that everything a client can make the relay allocate is charged to, before it is allocated.
final class MemoryBudget: Sendable {
    enum Purpose {
        /// Blobs and queues. They stop short of the limit, so that a full relay can still be connected to and drained.
        case storage
        /// Connections, their buffers and rate limiting.
        case service
    }

    /// Room for a few handshakes at once, however small the limit.
    private static let leastHeadroom = 1 << 20

    let limit: Int
    private let storageCeiling: Int
    private let serviceCeiling: Int
    private let total = Atomic(0)

    init(limit: Int) {
        self.limit = limit
        storageCeiling = limit - limit / 8
        serviceCeiling = max(limit, storageCeiling + Self.leastHeadroom)
    }

    var used: Int { total.load(ordering: .relaxed) }

    func reserve(_ count: Int, for purpose: Purpose) -> Bool {
        let ceiling = purpose == .storage ? storageCeiling : serviceCeiling
        var current = used
        while current + count <= ceiling {
            let (isDone, actual) = total.compareExchange(
                expected: current, desired: current + count, ordering: .relaxed)
            if isDone { return true }
            current = actual
        }
        return false
    }

    /// For memory that cannot be refused without losing a blob.
    func overdraw(_ count: Int) { total.add(count, ordering: .relaxed) }

    func release(_ count: Int) { total.subtract(count, ordering: .relaxed) }

    /// What glibc's malloc takes for `size` bytes: a size word and alignment, or whole pages for a large block.
    static func cost(ofAllocating size: Int) -> Int {
        size < 128 << 10 ? max(32, (size + 8 + 15) & ~15) : (size + 16 + 4095) & ~4095
    }
}
