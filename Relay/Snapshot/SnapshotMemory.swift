import Basics
import Glibc
import Net

/// A snapshot's file, mapped. The blobs in it are served from where they lie.
///
/// Until `claim`, nothing in it is changed but the room for links, so the process that wrote it can still take it back.
/// From then on each page goes back to the system with the last blob on it.
final class SnapshotMemory: @unchecked Sendable {
    private struct Use {
        var blobsOnPage: [UInt16]
        var blobCount = 0
        var isClaimed = false
    }

    private static let pageSize = Int(getpagesize())

    let bytes: UnsafeMutableRawBufferPointer
    let addresses: Range<Int>
    private let use: Locked<Use>

    /// A reader has all pages mapped at once, so that its resident size counts them.
    init(file: Int32, isForReading: Bool) throws(Failure) {
        var status = stat()
        guard fstat(file, &status) == 0 else { throw .system("read the snapshot") }
        let size = Int(status.st_size)
        let flags = MAP_SHARED | (isForReading ? MAP_POPULATE : 0)
        guard let start = mmap(nil, size, PROT_READ | PROT_WRITE, flags, file, 0), start != MAP_FAILED else {
            throw .system("map the snapshot")
        }
        bytes = UnsafeMutableRawBufferPointer(start: start, count: size)
        addresses = Int(bitPattern: start)..<Int(bitPattern: start) + size
        use = Locked(Use(blobsOnPage: [UInt16](repeating: 0, count: (size + Self.pageSize - 1) / Self.pageSize)))
    }

    deinit { munmap(bytes.baseAddress, bytes.count) }

    var isSpent: Bool { use.withLock { $0.isClaimed && $0.blobCount == 0 } }

    /// Takes what was written out of this process's resident size. The file keeps it.
    func unmapPages() { madvise(bytes.baseAddress, bytes.count, MADV_DONTNEED) }

    func hold(_ blob: Range<Int>) {
        use.withLock { use in
            use.blobCount += 1
            for page in pages(of: blob) { use.blobsOnPage[page] += 1 }
        }
    }

    func release(_ blob: Range<Int>) {
        use.withLock { use in
            use.blobCount -= 1
            for page in pages(of: blob) { use.blobsOnPage[page] -= 1 }
            if use.isClaimed { freeUnused(pages(of: blob), use) }
        }
    }

    fileprivate func claim() {
        use.withLock { use in
            use.isClaimed = true
            freeUnused(use.blobsOnPage.indices, use)
        }
    }

    private func pages(of blob: Range<Int>) -> Range<Int> {
        let first = (blob.lowerBound - addresses.lowerBound) / Self.pageSize
        let last = (blob.upperBound - 1 - addresses.lowerBound) / Self.pageSize
        return first..<last + 1
    }

    private func freeUnused(_ pages: Range<Int>, _ use: Use) {
        for run in use.blobsOnPage[pages].split(whereSeparator: { $0 > 0 }) {
            madvise(
                bytes.baseAddress?.advanced(by: run.startIndex * Self.pageSize), run.count * Self.pageSize, MADV_REMOVE)
        }
    }
}

/// The snapshots in which blobs still lie. An answer under way can keep one beyond the next upgrade.
final class Snapshots: Sendable {
    private let all = Locked<[SnapshotMemory]>([])

    func add(_ memory: SnapshotMemory) { all.withLock { $0.append(memory) } }

    /// Call it once no other process can want the snapshot.
    func claim(_ memory: SnapshotMemory) {
        memory.claim()
        all.withLock { $0.removeAll(where: \.isSpent) }
    }

    func release(_ blob: Range<Int>) {
        all.withLock { all in
            all.first { $0.addresses.contains(blob.lowerBound) }?.release(blob)
            all.removeAll(where: \.isSpent)
        }
    }
}
