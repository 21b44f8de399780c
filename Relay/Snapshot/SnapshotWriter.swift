import Basics
import CSystem
import Glibc
import Net

/// Moves all that a relay holds into a snapshot. No request may touch the holdings from `init` on.
///
/// A full relay has no room for a copy. So blobs leave in the order of their addresses, which empties whole pages of
/// the heap as fast as the file grows.
struct SnapshotWriter {
    /// The most by which the file and the heap together outgrow the heap as it was: at the start, and at the end.
    let earlyGrowth: Int
    let lateGrowth: Int

    private let holdings: Snapshot.Holdings
    private let size: Int
    /// How much is written before what it freed goes back to the system.
    private let step: Int

    init(_ holdings: Snapshot.Holdings) {
        self.holdings = holdings
        step = max(128 << 10, holdings.store.budget.limit / 256)
        let totals = holdings.store.totals
        var tableSize = totals.queues * Snapshot.size(ofRecordWithBody: Snapshot.nameSize)
        Self.listRecords(of: holdings) { tableSize += Snapshot.size(ofRecordWithBody: $0.body.count) }
        let blobOverhead = Snapshot.size(ofRecordWithBody: Snapshot.blobFieldsSize + Snapshot.blobRoom + 1)
        size = Snapshot.headerSize + tableSize + totals.bytes + totals.blobs * blobOverhead + Snapshot.prefixSize
        earlyGrowth = tableSize + step
        lateGrowth = tableSize + totals.blobs * Snapshot.blobFieldsSize
    }

    /// `file` is an empty one from `dyad_memory_file`. If this throws, nothing has left the holdings.
    func write(to file: Int32) throws(Failure) {
        guard dyad_fix_size(file, off_t(size)) == 0 else { throw .system("make room for the snapshot") }
        var output = Output(memory: try SnapshotMemory(file: file, isForReading: false))
        var header = Snapshot.magic
        header.append(bigEndian: Snapshot.version)
        output.append(header)
        Self.listRecords(of: holdings) { output.append($0) }
        holdings.desk?.removeAll()
        holdings.store.removeGrants()

        var queueCount: UInt32 = 0
        let blobs = holdings.store.takeAll { name in
            output.append(Snapshot.Record(kind: .queue, body: name.bytes))
            queueCount += 1
            return queueCount - 1
        }
        blobs.sort { $0.addresses.lowerBound < $1.addresses.lowerBound }
        var nextTrim = 0
        while let blob = blobs.popFirst() {
            output.append(blob)
            blob.free(to: holdings.store.budget)
            guard output.count >= nextTrim else { continue }
            nextTrim = output.count + step
            output.memory.unmapPages()
            dyad_trim_heap()
        }
        output.append(Snapshot.Record(kind: .end))
        dyad_trim_heap()
    }

    private static func listRecords(of holdings: Snapshot.Holdings, to emit: (Snapshot.Record) -> Void) {
        func body(_ values: Int...) -> Bytes { values.reduce(into: []) { $0.append(bigEndian: UInt64($1)) } }
        for (number, count) in holdings.metrics.numberedCounts {
            let unreported = count === holdings.metrics.blobsExpiredEarlier ? holdings.store.totals.expired : 0
            emit(Snapshot.Record(kind: .counter, number: number, body: body(count.value + unreported)))
        }
        for share in holdings.store.budget.shares.current {
            let counts = body(share.blobsStored.value, share.blobsFetched.value, share.refusals.value)
            emit(Snapshot.Record(kind: .share, number: UInt32(share.number), body: counts + share.name.utf8))
        }
        holdings.store.listGrants { name, grant in
            var record = Snapshot.Record(kind: .grant, number: UInt32(grant.share?.number ?? 0), body: name.bytes)
            record.body.append(expiry: grant.expiry)
            record.body.append(grant.operation.rawValue)
            emit(record)
        }
        holdings.desk?.listRecords(to: emit)
    }
}

/// The file, which starts as zeros, and how much of it is written.
private struct Output {
    let memory: SnapshotMemory
    private(set) var count = 0

    init(memory: SnapshotMemory) { self.memory = memory }

    mutating func append(_ bytes: Bytes) { bytes.withUnsafeBytes { copy($0) } }

    mutating func append(_ record: Snapshot.Record) {
        append(Self.prefix(record.kind, length: record.body.count, number: record.number) + record.body)
        pad()
    }

    mutating func append(_ blob: Blob) {
        let length = Snapshot.blobFieldsSize + Snapshot.blobRoom + blob.count
        var start = Self.prefix(.blob, length: length, number: blob.queueNumber)
        start.append(expiry: blob.expiry)
        start.append(bigEndian: blob.shareNumber)
        start.append(bigEndian: blob.rank)
        start.append(bigEndian: UInt32(0))
        append(start)
        count += Snapshot.blobRoom
        copy(blob.bytes)
        pad()
    }

    private static func prefix(_ kind: Snapshot.Kind, length: Int, number: UInt32) -> Bytes {
        var bytes = Bytes()
        bytes.append(bigEndian: UInt64(kind.rawValue) << 56 | UInt64(length) << 32 | UInt64(number))
        return bytes
    }

    private mutating func copy(_ source: UnsafeRawBufferPointer) {
        precondition(count + source.count <= memory.bytes.count)
        UnsafeMutableRawBufferPointer(rebasing: memory.bytes[count..<count + source.count]).copyMemory(from: source)
        count += source.count
    }

    private mutating func pad() { count = (count + 7) & ~7 }
}
