import Basics
import CSystem
import Glibc
import Net
import Support
import Testing

@testable import dyad_relay

/// A relay's holdings, with no sockets.
private struct Holder {
    private static let waiter = Waiter(worker: 0, socket: 1)

    let holdings: Snapshot.Holdings
    var store: Store { holdings.store }

    init(limit: Int = 1 << 30) {
        let store = Store(budget: MemoryBudget(limit: limit), lifetime: .seconds(10), queueRate: 0)
        holdings = Snapshot.Holdings(store: store, desk: nil, metrics: Metrics())
    }

    func send(_ blob: Bytes, to queue: UInt8, as name: String? = nil, at now: Instant = .start) throws {
        let share = name.flatMap { store.budget.shares.share(named: $0) }
        var batch = Bytes()
        Batch.append(blob, to: &batch)
        var upload = Upload(budget: store.budget, share: share)
        upload.receive(batch[...])
        _ = try store.send(upload.finish(), to: Self.name(queue), share: share, now: now)
    }

    func fetch(from queue: UInt8, at now: Instant = .start) throws -> [Bytes] {
        _ = try store.beginFetch(from: Self.name(queue), by: Self.waiter, now: now)
        let collection = store.collect(from: Self.name(queue), by: Self.waiter, mayWait: false, now: now)
        guard case .blobs(let list) = collection else { return [] }
        var batch = Bytes()
        list.drain(into: &batch, upTo: Batch.sizeLimit + 8)
        return try Batch.blobs(in: batch)
    }

    func used(by name: String) -> Int? { store.budget.shares.share(named: name)?.used }

    /// The caller closes the file.
    func writeSnapshot() throws -> Int32 {
        let file = dyad_memory_file("test")
        try SnapshotWriter(holdings).write(to: file)
        return file
    }

    @discardableResult
    func restore(_ file: Int32, from origin: SnapshotReader.Origin = .predecessor) throws -> SnapshotMemory {
        let memory = try SnapshotMemory(file: file, isForReading: true)
        try SnapshotReader.restore(memory, from: origin, into: holdings)
        return memory
    }

    private static func name(_ queue: UInt8) -> QueueName { QueueName(Bytes(repeating: queue, count: 32), at: 0) }
}

extension Instant {
    fileprivate static var start: Self { Instant(milliseconds: 0) }
}

private func allocatedSize(of file: Int32) -> Int {
    var status = stat()
    fstat(file, &status)
    return Int(status.st_blocks) * 512
}

@Suite struct SnapshotTests {
    /// Some upgrades fail after the new program has read the snapshot, and some begin before the last one is cleared up.
    @Test(arguments: UInt64(0)..<4)
    func upgradesChangeNoQueueNoExpiryAndNoShare(seed: UInt64) throws {
        let dice = SeededEntropy(seed)
        var holder = Holder()
        var model: [UInt8: [(blob: Bytes, expiry: Instant)]] = [:]
        var now = Instant.start
        for step in 1...600 {
            now = now + .milliseconds(dice.pick([0, 0, 120]))
            let queue = UInt8(dice.below(dice.pick([3, 100])))
            if dice.chance(percent: 80) {
                let blob = dice.bytes(1 + dice.below(dice.pick([9, 9, 9, 5000])))
                try holder.send(blob, to: queue, as: dice.pick([nil, "red", "blue"]), at: now)
                model[queue, default: []].append((blob, now + .seconds(10)))
            } else {
                let expected = (model.removeValue(forKey: queue) ?? []).filter { $0.expiry > now }.map(\.blob)
                #expect(try holder.fetch(from: queue, at: now) == expected)
            }
            guard step.isMultiple(of: 60) else { continue }

            let shares = ["red", "blue"].map(holder.used)
            let file = try holder.writeSnapshot()
            defer { close(file) }
            #expect(holder.store.budget.used == 0)
            let fails = dice.chance(percent: 30)
            // A new program that fails is gone before the old one reads, since both keep their links in the file.
            if fails { try Holder().restore(file) } else { holder = Holder() }
            let memory = try holder.restore(file, from: fails ? .ourselves : .predecessor)
            holder.store.budget.snapshots.claim(memory)
            for shard in 0..<dice.below(Store.shardCount) {
                holder.store.moveToHeap(from: memory.addresses, inShard: shard)
            }
            #expect(["red", "blue"].map(holder.used) == shares)
        }
        holder.store.sweep(now: now + .seconds(10))
        #expect(holder.store.budget.used == 0 && holder.used(by: "red") == 0)
    }

    @Test(arguments: [SnapshotReader.Origin.predecessor, .ourselves])
    func anOpenQueueKeepsItsOperationItsOpenerAndItsEnd(origin: SnapshotReader.Origin) throws {
        let old = Holder()
        let queue = QueueName(Bytes(1...32), at: 0)
        try old.store.open(queue, for: .fetch, share: old.store.budget.shares.share(named: "red"), now: .start)
        let charge = old.used(by: "red")
        let file = try old.writeSnapshot()
        defer { close(file) }
        #expect(old.store.budget.used == 0)

        let new = origin == .ourselves ? old : Holder()
        try new.restore(file, from: origin)
        let grant = try new.store.admitGuest(to: queue, for: .fetch, now: .start)
        #expect(grant.expiry == .start + .minutes(15) && grant.share?.name == "red" && new.used(by: "red") == charge)
    }

    @Test func aSnapshotKeepsItsPagesUntilItIsClaimedAndThenGoesWithItsBlobs() throws {
        let old = Holder()
        let blob = Bytes(repeating: 7, count: 100_000)
        for queue: UInt8 in 0..<4 { try old.send(blob, to: queue) }
        let file = try old.writeSnapshot()
        defer { close(file) }

        let new = Holder()
        let memory = try new.restore(file)
        #expect(try new.fetch(from: 0) == [blob])
        #expect(allocatedSize(of: file) > 400_000)
        new.store.budget.snapshots.claim(memory)
        #expect((300_000..<320_000).contains(allocatedSize(of: file)))
        for shard in 0..<Store.shardCount { new.store.moveToHeap(from: memory.addresses, inShard: shard) }
        #expect(memory.isSpent && allocatedSize(of: file) < 4096)
        #expect(try new.fetch(from: 3) == [blob])
    }

    @Test func aProgramWithLessRoomKeepsEveryBlobAndTakesNoMore() throws {
        let old = Holder()
        for queue: UInt8 in 0..<8 { try old.send(Bytes(repeating: queue, count: 100_000), to: queue) }
        let file = try old.writeSnapshot()
        defer { close(file) }
        let new = Holder(limit: 512 << 10)
        try new.restore(file)
        #expect(new.store.totals.blobs == 8)
        #expect(throws: Refusal.relayFull) { try new.send([1], to: 9) }
    }

    @Test func aCutSnapshotAnotherVersionAndAnUnknownRecordAreRefused() throws {
        let old = Holder()
        try old.send([1, 2, 3], to: 1, as: "red")
        let written = try old.writeSnapshot()
        defer { close(written) }
        let whole = try Descriptor(written, name: "").readToEnd(limit: 1 << 20)

        func blobCount(in bytes: Bytes) throws -> Int {
            let file = dyad_memory_file("test")
            defer { close(file) }
            try Descriptor(file, name: "").write(bytes)
            let new = Holder()
            try new.restore(file)
            return new.store.totals.blobs
        }
        func changing(_ index: Int, to byte: UInt8) -> Bytes { Bytes(whole[..<index]) + [byte] + whole[(index + 1)...] }

        #expect(try blobCount(in: whole) == 1)
        #expect(try blobCount(in: changing(Snapshot.headerSize, to: 128)) == 1)
        #expect(throws: Malformed.self) { try blobCount(in: changing(Snapshot.headerSize, to: 127)) }
        #expect(throws: Malformed.self) { try blobCount(in: changing(Snapshot.headerSize - 1, to: 2)) }
        for count in stride(from: 1, to: whole.count - 8, by: 13) {
            #expect(throws: Malformed.self) { try blobCount(in: Bytes(whole.prefix(count))) }
        }
    }
}
