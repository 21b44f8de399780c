import Basics
import Net

/// A queue's 256-bit address, or a wake id.
struct QueueName: Hashable {
    private var words = (UInt64(0), UInt64(0), UInt64(0), UInt64(0))

    /// Nil unless these are 64 hex digits, in either case.
    init?(hex: ArraySlice<UInt8>) {
        let digits = hex.span
        guard digits.count == 64 else { return nil }
        for start in stride(from: 0, to: 64, by: 16) {
            var word: UInt64 = 0
            for index in start..<start + 16 {
                guard let digit = digits[index].hexDigit else { return nil }
                word = word << 4 | UInt64(digit)
            }
            words = (words.1, words.2, words.3, word)
        }
    }

    /// The 32 bytes from `start`, which must be there.
    init(_ bytes: Bytes, at start: Int) {
        func word(_ index: Int) -> UInt64 { bytes[(start + 8 * index)...].prefix(8).reduce(0) { $0 << 8 | UInt64($1) } }
        words = (word(0), word(1), word(2), word(3))
    }

    var bytes: Bytes { [words.0, words.1, words.2, words.3].reduce(into: []) { $0.append(bigEndian: $1) } }

    static func == (left: Self, right: Self) -> Bool {
        // A name is its queue's only credential, so the time taken must not show how much of a guess was right.
        let a = left.words
        let b = right.words
        return (a.0 ^ b.0) | (a.1 ^ b.1) | (a.2 ^ b.2) | (a.3 ^ b.3) == 0
    }

    /// Swift's hasher is SipHash under a random key for each process, so names cannot be chosen to collide.
    func hash(into hasher: inout Hasher) { withUnsafeBytes(of: words) { hasher.combine(bytes: $0) } }
}

/// Queues of blobs, in a chained hash table. An empty queue does not exist.
///
/// All blobs live equally long, so they expire in the order they came. One list in that order makes expiry O(1), and
/// its oldest blob is always at the front of its queue.
final class QueueTable {
    struct Queue {
        fileprivate let name: QueueName
        fileprivate var chain: Pointer?
        /// The blobs form a ring, in which the newest leads back to the oldest.
        fileprivate var newest: Blob?
        fileprivate var byteCount: Int32 = 0
        fileprivate var count: Int32 = 0
    }

    fileprivate typealias Pointer = UnsafeMutablePointer<Queue>

    private static let queueCost = MemoryBudget.cost(ofAllocating: MemoryLayout<Queue>.stride)
    /// This many are part of the relay's fixed size, and are not charged.
    private static let leastBuckets = 16

    private(set) var queueCount = 0
    private(set) var blobCount = 0
    private(set) var byteCount = 0
    private(set) var expiredCount = 0
    private var buckets = [Pointer?](repeating: nil, count: leastBuckets)
    private var oldest: Blob?
    private var newest: Blob?
    /// No blob expires before this. It spares each request a look at the oldest blob, which is seldom in cache.
    private var nextExpiry = Instant(milliseconds: .max)
    private let budget: MemoryBudget

    init(budget: MemoryBudget) { self.budget = budget }

    deinit { expire(now: Instant(milliseconds: .max)) }

    func contains(_ name: QueueName) -> Bool { find(name) != nil }

    func size(of name: QueueName) -> (blobs: Int, bytes: Int) {
        guard let queue = find(name) else { return (0, 0) }
        return (Int(queue.pointee.count), Int(queue.pointee.byteCount))
    }

    /// Moves every blob in, or throws and moves none.
    func append(_ blobs: BlobList, to name: QueueName, expiry: Instant, isCrowded: Bool = false) throws(Refusal) {
        guard !blobs.isEmpty else { return }
        let existing = find(name)
        guard Int(existing?.pointee.count ?? 0) + blobs.count <= Limits.queueBlobs,
            Int(existing?.pointee.byteCount ?? 0) + blobs.byteCount <= Limits.queueBytes
        else { throw .queueFull }
        if isCrowded, Int(existing?.pointee.byteCount ?? 0) > Limits.crowdedQueueBytes { throw .queueCrowdsOthers }
        guard let queue = existing ?? insert(name) else { throw .relayFull }
        // Threads read the clock before they take the lock, so their times can arrive slightly out of order.
        let expiry = max(expiry, newest?.expiry ?? expiry)
        nextExpiry = min(nextExpiry, expiry)
        while let blob = blobs.popFirst() {
            blob.expiry = expiry
            push(blob, onto: queue)
        }
    }

    /// Removes the oldest blobs, as many as fit in one batch; nil if there are none.
    func takeBatch(from name: QueueName) -> BlobList? {
        guard let queue = find(name) else { return nil }
        let blobs = BlobList(budget: budget)
        while let blob = queue.pointee.newest?.links.next,
            blobs.batchSize + Batch.prefixSize + blob.count <= Batch.sizeLimit
        {
            unlink(front: blob, of: queue)
            blobs.append(blob)
        }
        removeIfEmpty(queue)
        return blobs
    }

    func expire(now: Instant) {
        guard now >= nextExpiry else { return }
        while let blob = oldest, blob.expiry <= now, let queue = blob.queue {
            unlink(front: blob, of: queue)
            blob.free(to: budget)
            removeIfEmpty(queue)
            expiredCount += 1
        }
        nextExpiry = oldest?.expiry ?? Instant(milliseconds: .max)
    }

    // MARK: Snapshots

    /// Empties the table into `blobs`. `number` is told each queue's name, and says what its blobs are to know it by.
    func takeAll(into blobs: BlobList, number: (QueueName) -> UInt32) {
        for index in buckets.indices {
            while let queue = buckets[index] {
                let number = number(queue.pointee.name)
                var rank: UInt16 = 0
                while let blob = queue.pointee.newest?.links.next {
                    unlink(front: blob, of: queue)
                    blob.place = Snapshot.place(queue: number, rank: rank)
                    blobs.append(blob)
                    rank += 1
                }
                buckets[index] = queue.pointee.chain
                deallocate(queue)
            }
        }
        _ = resize(to: Self.leastBuckets)
    }

    /// Moves the blobs that lie in a snapshot and start at one of these addresses.
    func moveToHeap(from addresses: Range<Int>) {
        for var next in buckets {
            while let queue = next {
                next = queue.pointee.chain
                var previous = queue.pointee.newest
                for _ in 0..<queue.pointee.count {
                    guard let before = previous, let blob = before.links.next else { break }
                    let isDue = blob.isInSnapshot && addresses.contains(blob.addresses.lowerBound)
                    previous = isDue ? moveToHeap(blob, after: before, in: queue) : blob
                }
            }
        }
    }

    /// Returns the blob that is now in its place.
    private func moveToHeap(_ blob: Blob, after previous: Blob, in queue: Pointer) -> Blob {
        guard let copy = blob.movedToHeap(budget: budget) else { return blob }
        // A blob that is alone in its ring comes after itself.
        (previous == blob ? copy : previous).links.next = copy
        if queue.pointee.newest == blob { queue.pointee.newest = copy }
        if let older = copy.links.older { older.links.newer = copy } else { oldest = copy }
        if let newer = copy.links.newer { newer.links.older = copy } else { newest = copy }
        return copy
    }

    // MARK: Blobs

    private func push(_ blob: Blob, onto queue: Pointer) {
        blob.queue = queue
        blob.links.next = queue.pointee.newest?.links.next ?? blob
        queue.pointee.newest?.links.next = blob
        queue.pointee.newest = blob

        blob.links.older = newest
        blob.links.newer = nil
        if let newest { newest.links.newer = blob } else { oldest = blob }
        newest = blob
        count(blob, in: queue, times: 1)
    }

    private func unlink(front blob: Blob, of queue: Pointer) {
        let next = blob.links.next
        let older = blob.links.older
        let newer = blob.links.newer
        if next == blob { queue.pointee.newest = nil } else { queue.pointee.newest?.links.next = next }
        if let older { older.links.newer = newer } else { oldest = newer }
        if let newer { newer.links.older = older } else { newest = older }
        count(blob, in: queue, times: -1)
    }

    private func count(_ blob: Blob, in queue: Pointer, times sign: Int) {
        queue.pointee.count += Int32(sign)
        queue.pointee.byteCount += Int32(sign * blob.count)
        blobCount += sign
        byteCount += sign * blob.count
    }

    // MARK: Buckets

    private func bucket(of name: QueueName) -> Int { name.hashValue & (buckets.count - 1) }

    private func find(_ name: QueueName) -> Pointer? {
        var candidate = buckets[bucket(of: name)]
        while let queue = candidate, queue.pointee.name != name { candidate = queue.pointee.chain }
        return candidate
    }

    private func insert(_ name: QueueName) -> Pointer? {
        guard queueCount < buckets.count || resize(to: buckets.count * 2),
            budget.reserve(Self.queueCost, for: .storage)
        else { return nil }
        let queue = Pointer.allocate(capacity: 1)
        queue.initialize(to: Queue(name: name))
        link(queue)
        queueCount += 1
        return queue
    }

    private func link(_ queue: Pointer) {
        let index = bucket(of: queue.pointee.name)
        queue.pointee.chain = exchange(&buckets[index], with: queue)
    }

    private func removeIfEmpty(_ queue: Pointer) {
        guard queue.pointee.newest == nil else { return }
        let index = bucket(of: queue.pointee.name)
        var previous = buckets[index]
        if previous == queue {
            buckets[index] = queue.pointee.chain
        } else {
            while let candidate = previous, candidate.pointee.chain != queue { previous = candidate.pointee.chain }
            previous?.pointee.chain = queue.pointee.chain
        }
        deallocate(queue)
        if buckets.count > Self.leastBuckets, queueCount < buckets.count / 4 { _ = resize(to: buckets.count / 2) }
    }

    private func deallocate(_ queue: Pointer) {
        queue.deallocate()
        budget.release(Self.queueCost, for: .storage)
        queueCount -= 1
    }

    private func resize(to size: Int) -> Bool {
        let growth = (size - buckets.count) * MemoryLayout<Pointer?>.stride
        if growth < 0 {
            budget.release(-growth, for: .storage)
        } else if !budget.reserve(growth, for: .storage) {
            return false
        }
        for var next in exchange(&buckets, with: [Pointer?](repeating: nil, count: size)) {
            while let queue = next {
                next = queue.pointee.chain
                link(queue)
            }
        }
        return true
    }
}
