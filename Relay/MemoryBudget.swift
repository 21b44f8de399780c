import Synchronization

/// The one account that everything a client can make the relay allocate is charged to, before it is allocated.
final class MemoryBudget: Sendable {
    enum Purpose {
        /// Blobs and queues. They stop short of the limit, so that a full relay can still be connected to and drained.
        case storage
        /// Connections, their buffers and rate limiting.
        case service
        /// New connections and their handshakes. They stop a little short of the rest of `service`, as which they are
        /// released, so that a crowd at the door leaves buffers for those inside.
        case admission
    }

    /// Room for a few handshakes at once, however small the limit.
    private static let leastHeadroom = 1 << 20

    let limit: Int
    /// A blob that came with a named token is charged to one of these as well.
    let shares = Shares()
    let snapshots = Snapshots()
    private let grantsAllStorage = Atomic(false)
    private let storage = Atomic(0)
    private let service = Atomic(0)
    /// The program itself, and the processes that upgrades have left.
    let fixed = Atomic(0)
    /// The process as last measured, with any holes that the allocator cannot give back.
    let resident = Atomic(0)
    /// Asked for since that measurement, whether granted or not.
    let demand = Atomic(0)

    init(limit: Int) { self.limit = limit }

    var used: Int { storage.load(ordering: .relaxed) + service.load(ordering: .relaxed) }

    /// Of the room for blobs.
    var isOverHalfFull: Bool { storage.load(ordering: .relaxed) > storageRoom / 2 }

    private var storageRoom: Int { limit - fixed.load(ordering: .relaxed) - limit / 8 }

    /// Charges stop a sixteenth short of where the resident size does. So a relay that was full and is partly drained
    /// takes blobs again, into the holes, and stops only if they make it grow.
    func reserve(_ count: Int, for purpose: Purpose) -> Bool {
        demand.add(count, ordering: .relaxed)
        let room = limit - fixed.load(ordering: .relaxed)
        let resident = resident.load(ordering: .relaxed)
        let isGranted: Bool
        if purpose == .storage {
            let fits = storage.add(count, ordering: .relaxed).newValue <= storageRoom && resident <= limit - limit / 16
            isGranted = fits || grantsAllStorage.load(ordering: .relaxed)
        } else {
            // Some connections are always let in, or a full relay could never be drained.
            let isOwed = service.add(count, ordering: .relaxed).newValue <= max(Self.leastHeadroom, limit / 32)
            let margin = purpose == .admission ? limit / 64 : 0
            isGranted = isOwed || (used + margin <= room && resident + margin <= limit - limit / 32)
        }
        if !isGranted { release(count, for: purpose) }
        return isGranted
    }

    /// For memory that cannot be refused without losing a blob.
    func overdraw(_ count: Int, for purpose: Purpose) { release(-count, for: purpose) }

    /// For as long as a snapshot is being restored, when no client can store anything.
    func setGrantsAllStorage(_ grantsAll: Bool) { grantsAllStorage.store(grantsAll, ordering: .relaxed) }

    func release(_ count: Int, for purpose: Purpose) {
        if purpose == .storage {
            storage.subtract(count, ordering: .relaxed)
        } else {
            service.subtract(count, ordering: .relaxed)
        }
    }

    /// What glibc's malloc takes for `size` bytes: a size word and alignment, or whole pages for a large block.
    static func cost(ofAllocating size: Int) -> Int {
        size < 128 << 10 ? max(32, (size + 8 + 15) & ~15) : (size + 16 + 4095) & ~4095
    }
}
