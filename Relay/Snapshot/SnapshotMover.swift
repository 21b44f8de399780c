import Basics
import Net

/// Moves blobs from a claimed snapshot into the heap, a little at a time while the relay serves.
///
/// No new blob can use the hole that a fetched one leaves in a snapshot. Left there, a few blobs on each page could keep
/// a relay full until they expire.
final class SnapshotMover {
    private weak var memory: SnapshotMemory?
    private let store: Store
    private let gauge: MemoryGauge
    private let loop: EventLoop
    /// The addresses being emptied. Their pages are free only when every shard has been through, so this much is in
    /// memory twice.
    private var window: Range<Int>

    /// The loop keeps it until it is done.
    @discardableResult
    init(claiming memory: SnapshotMemory, store: Store, gauge: MemoryGauge, loop: EventLoop) {
        self.memory = memory
        self.store = store
        self.gauge = gauge
        self.loop = loop
        window = memory.addresses.lowerBound..<memory.addresses.lowerBound + max(256 << 10, store.budget.limit / 64)
        store.budget.snapshots.claim(memory)
        loop.after(.zero) { self.beginWindow() }
    }

    private func beginWindow() {
        guard memory?.addresses.contains(window.lowerBound) == true else { return }
        gauge.measure(now: loop.now)
        if store.budget.resident.load(ordering: .relaxed) + window.count <= store.budget.limit {
            move(shard: 0)
        } else {
            loop.after(.seconds(1)) { self.beginWindow() }
        }
    }

    private func move(shard: Int) {
        guard shard < Store.shardCount else {
            window = window.upperBound..<window.upperBound + window.count
            return beginWindow()
        }
        store.moveToHeap(from: window, inShard: shard)
        loop.after(.milliseconds(1)) { self.move(shard: shard + 1) }
    }
}
