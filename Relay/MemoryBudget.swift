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
    private let total = Atomic(0)
    private let service = Atomic(0)
    /// What the process holds beyond its charges: the program itself, and holes that the allocator cannot give back.
    let unaccounted = Atomic(0)
    /// Asked for since `unaccounted` was last measured, whether granted or not.
    let demand = Atomic(0)

    init(limit: Int) {
        self.limit = limit
        storageCeiling = limit - limit / 8
    }

    var used: Int { total.load(ordering: .relaxed) }

    func reserve(_ count: Int, for purpose: Purpose) -> Bool {
        demand.add(count, ordering: .relaxed)
        let ceiling = (purpose == .storage ? storageCeiling : limit) - unaccounted.load(ordering: .relaxed)
        // Some connections are always let in, or a full relay could never be drained.
        let isOwed =
            purpose == .service && service.load(ordering: .relaxed) + count <= max(Self.leastHeadroom, limit / 32)
        var current = used
        while isOwed || current + count <= ceiling {
            let (isDone, actual) = total.compareExchange(
                expected: current, desired: current + count, ordering: .relaxed)
            if isDone {
                if purpose == .service { service.add(count, ordering: .relaxed) }
                return true
            }
            current = actual
        }
        return false
    }

    /// For a connection's memory that cannot be refused without losing a blob.
    func overdraw(_ count: Int) { release(-count, for: .service) }

    func release(_ count: Int, for purpose: Purpose) {
        total.subtract(count, ordering: .relaxed)
        if purpose == .service { service.subtract(count, ordering: .relaxed) }
    }

    /// What glibc's malloc takes for `size` bytes: a size word and alignment, or whole pages for a large block.
    static func cost(ofAllocating size: Int) -> Int {
        size < 128 << 10 ? max(32, (size + 8 + 15) & ~15) : (size + 16 + 4095) & ~4095
    }
}
