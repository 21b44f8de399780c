import Basics
import Net

/// Fills empty holdings from a snapshot, and leaves each blob's bytes where they lie.
struct SnapshotReader {
    /// Who wrote the snapshot.
    enum Origin {
        case predecessor
        /// This process, in an upgrade that failed. It still has its counters, and the wake-ups that it owes.
        case ourselves
    }

    private let memory: SnapshotMemory
    private let holdings: Snapshot.Holdings
    private let origin: Origin
    private let blobs: BlobList
    /// By the writer's numbers.
    private var shares: [UInt32: Share] = [:]
    private var phones: [Subscriptions.Phone?] = []
    /// The queues' records follow each other, so that a number finds one with no index.
    private var queues = (start: 0, count: 0)

    private static let queueSize = Snapshot.size(ofRecordWithBody: Snapshot.nameSize)

    /// No limit on memory refuses anything here: it was all accepted before, and is already in memory.
    static func restore(_ memory: SnapshotMemory, from origin: Origin, into holdings: Snapshot.Holdings)
        throws(Malformed)
    {
        let budget = holdings.store.budget
        budget.snapshots.add(memory)
        budget.setGrantsAllStorage(true)
        defer { budget.setGrantsAllStorage(false) }
        var reader = Self(memory: memory, holdings: holdings, origin: origin, blobs: BlobList(budget: budget))
        try reader.readRecords()
        try reader.fillQueues()
    }

    private func bytes(at offset: Int, count: Int) throws(Malformed) -> Bytes {
        guard offset + count <= memory.bytes.count else { throw Malformed() }
        return Bytes(UnsafeRawBufferPointer(rebasing: memory.bytes[offset..<offset + count]))
    }

    private mutating func readRecords() throws(Malformed) {
        var header = ByteReader(try bytes(at: 0, count: Snapshot.headerSize))
        guard try header.take(Snapshot.magic.count) == Snapshot.magic, try header.bigEndian() == Snapshot.version else {
            throw Malformed()
        }
        var offset = Snapshot.headerSize
        while true {
            var prefix = ByteReader(try bytes(at: offset, count: Snapshot.prefixSize))
            let code = try prefix.byte()
            let length = Int(try prefix.number(size: 3))
            let number: UInt32 = try prefix.bigEndian()
            let body = offset + Snapshot.prefixSize
            guard body + length <= memory.bytes.count else { throw Malformed() }
            switch Snapshot.Kind(rawValue: code) {
            case .end: return
            case .queue: try readQueue(at: offset, length: length)
            case .blob: try readBlob(at: body, length: length, queue: number)
            case let kind?:
                try restore(Snapshot.Record(kind: kind, number: number, body: bytes(at: body, count: length)))
            case nil: guard code >= Snapshot.Kind.firstOptional else { throw Malformed() }
            }
            offset += Snapshot.size(ofRecordWithBody: length)
        }
    }

    private mutating func readQueue(at offset: Int, length: Int) throws(Malformed) {
        if queues.count == 0 { queues.start = offset }
        guard length == Snapshot.nameSize, offset == queues.start + queues.count * Self.queueSize else {
            throw Malformed()
        }
        queues.count += 1
    }

    private func readBlob(at offset: Int, length: Int, queue: UInt32) throws(Malformed) {
        let count = length - Snapshot.blobFieldsSize - Snapshot.blobRoom
        guard (1...Batch.blobLimit).contains(count), queue < queues.count else { throw Malformed() }
        var fields = ByteReader(try bytes(at: offset, count: Snapshot.blobFieldsSize))
        let expiry = try fields.expiry()
        let shareNumber = UInt32(try fields.number(size: 2))
        let rank: UInt16 = try fields.bigEndian()
        guard shareNumber == 0 || shares[shareNumber] != nil else { throw Malformed() }
        let blob = Blob(
            lyingIn: memory, at: offset + length - count, count: count, share: shares[shareNumber],
            budget: holdings.store.budget)
        blob.expiry = expiry
        blob.place = Snapshot.place(queue: queue, rank: rank)
        blobs.append(blob)
    }

    private mutating func restore(_ record: Snapshot.Record) throws(Malformed) {
        var body = ByteReader(record.body)
        switch record.kind {
        case .counter:
            let value = try body.counter()
            if origin == .predecessor {
                holdings.metrics.numberedCounts.first { $0.number == record.number }?.count.set(value)
            }
        case .share:
            let values = [try body.counter(), try body.counter(), try body.counter()]
            let name = String(decoding: body.rest(), as: UTF8.self)
            guard (1...0xffff).contains(record.number), TokenLine.isName(name),
                let share = holdings.store.budget.shares.share(named: name)
            else { throw Malformed() }
            shares[record.number] = share
            guard origin == .predecessor else { return }
            for (count, value) in zip([share.blobsStored, share.blobsFetched, share.refusals], values) {
                count.set(value)
            }
        case .grant:
            let name = try body.name()
            let expiry = try body.expiry()
            guard let operation = Grant.Operation(rawValue: try body.byte()),
                record.number == 0 || shares[record.number] != nil
            else { throw Malformed() }
            holdings.store.restore(Grant(operation: operation, share: shares[record.number], expiry: expiry), for: name)
        case .rung where origin == .ourselves, .woken where origin == .ourselves:
            break
        case .bell, .rung:
            guard let bells = holdings.desk as? Bells else { throw Malformed() }
            try bells.restore(record)
        case .endpoint, .subscription, .woken:
            guard let subscriptions = holdings.desk as? Subscriptions else { throw Malformed() }
            try subscriptions.restore(record, phones: &phones)
        case .end, .queue, .blob:
            break  // `readRecords` has dealt with these.
        }
    }

    /// A table takes its blobs in the order of expiry, which never falls along a queue.
    private func fillQueues() throws(Malformed) {
        blobs.sort { $0.expiry == $1.expiry ? $0.rank < $1.rank : $0.expiry < $1.expiry }
        let one = BlobList(budget: holdings.store.budget)
        while let blob = blobs.popFirst() {
            one.append(blob)
            let offset = queues.start + Int(blob.queueNumber) * Self.queueSize + Snapshot.prefixSize
            let name = QueueName(try bytes(at: offset, count: Snapshot.nameSize), at: 0)
            do { try holdings.store.restore(one, to: name, expiry: blob.expiry) } catch { throw Malformed() }
        }
    }
}
