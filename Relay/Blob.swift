import Basics
import Glibc
import Net

/// A blob and its links in a single allocation, which is filled from the socket and not moved until it is sent.
///
/// Memory is managed by hand, because an object and an array for each blob would triple the overhead. A blob has one
/// owner at a time, a `BlobList` or a `QueueTable`, and only that owner frees it.
struct Blob: Equatable {
    struct Header {
        /// In its list or queue.
        var next: Blob?
        /// In its table's order of expiry.
        var older: Blob?
        var newer: Blob?
        /// `place` in the low bits, the number of its share above, and `snapshotFlag`.
        fileprivate var placeAndShare: UInt64
        /// The length in the low bits and the expiry in milliseconds above, which lasts a thousand years of uptime.
        fileprivate var lengthAndExpiry: UInt64
    }

    private static let lengthBits: UInt64 = 19
    /// Linux gives a process no higher address unless it asks for one.
    private static let placeBits: UInt64 = 48
    /// It lies in a snapshot, and not in the heap.
    private static let snapshotFlag: UInt64 = 1 << 63
    private static let headerSize = MemoryLayout<Header>.stride

    private let header: UnsafeMutablePointer<Header>

    /// The bytes must all be written before they are read.
    init(count: Int, share: Share?, budget: MemoryBudget) throws(Refusal) {
        precondition((1...Batch.blobLimit).contains(count))
        let cost = Self.cost(count)
        if let share, !share.reserve(blobCost: cost) { throw .shareFull }
        let isReserved = budget.reserve(cost, for: .storage)
        guard isReserved, let memory = malloc(Self.headerSize + count) else {
            if isReserved { budget.release(cost, for: .storage) }
            share?.release(blobCost: cost)
            throw .relayFull
        }
        // Its pages are touched now, so that the resident size shows what an unfinished upload is going to take.
        for offset in stride(from: 4096, to: Self.headerSize + count, by: 4096) {
            memory.storeBytes(of: 0, toByteOffset: offset, as: UInt8.self)
        }
        header = memory.initializeMemory(
            as: Header.self,
            to: Header(placeAndShare: UInt64(share?.number ?? 0) << Self.placeBits, lengthAndExpiry: UInt64(count)))
    }

    /// For bytes that are at `offset` in a snapshot. The room before them becomes the header.
    init(lyingIn memory: SnapshotMemory, at offset: Int, count: Int, share: Share?, budget: MemoryBudget) {
        precondition(Self.headerSize <= Snapshot.blobRoom && offset + count <= memory.bytes.count)
        let room = UnsafeMutableRawBufferPointer(rebasing: memory.bytes[offset - Self.headerSize..<offset])
        guard let start = room.baseAddress else { preconditionFailure("a mapping has an address") }
        let marks = Self.snapshotFlag | UInt64(share?.number ?? 0) << Self.placeBits
        header = start.initializeMemory(
            as: Header.self, to: Header(placeAndShare: marks, lengthAndExpiry: UInt64(count)))
        memory.hold(addresses)
        budget.overdraw(Self.cost(count), for: .storage)
        share?.charge(blobCost: Self.cost(count))
    }

    private init(header: UnsafeMutablePointer<Header>) { self.header = header }

    /// The same blob in the heap, with the same links and charge. This one is then gone. Nil if the system has no memory.
    func movedToHeap(budget: MemoryBudget) -> Blob? {
        guard let memory = malloc(addresses.count) else { return nil }
        memory.copyMemory(from: header, byteCount: addresses.count)
        let copy = Blob(header: memory.bindMemory(to: Header.self, capacity: 1))
        copy.header.pointee.placeAndShare &= ~Self.snapshotFlag
        freeMemory(budget: budget)
        return copy
    }

    func free(to budget: MemoryBudget) {
        budget.release(Self.cost(count), for: .storage)
        budget.shares[shareNumber]?.release(blobCost: Self.cost(count))
        freeMemory(budget: budget)
    }

    private func freeMemory(budget: MemoryBudget) {
        if isInSnapshot { budget.snapshots.release(addresses) } else { Glibc.free(header) }
    }

    var isInSnapshot: Bool { header.pointee.placeAndShare & Self.snapshotFlag != 0 }
    /// With its header.
    var addresses: Range<Int> { Int(bitPattern: header)..<Int(bitPattern: contents) + count }
    var bytes: UnsafeRawBufferPointer { UnsafeRawBufferPointer(start: contents, count: count) }

    var links: Header {
        get { header.pointee }
        nonmutating _modify { yield &header.pointee }
    }

    /// 0 for none.
    var shareNumber: UInt16 { UInt16((header.pointee.placeAndShare & ~Self.snapshotFlag) >> Self.placeBits) }

    /// 48 bits in which its owner notes where it belongs.
    var place: UInt64 {
        get { header.pointee.placeAndShare & (1 << Self.placeBits - 1) }
        nonmutating set {
            precondition(newValue >> Self.placeBits == 0)
            header.pointee.placeAndShare ^= place ^ newValue
        }
    }

    /// For a blob in a table.
    var queue: UnsafeMutablePointer<QueueTable.Queue>? {
        get { UnsafeMutablePointer(bitPattern: UInt(place)) }
        nonmutating set { place = UInt64(UInt(bitPattern: newValue)) }
    }

    var count: Int { Int(header.pointee.lengthAndExpiry & (1 << Self.lengthBits - 1)) }

    var expiry: Instant {
        get { Instant(milliseconds: Int64(header.pointee.lengthAndExpiry >> Self.lengthBits)) }
        nonmutating set {
            header.pointee.lengthAndExpiry = UInt64(newValue.milliseconds) << Self.lengthBits | UInt64(count)
        }
    }

    func write(_ piece: ArraySlice<UInt8>, at offset: Int) {
        precondition(offset >= 0 && offset + piece.count <= count)
        piece.withUnsafeBytes {
            UnsafeMutableRawBufferPointer(start: contents + offset, count: $0.count).copyMemory(from: $0)
        }
    }

    func append(_ range: Range<Int>, to output: inout Bytes) {
        precondition(range.lowerBound >= 0 && range.upperBound <= count)
        output += UnsafeRawBufferPointer(start: contents + range.lowerBound, count: range.count)
    }

    private var contents: UnsafeMutableRawPointer { UnsafeMutableRawPointer(header) + Self.headerSize }

    private static func cost(_ count: Int) -> Int { MemoryBudget.cost(ofAllocating: headerSize + count) }
}

/// Blobs on their way into the store or out of it. Whatever is left in it is freed with it.
final class BlobList {
    private(set) var count = 0
    /// Without length prefixes.
    private(set) var byteCount = 0
    private(set) var last: Blob?
    private var first: Blob?
    /// How much of the first blob `drain` has written.
    private var drained = 0
    private let budget: MemoryBudget

    init(budget: MemoryBudget) { self.budget = budget }

    deinit { removeAll() }

    var isEmpty: Bool { first == nil }
    var batchSize: Int { byteCount + count * Batch.prefixSize }

    func append(_ blob: Blob) {
        blob.links.next = nil
        if let last { last.links.next = blob } else { first = blob }
        last = blob
        count += 1
        byteCount += blob.count
    }

    /// The caller becomes the blob's owner.
    func popFirst() -> Blob? {
        guard let blob = first else { return nil }
        first = blob.links.next
        if first == nil { last = nil }
        count -= 1
        byteCount -= blob.count
        return blob
    }

    func removeAll() {
        while let blob = popFirst() { blob.free(to: budget) }
    }

    /// A merge sort on the links themselves, since a full relay has no room for an array of its blobs.
    func sort(by precedes: (Blob, Blob) -> Bool) {
        func merge(_ one: Blob?, _ other: Blob?) -> Blob? {
            var left = one
            var right = other
            var head: Blob?
            var tail: Blob?
            while let a = left, let b = right {
                let next = precedes(b, a) ? b : a
                if next == b { right = b.links.next } else { left = a.links.next }
                if let tail { tail.links.next = next } else { head = next }
                tail = next
            }
            tail?.links.next = left ?? right
            return head ?? left ?? right
        }
        // The run at each index is empty, or has two to the power of that index blobs.
        var runs = [Blob?](repeating: nil, count: Int.bitWidth)
        while let blob = first {
            first = exchange(&blob.links.next, with: nil)
            var run: Blob? = blob
            var index = 0
            while runs[index] != nil {
                run = merge(runs[index].take(), run)
                index += 1
            }
            runs[index] = run
        }
        first = runs.reduce(nil) { merge($1, $0) }
        last = first
        while let next = last?.links.next { last = next }
    }

    /// Continues writing the list as a batch, until `output` holds `size` bytes, and frees each blob that is done.
    func drain(into output: inout Bytes, upTo size: Int) {
        while let blob = first, output.count + Batch.prefixSize < size {
            if drained == 0 { output.append(bigEndian: UInt32(blob.count)) }
            let end = min(blob.count, drained + size - output.count)
            blob.append(drained..<end, to: &output)
            drained = end < blob.count ? end : 0
            if drained == 0 { popFirst()?.free(to: budget) }
        }
    }
}
